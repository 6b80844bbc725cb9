//! Training, the gate and model switches, on made-up features.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};

use goeswith::catalog::ModelState;
use goeswith::inference::Inference;
use goeswith::progress::Progress;
use goeswith::trainer::{ModelSummary, Trainer};
use goeswith_events::ModelNumber;
use goeswith_model::training::settings::{Colour, Estimator, Merge, Method, TrainingSettings};
use goeswith_model::{Model, TUNED_EXTRACTOR};
use goeswith_vision::{Compute, vgg16};
use serde_json::{Value, json};

use crate::support::daemon::Setup;
use crate::support::{Site, accepted, qdrant_url, unique};
use goeswith::synthetic::{Shop, TASTES};

async fn site_with(shop: Shop) -> Site {
    let site = Site::new(None).await;
    shop.fill(&site.catalog).await.unwrap();
    site
}

async fn train(site: &Site, change: impl FnOnce(&mut TrainingSettings)) -> ModelSummary {
    let mut settings = site.settings.clone();
    let training = &mut settings.training;
    training.contrastive.steps = 30;
    // Both are off by default, and would otherwise go untested.
    training.contrastive.critic_weights = vec![0.0, 0.1];
    training.metric.weights = vec![0.0, 0.5];
    training.metric.steps = 60;
    training.metric.batch_size = 140;
    training.sc_gan.steps = 500;
    change(training);
    let inference = Inference::new(&site.catalog, &settings.vision, &Compute::cpu());
    let trainer = Trainer::new(&settings, &site.catalog, &inference, "test", Progress::hidden()).unwrap();
    let number = trainer.train_now().await.unwrap();
    ModelSummary::new(site.catalog.model(number).await.unwrap().unwrap(), &site.catalog.meta().await.unwrap()).unwrap()
}

fn auc(model: &ModelSummary) -> f64 {
    model.report.validation.as_ref().unwrap_or_else(|| panic!("{:?}", model.reason)).auc
}

fn quick(site: &Site) -> Setup {
    Setup::new(&site.settings.data_dir)
        .with("training.contrastive.steps", 30)
        .with("training.metric.steps", 60)
        .with("training.metric.batch_size", 140)
}

#[tokio::test]
async fn the_same_seed_and_data_give_the_same_model_even_once_its_items_are_gone() {
    let site = site_with(Shop::SMALL).await;
    let first = train(&site, |_| {}).await;
    assert!(auc(&first) > 0.85 && first.state == ModelState::Next, "{first:?}");
    assert!(first.report.comparisons[0].low > 0.2);
    assert!(first.report.curves.values().flatten().any(|point| point.wasserstein.is_some()));

    let retired = [
        json!({"type": "item.delete", "id": Shop::id(0, 0, 0)}),
        json!({"type": "item.patch", "id": Shop::id(1, 0, 0), "active": false, "attributes": {"in_stock": false}}),
    ];
    site.catalog.apply(&retired.each_ref().map(accepted)).await.unwrap();
    let again = train(&site, |_| {}).await;
    let reseeded = train(&site, |training| training.seed = 1).await;
    let file = async |model: &ModelSummary| site.catalog.model_file(model.number).await.unwrap().unwrap();
    // Only the exposure goes by what is on offer.
    let learned = async |model| {
        Model { exposure: Default::default(), ..Model::from_bytes(&file(model).await).unwrap() }.to_bytes(None).unwrap()
    };
    assert!(learned(&first).await == learned(&again).await && learned(&first).await != learned(&reseeded).await);
}

#[tokio::test]
async fn the_published_sc_gan_learns_from_anchors_and_each_ablation_runs() {
    let site = site_with(Shop::SMALL).await;
    let variant = async |change: fn(&mut goeswith_model::training::settings::ScGanSettings)| {
        let model = train(&site, |training| {
            training.method = Method::ScGan;
            training.metric.weights = vec![0.0];
            change(&mut training.sc_gan);
        });
        let model = model.await;
        (auc(&model), site.catalog.model_file(model.number).await.unwrap().unwrap())
    };
    let full = variant(|_| {}).await;
    let unsupervised = variant(|settings| settings.anchor_weight = 0.0).await;
    assert!(full.0 > 0.8 && unsupervised.0 < 0.7, "{} and {}", full.0, unsupervised.0);

    let one_generator = variant(|settings| settings.one_generator = true).await;
    assert!(Model::from_bytes(&one_generator.1).unwrap().towers[0].generators.categories.is_empty());
    let others = [
        variant(|settings| settings.orthogonality = 0.0).await,
        variant(|settings| settings.estimator = Estimator::Sinkhorn).await,
    ];
    for (at, (auc, file)) in others.into_iter().chain([one_generator]).enumerate() {
        assert!(auc > 0.6 && file != full.1, "ablation {at}: {auc}");
    }
}

#[tokio::test]
async fn the_metric_network_learns_alone_in_each_variant() {
    let site = site_with(Shop::SMALL).await;
    for (colour, merge, inputs) in [
        (Colour::Frame, Merge::Hadamard, 1024),
        (Colour::None, Merge::Hadamard, 512),
        (Colour::Garment, Merge::Concatenation, 2048),
    ] {
        let summary = train(&site, |training| {
            training.method = Method::MetricNetwork;
            training.contrastive.critic_weights = vec![0.0];
            training.metric.colour = colour;
            training.metric.merge = merge;
            training.metric.steps = 225;
        });
        let summary = summary.await;
        let model = Model::from_bytes(&site.catalog.model_file(summary.number).await.unwrap().unwrap()).unwrap();
        assert_eq!(
            (model.style_weight, model.reranker().unwrap().params.get("fc1.weight").unwrap().dims()),
            (0.0, &[inputs, 256][..])
        );
        assert!(auc(&summary) > 0.7, "{colour:?} {merge:?}: {}", auc(&summary));
    }
}

#[tokio::test]
async fn thin_data_is_refused_with_the_reason() {
    for (shop, reason) in
        [(Shop { outfits: 5, ..Shop::SMALL }, "15 pairs"), (Shop { categories: 1, ..Shop::SMALL }, "across categories")]
    {
        let model = train(&site_with(shop).await, |_| {}).await;
        assert!(!model.has_file && model.reason.as_ref().unwrap().contains(reason), "{model:?}");
    }
}

#[tokio::test]
async fn many_small_categories_share_what_they_learn() {
    let site = Site::new(None).await;
    let shop = Shop { categories: 4, variants: 50, outfits: 1500 };
    shop.fill(&site.catalog).await.unwrap();
    // Into 200 categories with one item of each taste. Only 64 get a generator of their own.
    let mut patches = Vec::new();
    for category in 0..shop.categories {
        for (taste, variant) in (0..TASTES).flat_map(|taste| (0..shop.variants).map(move |variant| (taste, variant))) {
            let id = Shop::id(category, taste, variant);
            patches
                .push(accepted(&json!({"type": "item.patch", "id": id, "category": format!("c{category}-{variant}")})));
        }
    }
    site.catalog.apply(&patches).await.unwrap();
    let model = train(&site, |training| training.metric.weights = vec![0.0]).await;
    assert_eq!((model.report.data.categories, model.state), (200, ModelState::Next));
    assert!(auc(&model) > 0.85, "{model:?}");
}

#[tokio::test]
async fn the_gate_measures_only_what_a_page_may_show() {
    let site = site_with(Shop::SMALL).await;
    let unrestricted = train(&site, |_| {}).await.report.validation.unwrap();
    // Half of the tastes become children's. Outfits keep to one taste, so every match may still be shown.
    let mut patches = Vec::new();
    for category in 0..Shop::SMALL.categories {
        for (taste, variant) in
            (0..TASTES / 2).flat_map(|taste| (0..Shop::SMALL.variants).map(move |variant| (taste, variant)))
        {
            let id = Shop::id(category, taste, variant);
            patches.push(accepted(&json!({"type": "item.patch", "id": id, "attributes": {"age_group": "kids"}})));
        }
    }
    site.catalog.apply(&patches).await.unwrap();
    let restricted = train(&site, |_| {}).await.report.validation.unwrap();
    let chance = |figures: &goeswith_model::training::report::Figures| figures.recall[&12] / figures.lift[&12];
    assert_eq!(restricted.pairs, unrestricted.pairs);
    let ratio = chance(&restricted) / chance(&unrestricted);
    assert!((1.9..2.1).contains(&ratio), "half as many candidates, so twice the chance: {ratio}");
}

#[tokio::test]
async fn a_worse_or_diverged_candidate_never_goes_live_by_itself() {
    let site = site_with(Shop::SMALL).await;
    let good = train(&site, |_| {}).await;
    let worse =
        train(&site, |training| (training.contrastive.learning_rate, training.metric.weights) = (1e-9, vec![0.0]))
            .await;
    assert!(worse.has_file && worse.reason.as_ref().unwrap().contains("below model 1's"), "{worse:?}");
    let diverged = train(&site, |training| training.contrastive.learning_rate = 1e30).await;
    assert!(!diverged.has_file && diverged.state == ModelState::Refused, "{diverged:?}");
    assert_eq!(site.catalog.meta().await.unwrap().next, Some(good.number));

    quick(&site).run(&["models", "activate", "2"]).await.unwrap();
    assert_eq!(site.catalog.meta().await.unwrap().next, Some(worse.number));
    assert!(quick(&site).run(&["models", "activate", "3"]).await.unwrap_err().contains("never fitted"));
}

#[tokio::test]
async fn the_re_ranker_finds_its_best_far_down_a_crowded_category() {
    let shop = Shop { categories: 2, variants: 150, outfits: 600 };
    let site = site_with(shop).await;
    train(&site, |training| training.metric.weights = vec![1.0]).await;
    let daemon = quick(&site).with("training.automatic", false).serve().await;
    assert_eq!(daemon.settled().await["model"]["active"], 1);
    let rivals = Vec::from_iter((0..TASTES * shop.variants).map(|at| Shop::id(1, at % TASTES, at / TASTES)));
    let mut among_the_best = 0;
    for query in (0..TASTES).map(|taste| Shop::id(0, taste, 0)) {
        let pairs = Vec::from_iter(rivals.iter().map(|rival| [&query, rival]));
        let scores = daemon.post("/v1/scores", json!({"pairs": pairs})).await.1["scores"].take();
        let mut ranked = Vec::from_iter(serde_json::from_value::<Vec<f64>>(scores).unwrap().into_iter().zip(&rivals));
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        let matches = daemon.match_ids(json!({"items": [query], "categories": ["c1"]})).await;
        among_the_best += ranked[..10].iter().filter(|(_, rival)| matches.contains(rival)).count();
    }
    assert!(among_the_best >= 57, "{among_the_best} of 60");
}

async fn models_switch_under_queries_and_events(site: Site, setup: Setup) {
    let daemon = setup.with("training.automatic", false).serve().await;
    daemon.settled().await;
    let query = Shop::id(0, 2, 0);
    let is_done = AtomicBool::new(false);
    let ask = async {
        let mut models = BTreeSet::new();
        for price in (0..).take_while(|_| !is_done.load(Ordering::Relaxed)) {
            daemon
                .post(
                    "/v1/events",
                    json!({"type": "item.patch", "id": Shop::id(1, 0, 0), "attributes": {"price": price}}),
                )
                .await;
            let (status, reply) = daemon.post("/v1/matches", json!({"items": [query], "limit": 6})).await;
            assert_eq!((status, reply["matches"].as_array().map(Vec::len)), (200, Some(6)), "{reply}");
            let best = &reply["matches"][0];
            let (_, scores) =
                daemon.post("/v1/scores", json!({"pairs": [[query, best["id"]]], "model": reply["model"]})).await;
            assert!(
                (scores["scores"][0].as_f64().unwrap() - best["score"].as_f64().unwrap()).abs() < 1e-4,
                "two models were mixed"
            );
            models.insert(reply["model"].as_i64().unwrap());
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        }
        models
    };
    let switch = async {
        let becomes_live = async |model: i64| {
            daemon.status_when(|status| status["model"] == json!({"active": model, "training": false})).await
        };
        assert_eq!(daemon.post("/v1/models", Value::Null).await.0, 202);
        assert_eq!(daemon.get("/v1/status").await.1["model"]["training"], true);
        becomes_live(1).await;
        assert!(daemon.match_ids(json!({"items": [query]})).await.iter().all(|id| id.contains("-t2-")));

        assert_eq!(daemon.post("/v1/models/0/activate", Value::Null).await, (202, json!({"held": true})));
        becomes_live(0).await;
        daemon.post("/v1/models", Value::Null).await;
        becomes_live(0).await;
        assert_eq!(daemon.get("/v1/models").await.1["models"][0]["state"], "available");
        assert!(
            daemon.match_ids(json!({"items": [query], "model": 2})).await.iter().all(|id| id.contains("-t2-")),
            "a preview"
        );
        assert_eq!(daemon.post("/v1/models/2/activate", Value::Null).await.1["held"], false);
        becomes_live(2).await;
        for model in [1, 2, 0, 1, 0, 2, 1] {
            daemon.post(&format!("/v1/models/{model}/activate"), Value::Null).await;
            becomes_live(model).await;
        }
        is_done.store(true, Ordering::Relaxed);
    };
    assert!(tokio::join!(ask, switch).0.len() >= 2);
    let exported =
        daemon.client.get(format!("{}/v1/models/2/export", daemon.url)).send().await.unwrap().bytes().await.unwrap();
    assert!(Some(exported.to_vec()) == site.catalog.model_file(ModelNumber(2)).await.unwrap());
}

#[tokio::test]
async fn embedded_models_switch_under_queries_and_events() {
    let site = site_with(Shop::SMALL).await;
    let setup = quick(&site);
    models_switch_under_queries_and_events(site, setup).await;
}

#[tokio::test]
#[ignore = "needs a Qdrant server in TEST_QDRANT_URL"]
async fn a_servers_models_switch_under_queries_and_events() {
    let url = qdrant_url();
    let site = site_with(Shop::SMALL).await;
    let setup = quick(&site).with("qdrant.url", url).with("qdrant.alias", unique("goeswith_test"));
    models_switch_under_queries_and_events(site, setup).await;
}

#[tokio::test]
async fn the_daemon_trains_unasked_and_can_leave_activation_to_the_operator() {
    let site = site_with(Shop::SMALL).await;
    let setup = quick(&site).with("training.activation", "manual");
    let daemon = setup.serve().await;
    crate::support::eventually(async || site.catalog.model(ModelNumber(1)).await.unwrap().ok_or(())).await;
    assert_eq!(daemon.settled().await["model"]["active"], 0);

    let evaluation: Value =
        serde_json::from_str(&setup.run(&["evaluate", "--model", "1", "--json"]).await.unwrap()).unwrap();
    assert_eq!(evaluation["figures"], daemon.get("/v1/models/1").await.1["validation"]);
    assert!((0.35..0.65).contains(&evaluation["baselines"]["chance"]["auc"].as_f64().unwrap()));
    assert!(setup.run(&["models"]).await.unwrap().contains("available"));
}

#[tokio::test]
async fn a_fine_tuned_extractor_is_filled_from_thumbnails_and_serves() {
    let site = site_with(Shop { variants: 5, outfits: 150, ..Shop::SMALL }).await;
    let setup = quick(&site).with_vgg16().with("training.method", "metric_network").with("training.automatic", false);
    let setup = setup.with("training.metric.fine_tune", true).with("training.metric.fine_tune_steps", 1);
    // So that only the photos can move the filters.
    let setup = setup.with("training.metric.filter_sparsity", 0);
    // After one step it may be refused, which activating by hand overrides.
    let _ = setup.run(&["train"]).await;
    setup.run(&["models", "activate", "1"]).await.unwrap();
    let model = Model::from_bytes(&site.catalog.model_file(ModelNumber(1)).await.unwrap().unwrap()).unwrap();
    let weights = vgg16::Weights::open(&crate::support::daemon::WEIGHTS).unwrap();
    let filters = model.tuned_reranker().unwrap().filters().unwrap();
    for layer in vgg16::layers::BLOCKS[4] {
        assert!(
            filters[&format!("{}.weight", layer.name)] != *weights.values(layer)[0],
            "{} was not tuned",
            layer.name
        );
    }

    let daemon = setup.serve().await;
    assert_eq!(daemon.settled().await["model"]["active"], 1);
    assert_eq!(daemon.match_ids(json!({"items": [Shop::id(0, 0, 0)]})).await.len(), 10);
    let item = site.catalog.encoded_items(&[&crate::support::id(&Shop::id(1, 1, 1))]).await.unwrap().remove(0);
    assert_eq!(site.catalog.features(&[TUNED_EXTRACTOR], ModelNumber(1), &[&item.photo]).await.unwrap().len(), 1);
}
