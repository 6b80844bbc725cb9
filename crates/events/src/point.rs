//! An item under one model: what a model makes, an index stores and a query ranks.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::attributes::Traits;
use crate::{Attributes, Category, ItemId, Kind, Payload};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
pub struct ModelNumber(pub i64);

impl ModelNumber {
    /// The model that needs no outfits.
    pub const UNTRAINED: Self = Self(0);
    pub const MAX: Self = Self(i64::MAX);
}

impl fmt::Display for ModelNumber {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(out)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Embedding {
    /// Near for items that go together.
    pub style: Vec<f32>,
    /// What the metric network reads. Empty if the model does not use one.
    pub detail: Vec<f32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Distance {
    Dot,
    Euclid,
}

/// What an index must know to hold a model's embeddings.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shape {
    pub style: usize,
    pub detail: usize,
    pub distance: Distance,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Point {
    pub category: Category,
    /// `None` if it could not be told.
    pub kind: Option<Kind>,
    pub attributes: Attributes,
    pub embedding: Embedding,
}

impl Point {
    /// Shows `look` what conditions can see of it, but for its id.
    pub fn with_payload<T>(&self, look: impl FnOnce(&Payload) -> T) -> T {
        let Self { category, kind, attributes, .. } = self;
        look(&Payload { point_id: Uuid::nil(), category, kind: *kind, traits: &Traits::of(attributes), attributes })
    }
}

/// An item and its point.
#[derive(Clone, Debug, PartialEq)]
pub struct Hit {
    pub id: ItemId,
    pub point: Point,
}

/// Shops that query Qdrant themselves rely on this.
pub fn point_id(item: &ItemId) -> Uuid {
    Uuid::new_v5(&Uuid::NAMESPACE_URL, item.as_str().as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_point_id_is_uuid5_in_the_url_namespace() {
        // From Python: uuid.uuid5(uuid.NAMESPACE_URL, "sku-1")
        assert_eq!(point_id(&ItemId::new("sku-1").unwrap()).to_string(), "4997c622-f939-5808-903d-2bf6c88a0679");
    }
}
