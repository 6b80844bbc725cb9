//! Reads the records of a shop's own Kafka topic, such as Debezium's, as events.

mod connect;
mod debezium;
mod read;

use std::collections::BTreeMap;

use goeswith_events::lenient;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use read::RecordError;

/// Where an item's fields are in the records of one topic.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mapping {
    pub topic: String,
    #[serde(default)]
    pub records: RecordKind,
    /// With one, the pointers start at the row that has changed.
    #[serde(default)]
    pub envelope: Option<Envelope>,
    /// Without it, the id comes from the record's key.
    #[serde(default)]
    pub id: Pointers,
    /// Where the id is in a key that is JSON. Without it, the whole key is the id.
    #[serde(default)]
    pub key: Pointers,
    #[serde(default)]
    pub category: Pointers,
    #[serde(default)]
    pub image: Pointers,
    #[serde(default)]
    pub active: Pointers,
    #[serde(default)]
    pub time: Pointers,
    #[serde(default)]
    pub deleted: Pointers,
    /// The values at `deleted` that make a record a deletion.
    #[serde(default = "only_true", deserialize_with = "lenient::list")]
    pub deleted_when: Vec<String>,
    #[serde(default)]
    pub attributes: BTreeMap<String, Pointers>,
    /// The digits after the point of each attribute that is a decimal in base64, for records that have no schema.
    #[serde(default)]
    pub scales: BTreeMap<String, u8>,
}

/// What a change stream wraps each row in.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Envelope {
    Debezium,
}

fn only_true() -> Vec<String> {
    vec!["true".to_owned()]
}

/// Whether each record of a topic is a whole item, or changes some of an item's fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RecordKind {
    #[default]
    Upserts,
    Patches,
}

/// JSON pointers, of which the first that finds a value counts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pointers(#[serde(deserialize_with = "lenient::list")] pub Vec<String>);

impl Pointers {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether they are written for a record that Kafka Connect has wrapped with its schema.
    fn start_at_payload(&self) -> bool {
        self.0.iter().any(|pointer| pointer.split('/').nth(1) == Some("payload"))
    }

    /// The first value that is not `null`, or else `null` if any of the pointers finds that.
    fn find<'a>(&self, record: &'a Value) -> Option<&'a Value> {
        self.0.iter().filter_map(|pointer| record.pointer(pointer)).min_by_key(|value| value.is_null())
    }

    fn find_non_null<'a>(&self, record: &'a Value) -> Option<&'a Value> {
        self.find(record).filter(|value| !value.is_null())
    }
}

impl Mapping {
    /// Whether a deletion comes as a record that says so, and then as a tombstone.
    pub fn reports_deletions_twice(&self) -> bool {
        self.envelope.is_some() || !self.deleted.is_empty()
    }

    fn record_pointers(&self) -> impl Iterator<Item = &Pointers> {
        let Self { id, category, image, active, time, deleted, attributes, .. } = self;
        [id, category, image, active, time, deleted].into_iter().chain(attributes.values())
    }

    /// Checks the settings against each other. The error says what to change.
    pub fn check(&self) -> Result<(), String> {
        if self.records == RecordKind::Upserts && self.image.is_empty() {
            return Err("upserts need image".to_owned());
        }
        if let Some(name) = self.scales.keys().find(|name| !self.attributes.contains_key(*name)) {
            return Err(format!("scales: got {name:?}, expected the name of one of its attributes"));
        }
        for pointer in self.record_pointers().chain([&self.key]).flat_map(|pointers| &pointers.0) {
            if !pointer.starts_with('/') {
                return Err(format!("got {pointer:?}, expected a JSON pointer such as /data/sku"));
            }
        }
        Ok(())
    }
}
