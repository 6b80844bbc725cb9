//! Updates that change a point's payload and keep its vectors, which the embedded index takes without an embedding.

#![cfg(feature = "embedded")]

use goeswith_events::{Bounds, Category, Condition, Field, ModelNumber, Search, point_id};
use goeswith_index::{Update, VectorSource};
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::api::Shop;
use crate::index::{Backend, MODEL, SHAPE, found, removal, selected_in_memory, update};
use crate::support::id;

fn keeping_vectors(mut update: Update) -> Update {
    update.content.as_mut().unwrap().embedding = None;
    update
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
async fn an_index_that_kept_its_vectors_answers_as_a_rewritten_one_does_and_as_conditions_do_in_memory() {
    let backend = Backend::embedded();
    let rewritten = ModelNumber(2);
    let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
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
        Condition::Missing(field(&["price"])),
        Condition::Flag(Field::InStock, false),
        text(Field::Group, "g"),
        text(field(&["fit"]), "slim"),
        text(field(&["fit", "cut"]), "slim"),
        text(Field::Gender, "unisex"),
    ];
    for number in 1..=12 {
        let updates = round(number, &mut || any_attributes(&mut random));
        index.write(MODEL, updates.iter().cloned().map(keeping_vectors).collect()).await.unwrap();
        index.write(rewritten, updates.clone()).await.unwrap();
        if number % 4 == 0 {
            index.close().await.unwrap();
            index = backend.open().await;
            assert_eq!(index.newest_change(MODEL).await.unwrap(), index.newest_change(rewritten).await.unwrap());
        }
        for condition in &conditions {
            let search = || Search { style: vec![1.0, 0.0], conditions: vec![condition.clone()], limit: 10 };
            let kept = index.search(MODEL, search()).await.unwrap();
            assert_eq!(kept, index.search(rewritten, search()).await.unwrap(), "round {number}, {condition:?}");
            let kept: String = kept.iter().map(|hit| hit.id.as_str()).collect();
            assert_eq!(kept, selected_in_memory(updates.iter().rev(), condition), "round {number}, {condition:?}");
        }
    }
}

#[tokio::test]
async fn one_write_can_keep_replace_and_remove_vectors() {
    let backend = Backend::embedded();
    let items = vec![update(1, "a", 0.3, json!({})), update(2, "b", 0.2, json!({})), update(3, "c", 0.1, json!({}))];
    let index = backend.with(items).await;
    let sold_out = keeping_vectors(update(6, "a", 0.0, json!({"in_stock": false})));
    index.write(MODEL, vec![update(4, "c", 0.9, json!({})), removal(5, "b"), sold_out]).await.unwrap();
    assert_eq!(found(&*index, MODEL, Vec::new()).await, "ca");
    assert_eq!(found(&*index, MODEL, vec![Condition::Flag(Field::InStock, true)]).await, "c");
    assert_eq!(index.newest_change(MODEL).await.unwrap(), Some(6));
}

#[tokio::test]
async fn vectors_that_are_missing_or_from_another_photo_cannot_be_kept() {
    let backend = Backend::embedded();
    let index = backend.with(vec![update(1, "a", 0.2, json!({})), update(2, "b", 0.1, json!({}))]).await;
    let tops = Category::new("tops").unwrap();
    let ids = ["a", "unknown"].map(|item| point_id(&id(item)));
    let sources = index.vector_sources(MODEL, &ids).await.unwrap();
    assert_eq!(Vec::from_iter(sources), [(ids[0], VectorSource::new(&tops, "photo", ""))]);

    let sold_out = |change, item| keeping_vectors(update(change, item, 0.0, json!({"in_stock": false})));
    let mut from_another_photo = sold_out(4, "b");
    from_another_photo.content.as_mut().unwrap().source = VectorSource::new(&tops, "another photo", "");
    for wrong in [from_another_photo, sold_out(4, "unknown")] {
        let error = index.write(MODEL, vec![sold_out(3, "a"), wrong]).await.unwrap_err();
        assert!(error.is_transient() && error.to_string().contains("no vectors to keep"), "{error}");
        assert_eq!(found(&*index, MODEL, vec![Condition::Flag(Field::InStock, true)]).await, "ab");
        assert_eq!(index.newest_change(MODEL).await.unwrap(), Some(2));
    }
}

#[tokio::test]
async fn a_rule_that_all_met_holds_against_the_first_item_that_does_not() {
    let backend = Backend::embedded();
    let adult = || vec![Condition::Text(Field::AgeGroup, vec!["adult".into()])];
    let index = backend.with(vec![update(1, "a", 0.2, json!({})), update(2, "b", 0.1, json!({}))]).await;
    assert_eq!(found(&*index, MODEL, adult()).await, "ab");
    index.write(MODEL, vec![keeping_vectors(update(3, "a", 0.0, json!({"age_group": "kids"})))]).await.unwrap();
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
