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
    // That release gave c 0.771, since it did not count the outfit that has both.
    assert_eq!(Vec::from_iter(matches), ["c 0.999", "a 0.862", "b 0.793", "e 0.773"]);
    assert_eq!(reply["matches"][2]["attributes"], json!({"price": 99, "in_stock": true}));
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

async fn its_trained_model_scores_as_it_did(setup: Setup, unpacked: &Path) {
    // With no encoder and no weights, a feature that had been lost could not be made again.
    let setup = setup
        .with("roles", "intake,api,indexer")
        .with("vision.network", "fast")
        .with("vision.weights", "/no/such/file");
    let daemon = setup.serve().await;
    assert_eq!(daemon.settled().await["items"]["indexed"], 60);
    let exchanges: Vec<Value> = serde_json::from_slice(&std::fs::read(unpacked.join("replies.json")).unwrap()).unwrap();
    assert_eq!(exchanges.len(), 4);
    for exchange in &exchanges {
        let (status, reply) = daemon.post(exchange["path"].as_str().unwrap(), exchange["request"].clone()).await;
        let length = |reply: &Value| ["matches", "looks", "scores"].map(|list| reply[list].as_array().map(Vec::len));
        assert_eq!((status, &reply["model"], length(&reply)), (200, &json!(1), length(&exchange["reply"])));
    }

    // That release did not count the shop's own pairs, so the outfits are set aside for a moment.
    let catalog = goeswith::open::open_catalog(&setup.settings()).await.unwrap();
    let mut outfits = Vec::new();
    catalog
        .for_each_outfit_since(-1, |id, outfit| outfits.extend(outfit.map(|outfit| (id, outfit.items))))
        .await
        .unwrap();
    daemon.apply(outfits.iter().map(|(id, _)| json!({"type": "outfit.delete", "id": id})).collect()).await;
    let Value::Object(first) = &exchanges[0] else { panic!("an exchange is an object") };
    let matches = first["reply"]["matches"].as_array().unwrap();
    let pairs = Vec::from_iter(matches.iter().map(|found| [&first["request"]["items"][0], &found["id"]]));
    let (_, reply) = daemon.post("/v1/scores", json!({"pairs": pairs})).await;
    for (at, expected) in matches.iter().enumerate() {
        // The last digits differ between processors.
        assert!((reply["scores"][at].as_f64().unwrap() - expected["score"].as_f64().unwrap()).abs() < 1e-3, "{reply}");
    }
    daemon
        .apply(outfits.iter().map(|(id, items)| json!({"type": "outfit.upsert", "id": id, "items": items})).collect())
        .await;
}

#[tokio::test]
async fn a_trained_catalog_of_version_1_answers_as_it_did_and_trains_again() {
    let folder = unpack_trained();
    let setup = Setup::new(folder.path());
    its_trained_model_scores_as_it_did(setup.clone(), folder.path()).await;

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
        its_trained_model_scores_as_it_did(setup, folder.path()).await;
    }
}

#[test]
fn a_model_file_of_version_1_opens_whole() {
    let file = std::fs::read(unpack_trained().path().join("model-1.safetensors")).unwrap();
    let model = Model::from_bytes(&file).unwrap();
    assert_eq!(model.extractors(), ["colour", "vgg16"]);
    let written = model.to_bytes(Some(&Model::validation_model_from_bytes(&file).unwrap())).unwrap();
    let tensors = |file: &[u8]| file[8 + u64::from_le_bytes(*file.first_chunk().unwrap()) as usize..].to_vec();
    assert!(model.is_trained() && tensors(&written) == tensors(&file));
}
