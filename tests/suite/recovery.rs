//! Damaged files, interrupted commands, and services that are not as the daemon needs them.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use qdrant_client::Qdrant;
use qdrant_client::qdrant::{
    OptimizersConfigDiffBuilder, PointId, Query, QueryPointsBuilder, StrictModeConfigBuilder, UpdateCollectionBuilder,
};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::api::Shop;
use crate::support::daemon::{Daemon, Setup};
use crate::support::{eventually, id, qdrant_url, serve, service, unique};

const SERVE: [&str; 3] = ["serve", "--listen", "127.0.0.1:0"];

pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().flatten();
    entries.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path).collect()
}

/// A shop with a top and some shoes, and the top's matches.
async fn stocked(settings: impl FnOnce(Setup) -> Setup) -> (Shop, Value) {
    let shop = Shop::open_with(settings).await;
    let shoes =
        (1..9).map(|number| shop.item(&format!("shoe-{number}"), "shoes", 25 * number, json!({"size": number})));
    shop.daemon.apply(shoes.chain([shop.item("top", "tops", 0, json!({}))]).collect()).await;
    let (_, reply) = shop.daemon.get("/v1/items/top/matches").await;
    assert_eq!(reply["matches"].as_array().unwrap().len(), 8);
    (shop, reply)
}

async fn answers_as_before(daemon: &Daemon, before: &Value) {
    let scored = |reply: &Value| {
        let matches = reply["matches"].as_array().into_iter().flatten();
        Vec::from_iter(matches.map(|found| format!("{} {:.3}", found["id"], found["score"].as_f64().unwrap())))
    };
    assert_eq!(scored(&daemon.get("/v1/items/top/matches").await.1), scored(before), "{}", daemon.log());
}

#[tokio::test]
async fn a_damaged_index_is_named_by_check_and_rebuilt() {
    let (mut shop, before) = stocked(|setup| setup).await;
    for (signal, part, keeps_length) in [
        (Signal::TERM, "mutable_id_tracker.mappings", false),
        (Signal::TERM, "style/vectors/chunk", true),
        (Signal::KILL, "style/vectors/chunk", true),
    ] {
        shop.daemon.stop(signal).await;
        let files = files_in(&shop.setup.data_dir.join("index"));
        let file = files.iter().find(|file| file.to_string_lossy().contains(part)).unwrap();
        let length = file.metadata().unwrap().len();
        File::create(file).unwrap().set_len(if keeps_length { length } else { 0 }).unwrap();
        if signal == Signal::TERM {
            let said = shop.setup.run(&["check"]).await.unwrap_err();
            assert!(said.contains("will be rebuilt") && said.contains(part), "{said}");
        }
        shop.daemon = shop.setup.serve().await;
        answers_as_before(&shop.daemon, &before).await;
    }
    shop.daemon.stop(Signal::TERM).await;
    assert!(!shop.setup.serve().await.log().contains("building an index"), "a sound one is kept");
}

#[tokio::test]
async fn an_index_that_is_removed_under_the_daemon_is_rebuilt_and_stopping_is_clean() {
    let (mut shop, before) = stocked(|setup| setup).await;
    let index = shop.setup.data_dir.join("index");
    fs::remove_dir_all(&index).unwrap();
    eventually(async || (shop.daemon.log().matches("building an index").count() == 2).then_some(()).ok_or("unnoticed"))
        .await;
    eventually(async || (files_in(&index).len() > 10).then_some(()).ok_or("it is not rebuilt")).await;
    shop.daemon.settled().await;
    answers_as_before(&shop.daemon, &before).await;

    fs::rename(&index, index.with_extension("gone")).unwrap();
    assert!(
        shop.daemon.stop(Signal::TERM).await.success() && !shop.daemon.log().contains("panicked"),
        "{}",
        shop.daemon.log()
    );
}

#[tokio::test]
async fn a_damaged_or_lost_catalog_is_named_and_nothing_is_deleted() {
    let (mut shop, before) = stocked(|setup| setup).await;
    shop.daemon.stop(Signal::TERM).await;
    let setup = &shop.setup;
    let folder = &shop.setup.data_dir;
    let catalog = folder.join("catalog.sqlite");
    let backup = folder.join("backup");
    setup.run(&["catalog", "backup", backup.to_str().unwrap()]).await.unwrap();
    let whole = fs::read(&catalog).unwrap();
    let index = files_in(&folder.join("index"));

    let zero_pages = || File::options().write(true).open(&catalog)?.write_all_at(&[0; 8 << 14], 6 << 14);
    let damages: [(&dyn Fn() -> std::io::Result<()>, _); 4] = [
        (&|| fs::write(&catalog, ""), "cut to 0 bytes"),
        (&zero_pages, "the catalog is damaged"),
        (&|| fs::write(&catalog, &whole[..whole.len() / 2]), "the catalog is damaged"),
        (&|| fs::remove_file(&catalog), "the catalog is missing"),
    ];
    for (damage, name) in damages {
        fs::write(&catalog, &whole).unwrap();
        damage().unwrap();
        for command in [&["check"][..], &SERVE] {
            let said = setup.run(command).await.unwrap_err();
            assert!(said.contains(name) && said.contains("goeswith catalog restore"), "{said}");
        }
        assert_eq!(files_in(&folder.join("index")), index);
    }
    setup.run(&["catalog", "restore", backup.to_str().unwrap()]).await.unwrap();
    answers_as_before(&setup.serve().await, &before).await;
}

fn hidden_folders(parent: &Path) -> usize {
    let names = fs::read_dir(parent).into_iter().flatten().map(|entry| entry.unwrap().file_name());
    names.filter(|name| name.to_string_lossy().starts_with('.')).count()
}

#[tokio::test]
async fn an_interrupted_backup_or_restore_leaves_nothing_for_good() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name).display().to_string();
    let shop = Setup::new(path("shop"));
    let restored = Setup::new(path("restored")).with("roles", "intake");
    fs::write(path("items.csv"), crate::imports::table("ab")).unwrap();
    shop.run(&["import", &path("items.csv")]).await.unwrap();
    shop.run(&["catalog", "backup", &path("first")]).await.unwrap();
    fs::create_dir(&restored.data_dir).unwrap();

    let interrupt = async |setup: &Setup, arguments: &[&str], scratch_in: &Path, signal| {
        // Opening the catalog waits for this lock, so the command is sure to be under way.
        let lock = File::create(setup.data_dir.join("catalog.sqlite.lock")).unwrap();
        lock.lock().unwrap();
        let mut command = setup.command(arguments).spawn().unwrap();
        let has_begun = || {
            files_in(scratch_in)
                .iter()
                .any(|file| file.strip_prefix(scratch_in).unwrap().to_string_lossy().starts_with('.'))
        };
        eventually(async || has_begun().then_some(()).ok_or("it has written nothing")).await;
        kill_process(Pid::from_raw(command.id().unwrap() as i32).unwrap(), signal).unwrap();
        eventually(async || {
            (signal == Signal::KILL || hidden_folders(scratch_in) == 0).then_some(()).ok_or("it is left")
        })
        .await;
        drop(lock);
        assert!(!command.wait().await.unwrap().success());
    };
    for signal in [Signal::INT, Signal::KILL] {
        interrupt(&restored, &["catalog", "restore", &path("first")], &restored.data_dir, signal).await;
        interrupt(&shop, &["catalog", "backup", &path("second")], folder.path(), signal).await;
    }
    shop.run(&["catalog", "backup", &path("second")]).await.unwrap();
    restored.serve().await;
    assert_eq!((hidden_folders(folder.path()), hidden_folders(&restored.data_dir)), (0, 0));
}

#[tokio::test]
async fn a_transaction_pooler_is_named_by_check_and_at_start() {
    let Some(url) = service("TEST_POOLER_URL") else { return };
    let folder = tempfile::tempdir().unwrap();
    let setup = Setup::new(folder.path()).with("catalog.url", url);
    for command in [&["check"][..], &SERVE] {
        let said = setup.run(command).await.unwrap_err();
        assert!(said.contains("pool_mode = session"), "{said}");
    }
}

#[tokio::test]
async fn weights_that_are_not_there_end_the_daemon_with_the_cause() {
    let folder = tempfile::tempdir().unwrap();
    let host = serve(axum::Router::new()).await;
    let mut setup = Setup::new(folder.path());
    setup.variables = vec![
        ("HF_ENDPOINT".into(), format!("http://{host}")),
        ("XDG_CACHE_HOME".into(), folder.path().display().to_string()),
    ];
    let said = setup.run(&SERVE).await.unwrap_err();
    assert!(said.contains("404") && said.contains("vision.weights") && !said.contains("resolve/main"), "{said}");
}

/// A shop on the Qdrant server, a client of that, and the shop's alias.
async fn on_a_server() -> (Shop, Qdrant, String) {
    let url = qdrant_url();
    let alias = unique("goeswith_test");
    let (shop, _) = stocked(|setup| setup.with("qdrant.url", &url).with("qdrant.alias", &alias)).await;
    (shop, Qdrant::from_url(&url).skip_compatibility_check().build().unwrap(), alias)
}

#[tokio::test]
#[ignore = "needs a Qdrant server in TEST_QDRANT_URL"]
async fn every_filter_works_on_a_collection_that_was_in_strict_mode() {
    let (shop, client, alias) = on_a_server().await;
    let strict = StrictModeConfigBuilder::default().enabled(true).unindexed_filtering_retrieve(false);
    client
        .update_collection(UpdateCollectionBuilder::new(format!("{alias}-model-0")).strict_mode_config(strict))
        .await
        .unwrap();
    for (filter, count) in [(json!({"size": 3}), 1), (json!({"in_stock": true}), 8), (json!({"unheard": "x"}), 0)] {
        eventually(async || {
            let (_, reply) = shop.daemon.post("/v1/matches", json!({"items": ["top"], "filter": filter})).await;
            if reply["matches"].as_array().map(Vec::len) == Some(count) { Ok(()) } else { Err(reply) }
        })
        .await;
    }
}

#[tokio::test]
#[ignore = "needs a Qdrant server in TEST_QDRANT_URL"]
async fn outside_clients_find_no_removed_item_once_the_server_has_optimised() {
    let (shop, client, alias) = on_a_server().await;
    let collection = format!("{alias}-model-0");
    let more = (0..200).map(|number| shop.item(&format!("more-{number}"), "shoes", 0, json!({})));
    shop.daemon.apply(more.collect()).await;
    let eager = OptimizersConfigDiffBuilder::default().indexing_threshold(1).default_segment_number(1);
    client.update_collection(UpdateCollectionBuilder::new(&collection).optimizers_config(eager)).await.unwrap();
    eventually(async || {
        let info = client.collection_info(&collection).await.unwrap().result.unwrap();
        (info.indexed_vectors_count >= Some(200)).then_some(()).ok_or(info.indexed_vectors_count)
    })
    .await;

    shop.daemon
        .apply((1..9).map(|number| json!({"type": "item.delete", "id": format!("shoe-{number}")})).collect())
        .await;
    let top = Query::new_nearest(PointId::from(goeswith_events::point_id(&id("top")).to_string()));
    let found =
        client.query(QueryPointsBuilder::new(&alias).query(top).using("style").limit(500)).await.unwrap().result;
    assert_eq!(found.len(), 200);
}

#[cfg(not(feature = "embedded"))]
#[tokio::test]
#[ignore = "needs a Qdrant server in TEST_QDRANT_URL"]
async fn export_uses_the_server_and_leaves_nothing_there() {
    let (shop, client, alias) = on_a_server().await;
    let out = shop.setup.data_dir.join("matches.jsonl");
    shop.setup.run(&["export", "--out", out.to_str().unwrap()]).await.unwrap();
    assert_eq!(fs::read_to_string(out).unwrap().lines().count(), 9);
    let collections = client.list_collections().await.unwrap().collections;
    assert_eq!(collections.iter().filter(|collection| collection.name.starts_with(&alias)).count(), 1);
}
