//! Data that an earlier release stored opens whole.
//!
//! `version-1.sqlite` is a backup by release 0.1, with seeded weights and photos of plain blocks from a host that is
//! gone. It imported a top and the shoes a to f from `products.csv`, with d sold out. Then b was patched, f was purged,
//! and an outfit and a bad event were sent.
//!
//! `version-1-trained.tar.xz` is by the same release and weights, from 60 items of the demo's shop whose photos are
//! gone. It has the stopped daemon's `catalog.sqlite`, a `backup.sqlite`, the live model as `model-1.safetensors`,
//! and in `replies.json` some requests with what the daemon answered.

use std::path::Path;

use goeswith_model::Model;
use serde_json::{Value, json};
use tempfile::TempDir;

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
    let setup = Setup::new(folder.path()).with_vgg16();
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
    let setup = Setup::new(folder.path()).with_vgg16().with("catalog.url", url);
    setup.run(&["catalog", "restore", VERSION_1]).await.unwrap();
    answers_as_it_did_with_no_photo_fetched(&setup).await;
}

fn unpack_trained() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let archive = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/catalogs/version-1-trained.tar.xz");
    assert!(
        std::process::Command::new("tar").args(["-xJf", archive, "-C"]).arg(folder.path()).status().unwrap().success()
    );
    folder
}

/// Equal, but for the last digits of numbers, which differ between processors.
fn assert_close(found: &Value, expected: &Value) {
    match (found, expected) {
        (Value::Array(found), Value::Array(expected)) if found.len() == expected.len() => {
            found.iter().zip(expected).for_each(|(found, expected)| assert_close(found, expected));
        }
        (Value::Object(_), Value::Object(expected)) => {
            expected.iter().for_each(|(name, expected)| assert_close(&found[name], expected));
        }
        (Value::Number(a), Value::Number(b)) => {
            assert!((a.as_f64().unwrap() - b.as_f64().unwrap()).abs() < 1e-3, "{a} is not {b}")
        }
        _ => assert_eq!(found, expected),
    }
}

async fn its_trained_model_answers_as_it_did(setup: Setup, unpacked: &Path) {
    // With no encoder and no weights, a feature that had been lost could not be made again.
    let setup =
        setup.with("roles", "api,indexer").with("vision.network", "fast").with("vision.weights", "/no/such/file");
    let daemon = setup.serve().await;
    assert_eq!(daemon.settled().await["items"]["indexed"], 60);
    let exchanges: Vec<Value> = serde_json::from_slice(&std::fs::read(unpacked.join("replies.json")).unwrap()).unwrap();
    assert_eq!(exchanges.len(), 4);
    for exchange in exchanges {
        let (_, reply) = daemon.post(exchange["path"].as_str().unwrap(), exchange["request"].clone()).await;
        assert_close(&reply, &exchange["reply"]);
    }
}

#[tokio::test]
async fn a_trained_catalog_of_version_1_answers_as_it_did_and_trains_again() {
    let folder = unpack_trained();
    let setup = Setup::new(folder.path());
    its_trained_model_answers_as_it_did(setup.clone(), folder.path()).await;

    let report =
        setup.clone().with("training.metric.weights", 0).run(&["train"]).await.unwrap_or_else(|refused| refused);
    assert!(report.contains("AUC against model 1"), "{report}");
    let other_weights = setup.run(&["serve", "--listen", "127.0.0.1:0"]).await.unwrap_err();
    assert!(other_weights.contains("this catalog was encoded with \"sha256:"), "{other_weights}");
}

#[tokio::test]
async fn a_trained_backup_of_version_1_answers_as_it_did_on_either_database() {
    for url in [None].into_iter().chain(postgres_url().await.map(Some)) {
        let folder = unpack_trained();
        let setup = Setup::new(folder.path().join("restored")).with("catalog.url", url.unwrap_or_default());
        setup.run(&["catalog", "restore", folder.path().join("backup.sqlite").to_str().unwrap()]).await.unwrap();
        its_trained_model_answers_as_it_did(setup, folder.path()).await;
    }
}

#[test]
fn a_model_file_of_version_1_opens_whole() {
    let file = std::fs::read(unpack_trained().path().join("model-1.safetensors")).unwrap();
    let model = Model::from_bytes(&file).unwrap();
    assert_eq!(model.extractors(), ["colour", "vgg16"]);
    assert!(model.to_bytes(Some(&Model::validation_model_from_bytes(&file).unwrap())).unwrap() == file);
}
