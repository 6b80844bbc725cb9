//! Merges an item's events, so that the result is the same in whatever order they arrive.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::attributes::{Attributes, for_each_leaf, set_leaf};
use super::patches::{self, Patches};
use super::{Accepted, Category, CategorySource, Event, ItemUpsert, Kind, MAX_EVENT_BYTES, Pairing};

/// Holds a guessed category in place of `category`, so that a patch which corrects it outlasts later upserts.
const GUESS: &str = "guessed_category";
/// Repeats a category that a rule gave.
const RULED: &str = "ruled_category";

/// An event's place in time: microseconds since 1970, then its order among events of that time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Stamp(pub i64, pub i64);

impl Stamp {
    /// Above any Kafka offset.
    const FIRST_ARRIVAL: i64 = 1 << 62;

    /// Events of equal time are ordered by their Kafka offsets. An event with no offset comes after every `earlier` one
    /// of its time.
    pub fn of(event: &Accepted, earlier: impl IntoIterator<Item = Stamp>) -> Self {
        let time = event.time.as_microsecond();
        if let Some(offset) = event.offset {
            return Self(time, offset);
        }
        let ties = earlier.into_iter().filter(|stamp| stamp.0 == time);
        Self(time, ties.map(|stamp| stamp.1 + 1).fold(Self::FIRST_ARRIVAL, i64::max))
    }
}

/// The state of an item after all its events.
#[derive(Clone, Debug, PartialEq)]
pub struct Item {
    /// As the shop said it, or as a feed guessed it.
    pub category: Option<(Category, CategorySource)>,
    /// Only if the shop said it.
    pub kind: Option<Kind>,
    pub photo: PhotoRef,
    pub active: bool,
    pub attributes: Attributes,
}

/// Which photo an item names.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PhotoRef {
    /// A URL or a path.
    pub location: String,
    pub version: Option<String>,
    /// A path from an operator's own file, which need not lie below `photos.folders`.
    pub imported: bool,
}

impl PhotoRef {
    pub fn url(&self) -> Option<url::Url> {
        if self.location.contains("://") { self.location.parse().ok() } else { None }
    }
}

/// The newest upsert, the newest patch of each leaf, and the newest deletes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ItemHistory {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    upsert: Option<(Stamp, Attributes)>,
    /// For each attribute in the newest upsert's `keep`, the value that an earlier upsert last gave it. That is `null`
    /// if the earlier upsert did not have it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    inherited: BTreeMap<String, (Stamp, Value)>,
    #[serde(default, skip_serializing_if = "Patches::is_empty")]
    patches: Patches,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    deleted: Option<Stamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    purged: Option<Stamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    tombstones: Option<Tombstones>,
}

/// Pairs a change stream's tombstones with its deletions, across restarts and replays.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Tombstones {
    /// Deletions whose tombstone has yet to come.
    awaited: u32,
    /// The Kafka offset of the last deletion or tombstone that was counted.
    offset: i64,
}

impl ItemHistory {
    /// The error says why the item has no room for the event.
    pub fn record(&mut self, accepted: &Accepted) -> Result<(), String> {
        let stamp = self.stamp(accepted);
        match &accepted.event {
            Event::ItemUpsert(_) => self.record_upsert(stamp, fields(accepted))?,
            Event::ItemPatch(_) if Some(stamp) > self.deleted => self.record_patch(stamp, &fields(accepted))?,
            Event::ItemDelete(delete) => {
                if self.pair_with_deletion(accepted) {
                    return Ok(());
                }
                self.deleted = self.deleted.max(Some(stamp));
                if delete.purge {
                    self.purged = self.purged.max(Some(stamp));
                }
                self.patches.forget_up_to(stamp);
            }
            _ => {}
        }
        // The upsert is kept after a plain delete, so that a purge that arrives late can be compared with it.
        self.upsert.take_if(|upsert| Some(upsert.0) <= self.purged);
        self.inherited.retain(|_, (stamp, _)| Some(*stamp) > self.purged);
        Ok(())
    }

    fn stamp(&self, accepted: &Accepted) -> Stamp {
        // Lazily, since an event with an offset needs no search through the patches.
        let patched = std::iter::once_with(|| self.patches.last_at(accepted.time.as_microsecond())).flatten();
        Stamp::of(accepted, patched.chain(self.upserted()).chain(self.deleted))
    }

    fn record_upsert(&mut self, stamp: Stamp, fields: Attributes) -> Result<(), String> {
        let arrived = (stamp, fields);
        let (older, newest) = match &self.upsert {
            Some(known) if known.0 > stamp => (Some(&arrived), known),
            known => (known.as_ref(), &arrived),
        };
        let mut inherited = BTreeMap::new();
        for path in kept_by(&newest.1) {
            let mut last = self.inherited.get(path).cloned();
            if let Some((stamp, fields)) = older
                && kept_by(fields).all(|kept| kept != path)
                && last.as_ref().is_none_or(|last| last.0 <= *stamp)
            {
                last = Some((*stamp, value_at(fields, &attribute_path(path)).cloned().unwrap_or_default()));
            }
            if let Some(last) = last {
                inherited.insert(path.to_owned(), last);
            }
        }
        if inherited.values().map(|(_, value)| value.to_string().len()).sum::<usize>() > MAX_EVENT_BYTES {
            return Err(format!("keep: the attributes that it keeps would pass {MAX_EVENT_BYTES} bytes"));
        }
        self.inherited = inherited;
        if Some(stamp) >= self.upserted() {
            self.upsert = Some(arrived);
        }
        Ok(())
    }

    fn record_patch(&mut self, stamp: Stamp, fields: &Attributes) -> Result<(), String> {
        if !self.patches.has_room_for(fields) {
            self.forget_redundant_nulls();
            if !self.patches.has_room_for(fields) {
                let limit = patches::MAX_BYTES;
                return Err(format!("the item's patches would pass {limit} bytes: remove some attributes with null"));
            }
        }
        self.patches.add(stamp, fields);
        Ok(())
    }

    /// Counts a deletion or a tombstone. Returns whether it is a tombstone that only repeats a deletion.
    fn pair_with_deletion(&mut self, accepted: &Accepted) -> bool {
        let Some((pairing, offset)) = accepted.pairing.zip(accepted.offset) else { return false };
        let tombstones = self.tombstones.get_or_insert(Tombstones { awaited: 0, offset: -1 });
        if offset <= tombstones.offset {
            return pairing == Pairing::Tombstone;
        }
        tombstones.offset = offset;
        let is_awaited = pairing == Pairing::Tombstone && tombstones.awaited > 0;
        tombstones.awaited = match pairing {
            Pairing::Deletion => tombstones.awaited.saturating_add(1),
            Pairing::Tombstone => tombstones.awaited.saturating_sub(1),
        };
        is_awaited
    }

    fn forget_redundant_nulls(&mut self) {
        let kept = Vec::from_iter(self.inherited.keys().map(|path| attribute_path(path)));
        self.patches.forget_redundant_nulls(|path| {
            let is_in_upsert = self.upsert.as_ref().is_some_and(|(_, fields)| value_at(fields, path).is_some());
            is_in_upsert || kept.iter().any(|kept| kept.starts_with(path) || path.starts_with(kept))
        });
    }

    /// Whether newer events would keep some of what `accepted` says from taking effect.
    pub fn overrules(&self, accepted: &Accepted) -> bool {
        let stamp = self.stamp(accepted);
        let newer_upsert = self.upsert.as_ref().filter(|upsert| upsert.0 > stamp).map(|upsert| &upsert.1);
        let is_present = self.is_present();
        if let Event::ItemDelete(_) = accepted.event {
            return newer_upsert.is_some() && is_present;
        }
        if Some(stamp) < self.deleted && !is_present {
            return true;
        }
        let sent = fields(accepted);
        let mut is_contradicted = false;
        for_each_leaf(&sent, &mut |path, value| {
            let newer_patch = self.patches.get(path).filter(|patch| patch.0 > stamp).map(|patch| &patch.1);
            let upserted = newer_upsert.and_then(|upsert| value_at(upsert, path));
            is_contradicted |= newer_patch.into_iter().chain(upserted).any(|newer| newer != value);
        });
        let is_upsert = matches!(accepted.event, Event::ItemUpsert(_));
        is_contradicted || (is_upsert && newer_upsert.is_some_and(|newer| *newer != sent))
    }

    pub fn purged(&self) -> Option<Stamp> {
        self.purged
    }

    /// When the newest upsert was made.
    pub fn upserted(&self) -> Option<Stamp> {
        self.upsert.as_ref().map(|upsert| upsert.0)
    }

    /// Whether the item has been upserted, and not deleted since.
    fn is_present(&self) -> bool {
        self.upserted() > self.deleted
    }

    /// The item now, unless it is deleted or has only been patched.
    pub fn item(&self) -> Option<Item> {
        if self.is_present() { self.last_known() } else { None }
    }

    /// The item, or what is known of a deleted one that has not been purged.
    pub fn last_known(&self) -> Option<Item> {
        let (upserted, named) = self.upsert.as_ref()?;
        let mut fields = Attributes::new();
        for_each_leaf(named, &mut |path, value| set_leaf(&mut fields, path, value.clone()));
        let kept = Vec::from_iter(kept_by(named).map(attribute_path));
        for (patched, path, value) in self.overlay().iter() {
            if patched > *upserted || !has_path(named, path) || kept.iter().any(|kept| path.starts_with(kept)) {
                set_leaf(&mut fields, path, value.clone());
            }
        }
        let (location, imported) = serde_json::from_value(fields.remove("image")?).ok()?;
        let version = fields.get("image_version").and_then(Value::as_str).map(str::to_owned);
        Some(Item {
            category: category_in(&fields),
            kind: fields.get("kind").and_then(Value::as_str).and_then(Kind::named),
            photo: PhotoRef { location, version, imported },
            active: fields.get("active").and_then(Value::as_bool).unwrap_or(true),
            attributes: match fields.remove("attributes") {
                Some(Value::Object(attributes)) => attributes,
                _ => Attributes::new(),
            },
        })
    }

    /// The changes to apply on top of the upsert: the patches, and each inherited value as a patch of its original time.
    fn overlay(&self) -> Cow<'_, Patches> {
        // After a delete, the patches that are left wait for the next upsert.
        let is_present = self.is_present();
        let mut overlay = if is_present { Cow::Borrowed(&self.patches) } else { Cow::Owned(Patches::default()) };
        for (path, (stamp, value)) in &self.inherited {
            if !value.is_null() && (Some(*stamp) > self.deleted || !is_present) {
                overlay.to_mut().set(*stamp, attribute_path(path), value.clone());
            }
        }
        overlay
    }
}

fn category_in(fields: &Attributes) -> Option<(Category, CategorySource)> {
    let read = |name| Category::deserialize(fields.get(name)?).ok();
    let Some(category) = read("category") else { return Some((read(GUESS)?, CategorySource::Title)) };
    let source = if read(RULED).as_ref() == Some(&category) { CategorySource::Rule } else { CategorySource::Given };
    Some((category, source))
}

/// The dotted paths in an upsert's `keep`.
fn kept_by(upsert: &Attributes) -> impl Iterator<Item = &str> {
    upsert.get("keep").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str)
}

fn attribute_path(dotted: &str) -> Vec<String> {
    std::iter::once("attributes").chain(dotted.split('.')).map(str::to_owned).collect()
}

fn value_at<'a>(fields: &'a Attributes, path: &[impl AsRef<str>]) -> Option<&'a Value> {
    let (top, rest) = path.split_first()?;
    rest.iter().try_fold(fields.get(top.as_ref())?, |value, name| value.get(name.as_ref()))
}

/// The fields of the item that an upsert or patch names.
fn fields(accepted: &Accepted) -> Attributes {
    let Value::Object(mut fields) = json!(accepted.event) else { unreachable!("an event is a JSON object") };
    fields.retain(|name, _| !matches!(name.as_str(), "type" | "id" | "time"));
    fields.remove("category_source");
    if let Event::ItemUpsert(ItemUpsert { category: Some(category), category_source: Some(source), .. }) =
        &accepted.event
    {
        if source.is_guess() {
            fields.remove("category");
            fields.insert(GUESS.to_owned(), json!(category));
        } else if *source == CategorySource::Rule {
            fields.insert(RULED.to_owned(), json!(category));
        }
    }
    if let Some(image) = fields.get_mut("image") {
        // The path and its permission are one value, so a later event's path cannot inherit an import's permission.
        let imported_path = accepted.imported && image.as_str().is_some_and(|image| !image.contains("://"));
        *image = json!([image.take(), imported_path]);
    }
    fields
}

/// Whether `fields` has a value at `path`, or has something other than an object on the way there.
fn has_path(fields: &Attributes, path: &[String]) -> bool {
    let Some((name, rest)) = path.split_first() else { return true };
    match fields.get(name) {
        Some(Value::Object(inner)) => has_path(inner, rest),
        other => other.is_some(),
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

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
        let silent = |second| {
            at(second, json!({"type": "item.upsert", "category": "tops", "image": "a.jpg", "keep": ["in_stock"]}))
        };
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
        let outcome =
            |events: &[Accepted]| history(events).item().map(|item| json!([item.category, item.kind])).unwrap();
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
        let history =
            history(&[upsert(1, json!({"title": "Secret"})), patch(2, json!({"a": "Secret"})), delete(3, true)]);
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
}
