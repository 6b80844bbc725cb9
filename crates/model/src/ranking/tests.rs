//! The stages together, on a few points in memory.

use std::sync::Arc;

use futures::FutureExt;
use goeswith_events::{Category, Embedding, Hit, ItemId, OutfitId, Point};
use serde_json::{Value, json};

use super::present::Presenter;
use super::{LookOptions, MemorySource, Query, QueryOptions};
use crate::Model;
use crate::shop::Shop;

fn id(text: &str) -> ItemId {
    ItemId::new(text).unwrap()
}

fn categories(names: &[&str]) -> Vec<Category> {
    names.iter().map(|&name| Category::new(name).unwrap()).collect()
}

/// The first is the query. Each other's similarity with it is its number.
fn shop() -> Vec<Hit> {
    let hit = |name: &str, category: &str, similarity: f32, attributes: Value| Hit {
        id: id(name),
        point: Point {
            category: Category::new(category).unwrap(),
            kind: None,
            attributes: attributes.as_object().unwrap().clone(),
            embedding: Embedding { style: vec![similarity], detail: Vec::new() },
        },
    };
    vec![
        hit("blouse", "tops", 1.0, json!({"gender": "female", "price": 30})),
        hit("sold-out", "shoes", 0.99, json!({"in_stock": false, "price": 1})),
        hit("brogues", "shoes", 0.98, json!({"gender": "male", "price": 1})),
        hit("red-heels", "shoes", 0.9, json!({"group": "heels", "price": 90, "cost": 20})),
        hit("blue-heels", "shoes", 0.8, json!({"group": "heels", "price": 90})),
        hit("flats", "shoes", 0.3, json!({"price": 20})),
        hit("tote", "bags", 0.6, json!({"price": 40})),
        hit("clutch", "bags", 0.5, json!({"price": 10})),
    ]
}

fn query(shop: &[Hit], options: &QueryOptions) -> Query {
    Query::new(Arc::new(Model::untrained().unwrap()), Shop::default(), &[id("blouse")], shop[..1].to_vec(), options)
        .unwrap()
}

fn page(options: QueryOptions) -> Vec<String> {
    let shop = shop();
    let query = query(&shop, &options);
    let source = MemorySource::new(&query.model, &shop);
    let presenter = Presenter::new(&["price".to_owned()]);
    let matches =
        query.matches(&source, &categories(&["shoes", "bags"]), 10, &presenter).now_or_never().unwrap().unwrap();
    assert!(matches.iter().all(|found| Vec::from_iter(found.attributes.keys()) == ["price"]));
    matches.iter().map(|found| found.id.to_string()).collect()
}

#[test]
fn a_page_obeys_the_rules_and_interleaves_its_categories() {
    assert_eq!(page(QueryOptions::default()), ["red-heels", "tote", "clutch", "flats"]);
}

#[test]
fn a_filter_takes_the_place_of_its_attributes_rule() {
    let filter =
        |filter: Value| QueryOptions { filter: filter.as_object().unwrap().clone(), ..QueryOptions::default() };
    assert_eq!(page(filter(json!({"gender": "men"}))), ["brogues"]);
    assert_eq!(page(filter(json!({"price": {"lt": 40}}))), ["clutch", "flats"]);
}

#[test]
fn the_shops_own_look_comes_first_and_all_fit_the_budget() {
    let shop = shop();
    let mut query = query(&shop, &QueryOptions::default());
    let budget = Some(query.restrict_to_total(90.0).unwrap());
    let outfit = |name: &str, items: [&str; 3]| (OutfitId::new(name).unwrap(), items.map(id).to_vec());
    let outfits = vec![outfit("dear", ["blouse", "red-heels", "tote"]), outfit("cheap", ["blouse", "flats", "clutch"])];
    let options = LookOptions { slots: categories(&["shoes", "bags"]), limit: 5, budget, outfits };
    let source = MemorySource::new(&query.model, &shop);
    let presenter = Presenter::new(&["price".to_owned()]);
    let looks = query.looks(&source, options, &presenter).now_or_never().unwrap().unwrap();
    let found = Vec::from_iter(looks.iter().map(|look| (look.outfit.as_ref().map(OutfitId::as_str), look.price)));
    assert_eq!(found, [(Some("cheap"), Some(60.0)), (None, Some(90.0))]);
}
