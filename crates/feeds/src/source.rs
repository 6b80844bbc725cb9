//! What all formats share: a file's records become entries that know their line and time.

use goeswith_events::{Attributes, Event, ItemId, Rejected};
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde_json::{Value, json};

use crate::classify::Inferred;
use crate::table::{Cells, Record};
use crate::{CategoryRules, Entries, Entry, Result, Shop, receive};

/// The file that is being read.
pub struct Source {
    pub name: String,
    /// What a record's number counts, such as "line".
    pub record_name: &'static str,
    /// The time of events that have none.
    pub as_of: Timestamp,
    pub rules: CategoryRules,
    pub shop: Shop,
}

impl Source {
    /// A place in the file, as messages give it.
    pub fn origin(&self, line: u64) -> String {
        format!("{}, {} {line}", self.name, self.record_name)
    }

    /// Accepts `event`, or rejects its `record`. `listed` is the id of the item that the record lists.
    pub fn entry(&self, mut event: Result<Event, String>, record: &Record, listed: Option<&str>) -> Entry {
        event.iter_mut().for_each(|event| self.shop.complete(event));
        if let Ok(Event::ItemUpsert(upsert)) = &mut event {
            upsert.keep_stock_if_silent();
        }
        let received = receive(event, self.as_of, &record.payload, self.origin(record.line));
        let with_item = |reject| Rejected { item: listed.and_then(|id| ItemId::new(id).ok()), ..reject };
        Entry::Event { received: received.map_err(with_item), listed: listed.map(str::to_owned) }
    }

    pub fn reject(&self, reason: String, record: &Record) -> Entry {
        self.entry(Err(reason), record, None)
    }

    /// Whether a sale has begun and has no end. One that ends would do so while the catalog still showed its price.
    pub fn sale_lasts(&self, start: Option<&str>, end: Option<&str>) -> bool {
        let day = start.and_then(|start| start.split([' ', ',', 'T']).next()).unwrap_or_default();
        let start = ["%Y-%m-%d", "%m/%d/%y"].iter().find_map(|format| Date::strptime(format, day).ok());
        end.is_none() && start.is_none_or(|start| start <= TimeZone::UTC.to_datetime(self.as_of).date())
    }

    /// Streams the entries of a format in which each record is one item.
    pub fn one_item_per_record(
        self,
        records: impl Iterator<Item = Result<Record>> + Send + 'static,
        read_item: fn(&Cells, &CategoryRules) -> Result<Event, String>,
    ) -> Entries {
        Box::new(records.map(move |record| {
            let record = record?;
            Ok(match &record.cells {
                Ok(cells) => self.entry(read_item(cells, &self.rules), &record, cells.get(&["id"])),
                Err(reason) => self.reject(reason.clone(), &record),
            })
        }))
    }
}

/// The entries of a format that has had to read the whole file first.
pub fn buffered(entries: Vec<Entry>) -> Entries {
    Box::new(entries.into_iter().map(Ok))
}

/// Parses an event that a format has written with `json!`.
pub fn event(fields: Value) -> Result<Event, String> {
    let Value::Object(fields) = fields else { unreachable!("an event is written as an object") };
    Event::from_fields(fields)
}

/// An item's upsert, without those of the `attributes` that are null or an empty list.
pub fn upsert(
    id: &str,
    category: Option<Inferred>,
    image: &str,
    active: Option<bool>,
    mut attributes: Attributes,
) -> Result<Event, String> {
    attributes.retain(|_, value| !value.is_null() && value.as_array().is_none_or(|list| !list.is_empty()));
    let mut fields = Attributes::new();
    if let Some(category) = category {
        category.add_to(&mut fields);
    }
    let others =
        [("type", json!("item.upsert")), ("id", json!(id)), ("image", json!(image)), ("active", json!(active))];
    fields.extend(others.map(|(name, value)| (name.to_owned(), value)));
    fields.insert("attributes".to_owned(), attributes.into());
    Event::from_fields(fields)
}
