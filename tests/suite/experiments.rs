//! Experiments, from their start to keeping an arm.

use goeswith::experiment::Arm;
use goeswith_events::{ModelNumber, VisitorId};
use serde_json::{Value, json};

use crate::support::daemon::Daemon;
use crate::support::shop::{SHIRT, ids, order, stock};
use crate::support::{Site, eventually, on_both_catalogs};

on_both_catalogs!(visitors_count_once_and_one_action_keeps_the_winner);

/// The reply for `SHIRT`, once it has both arms.
pub async fn arms(daemon: &Daemon) -> Value {
    eventually(async || {
        let (_, mut page) = daemon.send(daemon.shop(&format!("matches?item={SHIRT}"))).await;
        Some(page["experiment"].take()).filter(Value::is_object).ok_or(page)
    })
    .await
}

pub fn visitors_in(arms: &Value, arm: Arm) -> impl Iterator<Item = String> {
    let id = arms["id"].as_i64().unwrap();
    (0..)
        .map(|number| format!("visitor-{number}"))
        .filter(move |name| Arm::of(&VisitorId::new(name).unwrap(), id) == arm)
}

async fn status_of_put(daemon: &Daemon, path: &str, body: Value) -> u16 {
    daemon.send(daemon.client.put(format!("{}{path}", daemon.url)).json(&body)).await.0
}

async fn visitors_count_once_and_one_action_keeps_the_winner(site: Site) {
    let daemon = stock(&site).await.serve().await;
    let three = json!({"shows": "matches", "limit": 3});
    let plan = json!({"placement": "matches", "b": {"settings": three}});
    let started = daemon.put("/v1/experiments/fewer", plan.clone()).await;
    assert_eq!(daemon.put("/v1/experiments/fewer", plan.clone()).await["id"], started["id"]);
    assert_eq!(status_of_put(&daemon, "/v1/experiments/rival", plan).await, 409);
    assert_eq!(status_of_put(&daemon, "/v1/placements/matches", three.clone()).await, 409);
    assert_eq!(daemon.post("/v1/experiments/fewer/keep", json!(null)).await.0, 409);

    let arms = arms(&daemon).await;
    assert_eq!([&arms["a"], &arms["b"]].map(|arm| ids(&arm["items"]).len()), [8, 3]);
    for (arm, page, clickers) in [(Arm::A, &arms["a"], 20), (Arm::B, &arms["b"], 100)] {
        for (number, visitor) in visitors_in(&arms, arm).take(200).enumerate() {
            let event =
                |action, item| json!({"type": action, "trace": page["trace"], "visitor": visitor, "item": item});
            let clicks = ids(&page["items"]).into_iter().take(if number < clickers { 2 } else { 0 });
            daemon
                .feedback(clicks.map(|item| event("clicked", Some(item))).chain([event("loaded", None)]).collect())
                .await;
        }
    }
    let of_a = visitors_in(&arms, Arm::A).next().unwrap();
    assert_eq!(daemon.feedback(json!({"type": "loaded", "trace": arms["b"]["trace"], "visitor": of_a})).await, 0);
    daemon
        .apply(json!([order("1", &of_a, "c0-t0-v0"), order("2", &of_a, "c0-t0-v1"), order("3", "other", "c0-t0-v0")]))
        .await;
    let path = "/v1/experiments/fewer";
    daemon.reply_when(path, "/result/a", json!({"visitors": 200, "clicked": 20, "added": 0, "ordered": 1})).await;
    let standing =
        daemon.reply_when(path, "/result/b", json!({"visitors": 200, "clicked": 100, "added": 0, "ordered": 0})).await;
    assert!(standing["result"]["summary"].as_str().unwrap().starts_with("With B, "), "{standing}");

    assert_eq!(daemon.post("/v1/experiments/fewer/keep", json!(null)).await.1["ended"]["kept"], "b");
    assert_eq!(daemon.get("/v1/placements/matches").await.1, three);
}

#[tokio::test]
async fn a_model_in_an_experiment_is_served_and_kept() {
    let site = Site::new(None).await;
    let setup = stock(&site).await.with("training.metric.weights", 0).with("training.contrastive.steps", 30);
    let daemon = setup.with("training.activation", "manual").serve().await;
    daemon.post("/v1/models", json!(null)).await;
    daemon.reply_when("/v1/models", "/models/0/number", json!(1)).await;
    daemon.put("/v1/experiments/trained", json!({"placement": "matches", "b": {"model": 1}})).await;
    site.catalog.prune_models(0).await.unwrap();
    assert!(site.catalog.model_file(ModelNumber(1)).await.unwrap().is_some());

    let of_model_1 = daemon.match_ids(json!({"items": [SHIRT], "limit": 8, "model": 1})).await;
    let arms = arms(&daemon).await;
    assert!(ids(&arms["b"]["items"]) == of_model_1 && ids(&arms["a"]["items"]) != of_model_1);
    assert_eq!(daemon.post("/v1/experiments/trained/keep?arm=b", json!(null)).await.0, 200);
    daemon.status_when(|status| status["model"]["active"] == 1).await;
    assert_eq!(site.catalog.meta().await.unwrap().tested, None);
}
