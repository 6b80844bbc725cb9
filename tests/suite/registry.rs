//! Avro, Protobuf and JSON Schema, as `tests/records/write.py` has had another client write them.

use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};

use axum::Json;
use axum::http::header::AUTHORIZATION;
use axum::http::{HeaderMap, StatusCode, Uri};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::support::daemon::{Daemon, Setup};
use crate::support::topic::Topic;
use crate::support::{eventually, serve};

fn written() -> Value {
    serde_json::from_str(include_str!("../records/registry.json")).unwrap()
}

/// Gives a real registry's answers to the user `reader`. While `failure` is not 0, it answers with that status.
async fn registry(failure: Arc<AtomicU16>) -> String {
    let answer = async move |uri: Uri, headers: HeaderMap| {
        let login = format!("Basic {}", BASE64_STANDARD.encode("reader:hunter2"));
        match (failure.load(Ordering::Relaxed), written()["answers"].get(uri.path())) {
            _ if headers.get(AUTHORIZATION).is_none_or(|given| *given != login) => {
                (StatusCode::UNAUTHORIZED, Json(json!({"error_code": 401})))
            }
            (0, Some(answer)) => (StatusCode::OK, Json(answer.clone())),
            (0, None) => (StatusCode::NOT_FOUND, Json(json!({"error_code": 40403}))),
            (status, _) => (StatusCode::from_u16(status).unwrap(), Json(json!({"error_code": status}))),
        }
    };
    format!("http://{}", serve(axum::Router::new().fallback(answer)).await)
}

/// Sends the records, and gives the settings that read them. The topics last as long as the `events` topic.
async fn send_all(events: &Topic, setup: Setup) -> Setup {
    let mut setup = setup.with("http.attributes", "title,brand,price,in_stock");
    for name in ["avro", "protobuf", "json", "events"] {
        let own = events.beside();
        let topic = if name == "events" { events } else { &own };
        for record in written()["records"].as_array().unwrap().iter().filter(|record| record["topic"] == name) {
            let [key, value] = ["key", "value"].map(|part| BASE64_STANDARD.decode(record[part].as_str()?).ok());
            topic.send_bytes("none", &key.unwrap(), value.as_deref()).await;
        }
        let mapping = [
            ("topic", &*own.name),
            ("key", "/sku"),
            ("category", "/shelf"),
            ("image", "/photo"),
            ("time", "/changed"),
            ("attributes.title", "/name"),
            ("attributes.brand", "/brand"),
            ("attributes.price", "/cost/amount"),
            ("attributes.in_stock", "/quantity"),
        ];
        let with = |setup: Setup, (key, value)| setup.with(&format!("kafka.mappings.{name}.{key}"), value);
        if name != "events" {
            setup = mapping.into_iter().fold(setup, with);
        }
    }
    setup
}

async fn check_all_are_read(daemon: &Daemon) {
    let accepted = "goeswith_events_total{source=\"kafka\",outcome=\"accepted\"}";
    eventually(async || (daemon.metric(accepted).await == 10.0).then_some(()).ok_or_else(|| daemon.log())).await;
    for id in ["avro", "protobuf", "json"] {
        let (_, item) = daemon.get(&format!("/v1/items/{id}")).await;
        let expected = json!({"title": "Chelsea", "brand": "Own", "price": 79.9, "in_stock": false});
        assert_eq!((&item["category"], &item["attributes"]), (&json!("SHOES"), &expected), "{id}");
    }
    for id in ["avro-gone", "protobuf-gone", "own-gone"] {
        assert_eq!(daemon.get(&format!("/v1/items/{id}")).await.0, 404, "{id}");
    }
    let (_, status) = daemon.get("/v1/status").await;
    assert_eq!((&status["outfits"], &status["rejected"]), (&json!(1), &json!(0)));
}

#[tokio::test]
async fn records_wait_out_a_registry_that_is_down_and_only_its_own_word_rejects_one() {
    let topic = Topic::new();
    let folder = tempfile::tempdir().unwrap();
    let failure = Arc::new(AtomicU16::new(503));
    let setup = send_all(&topic, topic.setup(folder.path()))
        .await
        .with("kafka.schema_registry.url", registry(failure.clone()).await)
        .with("kafka.schema_registry.username", "reader");
    let refusal = setup.clone().with("kafka.schema_registry.password", "wrong").run(&["check"]).await.unwrap_err();
    assert!(refusal.contains("FAILED  schema registry") && refusal.contains("401"), "{refusal}");

    let daemon = setup.with("kafka.schema_registry.password", "hunter2").serve().await;
    for status in [503, 404, 403] {
        failure.store(status, Ordering::Relaxed);
        let logged = format!("it answered {status}");
        eventually(async || daemon.log().contains(&logged).then_some(()).ok_or_else(|| daemon.log())).await;
    }
    failure.store(0, Ordering::Relaxed);
    check_all_are_read(&daemon).await;
    assert!(!daemon.log().contains("hunter2"));

    topic.send_bytes("none", b"a", Some(b"\0\0\0\x01\0unknown")).await;
    topic.send_bytes("none", b"a", Some(b"\0\0\0\0\x03")).await;
    daemon.status_when(|status| status["rejected"] == 2).await;
    let reasons = daemon.get("/v1/rejects").await.1.to_string();
    assert!(reasons.contains("does not have it") && reasons.contains("does not fit schema 3"), "{reasons}");
}

#[tokio::test]
async fn records_are_read_through_a_real_registry() {
    let Some(url) = crate::support::service("TEST_SCHEMA_REGISTRY_URL") else { return };
    let topic = Topic::new();
    let folder = tempfile::tempdir().unwrap();
    let setup = send_all(&topic, topic.setup(folder.path())).await.with("kafka.schema_registry.url", url);
    assert!(setup.run(&["check"]).await.unwrap().contains("ok      schema registry"));
    check_all_are_read(&setup.serve().await).await;
}
