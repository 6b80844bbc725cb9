//! Roles, and the commands and routes that an operator uses.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::support::daemon::Setup;
use crate::support::{eventually, id, photo};

#[tokio::test]
async fn roles_in_separate_processes_make_one_pipeline() {
    let folder = tempfile::tempdir().unwrap();
    let host = crate::api::photo_host().await;
    let with_roles = |roles| Setup::new(folder.path()).with("photos.hosts", &host).with("roles", roles);
    let front = with_roles("api,indexer").serve().await;
    let intake = with_roles("intake").serve().await;
    let item = |(id, category)| json!({"type": "item.upsert", "id": id, "category": category, "image": format!("http://{host}/{id}")});
    intake.post("/v1/events", json!([(1, "tops"), (2, "shoes")].map(item))).await;
    let status = with_roles("api").run(&["status"]).await.unwrap();
    assert!(status.contains("2 pending") && status.contains("not shrinking"), "{status}");

    let encoder = with_roles("encoder").serve().await;
    assert_eq!(front.settled().await["loops"], json!({"indexer": "working"}));
    assert_eq!(front.match_ids(json!({"items": ["1"]})).await, ["2"]);
    assert_eq!((encoder.get("/v1/items/1").await.0, encoder.post("/v1/events", item((3, "bags"))).await.0), (404, 404));
    assert_eq!(front.metric("goeswith_event_to_searchable_seconds_count").await, 2.0);
}

#[tokio::test]
async fn failed_photos_and_rejects_are_listed_and_retried() {
    let folder = tempfile::tempdir().unwrap();
    let setup = Setup::new(folder.path().join("data")).with("photos.folders", folder.path().display());
    assert!(setup.run(&["check"]).await.unwrap().contains("catalog: will be created") && !setup.data_dir.exists());
    let daemon = setup.serve().await;
    daemon.apply(json!({"type": "item.upsert", "id": "a", "category": "tops", "image": "a.png"})).await;
    assert_eq!(daemon.get("/v1/photos/failed").await.1["photos"][0]["cause"], "missing");
    assert!(setup.run(&["photos"]).await.unwrap().starts_with("a  missing: "));
    std::fs::write(folder.path().join("a.png"), photo([200, 0, 0], 0)).unwrap();
    assert_eq!(daemon.post("/v1/photos/retry", Value::Null).await.1["count"], 1);
    daemon.status_when(|status| status["items"]["indexed"] == 1).await;

    let early = json!({"type": "item.delete", "id": "a", "time": Timestamp::now() + SignedDuration::from_secs(303)});
    assert_eq!(daemon.post("/v1/events", json!([early, {"type": "\u{1b}[2J"}])).await.1["accepted"], 0);
    let listed = setup.run(&["rejects"]).await.unwrap();
    assert!(listed.contains("five minutes ahead") && !listed.contains('\u{1b}'), "{listed}");
    let retry = async || {
        Some(daemon.post("/v1/rejects/retry", Value::Null).await.1).filter(|retried| retried["accepted"] == 1).ok_or(())
    };
    assert_eq!(eventually(retry).await["still_rejected"], 1);
    assert_eq!(daemon.get(&format!("/v1/items/{}", id("a"))).await.0, 404);
    assert_eq!(setup.run(&["rejects", "clear"]).await.unwrap(), "1 forgotten\n");
}
