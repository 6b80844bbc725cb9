//! A shop's own topics, read through the settings.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::api::photo_host;
use crate::support::daemon::{Daemon, Setup};
use crate::support::eventually;
use crate::support::topic::Topic;

#[tokio::test]
async fn debezium_products_and_cloud_events_stock_make_one_catalog() {
    let products = Topic::new();
    let folder = tempfile::tempdir().unwrap();
    let host = photo_host().await;
    let stock = products.beside();
    let mapping = [
        ("products.topic", &*products.name),
        ("products.records", "upserts"),
        ("products.id", "/after/sku,/before/sku"),
        ("products.key", "/sku"),
        ("products.category", "/after/kind"),
        ("products.image", "/after/photo"),
        ("products.time", "/source/ts_ms"),
        ("products.deleted", "/op"),
        ("products.deleted_when", "d"),
        ("products.attributes.title", "/after/name"),
        ("stock.topic", &stock.name),
        ("stock.records", "patches"),
        ("stock.id", "/subject"),
        ("stock.time", "/time"),
        ("stock.attributes.in_stock", "/data/quantity"),
    ];
    let setup = products.setup(folder.path()).with("photos.hosts", &host).with("categories.shoes", "Boots");
    let daemon =
        mapping.into_iter().fold(setup, |setup, (key, value)| setup.with(&format!("kafka.mappings.{key}"), value));
    let daemon = daemon.serve().await;

    let change = async |sku: u8, op: &str, time: u64| {
        let row = json!({"sku": sku, "kind": "boots ", "photo": format!("http://{host}/{sku}"), "name": "Chelsea"});
        let (before, after) = if op == "d" { (row, json!(null)) } else { (json!(null), row) };
        let record = json!({"before": before, "after": after, "op": op, "source": {"ts_ms": 1_700_000_000_000 + time}});
        products.send("none", &json!({"sku": sku}).to_string(), Some(&record.to_string())).await;
    };
    for (sku, op, time) in [(1, "c", 0), (2, "c", 0), (2, "d", 5), (2, "u", 4), (3, "r", 0)] {
        change(sku, op, time).await;
    }
    products.send("none", r#"{"sku":3}"#, None).await;
    // A reload deletes a row and makes it again, before the tombstone is sent.
    change(1, "d", 7).await;
    products.send("none", r#"{"sku":1}"#, None).await;
    change(1, "c", 7).await;
    stock.send("none", "1", None).await;
    let sold_out =
        json!({"specversion": "1.0", "subject": "1", "time": "2024-01-01T00:00:00Z", "data": {"quantity": "0.000"}});
    stock.send("none", "1", Some(&sold_out.to_string())).await;

    let events = "goeswith_events_total{source=\"kafka\",outcome=\"accepted\"}";
    eventually(async || Some(daemon.metric(events).await).filter(|&count| count == 10.0).ok_or_else(|| daemon.log()))
        .await;
    let status = daemon.settled().await;
    let item = daemon.get("/v1/items/1").await.1;
    assert_eq!((&status["items"]["indexed"], &status["rejected"]), (&json!(1), &json!(0)));
    assert_eq!(
        (&item["category"], &item["attributes"]),
        (&json!("shoes"), &json!({"title": "Chelsea", "in_stock": false}))
    );
}

#[tokio::test]
async fn a_topic_in_another_format_is_paused_with_nothing_lost_until_it_can_be_read() {
    let foreign = Topic::new();
    let folder = tempfile::tempdir().unwrap();
    let own = foreign.beside();
    let setup = foreign.setup(folder.path()).with("kafka.topics", format!("{},{}", own.name, foreign.name));
    let outfit = |id: &str| json!({"type": "outfit.upsert", "id": id, "items": ["a", "b"]}).to_string();
    foreign.send("none", "key", None).await;
    let records = ["\0\0\0\0\u{1}\u{a}sku-1", r#"{"op": "c", "after": {}}"#].into_iter().cycle().take(60);
    futures::future::join_all(records.map(|record| foreign.send("none", "key", Some(record)))).await;

    let mut daemon = setup.serve().await;
    eventually(async || daemon.log().contains("the topic is paused").then_some(()).ok_or_else(|| daemon.log())).await;
    own.send("none", "key", Some(&outfit("meanwhile"))).await;
    assert!(daemon.status_when(|status| status["outfits"] == 1).await["rejected"].as_i64() < Some(20));
    daemon.stop(Signal::TERM).await;

    let daemon = setup.launch("serve", "listening on ").await;
    eventually(async || daemon.log().contains("the topic is paused").then_some(()).ok_or_else(|| daemon.log())).await;
    foreign.send("none", "key", Some(&outfit("at last"))).await;
    daemon.status_when(|status| status["outfits"] == 2 && status["rejected"] == 60).await;
}

/// A table of products as Debezium reports it, whose primary key may be `sku` or `id`.
struct Table {
    topic: Topic,
    setup: Setup,
    _folder: tempfile::TempDir,
}

impl Table {
    fn new() -> Self {
        let topic = Topic::new();
        let folder = tempfile::tempdir().unwrap();
        let mapping = [
            ("topic", &*topic.name),
            ("records", "upserts"),
            ("id", "/after/sku,/before/sku"),
            ("key", "/sku"),
            ("category", "/after/kind"),
            ("image", "/after/photo"),
            ("time", "/source/ts_ms"),
            ("deleted", "/op"),
            ("deleted_when", "d"),
            ("attributes.title", "/after/name"),
            ("attributes.price", "/after/price"),
        ];
        let with = |setup: Setup, (key, value)| setup.with(&format!("kafka.mappings.products.{key}"), value);
        Self { setup: mapping.into_iter().fold(topic.setup(folder.path()), with), topic, _folder: folder }
    }

    async fn send(&self, key: &str, op: &str, time: u64, row: Value) {
        let side = if op == "d" { "before" } else { "after" };
        let record = json!({side: row, "op": op, "source": {"ts_ms": 1_700_000_000_000 + time}});
        self.topic.send("none", key, Some(&record.to_string())).await;
    }

    /// Waits until all that has been sent with `key` is read.
    async fn read_up_to_now(&self, key: &str, daemon: &Daemon) {
        let last = crate::support::unique("last");
        self.send(key, "c", 0, row(&last, "Last", 1)).await;
        eventually(async || Some(daemon.get(&format!("/v1/items/{last}")).await.0).filter(|&is| is == 200).ok_or(()))
            .await;
    }
}

fn row(sku: &str, name: &str, price: impl Into<Value>) -> Value {
    json!({"sku": sku, "kind": "shoes", "photo": "a.jpg", "name": name, "price": price.into()})
}

#[tokio::test]
async fn a_tombstone_that_comes_late_and_after_a_restart_leaves_the_item_that_was_made_again() {
    let table = Table::new();
    let key = r#"{"sku":"a"}"#;
    for (op, time) in [("c", 1), ("d", 2), ("c", 3)] {
        table.send(key, op, time, row("a", "Chelsea", 1)).await;
    }
    let mut daemon = table.setup.serve().await;
    table.read_up_to_now(key, &daemon).await;
    daemon.stop(Signal::TERM).await;
    table.topic.send("none", key, None).await;
    let daemon = table.setup.serve().await;
    table.read_up_to_now(key, &daemon).await;
    assert_eq!(daemon.get("/v1/items/a").await.0, 200);
}

#[tokio::test]
async fn debeziums_placeholders_change_nothing_and_its_other_defaults_are_named() {
    let table = Table::new();
    let key = r#"{"id":1}"#;
    let unavailable = "__debezium_unavailable_value";
    let mut without_photo = row("b", "Derby", "12.500");
    table.send(key, "c", 1, without_photo.clone()).await;
    (without_photo["photo"], without_photo["name"]) = (json!(unavailable), json!("Oxford"));
    table.send(key, "u", 2, without_photo).await;
    table.send(key, "c", 1, row("a", "Chelsea", 1)).await;
    table.send(key, "u", 2, row("a", unavailable, 2)).await;
    let daemon = table.setup.serve().await;
    table.read_up_to_now(key, &daemon).await;
    assert_eq!(daemon.get("/v1/items/a").await.1["attributes"], json!({"title": "Chelsea", "price": 2}));
    let (_, other) = daemon.get("/v1/items/b").await;
    assert_eq!((&other["image"], &other["attributes"]), (&json!("a.jpg"), &json!({"title": "Oxford", "price": 12.5})));

    table.send(key, "u", 3, row("a", "Chelsea", "AIJ4")).await;
    table.send(key, "d", 4, json!({"id": 1, "sku": ""})).await;
    table.topic.send("none", key, None).await;
    table.read_up_to_now(key, &daemon).await;
    let (_, listed) = daemon.get("/v1/rejects").await;
    let reasons =
        Vec::from_iter(listed["rejects"].as_array().unwrap().iter().map(|reject| reject["reason"].to_string()));
    assert!(
        matches!(&reasons[..], [delete, price] if delete.contains("REPLICA IDENTITY") && price.contains("scales")),
        "{reasons:?}"
    );
}

/// The records are Debezium 3.7's own, for a PostgreSQL table with a row that is updated and one that is deleted.
#[tokio::test]
async fn debezium_with_its_default_settings_needs_only_the_columns_names() {
    for (records, scale) in
        [(include_str!("../records/debezium-with-schemas.jsonl"), ""), (include_str!("../records/debezium.jsonl"), "2")]
    {
        let topic = Topic::new();
        let folder = tempfile::tempdir().unwrap();
        let mapping = [
            ("topic", &*topic.name),
            ("envelope", "debezium"),
            ("id", "/sku"),
            ("image", "/photo_url"),
            ("attributes.title", "/name"),
            ("attributes.price", "/price"),
            ("attributes.weight", "/weight"),
            ("attributes.in_stock", "/stock"),
            ("scales.price", scale),
        ];
        let with = |setup: Setup, (key, value)| setup.with(&format!("kafka.mappings.products.{key}"), value);
        let setup = mapping.into_iter().fold(topic.setup(folder.path()), with);
        for record in records.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
            let value = (!record["value"].is_null()).then(|| record["value"].to_string());
            topic.send("none", &record["key"].to_string(), value.as_deref()).await;
        }
        let daemon = setup.with("http.attributes", "title,price,weight,in_stock").serve().await;
        let accepted = "goeswith_events_total{source=\"kafka\",outcome=\"accepted\"}";
        eventually(async || (daemon.metric(accepted).await == 5.0).then_some(()).ok_or_else(|| daemon.log())).await;
        let expected = json!({"title": "Chelsea boots", "price": 79.9, "weight": 1.25, "in_stock": false});
        assert_eq!(daemon.get("/v1/items/boot").await.1["attributes"], expected);
        assert_eq!(daemon.get("/v1/items/gone").await.0, 404);
    }
}
