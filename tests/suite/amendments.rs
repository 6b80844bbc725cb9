//! Changes that keep an item's vectors take a shorter way into the embedded index.

#![cfg(feature = "embedded")]

use goeswith::catalog::ModelNumber;
use goeswith::index::{Amendment, Bounds, Condition, Field, Search, Update};
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::api::Shop;
use crate::index::{Backend, MODEL, SHAPE, found, update};

fn amendment(Update { change, id, source, point }: Update) -> Amendment {
    let point = point.unwrap();
    Amendment { change, id, source, category: point.category, attributes: point.attributes }
}

fn any_attributes(random: &mut Xoshiro256PlusPlus) -> Value {
    let choices = [
        ("price", json!([1, 2.5, null])),
        ("in_stock", json!([true, false])),
        ("gender", json!(["unisex", "male"])),
        ("group", json!(["g", "h"])),
        ("fit", json!(["slim", {"cut": "slim"}, {"leg": "slim"}, ["slim", "wide"]])),
    ];
    let mut pick = |values: Value| values.as_array()?.choose(random).cloned().filter(|_| random.random_bool(0.9));
    choices.into_iter().filter_map(|(name, values)| Some((name, pick(values)?))).collect()
}

#[tokio::test]
async fn an_amended_index_answers_as_a_rewritten_one_does() {
    let (backend, rewritten, mut random) = (Backend::new(None), ModelNumber(2), Xoshiro256PlusPlus::seed_from_u64(0));
    let round = |round: i64, attributes: &mut dyn FnMut() -> Value| {
        let item = |at: i64| Update { change: 10 * round + at, ..update(at, &at.to_string(), at as f32, attributes()) };
        Vec::from_iter((1..9).map(item))
    };
    let mut index = backend.with(round(0, &mut || json!({}))).await;
    index.create(rewritten, SHAPE).await.unwrap();
    let field = |path: &[&str]| Field::attribute(path).unwrap();
    let text = |field, value: &str| Condition::Text(field, vec![value.to_owned()]);
    let conditions = [
        !Condition::Points(Vec::new()),
        Condition::Number(field(&["price"]), Bounds { gt: Some(2.0), ..Bounds::default() }),
        Condition::Flag(Field::IN_STOCK, false),
        text(Field::GROUP, "g"),
        text(field(&["fit"]), "slim"),
        text(field(&["fit", "cut"]), "slim"),
        text(Field::GENDER, "unisex"),
    ];
    for number in 1..=12 {
        let updates = round(number, &mut || any_attributes(&mut random));
        assert!(index.amend(MODEL, updates.iter().cloned().map(amendment).collect()).await.unwrap().is_empty());
        index.write(rewritten, updates).await.unwrap();
        if number % 4 == 0 {
            index.close().await.unwrap();
            index = backend.open().await;
            assert_eq!(index.newest_change(MODEL).await.unwrap(), index.newest_change(rewritten).await.unwrap());
        }
        for condition in &conditions {
            let search = || Search { style: vec![1.0, 0.0], conditions: vec![condition.clone()], limit: 10 };
            let amended = index.search(MODEL, search()).await.unwrap();
            assert_eq!(amended, index.search(rewritten, search()).await.unwrap(), "round {number}, {condition:?}");
        }
    }
}

#[tokio::test]
async fn a_point_that_is_missing_or_from_another_photo_is_not_amended() {
    let backend = Backend::new(None);
    let index = backend.with(vec![update(1, "a", 0.2, json!({})), update(2, "b", 0.1, json!({}))]).await;
    let sold_out = |change, item| amendment(update(change, item, 0.0, json!({"in_stock": false})));
    let amendments = vec![sold_out(3, "a"), Amendment { source: "other".into(), ..sold_out(4, "b") }, sold_out(5, "c")];
    let others = index.amend(MODEL, amendments).await.unwrap();
    assert_eq!(Vec::from_iter(others.iter().map(|other| other.change)), [4, 5]);
    assert_eq!(found(&*index, MODEL, vec![Condition::Flag(Field::IN_STOCK, true)]).await, "b");
    assert_eq!(index.newest_change(MODEL).await.unwrap(), Some(3));
}

#[tokio::test]
async fn a_rule_that_all_met_holds_against_the_first_item_that_does_not() {
    let backend = Backend::new(None);
    let adult = || vec![Condition::Text(Field::AGE_GROUP, vec!["adult".into()])];
    let index = backend.with(vec![update(1, "a", 0.2, json!({})), update(2, "b", 0.1, json!({}))]).await;
    assert_eq!(found(&*index, MODEL, adult()).await, "ab");
    index.amend(MODEL, vec![amendment(update(3, "a", 0.0, json!({"age_group": "kids"})))]).await.unwrap();
    assert_eq!(found(&*index, MODEL, adult()).await, "b");
    index.close().await.unwrap();
    let index = backend.open().await;
    index.newest_change(MODEL).await.unwrap();
    assert_eq!(found(&*index, MODEL, adult()).await, "b");
}

#[tokio::test]
async fn a_new_photo_among_patches_moves_its_item() {
    let shop = Shop::open().await;
    let items = [("top", "tops", 0), ("near", "shoes", 20), ("far", "shoes", 250)];
    shop.daemon.apply(items.map(|(id, category, shade)| shop.item(id, category, shade, json!({}))).into()).await;
    let matches = async || shop.daemon.match_ids(json!({"items": ["top"]})).await;
    assert_eq!(matches().await, ["near", "far"]);
    let cheaper = json!({"type": "item.patch", "id": "near", "attributes": {"price": 5}});
    shop.daemon.apply(json!([shop.item("far", "shoes", 0, json!({})), cheaper])).await;
    assert_eq!(matches().await, ["far", "near"]);
    assert_eq!(shop.daemon.match_ids(json!({"items": ["top"], "filter": {"price": 5}})).await, ["near"]);
}
