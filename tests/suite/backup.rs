//! Copies of a catalog, and an index that others have tampered with.

use goeswith::catalog::Catalog;
use goeswith::synthetic::Shop;
use goeswith_events::ModelNumber;
use qdrant_client::Qdrant;
use qdrant_client::qdrant::{Condition, DeletePointsBuilder, Filter};
use serde_json::json;

use crate::support::daemon::Setup;
use crate::support::{Site, accepted, eventually, on_both_catalogs, qdrant_url, unique};

on_both_catalogs!(a_copy_holds_everything_there_and_back, a_backup_taken_under_writes_is_of_one_moment);

async fn contents(catalog: &Catalog) -> String {
    let changes = catalog.changes(0, 1000).await.unwrap();
    let outfits = catalog.outfits().await.unwrap();
    let thumbnails = catalog.thumbnails(&[&changes[0].item.as_ref().unwrap().photo]).await.unwrap();
    let rejects = catalog.rejected_events(0..=9, 9).await;
    let file = catalog.model_file(ModelNumber::UNTRAINED).await;
    format!(
        "{changes:?} {outfits:?} {thumbnails:?} {:?} {:?} {:?}",
        rejects.unwrap(),
        file.unwrap(),
        catalog.status().await.unwrap()
    )
}

async fn a_copy_holds_everything_there_and_back(there: Site) {
    let first = Site::new(None).await;
    let back = Site::new(None).await;
    Shop { variants: 6, ..Shop::SMALL }.fill(&first.catalog).await.unwrap();
    let waiting = accepted(&json!({"type": "item.upsert", "id": "é'\"", "category": "new", "image": "a.jpg"}));
    let reject = |reason: &str| {
        Err(goeswith_events::Rejected { origin: reason.into(), ..waiting.clone().unwrap().rejected(reason.into()) })
    };
    first.catalog.apply(&[waiting.clone(), reject("first")]).await.unwrap();

    first.catalog.copy_to(&there.catalog, true, drop).await.unwrap();
    let copy = Catalog::open(&there.settings).await.unwrap();
    copy.copy_to(&back.catalog, false, drop).await.unwrap();
    assert!(contents(&first.catalog).await == contents(&back.catalog).await);
    assert!(copy.id() == first.catalog.id() && Catalog::open(&back.settings).await.unwrap().id() != copy.id());

    copy.apply(&[reject("second")]).await.unwrap();
    assert_eq!(copy.rejects(i64::MAX, 9).await.unwrap().len(), 2);
    let refusal = back.catalog.copy_to(&copy, true, drop).await.unwrap_err();
    assert!(refusal.to_string().contains("holds a catalog already"));
}

async fn a_backup_taken_under_writes_is_of_one_moment(site: Site) {
    let write = async |number: u32| {
        let item = json!({"type": "item.upsert", "id": number, "category": "tops", "image": "a.jpg"});
        let outfit = json!({"type": "outfit.upsert", "id": number, "items": ["a", "b"]});
        site.catalog.apply(&[accepted(&item), accepted(&outfit)]).await.unwrap();
    };
    write(0).await;
    let backup = Site::new(None).await;
    let keep_writing = async {
        for number in 1..u32::MAX {
            write(number).await;
        }
    };
    tokio::select! {
        copied = site.catalog.copy_to(&backup.catalog, true, |_| std::thread::sleep(std::time::Duration::from_millis(20))) => copied.unwrap(),
        () = keep_writing => {}
    }
    let status = backup.catalog.status().await.unwrap();
    assert!(status.outfits > 0 && status.items.pending == status.outfits, "{status:?}");
}

#[tokio::test]
#[ignore = "needs a Qdrant server in TEST_QDRANT_URL"]
async fn a_collection_that_is_emptied_or_dropped_is_rebuilt() {
    let url = qdrant_url();
    let site = Site::new(None).await;
    let alias = unique("goeswith_test");
    Shop { outfits: 0, ..Shop::SMALL }.fill(&site.catalog).await.unwrap();
    let setup = Setup::new(&site.settings.data_dir).with("qdrant.url", &url).with("qdrant.alias", &alias);
    let daemon = setup.with("qdrant.shards", 2).with("qdrant.replicas", 1).serve().await;
    let client = Qdrant::from_url(&url).skip_compatibility_check().build().unwrap();
    let collection = format!("{alias}-model-0");
    let is_whole = async || {
        let (_, reply) = daemon.post("/v1/matches", json!({"items": [Shop::id(0, 0, 0)], "limit": 500})).await;
        let has_alias = client.collection_info(&alias).await.is_ok();
        if has_alias && reply["matches"].as_array().is_some_and(|matches| matches.len() == 120) {
            Ok(())
        } else {
            Err(reply)
        }
    };
    eventually(is_whole).await;
    let config = client.collection_info(&alias).await.unwrap().result.unwrap().config.unwrap();
    assert_eq!(config.params.unwrap().shard_number, 2);

    let everything = Filter::must_not([Condition::is_empty("change")]);
    client.delete_points(DeletePointsBuilder::new(&collection).points(everything).wait(true)).await.unwrap();
    daemon.apply(json!({"type": "item.patch", "id": Shop::id(1, 0, 0), "attributes": {"price": 1}})).await;
    eventually(is_whole).await;
    client.delete_collection(&collection).await.unwrap();
    eventually(is_whole).await;
    client.delete_collection(&collection).await.unwrap();
}
