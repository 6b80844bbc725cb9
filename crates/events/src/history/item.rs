//! What an item's merged events come to.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::fields::category_in;
use crate::{Attributes, Category, CategorySource, Kind};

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

impl Item {
    pub(super) fn from_fields(mut fields: Attributes) -> Option<Self> {
        let (location, imported) = serde_json::from_value(fields.remove("image")?).ok()?;
        let version = fields.get("image_version").and_then(Value::as_str).map(str::to_owned);
        Some(Self {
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
