//! Pins, blocks and boosts, and changing the shop's outfits.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::support::daemon::Daemon;
use crate::support::shop::{SHIRT, ids, patch, stock};
use crate::support::{Site, eventually, id, on_both_catalogs};

on_both_catalogs!(a_block_beats_a_pin_and_nothing_beats_stock, outfits_can_be_listed_changed_and_deleted);

/// Of another taste than `SHIRT`, and in no outfit with it.
const FAR: &str = "c1-t0-v4";

async fn page(daemon: &Daemon, item: &str) -> Vec<String> {
    daemon.match_ids(json!({"items": [item]})).await
}

async fn all_matches(daemon: &Daemon, item: &str) -> Vec<String> {
    daemon.match_ids(json!({"items": [item], "categories": ["c0", "c1", "c2"], "limit": 500})).await
}

async fn looks(daemon: &Daemon, item: &str) -> Vec<Vec<String>> {
    let (_, reply) = daemon.post("/v1/looks", json!({"items": [item], "limit": 20})).await;
    reply["looks"].as_array().unwrap().iter().map(|look| ids(&look["items"])).collect()
}

async fn a_block_beats_a_pin_and_nothing_beats_stock(site: Site) {
    let setup = stock(&site).await;
    let daemon = setup.serve().await;
    let score = async || daemon.post("/v1/scores", json!({"pairs": [[SHIRT, FAR]]})).await.1;
    let plain_score = score().await;
    let plain = page(&daemon, SHIRT).await;
    assert_ne!(plain[0], FAR);

    daemon.put("/v1/curation/pin", json!({"items": [format!("handle-{SHIRT}")], "pin": [FAR]})).await;
    let (_, pinned) = daemon.post("/v1/matches", json!({"items": [SHIRT]})).await;
    assert_eq!((&pinned["matches"][0]["id"], &pinned["matches"][0]["reason"]), (&json!(FAR), &json!("pinned")));
    assert_eq!(score().await, plain_score);
    let (_, first_look) = daemon.post("/v1/looks", json!({"items": [SHIRT], "limit": 1})).await;
    assert!(ids(&first_look["looks"][0]["items"]).contains(&FAR.to_owned()));
    assert_eq!(ids(&daemon.get(&format!("/v1/curation?item={SHIRT}")).await.1["curation"]), ["pin"]);
    daemon.apply(json!([patch(FAR, json!({"in_stock": false}))])).await;
    assert!(!page(&daemon, SHIRT).await.contains(&FAR.to_owned()));
    daemon.apply(json!([patch(FAR, json!({"in_stock": true}))])).await;

    let file = site.folder.path().join("matches.jsonl");
    setup.run(&["export", "--out", file.to_str().unwrap()]).await.unwrap();
    let exported = std::fs::read_to_string(&file).unwrap();
    let mut lines = exported.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    assert_eq!(lines.find(|line| line["item"] == SHIRT).unwrap()["matches"][0]["id"], FAR);

    // By event, and from the other item's side.
    daemon.apply(json!([{"type": "curation.upsert", "id": "block", "items": [FAR], "block": [SHIRT]}])).await;
    assert!(!all_matches(&daemon, SHIRT).await.contains(&FAR.to_owned()));
    assert!(!all_matches(&daemon, FAR).await.contains(&SHIRT.to_owned()));
    assert_eq!(ids(&daemon.get(&format!("/v1/curation?item={FAR}")).await.1["curation"]), ["block", "pin"]);

    let backup = Site::new(None).await;
    site.catalog.copy_to(&backup.catalog, false, drop).await.unwrap();
    assert_eq!(backup.catalog.curation("", 9).await.unwrap(), site.catalog.curation("", 9).await.unwrap());

    daemon.apply(json!([{"type": "curation.delete", "id": "block"}])).await;
    assert_eq!(page(&daemon, SHIRT).await[0], FAR);
    daemon.delete("/v1/curation/pin").await;
    assert_eq!(page(&daemon, SHIRT).await, plain);
}

#[tokio::test]
async fn a_block_holds_between_any_two_pieces_of_a_look() {
    let site = Site::new(None).await;
    let daemon = stock(&site).await.serve().await;
    let before = looks(&daemon, SHIRT).await;
    // The first is one of the shop's own, and the last is composed.
    let pairs = [&before[0], before.last().unwrap()].map(|look| [&look[1], &look[2]]);
    for (number, [a, b]) in pairs.iter().enumerate() {
        daemon.put(&format!("/v1/curation/{number}"), json!({"items": [a], "block": [b]})).await;
    }
    let after = looks(&daemon, SHIRT).await;
    assert!(after.len() > 3);
    assert!(after.iter().all(|look| pairs.iter().all(|[a, b]| !look.contains(a) || !look.contains(b))), "{after:?}");
}

#[tokio::test]
async fn a_block_by_handle_holds_for_an_item_that_comes_back() {
    let site = Site::new(None).await;
    let daemon = stock(&site).await.serve().await;
    let item = site.catalog.item(&id(FAR)).await.unwrap().unwrap();
    daemon.apply(json!([{"type": "item.delete", "id": FAR}])).await;
    daemon.put("/v1/curation/block", json!({"block": [format!("handle-{FAR}")]})).await;
    let others = all_matches(&daemon, SHIRT).await;
    daemon.apply(json!([{"type": "item.upsert", "id": FAR, "category": "c1", "image": item.photo.location, "attributes": item.attributes}])).await;
    assert_eq!(daemon.get(&format!("/v1/items/{FAR}")).await.1["state"], "indexed");
    assert_eq!(all_matches(&daemon, SHIRT).await, others);
}

#[tokio::test]
async fn a_rule_holds_for_its_filter_and_between_its_dates() {
    let site = Site::new(None).await;
    let daemon = stock(&site).await.serve().await;
    let own_brand = async |item| page(&daemon, item).await.iter().filter(|id| id.contains("t5")).count();
    let elsewhere = page(&daemon, FAR).await;
    assert!(own_brand(SHIRT).await < 3);
    let boost = json!([{"filter": {"brand": "Own"}, "by": 1}]);
    daemon.put("/v1/curation/own", json!({"when": {"category": "C0"}, "boost": boost})).await;
    assert!(own_brand(SHIRT).await >= 7);
    assert_eq!(page(&daemon, FAR).await, elsewhere);

    daemon.put("/v1/curation/over", json!({"pin": ["c2-t0-v0"], "until": "2020-01-01"})).await;
    let soon = Timestamp::now() + SignedDuration::from_secs(2);
    daemon.put("/v1/curation/soon", json!({"pin": [FAR], "from": soon})).await;
    eventually(async || Some(page(&daemon, SHIRT).await).filter(|page| page[0] == FAR).ok_or("not yet")).await;
    assert!(Timestamp::now() >= soon);

    for (bad, cause) in [
        (json!({"items": [], "pin": [FAR]}), "items is empty"),
        (json!({"items": [SHIRT]}), "expected a pin"),
        (json!({"pin": [FAR], "until": "soon"}), "expected 2027-02-01"),
        (json!({"pins": [FAR]}), "unknown field"),
    ] {
        let (status, problem) =
            daemon.send(daemon.client.put(format!("{}/v1/curation/x", daemon.url)).json(&bad)).await;
        assert!(status == 400 && problem["detail"].as_str().unwrap().contains(cause), "{problem}");
    }
}

async fn outfits_can_be_listed_changed_and_deleted(site: Site) {
    let daemon = stock(&site).await.serve().await;
    let listed = async |query: &str| daemon.get(&format!("/v1/outfits?{query}")).await.1;
    let first = listed("").await;
    let second = listed(&format!("after={}", first["next"].as_str().unwrap())).await;
    assert!(ids(&first["outfits"]).len() == 100 && ids(&first["outfits"])[99] < ids(&second["outfits"])[0]);

    let has_it = async |item: &str| ids(&listed(&format!("item={item}")).await["outfits"]).contains(&"mine".to_owned());
    daemon.put("/v1/outfits/mine", json!({"items": [SHIRT, format!("variant-{FAR}")]})).await;
    assert!(has_it(SHIRT).await && has_it(FAR).await);
    daemon.put("/v1/outfits/mine", json!({"items": [SHIRT, "c2-t0-v0"]})).await;
    assert!(has_it("c2-t0-v0").await && !has_it(FAR).await);
    daemon.delete("/v1/outfits/mine").await;
    assert!(!has_it(SHIRT).await && daemon.get("/v1/outfits/mine").await.0 == 404);
}
