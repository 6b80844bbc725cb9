//! Data that an earlier release stored opens whole.
//!
//! `version-1.sqlite` is a backup by release 0.1, with seeded weights and photos of plain blocks from a host that is
//! gone. It imported a top and the shoes a to f from `products.csv`, with d sold out. Then b was patched, f was purged,
//! and an outfit and a bad event were sent.

use serde_json::json;

use crate::support::daemon::Setup;
use crate::support::postgres_url;

const VERSION_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/catalogs/version-1.sqlite");

async fn answers_as_it_did_with_no_photo_fetched(setup: &Setup) {
    let daemon = setup.serve().await;
    let status = daemon.settled().await;
    assert_eq!([&status["items"]["indexed"], &status["outfits"], &status["rejected"]], [6, 1, 1]);
    let (_, reply) = daemon.get("/v1/items/top/matches").await;
    let matches = reply["matches"].as_array().unwrap().iter();
    let matches =
        matches.map(|found| format!("{} {:.3}", found["id"].as_str().unwrap(), found["score"].as_f64().unwrap()));
    assert_eq!(Vec::from_iter(matches), ["a 0.862", "b 0.793", "e 0.773", "c 0.771"]);
    assert_eq!(reply["matches"][1]["attributes"], json!({"price": 99, "in_stock": true}));
}

#[tokio::test]
async fn a_catalog_of_version_1_is_migrated_and_its_feed_goes_on() {
    let folder = tempfile::tempdir().unwrap();
    let setup = Setup::new(folder.path());
    std::fs::write(folder.path().join("catalog.sqlite"), std::fs::read(VERSION_1).unwrap()).unwrap();
    std::fs::create_dir_all(folder.path().join("index/model-0/0/wal")).unwrap();
    answers_as_it_did_with_no_photo_fetched(&setup).await;
    assert!(!folder.path().join("index/model-0/0").exists());

    let feed = folder.path().join("products.csv");
    std::fs::write(&feed, crate::imports::table("abcd") + "top,tops,top.jpg,1\n").unwrap();
    let planned = setup.run(&["import", "--full", "--dry-run", feed.to_str().unwrap()]).await.unwrap();
    assert!(planned.contains("would be removed"), "{planned}");
    let said = setup.run(&["import", "--full", feed.to_str().unwrap()]).await.unwrap();
    assert!(said.contains("products.csv: 1 removed"), "{said}");
    assert_eq!(setup.serve().await.get("/v1/items/d").await.1["attributes"]["in_stock"], false);
}

#[tokio::test]
async fn a_backup_of_version_1_is_restored_into_postgres() {
    let Some(url) = postgres_url().await else { return };
    let folder = tempfile::tempdir().unwrap();
    let setup = Setup::new(folder.path()).with("catalog.url", url);
    setup.run(&["catalog", "restore", VERSION_1]).await.unwrap();
    answers_as_it_did_with_no_photo_fetched(&setup).await;
}
