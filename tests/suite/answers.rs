//! Requests that once got a wrong answer, or none.

use rustix::process::Signal;
use serde_json::{Map, Value, json};

use crate::api::Shop;
use crate::support::daemon::{Daemon, Setup};
use crate::support::postgres_url;

fn patch(attributes: Value) -> Value {
    json!({"type": "item.patch", "id": "a", "attributes": attributes})
}

#[tokio::test]
async fn same_only_narrows() {
    let shop = Shop::open().await;
    let shoe = |id, attributes| shop.item(id, "shoes", 0, attributes);
    let shoes = [
        shoe("fits", json!({})),
        shoe("kids", json!({"age_group": "kids"})),
        shoe("sold-out", json!({"in_stock": false})),
    ];
    shop.daemon.apply(shoes.into_iter().chain([shop.item("top", "tops", 0, json!({}))]).collect()).await;
    for same in ["age_group", "in_stock", "gender", "group"] {
        assert_eq!(shop.daemon.match_ids(json!({"items": ["top"], "same": [same]})).await, ["fits"], "{same}");
    }
}

async fn a_request_that_is_sent_again_undoes_nothing(first: &mut Daemon, second: impl AsyncFnOnce() -> Daemon) {
    let send = async |daemon: &Daemon, key: &str, body: Value| {
        daemon
            .send(daemon.client.post(format!("{}/v1/events", daemon.url)).header("idempotency-key", key).json(&body))
            .await
    };
    let restock = json!([patch(json!({"in_stock": true})), {"type": "oops"}]);
    send(first, "new", json!({"type": "item.upsert", "id": "a", "category": "tops", "image": "a.jpg"})).await;
    let receipt = send(first, "restock", restock.clone()).await;
    send(first, "sell", patch(json!({"in_stock": false}))).await;
    first.stop(Signal::KILL).await;

    let second = second().await;
    assert_eq!(send(&second, "restock", restock).await, receipt);
    assert_eq!(second.get("/v1/items/a").await.1["attributes"]["in_stock"], false);
    assert_eq!(send(&second, "restock", patch(json!({"price": 1}))).await.0, 422);
}

#[tokio::test]
async fn an_idempotency_key_holds_across_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let setup = Setup::new(folder.path()).with("roles", "api,indexer");
    a_request_that_is_sent_again_undoes_nothing(&mut setup.serve().await, async || setup.serve().await).await;
}

#[tokio::test]
async fn an_idempotency_key_holds_across_replicas() {
    let Some(url) = postgres_url().await else { return };
    let folder = tempfile::tempdir().unwrap();
    let replica = |name, roles| Setup::new(folder.path().join(name)).with("catalog.url", &url).with("roles", roles);
    let mut first = replica("first", "intake").serve().await;
    let second = replica("second", "api,indexer").serve().await;
    a_request_that_is_sent_again_undoes_nothing(&mut first, async || second).await;
}

/// A patch of 2,000 attributes, which no other `round` has.
pub fn many_names(round: usize, value: Value) -> Value {
    patch(Map::from_iter((0..2000).map(|name| (format!("name-{round}-{name}"), value.clone()))).into())
}

#[tokio::test]
async fn removed_attributes_take_no_room_and_a_full_item_can_still_sell_out() {
    let folder = tempfile::tempdir().unwrap();
    let daemon = Setup::new(folder.path()).with("roles", "api,indexer").serve().await;
    let accepted = async |events: Value| daemon.post("/v1/events", events).await.1["accepted"].as_u64().unwrap();
    accepted(
        json!({"type": "item.upsert", "id": "a", "category": "tops", "image": "a.jpg", "attributes": {"title": "Old"}}),
    )
    .await;
    accepted(patch(json!({"title": null}))).await;
    for round in 0..12 {
        assert_eq!(accepted(json!([many_names(round, json!(1)), many_names(round, Value::Null)])).await, 2, "{round}");
    }
    let mut to_the_brim = Vec::from_iter((20..30).map(|round| many_names(round, json!(1))));
    to_the_brim.extend((0..2500).map(|name| patch(json!({format!("{name}"): 1}))));
    assert!(accepted(json!(to_the_brim)).await < to_the_brim.len() as u64);

    assert_eq!(accepted(patch(json!({"in_stock": false, "price": 5}))).await, 1);
    assert_eq!(daemon.get("/v1/items/a").await.1["attributes"], json!({"in_stock": false, "price": 5}));
}

#[tokio::test]
async fn a_look_adds_up_only_one_currency() {
    let shop = Shop::open().await;
    let priced = |id: &str, category, shade: u8, currency| {
        shop.item(id, category, shade, json!({"price": 50, "currency": currency}))
    };
    let nearer = (0..40).map(|number| priced(&format!("swedish-{number}"), "shoes", 0, "SEK"));
    shop.daemon
        .apply(nearer.chain([priced("top", "tops", 0, "EUR"), priced("german", "shoes", 250, "eur")]).collect())
        .await;
    let looks = async |request| shop.daemon.post("/v1/looks", request).await;

    let (_, mixed) = looks(json!({"items": ["top"], "slots": ["shoes"], "exclude": ["german"]})).await;
    assert!(mixed["looks"][0]["items"].is_array() && mixed["looks"][0]["price"].is_null(), "{mixed}");
    let (_, within) = looks(json!({"items": ["top"], "slots": ["shoes"], "max_price": 100})).await;
    let [look] = &within["looks"].as_array().unwrap()[..] else { panic!("{within}") };
    assert_eq!((&look["items"][1]["id"], &look["price"]), (&json!("german"), &json!(100.0)));
    assert_eq!(looks(json!({"items": ["top", "swedish-0"], "max_price": 500})).await.0, 400);
}

#[tokio::test]
async fn a_mistake_in_a_query_is_mended_or_named() {
    let shop = Shop::open().await;
    let items = [("top", "shirts", 10, "red"), ("cheap", "shoes", 20, "red"), ("dear", "shoes", 90, "blue")];
    let item = |(id, category, price, color)| shop.item(id, category, price, json!({"price": price, "color": color}));
    shop.daemon.apply(items.map(item).into()).await;
    let ask = async |query: &str| shop.daemon.get(&format!("/v1/items/top/matches?{query}")).await;
    for (query, expected) in [
        ("categories=Shoes", "cheap dear"),
        ("filter.price.gte=50", "dear"),
        ("filter.price.gt=10&filter.price.lt=50", "cheap"),
        ("filter.color=red&filter.color=blue", "cheap dear"),
        ("filter.in_stock=yes", "cheap dear"),
    ] {
        let (_, reply) = ask(query).await;
        let mut ids =
            Vec::from_iter(reply["matches"].as_array().unwrap().iter().map(|found| found["id"].as_str().unwrap()));
        ids.sort();
        assert_eq!(ids.join(" "), expected, "{query}");
    }
    for (query, detail) in [
        ("filter.price.gte=", "filter.price.gte is empty"),
        ("filter.price.lte=cheap", "expected a number"),
        ("filter.in_stock=maybe", "expected true or false"),
        ("filter.price.lte=1&filter.price.lte=9", "given twice"),
        ("filter.price.max=9", "expected gt, gte"),
        ("categories=sheos", "The nearest is \"shoes\""),
        ("categories=shoe", "The nearest is \"shoes\""),
    ] {
        let (status, problem) = ask(query).await;
        assert!(status == 400 && problem["detail"].as_str().unwrap().contains(detail), "{query}: {problem}");
    }
    let (_, reply) = ask("categories=shoes,skirts").await;
    assert_eq!(reply["warnings"], json!(["The catalog has no category \"skirts\". The nearest is \"shirts\"."]));
    for category in ["Shoes", "shoes"] {
        shop.daemon.apply(json!({"type": "item.patch", "id": "dear", "category": category})).await;
    }
    let (_, reply) = shop.daemon.post("/v1/looks", json!({"items": ["top"], "slots": ["Shoes"]})).await;
    assert_eq!(reply["looks"][0]["items"][1]["category"], "shoes");
}
