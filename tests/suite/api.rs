//! The HTTP API of a running daemon, on model 0.

use axum::Router;
use axum::extract::Path;
use axum::routing::get;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::daemon::{Daemon, Setup};
use crate::support::{photo, serve};

/// Serves `/N` as a block that goes from red to blue as N rises.
pub async fn photo_host() -> String {
    let shade = async |Path(number): Path<u8>| photo([255 - number, 0, number], number.into());
    serve(Router::new().route("/{number}", get(shade)).route("/page/html", get(async || "<html>"))).await
}

pub struct Shop {
    pub daemon: Daemon,
    pub setup: Setup,
    pub host: String,
    _folder: TempDir,
}

impl Shop {
    pub async fn open() -> Self {
        Self::open_with(|setup| setup).await
    }

    pub async fn open_with(settings: impl FnOnce(Setup) -> Setup) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let host = photo_host().await;
        let setup = settings(Setup::new(folder.path()).with("photos.hosts", &host));
        Self { daemon: setup.serve().await, setup, host, _folder: folder }
    }

    pub fn item(&self, id: &str, category: &str, shade: impl std::fmt::Display, attributes: Value) -> Value {
        let image = format!("http://{}/{shade}", self.host);
        json!({"type": "item.upsert", "id": id, "category": category, "image": image, "attributes": attributes})
    }
}

#[tokio::test]
async fn matches_follow_the_default_rules_and_each_can_be_lifted() {
    let shop = Shop::open().await;
    let shoe = |id, shade, attributes| shop.item(id, "shoes", shade, attributes);
    let mut embargoed = shoe("embargoed", 0, json!({}));
    embargoed["active"] = json!(false);
    let events = json!([
        shop.item("query", "tops", 0, json!({"gender": "women", "group": "set"})),
        shoe("red", 0, json!({"gender": "Female", "group": "sandal", "price": 120, "margin": 0.4, "size": {"eu": 38}})),
        shoe("same-group", 40, json!({"group": "sandal"})),
        shoe("purple", 70, json!({"gender": "unisex", "price": 80, "color": "purple"})),
        shoe("sold-out", 0, json!({"in_stock": false})),
        shoe("male", 0, json!({"gender": "male"})),
        shoe("kids", 0, json!({"age_group": "kids"})),
        shoe("own-group", 0, json!({"group": "set"})),
        embargoed,
    ]);
    let daemon = &shop.daemon;
    let status = shop.daemon.apply(events).await;
    assert_eq!(status["items"], json!({"indexed": 8, "pending": 0, "inactive": 1, "failed": 0}));
    assert_eq!(
        daemon.metric("goeswith_photos_total{outcome=\"encoded\"}").await,
        3.0,
        "the same bytes are encoded once"
    );

    for (key, value, expected) in [
        ("limit", json!(10), "purple red"),
        ("rules", json!({"in_stock": false}), "purple red sold-out"),
        ("rules", json!({"gender": false}), "male purple red"),
        ("rules", json!({"age_group": false}), "kids purple red"),
        ("rules", json!({"group": false}), "own-group purple red same-group"),
        ("filter", json!({"price": {"lte": 100}}), "purple"),
        ("filter", json!({"color": ["purple", "black"]}), "purple"),
        ("filter", json!({"size.eu": "38"}), "red"),
        ("filter", json!({"in_stock": false}), "sold-out"),
        ("filter", json!({"gender": "men"}), "male"),
        ("filter", json!({"age_group": "adult"}), "purple red"),
        ("filter", json!({"group": "sandal"}), "red same-group"),
        ("categories", json!(["bags"]), ""),
    ] {
        let mut found = daemon.match_ids(json!({"items": ["query"], key: value})).await;
        found.sort();
        assert_eq!(found.join(" "), expected, "{key}: {value}");
    }

    let (_, reply) = daemon.post("/v1/matches", json!({"items": ["query", "unheard"]})).await;
    assert_eq!(
        (&reply["model"], &reply["trained"], &reply["skipped"][0]["state"]),
        (&json!(0), &json!(false), &json!("unknown"))
    );
    assert_eq!(reply["matches"][0]["attributes"], json!({"gender": "Female", "group": "sandal", "price": 120}));
    assert_eq!(daemon.get("/v1/items/red").await.1["attributes"], reply["matches"][0]["attributes"]);
    let (_, scores) = daemon
        .post("/v1/scores", json!({"pairs": [["query", "red"], ["query", "purple"], ["query", "unheard"]]}))
        .await;
    for at in 0..2 {
        assert!(
            (scores["scores"][at].as_f64().unwrap() - reply["matches"][at]["score"].as_f64().unwrap()).abs() < 1e-5
        );
    }
    assert!(scores["scores"][0].as_f64() > scores["scores"][1].as_f64() && scores["scores"][2].is_null());
    let (_, by_get) = daemon.get("/v1/items/query/matches?categories=shoes,bags&limit=1&filter.color=purple").await;
    assert_eq!(by_get["matches"], json!([reply["matches"][1]]));

    daemon.apply(json!([{"type": "item.patch", "id": "red", "attributes": {"in_stock": false}}, {"type": "item.delete", "id": "purple"}])).await;
    assert_eq!(daemon.match_ids(json!({"items": ["query"]})).await, ["same-group"]);
}

#[tokio::test]
async fn a_list_is_interleaved_and_as_long_as_the_items_allow() {
    let shop = Shop::open().await;
    let colourways =
        (0..30).map(|number| shop.item(&format!("sandal-{number:02}"), "shoes", 0, json!({"group": "sandal"})));
    let others = (0..4).map(|number| shop.item(&format!("boot-{number}"), "shoes", 250, json!({})));
    let rest = [shop.item("query", "tops", 0, json!({})), shop.item("bag", "bags", 70, json!({}))];
    shop.daemon.apply(colourways.chain(others).chain(rest).collect()).await;
    let found = shop.daemon.match_ids(json!({"items": ["query"], "limit": 5})).await;
    assert_eq!(
        Vec::from_iter(found.iter().map(|id| id.split('-').next().unwrap())),
        ["sandal", "bag", "boot", "boot", "boot"]
    );
}

#[tokio::test]
async fn bad_input_gets_its_reason_and_holds_up_nothing() {
    let shop = Shop::open().await;
    let daemon = &shop.daemon;
    let post = |body: String| daemon.client.post(format!("{}/v1/events", daemon.url)).body(body);
    let items = [("a/b?", "1"), ("gone", "no/such"), ("page", "page/html")]
        .map(|(id, path)| shop.item(id, "tops", path, json!({})));
    let (status, receipt) = daemon.send(post(format!("{}\r\n{{oops\n\n{}\n{}", items[0], items[1], items[2]))).await;
    assert_eq!((status, &receipt["accepted"], &receipt["rejected"][0]["index"]), (200, &json!(3), &json!(1)));
    assert_eq!(daemon.send(post(format!("{:#}", items[0]))).await.1["accepted"], 1);
    assert_eq!(daemon.settled().await["rejected"], 1);
    assert!(daemon.get("/v1/rejects").await.1["rejects"][0]["reason"].as_str().unwrap().contains("not JSON"));

    assert_eq!(daemon.get("/v1/items/a%2Fb%3F").await.1["state"], "indexed");
    for (item, reason) in [("gone", "404"), ("page", "web page")] {
        let (_, item) = daemon.get(&format!("/v1/items/{item}")).await;
        assert!(item["state"] == "failed" && item["reason"].as_str().unwrap().contains(reason), "{item}");
    }
    let matches = |body: Value| daemon.client.post(format!("{}/v1/matches", daemon.url)).json(&body);
    for (request, status, detail) in [
        (matches(json!({"items": ["gone"]})), 409, "404"),
        (matches(json!({"items": ["unheard"]})), 404, "no such item"),
        (matches(json!({"items": []})), 400, "items: got 0"),
        (matches(json!({"items": ["a/b?"], "limt": 3})), 400, "unknown field `limt`"),
        (matches(json!({"items": ["a/b?"], "filter": {"price": {"max": 3}}})), 400, "filter.price"),
        (matches(json!({"items": ["a/b?"], "model": 9})), 400, "model: 9"),
        (post("[{".into()), 400, "not JSON"),
        (post(items[0].to_string()).header("origin", "https://elsewhere.example"), 403, "another site"),
        (daemon.client.get(format!("{}/v2", daemon.url)), 404, "/openapi.json"),
    ] {
        let response = request.send().await.unwrap();
        assert_eq!(
            (response.status().as_u16(), response.headers()["content-type"].as_bytes()),
            (status, &b"application/problem+json"[..])
        );
        let problem: Value = response.json().await.unwrap();
        assert!(problem["detail"].as_str().unwrap().contains(detail), "{problem}");
    }
    assert!(daemon.get("/openapi.json").await.1["paths"]["/v1/matches"].is_object());
}
