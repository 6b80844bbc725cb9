//! The form of a point, which is a public contract for shops that query Qdrant themselves.

use std::collections::HashSet;

use serde::Deserialize;
use serde_json::{Value, json};
use uuid::Uuid;

use super::Field;
use crate::event::attributes::{Traits, for_each_leaf};
use crate::event::{Attributes, Category, ItemId};
use crate::fault::Result;
use crate::model::Embedding;
use crate::photo::PhotoHash;

pub const STYLE: &str = "style";
pub const DETAIL: &str = "detail";
pub const SOURCE: &str = "source";

/// Every payload index costs memory and slows each write. Fields past the limit are filtered by scanning.
const MAX_INDEXED_FIELDS: usize = 48;
/// A longer text or name is prose, which nobody matches exactly.
const MAX_KEYWORD_BYTES: usize = 100;

pub fn point_id(item: &ItemId) -> Uuid {
    Uuid::new_v5(&Uuid::NAMESPACE_URL, item.as_str().as_bytes())
}

#[derive(Clone, Debug, PartialEq)]
pub struct Point {
    pub category: Category,
    pub attributes: Attributes,
    pub embedding: Embedding,
}

#[derive(Clone, Debug)]
pub struct Update {
    pub change: i64,
    pub id: ItemId,
    /// What the vectors were made from: see [`source_of`].
    pub source: String,
    /// `None` takes the item out.
    pub point: Option<Point>,
}

/// An item's new state, for a point that may have the right vectors already.
#[derive(Clone, Debug)]
pub struct Amendment {
    pub change: i64,
    pub id: ItemId,
    pub source: String,
    pub category: Category,
    pub attributes: Attributes,
}

/// Under one model, an item's vectors change only if this does.
pub fn source_of(category: &Category, photo: &PhotoHash) -> String {
    blake3::hash(format!("{} {category}", photo.0).as_bytes()).to_hex()[..16].to_owned()
}

impl Amendment {
    pub(super) fn into_payload(self) -> Attributes {
        let Self { change, id, source, category, attributes } = self;
        let traits = json!(Traits::of(&attributes));
        let fields = [("id", json!(id)), ("category", json!(category)), ("traits", traits), ("change", change.into())];
        let fields = fields.into_iter().chain([(SOURCE, source.into()), ("attributes", attributes.into())]);
        fields.map(|(name, value)| (name.to_owned(), value)).collect()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Hit {
    pub id: ItemId,
    pub point: Point,
}

impl Update {
    pub(super) fn attributes(&self) -> Option<&Attributes> {
        self.point.as_ref().map(|point| &point.attributes)
    }

    /// The named vectors and the payload. Of an item that is taken out, only the change number is left.
    pub(super) fn into_parts(self) -> (Vec<(&'static str, Vec<f32>)>, Value) {
        let Some(Point { category, attributes, embedding }) = self.point else {
            return (Vec::new(), json!({"change": self.change}));
        };
        let payload =
            Amendment { change: self.change, id: self.id, source: self.source, category, attributes }.into_payload();
        let vectors = [(STYLE, embedding.style), (DETAIL, embedding.detail)];
        (vectors.into_iter().filter(|(_, vector)| !vector.is_empty()).collect(), payload.into())
    }
}

impl Hit {
    pub(super) fn from_parts(payload: Attributes, mut vector: impl FnMut(&str) -> Option<Vec<f32>>) -> Result<Self> {
        #[derive(Deserialize)]
        struct Payload {
            id: ItemId,
            category: Category,
            attributes: Attributes,
        }
        let Payload { id, category, attributes } = serde_json::from_value(payload.into())?;
        let embedding =
            Embedding { style: vector(STYLE).unwrap_or_default(), detail: vector(DETAIL).unwrap_or_default() };
        Ok(Self { id, point: Point { category, attributes, embedding } })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FieldKind {
    Keyword,
    Float,
    Bool,
}

/// The payload indexes that some items' `attributes` call for, beyond those in `indexed`.
pub fn missing_indexes<'a>(
    indexed: &HashSet<String>,
    attributes: impl Iterator<Item = &'a Attributes>,
) -> Vec<(Field, FieldKind)> {
    let mut missing: Vec<(Field, FieldKind)> = Vec::new();
    let mut want = |field: Field, kind| {
        let is_new = !indexed.contains(&*field.0) && missing.iter().all(|(other, _)| *other != field);
        if is_new && indexed.len() + missing.len() < MAX_INDEXED_FIELDS {
            missing.push((field, kind));
        }
    };
    for field in [Field::ID, Field::CATEGORY, Field::GENDER, Field::AGE_GROUP, Field::GROUP] {
        want(field, FieldKind::Keyword);
    }
    want(Field::IN_STOCK, FieldKind::Bool);
    for attributes in attributes {
        for_each_leaf(attributes, &mut |path, value| {
            if path.iter().map(|name| name.len()).sum::<usize>() > MAX_KEYWORD_BYTES {
                return;
            }
            let kind = match value.as_array().and_then(|list| list.first()).unwrap_or(value) {
                Value::String(text) if text.len() <= MAX_KEYWORD_BYTES => FieldKind::Keyword,
                Value::Number(_) => FieldKind::Float,
                Value::Bool(_) => FieldKind::Bool,
                _ => return,
            };
            Field::attribute(path).into_iter().for_each(|field| want(field, kind));
        });
    }
    missing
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
