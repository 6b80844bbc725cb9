//! What keeps the catalog bounded.

use goeswith_events::Rejected;
use serde_json::json;

use crate::support::{Site, accepted, on_both_catalogs};

on_both_catalogs!(categories_are_limited_and_unused_ones_make_room, patches_cannot_grow_an_item_without_end);

async fn categories_are_limited_and_unused_ones_make_room(site: Site) {
    let item = |id: u32, category: u32| {
        accepted(&json!({"type": "item.upsert", "id": id, "category": category, "image": "a.jpg"}))
    };
    let events = Vec::from_iter((0..=10_000).map(|number| item(number, number)).chain([item(20_000, 5)]));
    let rejects = site.catalog.apply(&events).await.unwrap();
    assert!(matches!(&rejects[..], [(10_000, reject)] if reject.reason.contains("limit of 10000")), "{rejects:?}");

    site.catalog.apply(&[accepted(&json!({"type": "item.delete", "id": 0}))]).await.unwrap();
    let retried = goeswith::intake::retry::rejects(&site.catalog, &site.settings).await.unwrap();
    let status = site.catalog.status().await.unwrap();
    assert_eq!((retried.accepted, status.rejected, status.items.pending), (1, 0, 10_001));
}

async fn patches_cannot_grow_an_item_without_end(site: Site) {
    let patch =
        |name: &str, text: String| accepted(&json!({"type": "item.patch", "id": "a", "attributes": {name: text}}));
    let patches = ["a", "b", "c", "d", "e", "f"].map(|name| patch(name, "x".repeat(200_000)));
    let rejects = site.catalog.apply(&[&patches[..], &[patch("small", "fits".into())]].concat()).await.unwrap();
    assert_eq!(Vec::from_iter(rejects.iter().map(|(at, _)| *at)), [5]);
}

#[tokio::test]
async fn the_oldest_rejects_give_way_once_they_take_too_many_bytes() {
    let site = Site::new(None).await;
    for first in (0..270).step_by(30) {
        let reject = |number| Rejected {
            origin: format!("{number}"),
            reason: String::new(),
            payload: vec![0; 1 << 20],
            sent: Default::default(),
            item: None,
        };
        site.catalog.apply(&Vec::from_iter((first..first + 30).map(reject).map(Err))).await.unwrap();
    }
    let kept = site.catalog.rejects(i64::MAX, 1000).await.unwrap();
    assert_eq!((kept.len(), kept[0].origin.as_str()), (256, "269"));
}
