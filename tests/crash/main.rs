//! Streams events at real daemons while things break, then compares the catalog and the index with a plain model.
//!
//! It is a binary of its own, because it takes services down. `CRASH_EVENTS`, `CRASH_KILLS` and `CRASH_SEED`
//! set its length. A service is restarted if `TEST_<SERVICE>_CONTROL` is a command that takes `down` and `up`.

mod faults;
mod shop;
#[path = "../suite/support/mod.rs"]
#[allow(dead_code, unused_imports, unused_macros, reason = "the suite uses the rest")]
mod support;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use goeswith::catalog::Catalog;
use goeswith::photo::PhotoHash;
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rdkafka::ClientConfig;
use rdkafka::producer::{FutureProducer, FutureRecord};
use serde_json::{Value, json};

use self::faults::{Fault, Site};
use self::shop::Shop;
use self::support::daemon::Daemon;
use self::support::topic::Topic;
use self::support::{eventually, id, postgres_url, qdrant_url, service, unique};

/// The two tests share the services, and each takes them down.
static TURN: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

fn number(variable: &str, default: usize) -> usize {
    std::env::var(variable).map_or(default, |text| text.parse().unwrap())
}

#[tokio::test(flavor = "multi_thread")]
async fn one_process_on_sqlite_and_the_embedded_index_loses_nothing() {
    let _turn = TURN.lock().await;
    crash(1, None, None).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a Qdrant server in TEST_QDRANT_URL"]
async fn three_replicas_on_postgres_and_a_qdrant_server_lose_nothing() {
    let _turn = TURN.lock().await;
    let qdrant = qdrant_url();
    let Some(postgres) = postgres_url().await else { return };
    crash(3, Some(postgres), Some(qdrant)).await;
}

/// Each other kind of fault once for every 40 kills, shuffled in among them.
fn plan(kills: usize, services: &[&str], random: &mut Xoshiro256PlusPlus) -> Vec<Fault> {
    let controls = Vec::from_iter(services.iter().filter_map(|name| service(&format!("TEST_{name}_CONTROL"))));
    let mut others = vec![Fault::Freeze, Fault::FullDisk(false), Fault::FullDisk(true), Fault::BadPhotoHost];
    others.extend([Fault::Retrain, Fault::Rollback, Fault::Rollback, Fault::Rollback]);
    others.extend(
        controls.into_iter().flat_map(|control| [false, true].map(|kill| Fault::Outage(control.clone(), kill))),
    );
    let mut faults = Vec::from_iter(std::iter::repeat_n(others, kills.div_ceil(40)).flatten());
    faults.extend(std::iter::repeat_n(Fault::ExpireLeases, kills / 40));
    faults.extend(std::iter::repeat_n(Fault::Kill, kills));
    faults.shuffle(random);
    faults
}

async fn crash(replicas: usize, postgres: Option<String>, qdrant: Option<String>) {
    let seed = number("CRASH_SEED", 1) as u64;
    let events = number("CRASH_EVENTS", 3000);
    let store = support::Site::new(postgres.clone()).await;
    let topic = Topic::new();
    let is_host_bad = Arc::new(AtomicBool::new(false));
    let host = faults::photo_host(is_host_bad.clone()).await;
    let settings = [
        ("photos.hosts", host.clone()),
        ("photos.timeout_seconds", "2".into()),
        ("catalog.url", postgres.unwrap_or_default()),
        ("qdrant.url", qdrant.unwrap_or_default()),
        ("qdrant.alias", unique("goeswith_test")),
        ("training.automatic", "false".into()),
        ("training.contrastive.steps", "10".into()),
        ("training.contrastive.critic_weights", "0".into()),
        ("training.metric.weights", "0".into()),
        // So that a killed member is soon replaced, and an offset stored too early is soon committed.
        // The mock cluster waits three seconds before it assigns partitions, so the session timeout must be longer.
        ("kafka.properties.session.timeout.ms", if topic.is_mocked() { "6000" } else { "1500" }.into()),
        ("kafka.properties.heartbeat.interval.ms", "300".into()),
        ("kafka.properties.auto.commit.interval.ms", "100".into()),
    ];
    let setup =
        settings.into_iter().fold(topic.setup(&store.settings.data_dir), |setup, (key, value)| setup.with(key, value));
    let mut site =
        Site { replicas: Vec::new(), is_host_bad, random: Xoshiro256PlusPlus::seed_from_u64(seed), kills: 0 };
    let mut shop = Shop::new(seed, events, &host);
    let sender = Sender::new(&topic);
    sender.to_kafka(&shop.next(events / 5)).await;
    for _ in 0..replicas {
        site.replicas.push((setup.clone(), setup.serve().await));
    }
    // A second model from the start, so that every rollback has one to switch to.
    site.replicas[0]
        .1
        .status_when(|status| {
            status["outfits"].as_u64() > Some(shop.outfits() as u64 * 8 / 10) && status["photo_backlog"] == 0
        })
        .await;
    // These outfits follow no rule, so the gate may refuse it.
    let trained = setup.run(&["train"]).await;
    setup.run(&["models", "activate", "1"]).await.unwrap_or_else(|_| panic!("{trained:?}"));

    let services = if replicas == 1 { &["KAFKA"][..] } else { &["KAFKA", "POSTGRES", "QDRANT"] };
    let faults = plan(number("CRASH_KILLS", 3), services, &mut site.random);
    let mut live = BTreeSet::new();
    let mut unacknowledged = Vec::new();
    for fault in &faults {
        let mut batch = shop.next((events - events / 5).div_ceil(faults.len()));
        unacknowledged.extend(batch.split_off(batch.len() * 4 / 5));
        let url = site.replicas[batch.len() % replicas].1.url.clone();
        tokio::join!(site.suffer(fault), sender.to_kafka(&batch), sender.over_http(&url, &mut unacknowledged));
        live.extend(store.catalog.meta().await.map(|meta| meta.live));
    }
    sender.to_kafka(&[shop.next(0), unacknowledged].concat()).await;

    let daemon = &site.replicas[0].1;
    let started = std::time::Instant::now();
    eventually(async || {
        let (_, status) = daemon.get("/v1/status").await;
        let is_settled =
            status["items"]["pending"] == 0 && status["index_lag"] == 0 && status["model"]["training"] == false;
        ensure(is_settled && status["outfits"] == shop.outfits(), || {
            format!("{status}, expected {} outfits", shop.outfits())
        })?;
        assert_eq!(
            (&status["rejected"], &status["items"]["failed"]),
            (&json!(0), &json!(0)),
            "an outage was blamed on the input"
        );
        compare(&shop, &store.catalog, daemon).await
    })
    .await;
    for (_, replica) in &site.replicas {
        assert_eq!(replica.get("/health/live").await.0, 200);
    }
    assert!(live.len() > 1, "no model was switched");
    println!(
        "{events} events, {} faults, {} kills, {} models; converged in {:.0?}",
        faults.len(),
        site.kills,
        live.len(),
        started.elapsed()
    );
}

fn ensure(holds: bool, problem: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(problem()) }
}

async fn compare(shop: &Shop, catalog: &Catalog, daemon: &Daemon) -> Result<(), String> {
    let expected = shop.expected_items();
    for name in shop.ids() {
        let found = catalog.item(&id(&name)).await.map_err(|fault| fault.to_string())?;
        let found = found.map(|item| shop::Item {
            category: item.category.unwrap().0.to_string(),
            image: item.photo.location,
            attributes: item.attributes,
        });
        ensure(found.as_ref() == expected.get(&name), || {
            format!("item {name} is {found:?}, expected {:?}", expected.get(&name))
        })?;
    }
    let hashes = Vec::from_iter((0..shop::PHOTOS).map(|number| PhotoHash::of(&faults::photo_of(number))));
    let ids = Vec::from_iter(expected.keys().map(|name| id(name)));
    for item in catalog.encoded_items(&Vec::from_iter(&ids)).await.map_err(|fault| fault.to_string())? {
        let number: usize = expected[item.id.as_str()].image.rsplit('/').next().unwrap().parse().unwrap();
        ensure(item.photo == hashes[number], || format!("item {} has an old photo's features", item.id))?;
    }
    for category in (0..shop.categories()).map(|number| format!("c{number}")) {
        let (query, _) = expected.iter().find(|(_, item)| item.category != category).unwrap();
        let (_, reply) =
            daemon.post("/v1/matches", json!({"items": [query], "categories": [category], "limit": 500})).await;
        let matches = reply["matches"].as_array().ok_or_else(|| reply.to_string())?;
        let indexed: BTreeMap<&str, &Value> =
            matches.iter().map(|found| (found["id"].as_str().unwrap(), found)).collect();
        ensure(indexed.keys().copied().eq(Shop::in_category(&expected, &category)), || {
            format!("the index has other items in {category}")
        })?;
        // Scores come from the catalog's features, and matches from the index's vectors.
        let (_, scores) = daemon
            .post("/v1/scores", json!({"pairs": Vec::from_iter(indexed.keys().map(|other| [query.as_str(), other]))}))
            .await;
        for (at, (name, found)) in indexed.into_iter().enumerate() {
            let is_current = scores["scores"][at]
                .as_f64()
                .is_some_and(|score| (score - found["score"].as_f64().unwrap()).abs() < 1e-3);
            ensure(is_current && found["attributes"] == json!(expected[name].attributes), || {
                format!("a stale point: {found}")
            })?;
        }
    }
    Ok(())
}

struct Sender {
    producer: FutureProducer,
    topic: String,
    client: reqwest::Client,
}

impl Sender {
    /// The events of one fault are spread over about as long as the shortest takes.
    const PARTS: usize = 10;
    const PAUSE: Duration = Duration::from_millis(150);

    fn new(topic: &Topic) -> Self {
        let producer = ClientConfig::new()
            .set("bootstrap.servers", &topic.brokers)
            .set("reconnect.backoff.max.ms", "500")
            .create()
            .unwrap();
        let client = goeswith::tls::http_client().no_proxy().timeout(Duration::from_secs(2)).build().unwrap();
        Self { producer, topic: topic.name.clone(), client }
    }

    async fn to_kafka(&self, events: &[Value]) {
        for part in events.chunks(events.len().div_ceil(Self::PARTS).max(1)) {
            let queue = |event: &Value| {
                let key = event["id"].to_string();
                let json = event.to_string();
                self.producer
                    .send_result(FutureRecord::to(&self.topic).key(&key).payload(&json))
                    .map_err(|(error, _)| error)
                    .unwrap()
            };
            for delivery in Vec::from_iter(part.iter().map(queue)) {
                delivery.await.unwrap().unwrap();
            }
            tokio::time::sleep(Self::PAUSE).await;
        }
    }

    /// Leaves those that were not acknowledged.
    async fn over_http(&self, url: &str, events: &mut Vec<Value>) {
        let size = events.len().div_ceil(Self::PARTS);
        while !events.is_empty() {
            let rest = events.len().saturating_sub(size);
            let reply = self.client.post(format!("{url}/v1/events")).json(&events[rest..]).send().await;
            if !reply.is_ok_and(|reply| reply.status() == 200) {
                return;
            }
            events.truncate(rest);
            tokio::time::sleep(Self::PAUSE).await;
        }
    }
}
