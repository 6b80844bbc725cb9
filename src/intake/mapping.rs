//! Reads a record of a shop's own topic as an event.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::clues::Clues;
use super::{debezium, without_bom};
use crate::config::{CategoryRules, Mapping, Pointers, RecordKind};
use crate::event::attributes::{set_leaf, yes_or_no};
use crate::event::{Event, ItemId, MAX_EVENT_BYTES, number};

/// An envelope holds the item before and after, and often its schema too.
const MAX_RECORD_BYTES: usize = 4 * MAX_EVENT_BYTES;

/// Why a record gives no event.
pub enum Misread {
    /// It is not JSON, or not of the shape that the mapping describes.
    Foreign(String),
    Invalid(String),
}

impl Misread {
    pub fn reason(self) -> String {
        let (Self::Foreign(reason) | Self::Invalid(reason)) = self;
        reason
    }
}

/// The first value that is not `null`, or else `null` if any of them is there at all.
fn find<'a>(pointers: &Pointers, record: &'a Value) -> Option<&'a Value> {
    pointers.0.iter().filter_map(|pointer| record.pointer(pointer)).min_by_key(|value| value.is_null())
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn parse(bytes: &[u8], what: &str) -> Result<Value, Misread> {
    if bytes.len() > MAX_RECORD_BYTES {
        return Err(Misread::Invalid(format!(
            "the {what} has {} bytes, and the limit is {MAX_RECORD_BYTES}",
            bytes.len()
        )));
    }
    serde_json::from_slice(without_bom(bytes))
        .map_err(|error| Misread::Foreign(format!("the {what} is not JSON: {error}")))
}

fn id_in_key(mapping: &Mapping, key: Option<&[u8]>) -> Result<Value, Misread> {
    let no_id = |way_out: &str| Misread::Foreign(format!("the record's key has no id: {way_out}"));
    let key = key.ok_or_else(|| no_id("set the mapping's id"))?;
    if !mapping.key.0.is_empty() {
        return find(&mapping.key, &parse(key, "key")?).cloned().ok_or_else(|| no_id("check the mapping's key"));
    }
    match str::from_utf8(key) {
        Ok(key) if !key.starts_with('{') => {
            Ok(serde_json::from_str::<String>(key).unwrap_or_else(|_| key.into()).into())
        }
        _ => Err(no_id("set the mapping's key to a pointer into it")),
    }
}

/// The item that a record is about, however wrong the rest of it is.
pub fn item_in(mapping: &Mapping, key: Option<&[u8]>, value: Option<&[u8]>) -> Option<ItemId> {
    let record = value.and_then(|value| parse(value, "record").ok()).unwrap_or_default();
    let id = find(&mapping.id, &record).cloned().or_else(|| id_in_key(mapping, key).ok())?;
    ItemId::deserialize(id).ok()
}

/// `None` for a deletion on a topic of patches: that a stock row is gone says nothing of its product.
pub fn read(
    mapping: &Mapping,
    rules: &CategoryRules,
    key: Option<&[u8]>,
    value: Option<&[u8]>,
) -> Result<Option<Event>, Misread> {
    let record = value.map_or(Ok(Value::Null), |value| parse(value, "record"))?;
    let given = |pointers| find(pointers, &record).filter(|value| !value.is_null());
    let is_deletion =
        record.is_null() || given(&mapping.deleted).is_some_and(|found| mapping.deleted_when.contains(&text(found)));
    let kind = match (mapping.records, is_deletion) {
        (RecordKind::Patches, true) => return Ok(None),
        (RecordKind::Patches, false) => "item.patch",
        (RecordKind::Upserts, true) => "item.delete",
        (RecordKind::Upserts, false) => "item.upsert",
    };
    // Debezium fills a deleted row's other columns with null, or with empty text where they cannot be null.
    let id = match given(&mapping.id).filter(|id| !is_deletion || **id != "") {
        Some(id) => id.clone(),
        None if is_deletion && !mapping.deleted.0.is_empty() => match id_in_key(mapping, key) {
            Ok(id) => id,
            // The record before it has made the deletion, or was rejected.
            Err(misread) if record.is_null() => {
                tracing::warn!(topic = mapping.topic, "a tombstone is passed over, since {}", misread.reason());
                return Ok(None);
            }
            Err(_) => return Err(Misread::Invalid(debezium::DELETION_WITHOUT_ID.to_owned())),
        },
        None if is_deletion || mapping.id.0.is_empty() => id_in_key(mapping, key)?,
        None => return Err(Misread::Foreign(format!("the record has no id at {}", mapping.id.0.join(" or ")))),
    };
    let mut fields = Map::from_iter([("type".into(), kind.into()), ("id".into(), id)]);
    let complete = || {
        fields.extend(given(&mapping.time).map(time).transpose()?.map(|time| ("time".into(), time)));
        if !is_deletion {
            add_item(mapping, rules, &record, &mut fields)?;
        }
        let mut event = Event::from_fields(fields)?;
        if let Event::ItemUpsert(upsert) = &mut event {
            upsert.keep_stock_if_silent();
        }
        Ok(event)
    };
    complete().map(Some).map_err(Misread::Invalid)
}

fn add_item(
    mapping: &Mapping,
    rules: &CategoryRules,
    record: &Value,
    fields: &mut Map<String, Value>,
) -> Result<(), String> {
    let is_unavailable = |pointers| find(pointers, record).is_some_and(debezium::is_unavailable);
    let given = |pointers| find(pointers, record).filter(|value| !value.is_null() && !debezium::is_unavailable(value));
    let (mut attributes, mut unavailable) = (Map::new(), Vec::new());
    for (name, value) in mapping.attributes.iter().filter_map(|(name, at)| Some((name, find(at, record)?))) {
        if debezium::is_unavailable(value) {
            unavailable.push(name.as_str());
            continue;
        }
        let value = typed(name, value);
        match name.split_once('.') {
            Some(_) if !value.is_null() => set_leaf(&mut attributes, &Vec::from_iter(name.split('.')), value),
            Some(_) => {}
            None => drop(attributes.insert(name.clone(), value)),
        }
    }
    fields.extend(given(&mapping.image).map(|image| ("image".into(), image.clone())));
    fields.extend(
        given(&mapping.active)
            .map(|active| yes_or_no(&text(active)))
            .transpose()?
            .map(|is| ("active".into(), is.into())),
    );
    // An upsert needs a photo and a category, so an update that lacks one can only be a patch.
    let lacks_category =
        given(&mapping.category).is_none() && (is_unavailable(&mapping.category) || unavailable.contains(&"title"));
    let is_upsert = mapping.records == RecordKind::Upserts && !lacks_category && !is_unavailable(&mapping.image);
    if is_upsert {
        fields.insert("keep".into(), json!(unavailable));
    } else {
        fields.insert("type".into(), "item.patch".into());
    }
    let category = match given(&mapping.category) {
        None if is_upsert => {
            let title = attributes.get("title").and_then(Value::as_str).unwrap_or_default();
            Some(Clues { title, ..Clues::default() }.category(rules)?)
        }
        named => named.map(|name| text(name).trim().to_owned()),
    };
    fields.extend(category.map(|category| ("category".into(), category.into())));
    if attributes.is_empty()
        && unavailable.is_empty()
        && mapping.records == RecordKind::Patches
        && fields.keys().all(|name| matches!(&**name, "type" | "id" | "time"))
    {
        return Err("none of the mapping's pointers finds anything to change in the record".to_owned());
    }
    fields.insert("attributes".into(), attributes.into());
    Ok(())
}

fn typed(name: &str, value: &Value) -> Value {
    match (name, value) {
        // A shop's table more often has a quantity than a flag.
        ("in_stock", _) => {
            let quantity = value.as_f64().or_else(|| value.as_str()?.parse().ok());
            quantity.map_or_else(|| value.clone(), |quantity| (quantity > 0.0).into())
        }
        // A database writes its decimals with a point, however many there are.
        ("price", Value::String(text)) => number::plain(text).map_or_else(|| value.clone(), Value::Number),
        _ => value.clone(),
    }
}

/// Text stays as it is. A number counts from 1970, in whichever unit puts it between 1973 and 5138.
fn time(value: &Value) -> Result<Value, String> {
    let Some(count) = value.as_i64().map(i128::from).or(value.as_f64().map(|count| count as i128)) else {
        return Ok(value.clone());
    };
    let mut nanoseconds = [1_000_000_000, 1_000_000, 1000, 1].into_iter().filter_map(|unit| count.checked_mul(unit));
    let time = nanoseconds.find(|&time| time < 10_i128.pow(20)).and_then(|time| Timestamp::from_nanosecond(time).ok());
    time.map(|time| json!(time)).ok_or_else(|| format!("time: got {value}, expected a time since 1970"))
}
