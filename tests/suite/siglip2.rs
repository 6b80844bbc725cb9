//! SigLIP 2 with its published weights, from the folder in `TEST_SIGLIP2`.

use std::path::Path;

use candle_core::Tensor;
use goeswith_vision::siglip2::TextTower;
use goeswith_vision::vgg16::cosine;
use goeswith_vision::{Compute, NetworkChoice, Settings};
use serde_json::{Value, json};

use crate::api::Shop;
use crate::support::daemon::Setup;
use crate::support::{photo, service};

fn with_siglip2(setup: Setup, folder: &str) -> Setup {
    setup
        .with_vgg16()
        .with("vision.backbones", "vgg16,siglip2")
        .with("vision.siglip2_weights", format!("{folder}/model.safetensors"))
        .with("vision.siglip2_tokenizer", format!("{folder}/tokenizer.json"))
}

#[tokio::test]
async fn the_cpus_kernels_agree_with_candles_towers() {
    let Some(folder) = service("TEST_SIGLIP2") else { return };
    let scratch = tempfile::tempdir().unwrap();
    let path = |name: &str| scratch.path().join(name).to_str().unwrap().to_owned();
    std::fs::write(path("red.png"), photo([200, 30, 30], 33)).unwrap();
    let mut photos = Vec::new();
    let mut texts = Vec::new();
    for (name, network) in [("fast", NetworkChoice::Fast), ("plain", NetworkChoice::Plain)] {
        let setup = with_siglip2(Setup::new(scratch.path()), &folder).with("vision.network", name);
        setup.run(&["embed", "--backbone", "siglip2", "--out", &path("out.npy"), &path("red.png")]).await.unwrap();
        photos.push(Tensor::read_npy(path("out.npy")).unwrap().squeeze(0).unwrap().to_vec1::<f32>().unwrap());

        let files = ["model.safetensors", "tokenizer.json"].map(|name| Path::new(&folder).join(name));
        let settings = Settings { network, ..Settings::default() };
        let tower = TextTower::load(Some(&files[0]), Some(&files[1]), &settings, &Compute::cpu()).unwrap();
        texts.push(tower.extract(&["Robe longue à fleurs".to_owned(), "very long ".repeat(500)]).unwrap());
    }
    assert_eq!(photos[0].len(), 768);
    let cosines =
        [cosine(&photos[0], &photos[1]), cosine(&texts[0][0], &texts[1][0]), cosine(&texts[0][1], &texts[1][1])];
    assert!(cosines.iter().all(|&cosine| cosine > 0.997), "{cosines:?}");
}

#[tokio::test]
async fn a_shop_that_turns_it_on_gains_kinds_a_prior_and_steering_from_its_thumbnails() {
    let Some(folder) = service("TEST_SIGLIP2") else { return };
    let mut shop = Shop::open_with(Setup::with_vgg16).await;
    let mut events = Vec::new();
    for shade in 0..12 {
        events.push(shop.item(
            &format!("hose-{shade}"),
            "Hosen",
            23 * shade,
            json!({"title": "Weite Stoffhose", "price": 5}),
        ));
        events.push(shop.item(
            &format!("bluse-{shade}"),
            "Blusen",
            23 * shade + 1,
            json!({"title": "Bluse aus Seide"}),
        ));
    }
    shop.daemon.apply(events.into()).await;
    let steered = |text: &str| json!({"items": ["bluse-6"], "categories": ["Hosen"], "limit": 1, "text": text});
    let (_, reply) = shop.daemon.post("/v1/matches", steered("blue")).await;
    assert!(reply["warnings"][0].as_str().unwrap().contains("text was ignored"), "{reply}");
    assert_eq!(shop.daemon.get("/v1/items/hose-0").await.1["kind"], Value::Null);
    shop.daemon.stop(rustix::process::Signal::TERM).await;

    // With no host allowed, no photo could be fetched again.
    let mut daemon = with_siglip2(Setup::new(&shop.setup.data_dir), &folder).serve().await;
    daemon.status_when(|status| status["model"]["active"] == 1).await;
    assert_eq!(daemon.get("/v1/items/hose-0").await.1["kind"], "trousers");
    let shade_for = async |text| daemon.match_ids(steered(text)).await[0]["hose-".len()..].parse::<u8>().unwrap();
    assert!(shade_for("in red").await < 4 && shade_for("in blue").await > 7);
    let (_, page) = daemon.get("/v1/items/bluse-6/matches").await;
    assert_eq!((&page["trained"], &page["matches"][0]["reason"]), (&json!(false), &json!("prior")));

    let outfit = json!({"type": "outfit.upsert", "id": "own", "items": ["bluse-6", "hose-6"]});
    daemon.apply(outfit).await;
    let (_, reply) = daemon.post("/v1/looks", json!({"items": ["bluse-6"], "text": "in red", "limit": 4})).await;
    let scores = Vec::from_iter(reply["looks"].as_array().unwrap().iter().map(|look| look["score"].as_f64()));
    assert!(scores.len() == 4 && scores.is_sorted_by(|a, b| a >= b), "{reply}");

    let score =
        async || daemon.post("/v1/scores", json!({"pairs": [["bluse-6", "hose-0"]]})).await.1["scores"][0].take();
    let before = score().await;
    daemon.apply(json!({"type": "item.patch", "id": "hose-0", "attributes": {"price": 9, "in_stock": false}})).await;
    assert_eq!(score().await, before);
    daemon.stop(rustix::process::Signal::TERM).await;

    let without = with_siglip2(Setup::new(&shop.setup.data_dir), &folder).with("vision.backbones", "vgg16");
    let daemon = without.serve().await;
    daemon.status_when(|status| status["model"]["active"] == 2).await;
    let (_, reply) = daemon.post("/v1/matches", steered("blue")).await;
    assert!(reply["warnings"][0].as_str().unwrap().contains("text was ignored"), "{reply}");
}
