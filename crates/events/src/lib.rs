//! The types that all parts share: catalog events, what a series of them adds up to, and searches.

pub mod attributes;
pub mod colours;
mod condition;
mod curation;
pub mod currency;
pub mod description;
mod features;
pub mod filter;
mod history;
pub mod keywords;
mod kind;
pub mod lenient;
pub mod markets;
mod names;
pub mod number;
mod outfit;
mod parse;
mod patches;
mod point;
mod purchase;
mod secret;
mod wearer;

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

pub use attributes::Attributes;
pub use condition::{Bounds, Condition, Field, Payload, Search};
pub use curation::{Boost, CurationDelete, CurationUpsert};
pub use description::CategorySource;
pub use features::Features;
pub use history::{Item, ItemHistory, PhotoRef, Stamp};
pub use kind::{Kind, Role, WHOLE_LOOKS};
pub use names::{Category, CurationId, ItemId, OutfitId, VisitorId};
pub use outfit::{ItemSummary, Outfit};
pub use parse::{MAX_EVENT_BYTES, json_schema};
pub use point::{Distance, Embedding, Hit, ModelNumber, Point, Shape, point_id};
pub use secret::Secret;
pub use wearer::{Companions, WearerRules};

/// A change to the catalog.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "type")]
pub enum Event {
    #[serde(rename = "item.upsert")]
    ItemUpsert(ItemUpsert),
    #[serde(rename = "item.patch")]
    ItemPatch(ItemPatch),
    #[serde(rename = "item.delete")]
    ItemDelete(ItemDelete),
    #[serde(rename = "outfit.upsert")]
    OutfitUpsert(OutfitUpsert),
    #[serde(rename = "outfit.delete")]
    OutfitDelete(OutfitDelete),
    #[serde(rename = "curation.upsert")]
    CurationUpsert(CurationUpsert),
    #[serde(rename = "curation.delete")]
    CurationDelete(CurationDelete),
}

/// What an event is about. Each has ids of its own.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Entity {
    Item,
    Outfit,
    Curation,
}

/// Creates or replaces an item.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ItemUpsert {
    pub id: ItemId,
    /// Without one, it is guessed from the title and the photo.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub category: Option<Category>,
    /// By default `given`. A category from `title` or `photo` is only a first guess.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub category_source: Option<CategorySource>,
    /// Without one, it is guessed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<Kind>,
    /// An http(s) URL, or a path below `photos.folders`.
    pub image: String,
    /// Any text or whole number. A new value fetches the photo again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image_version: Option<names::ImageVersion>,
    /// `false` means encoded and learned from, but never recommended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub active: Option<bool>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub attributes: Option<Attributes>,
    /// Attributes, by dotted path, that the sender does not know. They stay as they were. A value in `attributes`
    /// counts only if none was known.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(max_items = 32)]
    pub keep: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub time: Option<Timestamp>,
}

/// Changes some fields of an item. `null` removes a field.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ItemPatch {
    pub id: ItemId,
    #[serde(default, deserialize_with = "named", skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub category: Option<Category>,
    #[serde(default, deserialize_with = "named", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Kind>)]
    pub kind: Option<Option<Kind>>,
    #[serde(default, deserialize_with = "named", skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub image: Option<String>,
    #[serde(default, deserialize_with = "named", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<names::ImageVersion>)]
    pub image_version: Option<Option<names::ImageVersion>>,
    #[serde(default, deserialize_with = "named", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<bool>)]
    pub active: Option<Option<bool>>,
    #[serde(default, deserialize_with = "named", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub attributes: Option<Option<Attributes>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub time: Option<Timestamp>,
}

/// Takes an item out of the index. It goes on teaching while an outfit names it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ItemDelete {
    pub id: ItemId,
    /// Erases all but the item's id and the time.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub purge: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub time: Option<Timestamp>,
}

/// Creates or replaces a set of items that go together. They need not have arrived yet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct OutfitUpsert {
    pub id: OutfitId,
    /// At least two, except in an order with a `visitor` or `amounts`.
    #[schema(min_items = 1, max_items = 1000)]
    pub items: Vec<ItemId>,
    #[serde(default)]
    pub source: Source,
    /// Of an order: the shopper, as the widget or the shop's own feedback names them.
    #[serde(default, deserialize_with = "purchase::unless_blank", skip_serializing_if = "Option::is_none")]
    pub visitor: Option<VisitorId>,
    /// Of an order: what was paid for each item, all of its units together.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schema(value_type = Object)]
    pub amounts: BTreeMap<ItemId, f64>,
    /// Of the `amounts`, such as `EUR`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub currency: Option<String>,
    /// When the order was placed. By default, the `time` with which it first came.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub ordered: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub time: Option<Timestamp>,
}

/// Removes an outfit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct OutfitDelete {
    pub id: OutfitId,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub time: Option<Timestamp>,
}

/// Who put an outfit together: a stylist, or a customer in one purchase.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    #[default]
    Curated,
    Order,
}

/// Tells a field that is `null` from one that is absent.
fn named<'de, T: Deserialize<'de>, D: Deserializer<'de>>(field: D) -> Result<Option<T>, D::Error> {
    T::deserialize(field).map(Some)
}

impl ItemUpsert {
    /// For a feed or a table, where saying nothing of stock does not mean that there is some.
    pub fn keep_stock_if_silent(&mut self) {
        let stock = self.attributes.as_ref().and_then(|attributes| attributes.get("in_stock"));
        if stock.is_none_or(serde_json::Value::is_null) {
            self.keep.push("in_stock".to_owned());
        }
    }
}

impl Event {
    /// The id of the item, outfit or rule.
    pub fn id(&self) -> &str {
        match self {
            Self::ItemUpsert(ItemUpsert { id, .. })
            | Self::ItemPatch(ItemPatch { id, .. })
            | Self::ItemDelete(ItemDelete { id, .. }) => id.as_str(),
            Self::OutfitUpsert(OutfitUpsert { id, .. }) | Self::OutfitDelete(OutfitDelete { id, .. }) => id.as_str(),
            Self::CurationUpsert(CurationUpsert { id, .. }) | Self::CurationDelete(CurationDelete { id, .. }) => {
                id.as_str()
            }
        }
    }

    pub fn entity(&self) -> Entity {
        match self {
            Self::ItemUpsert(_) | Self::ItemPatch(_) | Self::ItemDelete(_) => Entity::Item,
            Self::OutfitUpsert(_) | Self::OutfitDelete(_) => Entity::Outfit,
            Self::CurationUpsert(_) | Self::CurationDelete(_) => Entity::Curation,
        }
    }

    /// Roughly the bytes that its values take once each is stored with its whole path.
    pub fn stored_bytes(&self) -> usize {
        let attributes = match self {
            Self::ItemUpsert(upsert) => upsert.attributes.as_ref(),
            Self::ItemPatch(patch) => patch.attributes.as_ref().and_then(Option::as_ref),
            Self::OutfitUpsert(outfit) => {
                return outfit.items.iter().map(|id| patches::path_bytes(&[id.as_str()])).sum();
            }
            Self::CurationUpsert(rule) => return rule.names().map(|id| patches::path_bytes(&[id.as_str()])).sum(),
            Self::ItemDelete(_) | Self::OutfitDelete(_) | Self::CurationDelete(_) => None,
        };
        let mut bytes = 0;
        if let Some(attributes) = attributes {
            attributes::for_each_leaf(attributes, &mut |path, _| bytes += patches::path_bytes(path));
        }
        bytes
    }

    pub fn time_mut(&mut self) -> &mut Option<Timestamp> {
        match self {
            Self::ItemUpsert(ItemUpsert { time, .. })
            | Self::ItemPatch(ItemPatch { time, .. })
            | Self::ItemDelete(ItemDelete { time, .. })
            | Self::OutfitUpsert(OutfitUpsert { time, .. })
            | Self::OutfitDelete(OutfitDelete { time, .. })
            | Self::CurationUpsert(CurationUpsert { time, .. })
            | Self::CurationDelete(CurationDelete { time, .. }) => time,
        }
    }

    pub fn category(&self) -> Option<&Category> {
        match self {
            Self::ItemUpsert(upsert) => upsert.category.as_ref(),
            Self::ItemPatch(patch) => patch.category.as_ref(),
            _ => None,
        }
    }

    pub fn category_mut(&mut self) -> Option<&mut Category> {
        match self {
            Self::ItemUpsert(upsert) => upsert.category.as_mut(),
            Self::ItemPatch(patch) => patch.category.as_mut(),
            _ => None,
        }
    }

    pub fn image_mut(&mut self) -> Option<&mut String> {
        match self {
            Self::ItemUpsert(upsert) => Some(&mut upsert.image),
            Self::ItemPatch(patch) => patch.image.as_mut(),
            _ => None,
        }
    }
}

/// A valid event, with what its way in adds to it.
#[derive(Clone, Debug)]
pub struct Accepted {
    pub event: Event,
    pub time: Timestamp,
    pub origin: String,
    /// The Kafka offset, which orders events of equal time however often they are replayed.
    pub offset: Option<i64>,
    /// Whether the event comes from an operator's own file, whose photo paths may lie anywhere.
    pub imported: bool,
    pub pairing: Option<Pairing>,
}

/// A change stream such as Debezium's reports each deletion twice.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pairing {
    /// The record that says so, with the database's time.
    Deletion,
    /// The record with no value that follows it, with only Kafka's later time.
    Tombstone,
}

/// An event that cannot be used, kept so that its sender can mend it.
#[derive(Clone, Debug, PartialEq)]
pub struct Rejected {
    pub origin: String,
    pub reason: String,
    pub payload: Vec<u8>,
    /// The time that it takes if it is tried again and has none of its own.
    pub sent: Timestamp,
    /// The item that it is about, where that can be told.
    pub item: Option<ItemId>,
}

impl Accepted {
    pub fn rejected(&self, reason: String) -> Rejected {
        let payload = serde_json::to_vec(&self.event).expect("an event is JSON");
        Rejected {
            origin: self.origin.clone(),
            reason,
            payload,
            sent: self.time,
            item: ItemId::new(self.event.id()).ok().filter(|_| self.event.entity() == Entity::Item),
        }
    }
}

/// What intake makes of one record.
pub type Received = Result<Accepted, Rejected>;
