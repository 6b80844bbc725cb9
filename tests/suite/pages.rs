//! Default pages, kinds and the shop's own pairs, with kinds from keywords alone.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::api::Shop;

/// Each category, with the title of its items. The shop's names are its own.
const STOCK: [(&str, &str); 9] = [
    ("Blusas", "Silk blouse"),
    ("Vaqueros", "Straight jeans"),
    ("Vestidos", "Midi dress"),
    ("Abrigos", "Wool coat"),
    ("Calzado", "Leather loafers"),
    ("Bolsos", "Tote bag"),
    ("Playa", "Bikini top"),
    ("Playa", "Bikini bottoms"),
    ("Casa", "Scented candle"),
];

/// Six shades of each, with ids such as `dress-0`.
async fn wardrobe() -> Shop {
    let shop = Shop::open().await;
    let mut events = Vec::new();
    for (category, title) in STOCK {
        let name = title.rsplit(' ').next().unwrap();
        events.extend(
            (0..6).map(|shade| shop.item(&format!("{name}-{shade}"), category, 50 * shade, json!({"title": title}))),
        );
    }
    shop.daemon.apply(events.into()).await;
    shop
}

fn names<'a>(ids: impl IntoIterator<Item = &'a str>) -> String {
    Vec::from_iter(BTreeSet::from_iter(ids.into_iter().map(|id| id.split('-').next().unwrap()))).join(" ")
}

async fn page(shop: &Shop, item: &str) -> Vec<(String, String)> {
    let (_, reply) = shop.daemon.post("/v1/matches", json!({"items": [item]})).await;
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    reply["matches"].as_array().unwrap().iter().map(|found| (text(&found["id"]), text(&found["reason"]))).collect()
}

async fn first_look(shop: &Shop, item: &str) -> String {
    let (_, reply) = shop.daemon.post("/v1/looks", json!({"items": [item]})).await;
    names(reply["looks"][0]["items"].as_array().into_iter().flatten().map(|piece| piece["id"].as_str().unwrap()))
}

#[tokio::test]
async fn with_no_outfit_pages_have_no_clash_and_looks_are_whole() {
    let shop = wardrobe().await;
    for (item, shown, look) in [
        ("dress-0", "bag coat loafers", "bag dress loafers"),
        ("blouse-0", "bag coat jeans loafers", "bag blouse jeans loafers"),
        ("top-0", "bag bottoms", "bag bottoms top"),
        ("candle-0", "", ""),
    ] {
        let page = page(&shop, item).await;
        assert_eq!(names(page.iter().map(|(id, _)| id.as_str())), shown, "{item}");
        assert!(
            page.iter().all(|(_, reason)| reason == "prior") && page.len() == if shown.is_empty() { 0 } else { 10 }
        );
        assert_eq!(first_look(&shop, item).await, look, "{item}");
    }
    let named = shop.daemon.match_ids(json!({"items": ["dress-0"], "categories": ["Vaqueros"]})).await;
    assert_eq!(named.len(), 6, "a category that is asked for is not held to the table");
}

#[tokio::test]
async fn an_outfit_or_an_order_counts_at_once_and_until_it_is_deleted() {
    let shop = wardrobe().await;
    let daemon = &shop.daemon;
    let score =
        async || daemon.post("/v1/scores", json!({"pairs": [["blouse-0", "jeans-5"]]})).await.1["scores"][0].as_f64();
    let before = (page(&shop, "blouse-0").await, score().await);
    assert!(before.0.iter().all(|(id, _)| id != "jeans-5" && id != "coat-5"), "{before:?}");

    let outfit = json!({"type": "outfit.upsert", "id": "look", "items": ["blouse-0", "jeans-5", "candle-0"]});
    let order = json!({"type": "outfit.upsert", "id": "order", "items": ["blouse-0", "coat-5"], "source": "order"});
    daemon.apply(json!([outfit, order])).await;
    let mut own = page(&shop, "blouse-0").await;
    own.retain(|(_, reason)| reason != "prior");
    own.sort();
    assert_eq!(json!(own), json!([["coat-5", "orders"], ["jeans-5", "outfit"]]));
    assert!(score().await > before.1);
    assert_eq!(
        first_look(&shop, "blouse-0").await,
        "blouse jeans loafers",
        "the outfit gains shoes and loses the candle"
    );

    daemon.apply(json!(["look", "order"].map(|id| json!({"type": "outfit.delete", "id": id})))).await;
    assert_eq!((page(&shop, "blouse-0").await, score().await), before);
}

#[tokio::test]
async fn an_outfit_with_one_item_of_a_basket_brings_in_no_clash_with_another() {
    let shop = wardrobe().await;
    shop.daemon.apply(json!({"type": "outfit.upsert", "id": "look", "items": ["bag-0", "jeans-0", "coat-5"]})).await;
    let shown = shop.daemon.match_ids(json!({"items": ["dress-0", "bag-0"]})).await;
    assert_eq!(names(shown.iter().map(String::as_str)), "coat loafers");
}

#[tokio::test]
async fn a_missing_category_is_guessed_and_a_correction_outlasts_later_upserts() {
    let shop = wardrobe().await;
    let daemon = &shop.daemon;
    let unlabelled = |id: &str, title: &str| {
        let mut item = shop.item(id, "", 7, json!({"title": title}));
        item.as_object_mut().unwrap().remove("category");
        item
    };
    let described = async |id: &str| {
        let (_, item) = daemon.get(&format!("/v1/items/{id}")).await;
        json!([item["category"], item["category_source"], item["kind"], item["state"]])
    };
    daemon.apply(json!([unlabelled("pump", "Electric pumps"), unlabelled("hat", "Felt hat")])).await;
    assert_eq!(described("pump").await, json!(["Calzado", "title", "heels", "indexed"]));
    assert_eq!(described("hat").await, json!(["accessories", "title", "hat", "indexed"]));
    assert_eq!(described("coat-0").await, json!(["Abrigos", "given", "coat", "indexed"]));
    let is_shown =
        async || daemon.match_ids(json!({"items": ["dress-0"], "limit": 100})).await.contains(&"pump".to_owned());
    assert!(is_shown().await);

    daemon.apply(json!({"type": "item.patch", "id": "pump", "category": "Casa", "kind": "not apparel"})).await;
    daemon.apply(unlabelled("pump", "Quiet electric pumps")).await;
    assert_eq!(described("pump").await, json!(["Casa", "given", "not apparel", "indexed"]));
    assert!(!is_shown().await);
}
