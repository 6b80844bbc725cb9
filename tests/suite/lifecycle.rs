//! Starting, stopping, recovering, and the commands that need no Kafka.

use std::path::Path;

use candle_core::{Device, Tensor};
use goeswith_vision::Frame;
use goeswith_vision::vgg16::{self, FastCpu, Network, Plain, Weights};
use rustix::process::Signal;
use serde_json::json;

use crate::support::daemon::{Setup, WEIGHTS};
use crate::support::{photo, postgres_url, qdrant_url, unique};

/// Imports a top and the named shoes, with their photos beside the file.
async fn import(setup: &Setup, folder: &Path, shoes: &[&str]) {
    std::fs::write(folder.join("a.png"), photo([200, 0, 0], 0)).unwrap();
    let rows = shoes.iter().map(|shoe| format!("{shoe},shoes,a.png\n")).collect::<String>();
    std::fs::write(folder.join("items.csv"), format!("id,category,image\ntop,tops,a.png\n{rows}")).unwrap();
    setup.run(&["import", folder.join("items.csv").to_str().unwrap()]).await.unwrap();
}

async fn serve_and_ask(setup: &Setup) -> Vec<String> {
    let mut daemon = setup.serve().await;
    daemon.settled().await;
    let found = daemon.match_ids(json!({"items": ["top"]})).await;
    assert!(daemon.stop(Signal::TERM).await.success());
    found
}

async fn the_index_converges_on_a_restored_catalog(setup: Setup, folder: &Path) {
    let catalog = setup.data_dir.join("catalog.sqlite");
    let backup = folder.join("backup");
    import(&setup, folder, &["a"]).await;
    assert_eq!(serve_and_ask(&setup).await, ["a"]);
    std::fs::copy(&catalog, &backup).unwrap();
    import(&setup, folder, &["b"]).await;
    assert_eq!(serve_and_ask(&setup).await, ["a", "b"]);
    std::fs::copy(&backup, &catalog).unwrap();
    import(&setup, folder, &["c", "d"]).await;
    assert_eq!(serve_and_ask(&setup).await, ["a", "c", "d"]);
}

#[tokio::test]
async fn the_embedded_index_is_rebuilt_for_a_restored_catalog_or_when_it_is_missing() {
    let folder = tempfile::tempdir().unwrap();
    let setup = Setup::new(folder.path().join("data"));
    the_index_converges_on_a_restored_catalog(setup.clone(), folder.path()).await;
    std::fs::remove_dir_all(setup.data_dir.join("index")).unwrap();
    assert_eq!(serve_and_ask(&setup).await, ["a", "c", "d"]);
}

#[tokio::test]
#[ignore = "needs a Qdrant server in TEST_QDRANT_URL"]
async fn a_servers_index_is_rebuilt_for_a_restored_catalog() {
    let url = qdrant_url();
    let folder = tempfile::tempdir().unwrap();
    let setup =
        Setup::new(folder.path().join("data")).with("qdrant.url", url).with("qdrant.alias", unique("goeswith_test"));
    the_index_converges_on_a_restored_catalog(setup, folder.path()).await;
}

#[tokio::test]
async fn an_import_reaches_a_running_daemon_on_postgres_and_lends_its_folder_to_no_event() {
    let Some(url) = postgres_url().await else { return };
    let folder = tempfile::tempdir().unwrap();
    let setup = Setup::new(folder.path().join("data")).with("catalog.url", url);
    let daemon = setup.serve().await;
    import(&setup, folder.path(), &["a"]).await;
    daemon
        .apply(json!({"type": "item.upsert", "id": "b", "category": "shoes", "image": folder.path().join("a.png")}))
        .await;
    assert_eq!(daemon.match_ids(json!({"items": ["top"]})).await, ["a"]);
    assert!(daemon.get("/v1/items/b").await.1["reason"].as_str().unwrap().contains("photos.folders"));
}

#[tokio::test]
async fn a_refused_photo_is_fetched_once_the_settings_allow_it() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.png"), photo([200, 0, 0], 0)).unwrap();
    let setup = Setup::new(folder.path().join("data"));
    let mut daemon = setup.serve().await;
    assert_eq!(
        daemon.apply(json!({"type": "item.upsert", "id": "a", "category": "tops", "image": "a.png"})).await["items"]["failed"],
        1
    );
    assert!(setup.run(&["serve", "--listen", "127.0.0.1:0"]).await.unwrap_err().contains("another goeswith is using"));
    daemon.stop(Signal::TERM).await;
    setup
        .with("photos.folders", folder.path().display())
        .serve()
        .await
        .status_when(|status| status["items"]["indexed"] == 1)
        .await;
}

#[tokio::test]
async fn the_daemon_exits_with_an_error_when_a_loop_dies_or_a_setting_is_wrong() {
    let folder = tempfile::tempdir().unwrap();
    for (key, value, reason) in [
        ("vision.weights", "/no/such/file", "the encoder failed: vision.weights: cannot open"),
        ("device", "cuda:999", "device cuda:999 cannot be used"),
        ("device", "gpu", "expected auto, cpu or cuda:N"),
        ("kafka.broker", "x", "GOESWITH_KAFKA__BROKER"),
        ("training.contrastive.temperature", "0", "expected a number above 0"),
    ] {
        let error = Setup::new(folder.path())
            .with("vision.network", "fast")
            .with(key, value)
            .run(&["serve", "--listen", "127.0.0.1:0"])
            .await
            .unwrap_err();
        assert!(error.contains(reason), "{error}");
    }
}

#[tokio::test]
async fn embed_writes_the_rows_of_the_plain_pass_in_order() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name).to_str().unwrap().to_owned();
    let photos = [photo([200, 0, 0], 0), photo([0, 90, 200], 399)];
    std::fs::write(path("z.png"), &photos[0]).unwrap();
    std::fs::write(path("a.png"), &photos[1]).unwrap();
    Setup::new(folder.path())
        .with_vgg16()
        .run(&["embed", "--out", &path("out.npy"), &path("z.png"), &path("a.png")])
        .await
        .unwrap();

    let weights = Weights::open(&WEIGHTS).unwrap();
    let frames = photos.map(|photo| Frame::decode(&photo).unwrap());
    let expected = Plain::new(&weights, &Device::Cpu).unwrap().forward(&frames).unwrap();
    let rows = Tensor::read_npy(path("out.npy")).unwrap().to_vec2::<f32>().unwrap();
    assert!(rows.iter().zip(&expected).all(|(row, expected)| vgg16::cosine(row, &expected.fc7) > 0.9999));
    assert!(rows.len() == 2 && vgg16::cosine(&rows[0], &expected[1].fc7) < 0.999);

    let again = [frames[1].clone(), Frame::decode(&frames[1].thumbnail()).unwrap()];
    let photos = FastCpu::new(&weights).forward(&again).unwrap();
    assert!(vgg16::cosine(&photos[0].fc7, &photos[1].fc7) > 0.999, "a thumbnail is good enough");
}

#[tokio::test]
async fn the_demo_learns_its_rule_and_keeps_serving() {
    let folder = tempfile::tempdir().unwrap();
    let mut demo = Setup::new(folder.path()).with_vgg16().launch("demo", "curl '").await;
    let (_, reply) = demo.get("/v1/items/rust-striped-t-shirt/matches?limit=6").await;
    assert_eq!(reply["trained"], true, "{}", demo.log());
    for found in reply["matches"].as_array().unwrap() {
        let id = found["id"].as_str().unwrap();
        assert!((id.starts_with("rust") || id.starts_with("navy")) && found["category"] != "dresses", "{reply}");
    }
    assert!(demo.stop(Signal::INT).await.success());
}
