use jiff::Timestamp;
use serde_json::json;

use super::*;

fn at(second: i64, mut event: Value) -> Accepted {
    event["id"] = json!("a");
    let event = Event::from_json(event.to_string().as_bytes()).unwrap();
    event.accept(Timestamp::from_second(second).unwrap()).unwrap()
}

fn upsert(second: i64, attributes: Value) -> Accepted {
    at(second, json!({"type": "item.upsert", "category": "tops", "image": "a.jpg", "attributes": attributes}))
}

fn patch(second: i64, attributes: Value) -> Accepted {
    at(second, json!({"type": "item.patch", "attributes": attributes}))
}

fn delete(second: i64, purge: bool) -> Accepted {
    at(second, json!({"type": "item.delete", "purge": purge}))
}

fn history(events: &[Accepted]) -> ItemHistory {
    let mut history = ItemHistory::default();
    events.iter().for_each(|event| history.record(event).unwrap());
    history
}

fn attributes(events: &[Accepted]) -> Value {
    json!(history(events).item().map(|item| item.attributes))
}

#[test]
fn a_patch_stands_unless_the_newest_upsert_is_newer_and_names_it() {
    let sold_out = patch(2, json!({"in_stock": false}));
    let retitled = upsert(3, json!({"title": "New"}));
    assert_eq!(attributes(&[sold_out.clone(), retitled]), json!({"title": "New", "in_stock": false}));
    assert_eq!(attributes(&[sold_out.clone(), upsert(3, json!({"in_stock": true}))]), json!({"in_stock": true}));
    assert_eq!(attributes(&[sold_out, upsert(1, json!({"in_stock": true}))]), json!({"in_stock": false}));
}

#[test]
fn patches_merge_leaf_by_leaf_and_null_removes() {
    let events = [
        upsert(1, json!({"size": {"eu": 38, "us": 6}, "sale": true})),
        patch(2, json!({"size": {"eu": 40}, "sale": null, "absent": {"x": null}})),
    ];
    assert_eq!(attributes(&events), json!({"size": {"eu": 40, "us": 6}}));
}

#[test]
fn a_kept_attribute_has_its_last_known_value_in_any_order_of_arrival() {
    let silent =
        |second| at(second, json!({"type": "item.upsert", "category": "tops", "image": "a.jpg", "keep": ["in_stock"]}));
    let mut events =
        [patch(1, json!({"in_stock": true})), upsert(2, json!({"in_stock": false, "a": 1})), silent(3), silent(4)];
    for _ in 0..events.len() {
        events.rotate_left(1);
        assert_eq!(attributes(&events), json!({"in_stock": false}));
        assert_eq!(attributes(&Vec::from_iter(events.iter().rev().cloned())), json!({"in_stock": false}));
    }
    assert_eq!(attributes(&[upsert(1, json!({"in_stock": false})), delete(2, false), silent(3)]), json!({}));
}

#[test]
fn a_tombstone_deletes_only_if_no_deletion_awaits_it_however_often_it_is_replayed() {
    let paired = |offset, pairing, event| Accepted { offset: Some(offset), pairing: Some(pairing), ..event };
    let tombstone = |offset| paired(offset, Pairing::Tombstone, delete(9, false));
    let made_again = [paired(1, Pairing::Deletion, delete(2, false)), upsert(3, json!({})), tombstone(3)];
    assert_eq!(attributes(&[&made_again[..], &made_again[1..], &made_again].concat()), json!({}));
    assert_eq!(attributes(&[&made_again[..], &[tombstone(4)]].concat()), Value::Null);
}

#[test]
fn a_corrected_guess_stays_corrected_until_the_shop_names_another_category() {
    let sent = |second, source| {
        at(second, json!({"type": "item.upsert", "category": "shoes", "category_source": source, "image": "a.jpg"}))
    };
    let correction = at(2, json!({"type": "item.patch", "category": "nursing", "kind": "not apparel"}));
    let outcome = |events: &[Accepted]| history(events).item().map(|item| json!([item.category, item.kind])).unwrap();
    assert_eq!(outcome(&[sent(1, "title")]), json!([["shoes", "title"], null]));
    let corrected = json!([["nursing", "given"], "not apparel"]);
    assert_eq!(outcome(&[sent(1, "title"), correction.clone(), sent(3, "title")]), corrected);
    assert_eq!(outcome(&[sent(1, "rule"), correction.clone()]), corrected);
    assert_eq!(outcome(&[correction, sent(3, "rule")]), json!([["shoes", "rule"], "not apparel"]));
}

#[test]
fn a_patch_alone_creates_nothing() {
    assert_eq!(history(&[at(1, json!({"type": "item.patch", "category": "c", "image": "a.jpg"}))]).item(), None);
}

#[test]
fn a_delete_drops_all_that_is_older() {
    assert_eq!(attributes(&[delete(2, false), upsert(1, json!({}))]), Value::Null);
    assert_eq!(attributes(&[patch(1, json!({"a": 1})), delete(2, false), upsert(3, json!({}))]), json!({}));
}

#[test]
fn a_purge_keeps_only_its_time() {
    let history = history(&[upsert(1, json!({"title": "Secret"})), patch(2, json!({"a": "Secret"})), delete(3, true)]);
    assert!(history.last_known().is_none());
    assert!(!json!(history).to_string().contains("Secret"));
}

#[test]
fn at_equal_times_the_later_line_or_offset_wins() {
    let first = upsert(1, json!({"a": 1}));
    let second = patch(1, json!({"a": 2}));
    assert_eq!(attributes(&[first.clone(), second.clone()]), json!({"a": 2}));
    assert_eq!(attributes(&[second.clone(), first.clone()]), json!({"a": 1}));
    let first = Accepted { offset: Some(7), ..first };
    let second = Accepted { offset: Some(8), ..second };
    assert_eq!(attributes(&[first.clone(), second, first]), json!({"a": 2}));
}

#[test]
fn an_event_cannot_borrow_an_imported_paths_permission() {
    let imported = Accepted { imported: true, ..upsert(1, json!({})) };
    assert!(history(std::slice::from_ref(&imported)).item().unwrap().photo.imported);
    let moved = at(2, json!({"type": "item.patch", "image": "/private/b.jpg"}));
    assert!(!history(&[imported, moved]).item().unwrap().photo.imported);
}
