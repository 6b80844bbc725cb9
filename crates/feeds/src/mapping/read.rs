//! Follows a mapping's pointers through one record.

use goeswith_events::attributes::{set_leaf, yes_or_no};
use goeswith_events::{Event, ItemId, MAX_EVENT_BYTES, number};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::debezium::{self, Change};
use super::{Envelope, Mapping, Pointers, RecordKind, connect};
use crate::classify::ItemText;
use crate::{CategoryRules, without_bom};

/// An envelope holds the item before and after, and often its schema too.
const MAX_RECORD_BYTES: usize = 4 * MAX_EVENT_BYTES;

/// Why a record gives no event.
#[derive(Debug, thiserror::Error)]
pub enum RecordError {
    /// It is not JSON, or not of the shape that the topic's records should have.
    #[error("{0}")]
    WrongFormat(String),
    /// It has the right shape, but a value in it is wrong.
    #[error("{0}")]
    Invalid(String),
}

impl Mapping {
    /// The event that a record stands for. A record without a `value` is a tombstone, and deletes its key's item.
    ///
    /// `None` is for a record that changes nothing, such as a deletion on a topic of patches: that a stock row is
    /// gone says nothing of its product.
    pub fn read(
        &self,
        rules: &CategoryRules,
        key: Option<&[u8]>,
        value: Option<&[u8]>,
    ) -> Result<Option<Event>, RecordError> {
        let change = self.change(value)?;
        let Change { row, is_deletion, .. } = &change;
        if *is_deletion && self.records == RecordKind::Patches {
            return Ok(None);
        }
        let id = if *is_deletion { self.deleted_id(key, row)? } else { Some(self.changed_id(key, row)?) };
        let Some(id) = id else { return Ok(None) };
        self.event(id, &change, rules).map(Some).map_err(RecordError::Invalid)
    }

    /// The item that a record is about, however wrong the rest of it is.
    pub fn item_id(&self, key: Option<&[u8]>, value: Option<&[u8]>) -> Option<ItemId> {
        let record = self.change(value).unwrap_or_default().row;
        let id = match self.id.find(&record) {
            Some(id) => id.clone(),
            None => self.id_in_key(key).ok()?,
        };
        ItemId::deserialize(id).ok()
    }

    fn change(&self, value: Option<&[u8]>) -> Result<Change, RecordError> {
        let keeps_wrapper = self.record_pointers().any(Pointers::start_at_payload);
        let record = value.map(|value| parse(value, "record", keeps_wrapper)).transpose()?.unwrap_or_default();
        let mut change = match self.envelope {
            Some(Envelope::Debezium) if !record.is_null() => debezium::change(record)?,
            _ => Change { is_deletion: record.is_null(), row: record, time: None },
        };
        let marker = self.deleted.find_non_null(&change.row);
        change.is_deletion |= marker.is_some_and(|marker| self.deleted_when.contains(&text(marker)));
        change.time = self.time.find_non_null(&change.row).cloned().or(change.time);
        Ok(change)
    }

    fn changed_id(&self, key: Option<&[u8]>, record: &Value) -> Result<Value, RecordError> {
        if self.id.is_empty() {
            return self.id_in_key(key);
        }
        match self.id.find_non_null(record) {
            Some(id) => Ok(id.clone()),
            None => Err(RecordError::WrongFormat(format!("the record has no id at {}", self.id.0.join(" or ")))),
        }
    }

    /// `None` for a tombstone that can be passed over.
    fn deleted_id(&self, key: Option<&[u8]>, record: &Value) -> Result<Option<Value>, RecordError> {
        // Debezium fills a deleted row's other columns with null, or with empty text where they cannot be null.
        if let Some(id) = self.id.find_non_null(record)
            && *id != ""
        {
            return Ok(Some(id.clone()));
        }
        match self.id_in_key(key) {
            Ok(id) => Ok(Some(id)),
            Err(error) if !self.reports_deletions_twice() => Err(error),
            // The record before it has made the deletion, or was rejected.
            Err(error) if record.is_null() => {
                tracing::warn!(topic = self.topic, "a tombstone is passed over, since {error}");
                Ok(None)
            }
            Err(_) => Err(RecordError::Invalid(debezium::DELETION_WITHOUT_ID.to_owned())),
        }
    }

    fn id_in_key(&self, key: Option<&[u8]>) -> Result<Value, RecordError> {
        let no_id = |advice: &str| RecordError::WrongFormat(format!("the record's key has no id: {advice}"));
        let key = key.ok_or_else(|| no_id("set the mapping's id"))?;
        // Debezium's key has the columns of the primary key, under their own names.
        let pointers = if self.key.is_empty() && self.envelope.is_some() { &self.id } else { &self.key };
        if !pointers.is_empty() {
            let key = parse(key, "key", pointers.start_at_payload())?;
            return pointers.find(&key).cloned().ok_or_else(|| no_id("check the mapping's key"));
        }
        match str::from_utf8(key) {
            Ok(key) if !key.starts_with('{') => {
                Ok(serde_json::from_str::<String>(key).unwrap_or_else(|_| key.into()).into())
            }
            _ => Err(no_id("set the mapping's key to a pointer into it")),
        }
    }

    fn event(&self, id: Value, change: &Change, rules: &CategoryRules) -> Result<Event, String> {
        let mut fields = Map::from_iter([("id".into(), id)]);
        if let Some(value) = &change.time {
            fields.insert("time".into(), time(value)?);
        }
        if change.is_deletion {
            fields.insert("type".into(), "item.delete".into());
        } else {
            fields.extend(self.item_fields(&change.row, rules)?);
        }
        let mut event = Event::from_fields(fields)?;
        if let Event::ItemUpsert(upsert) = &mut event {
            upsert.keep_stock_if_silent();
        }
        Ok(event)
    }

    /// The fields of an upsert or a patch, but for its id and time.
    fn item_fields(&self, record: &Value, rules: &CategoryRules) -> Result<Map<String, Value>, String> {
        let is_unavailable = |field: &Pointers| field.find(record).is_some_and(debezium::is_unavailable);
        let given = |field: &Pointers| field.find_non_null(record).filter(|value| !debezium::is_unavailable(value));
        let (attributes, unavailable) = self.attributes_in(record);
        let category = given(&self.category).filter(|&name| name != "");

        // An upsert would replace the photo and the category, so an update that does not know one is a patch.
        let lacks_category = category.is_none() && (is_unavailable(&self.category) || unavailable.contains(&"title"));
        let is_upsert = self.records == RecordKind::Upserts && !lacks_category && !is_unavailable(&self.image);

        let mut fields = Map::new();
        if let Some(image) = given(&self.image) {
            fields.insert("image".into(), image.clone());
        }
        if let Some(active) = given(&self.active) {
            fields.insert("active".into(), yes_or_no(&text(active))?.into());
        }
        if let Some(category) = category {
            fields.insert("category".into(), text(category).trim().into());
        } else if is_upsert {
            let text = |name| attributes.get(name).and_then(Value::as_str);
            let colours = Vec::from_iter(text("color").or(text("colour")));
            let title = text("title").unwrap_or_default();
            ItemText { title, brand: text("brand"), colours, ..ItemText::default() }.infer_category(rules, &mut fields);
        }
        if self.records == RecordKind::Patches && fields.is_empty() && attributes.is_empty() && unavailable.is_empty() {
            return Err("none of the mapping's pointers finds anything to change in the record".to_owned());
        }
        if is_upsert {
            fields.insert("type".into(), "item.upsert".into());
            fields.insert("keep".into(), json!(unavailable));
        } else {
            fields.insert("type".into(), "item.patch".into());
        }
        fields.insert("attributes".into(), attributes.into());
        Ok(fields)
    }

    /// The attributes that the record has, and the names of those that it has only Debezium's placeholder for.
    fn attributes_in(&self, record: &Value) -> (Map<String, Value>, Vec<&str>) {
        let mut attributes = Map::new();
        let mut unavailable = Vec::new();
        for (name, pointers) in &self.attributes {
            let Some(value) = pointers.find(record) else { continue };
            if debezium::is_unavailable(value) {
                unavailable.push(name.as_str());
                continue;
            }
            let decimal = connect::decimal_without_schema(value, self.scales.get(name).copied());
            let value = decimal.as_ref().unwrap_or(value);
            if !name.contains('.') {
                attributes.insert(name.clone(), typed(name, value));
            } else if !value.is_null() {
                set_leaf(&mut attributes, &Vec::from_iter(name.split('.')), typed(name, value));
            }
        }
        (attributes, unavailable)
    }
}

/// Unless it `keeps_wrapper`, a record that comes with its schema is read as one that does not.
fn parse(bytes: &[u8], what: &str, keeps_wrapper: bool) -> Result<Value, RecordError> {
    let size = bytes.len();
    if size > MAX_RECORD_BYTES {
        return Err(RecordError::Invalid(format!("the {what} has {size} bytes, and the limit is {MAX_RECORD_BYTES}")));
    }
    let mut value = serde_json::from_slice(without_bom(bytes))
        .map_err(|error| RecordError::WrongFormat(format!("the {what} is not JSON: {error}")))?;
    let is_wrapped = connect::decode_decimals(&mut value);
    Ok(if is_wrapped && !keeps_wrapper { value["payload"].take() } else { value })
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Converts a database's value to the type that the attribute `name` has.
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
