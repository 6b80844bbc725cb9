//! Reads the records of a shop's own Kafka topic, such as Debezium's, as events.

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
    pub records: RecordKind,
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
}

fn only_true() -> Vec<String> {
    vec!["true".to_owned()]
}

/// Whether each record of a topic is a whole item, or changes some of an item's fields.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RecordKind {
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

    /// The first value that is not `null`, or else `null` if any of the pointers finds that.
    fn find<'a>(&self, record: &'a Value) -> Option<&'a Value> {
        self.0.iter().filter_map(|pointer| record.pointer(pointer)).min_by_key(|value| value.is_null())
    }

    fn find_non_null<'a>(&self, record: &'a Value) -> Option<&'a Value> {
        self.find(record).filter(|value| !value.is_null())
    }
}

impl Mapping {
    /// Checks the settings against each other. The error says what to change.
    pub fn check(&self) -> Result<(), String> {
        let Self { records, id, key, category, image, active, time, deleted, attributes, .. } = self;
        if *records == RecordKind::Upserts && image.is_empty() {
            return Err("upserts need image".to_owned());
        }
        let all = [id, key, category, image, active, time, deleted].into_iter().chain(attributes.values());
        for pointer in all.flat_map(|pointers| &pointers.0) {
            if !pointer.starts_with('/') {
                return Err(format!("got {pointer:?}, expected a JSON pointer such as /data/sku"));
            }
        }
        Ok(())
    }
}
