//! Whole looks, uploaded photos, browsing and `export`, on model 0.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::api::Shop;
use crate::support::daemon::Setup;
use crate::support::photo;

fn outfit(id: &str, items: &[&str]) -> Value {
    json!({"type": "outfit.upsert", "id": id, "items": items})
}

/// Five shades in each category, from red and dear to blue and cheap.
async fn wardrobe() -> Shop {
    let shop = Shop::open().await;
    let item = |(category, shade): (&str, u8)| {
        let gender = match category {
            "tops" if shade == 0 => "female",
            "bottoms" if shade == 0 => "male",
            _ => "unisex",
        };
        let attributes = json!({"price": 100 - 20 * shade, "brand": shade % 2, "gender": gender, "margin": "secret"});
        shop.item(&format!("{category}-{shade}"), category, 50 * shade, attributes)
    };
    let kinds = ["tops", "bottoms", "dresses", "shoes"]
        .into_iter()
        .flat_map(|category| (0..5).map(move |shade| (category, shade)));
    shop.daemon.apply(kinds.map(item).collect()).await;
    shop
}

async fn looks(shop: &Shop, request: Value) -> Vec<(Value, Vec<String>)> {
    let (status, reply) = shop.daemon.post("/v1/looks", request).await;
    assert_eq!(status, 200, "{reply}");
    let ids = |look: &Value| {
        Vec::from_iter(look["items"].as_array().unwrap().iter().map(|item| item["id"].as_str().unwrap().to_owned()))
    };
    reply["looks"].as_array().unwrap().iter().map(|look| (look.clone(), ids(look))).collect()
}

fn categories(ids: &[String]) -> String {
    Vec::from_iter(ids.iter().map(|id| id.split('-').next().unwrap()).collect::<BTreeSet<_>>()).join(" ")
}

#[tokio::test]
async fn looks_start_with_the_shops_own_and_follow_its_slots_the_rules_and_the_budget() {
    let shop = wardrobe().await;
    let two_outfits =
        json!({"type": "outfit.upsert", "id": "order", "items": ["dresses-0", "bottoms-1"], "source": "order"});
    shop.daemon.apply(two_outfits).await;
    let with_a_dress = looks(&shop, json!({"items": ["dresses-0"]})).await;
    assert_eq!(Vec::from_iter(with_a_dress.iter().map(|(_, ids)| categories(ids))), ["dresses shoes"; 3]);
    let sold_out = json!({"type": "item.patch", "id": "tops-3", "attributes": {"in_stock": false}});
    let own = [outfit("own", &["shoes-0", "tops-4", "bottoms-2"]), outfit("gone", &["shoes-0", "tops-3", "bottoms-3"])];
    shop.daemon.apply(json!([own[0], own[1], outfit("party", &["dresses-1", "shoes-1"]), sold_out])).await;

    let found = crate::support::eventually(async || {
        let found = looks(&shop, json!({"items": ["shoes-0"], "limit": 6})).await;
        let shapes: BTreeSet<String> = found.iter().map(|(_, ids)| categories(ids)).collect();
        if shapes == ["bottoms shoes tops", "dresses shoes"].map(String::from).into() { Ok(found) } else { Err(shapes) }
    })
    .await;
    assert_eq!((&found[0].0["outfit"], &found[0].0["price"]), (&json!("own"), &json!(180.0)));
    assert!(found[1..].iter().all(|(look, _)| look["outfit"].is_null()));
    assert_eq!(found.iter().map(|(_, ids)| BTreeSet::from_iter(ids)).collect::<BTreeSet<_>>().len(), 6);
    for (_, ids) in &found {
        let has = |id: &str| ids.iter().any(|other| other == id);
        assert!(ids[0] == "shoes-0" && !has("tops-3") && !(has("tops-0") && has("bottoms-0")), "{ids:?}");
    }

    let within =
        |total: u32| looks(&shop, json!({"items": ["shoes-0"], "slots": ["tops", "bottoms"], "max_price": total}));
    assert_eq!(Vec::from_iter(within(140).await.into_iter().map(|(_, ids)| ids)), [["shoes-0", "tops-4", "bottoms-4"]]);
    assert!(within(139).await.is_empty());
    assert!(looks(&shop, json!({"items": ["shoes-0"], "slots": ["tops", "hats"]})).await.is_empty());
    assert_eq!(shop.daemon.post("/v1/looks", json!({"items": ["unheard"]})).await.0, 404);
}

#[tokio::test]
async fn a_photo_exclusions_and_same_narrow_matches_and_the_catalog_can_be_searched() {
    let shop = wardrobe().await;
    let daemon = &shop.daemon;
    let request =
        json!({"items": ["tops-2"], "categories": ["shoes"], "same": ["brand", "season"], "exclude": ["shoes-2"]});
    assert_eq!(BTreeSet::from_iter(daemon.match_ids(request).await), ["shoes-0", "shoes-4"].map(String::from).into());

    let upload = |query: &str, file: Vec<u8>| {
        daemon.send(daemon.client.post(format!("{}/v1/photos/matches?{query}", daemon.url)).body(file))
    };
    let (_, named) = upload("of=tops&categories=shoes&limit=5", photo([155, 0, 100], 100)).await;
    let (_, of_item) = daemon.get("/v1/items/tops-2/matches?categories=shoes&limit=5").await;
    assert_eq!((&named["category"], &named["matches"]), (&json!("tops"), &of_item["matches"]));
    daemon.apply(shop.item("hat", "hats", 255, json!({"title": "ÉTÉ straw"}))).await;
    assert_eq!(upload("", photo([0, 0, 255], 255)).await.1["category"], "hats");
    let (status, refusal) = upload("", b"<html>".into()).await;
    assert!(status == 400 && refusal["detail"].as_str().unwrap().contains("web page"));

    for (query, expected) in
        [("search=straw+%C3%A9t%C3%A9", 1), ("search=secret", 0), ("category=shoes&after=shoes-1", 3), ("", 21)]
    {
        assert_eq!(
            daemon.get(&format!("/v1/items?{query}")).await.1["items"].as_array().unwrap().len(),
            expected,
            "{query}"
        );
    }
}

#[tokio::test]
async fn export_needs_no_daemon_and_writes_no_formula() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name).to_str().unwrap().to_owned();
    std::fs::write(path("red.png"), photo([200, 0, 0], 0)).unwrap();
    std::fs::write(path("items.csv"), "id,category,image\n=1+1,tops,red.png\nx;@b,-shoes,red.png\nlost,bags,none.png")
        .unwrap();
    let setup = Setup::new(path("data"));
    setup.run(&["import", &path("items.csv")]).await.unwrap();
    setup.run(&["export", "--out", &path("out.csv")]).await.unwrap();
    let table = std::fs::read_to_string(path("out.csv")).unwrap();
    let rows = Vec::from_iter(table.lines().map(|row| row.rsplit_once(',').unwrap().0));
    assert_eq!(rows, ["item,rank,match,category", "'=1+1,1,x;'@b,'-shoes", "x;'@b,1,'=1+1,tops"]);

    let daemon = setup.serve().await;
    daemon.settled().await;
    setup.run(&["export", "--out", &path("out.jsonl")]).await.unwrap();
    let first: Value =
        serde_json::from_str(std::fs::read_to_string(path("out.jsonl")).unwrap().lines().next().unwrap()).unwrap();
    let (_, served) = daemon.post("/v1/matches", json!({"items": ["=1+1"]})).await;
    assert_eq!((&first["item"], &first["matches"][0]["id"]), (&json!("=1+1"), &served["matches"][0]["id"]));
}
