//! How a point is laid out in Qdrant. Shops that query Qdrant themselves rely on these names.

use std::collections::HashSet;

use goeswith_events::attributes::{Traits, for_each_leaf};
use goeswith_events::{Attributes, Category, Embedding, Field, Hit, ItemId, Kind, Point, markets};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::{Result, Update};

// The names of a point's vectors.
pub const STYLE: &str = "style";
pub const DETAIL: &str = "detail";

// The keys of its payload.
pub const ID: &str = "id";
pub const CATEGORY: &str = "category";
pub const KIND: &str = "kind";
pub const TRAITS: &str = "traits";
pub const CHANGE: &str = "change";
pub const SOURCE: &str = "source";
pub const ATTRIBUTES: &str = "attributes";

/// Every payload index costs memory and slows each write. Fields past the limit are filtered by scanning.
const MAX_INDEXED_FIELDS: usize = 49;
/// A longer text or name is prose, which nobody matches exactly.
const MAX_KEYWORD_BYTES: usize = 100;

pub type Payload = Map<String, Value>;
pub type NamedVectors = Vec<(&'static str, Vec<f32>)>;

/// Where `field` is in the payload, in Qdrant's path syntax: `attributes."my fit".cut`, for example.
pub fn path_of(field: &Field) -> String {
    match field {
        Field::Category => CATEGORY.to_owned(),
        Field::Kind => KIND.to_owned(),
        Field::InStock => format!("{TRAITS}.in_stock"),
        Field::Gender => format!("{TRAITS}.gender"),
        Field::AgeGroup => format!("{TRAITS}.age_group"),
        Field::Group => format!("{TRAITS}.group"),
        Field::Attribute(names) => {
            let mut path = ATTRIBUTES.to_owned();
            for name in names {
                let needs_quotes = !name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
                path += &if needs_quotes { format!(".\"{name}\"") } else { format!(".{name}") };
            }
            path
        }
    }
}

/// The vectors and the payload to store. A removal has no vectors, and only its change number for a payload.
pub fn encode(update: Update) -> (NamedVectors, Payload) {
    let mut payload = Payload::new();
    payload.insert(CHANGE.to_owned(), update.change.into());
    let Some(content) = update.content else { return (Vec::new(), payload) };
    payload.insert(ID.to_owned(), json!(update.id));
    payload.insert(CATEGORY.to_owned(), json!(content.category));
    if let Some(kind) = content.kind {
        payload.insert(KIND.to_owned(), json!(kind));
    }
    payload.insert(TRAITS.to_owned(), json!(Traits::of(&content.attributes)));
    payload.insert(SOURCE.to_owned(), content.source.0.into());
    payload.insert(ATTRIBUTES.to_owned(), content.attributes.into());

    let Embedding { style, detail } = content.embedding.unwrap_or_default();
    let mut vectors = vec![(STYLE, style), (DETAIL, detail)];
    vectors.retain(|(_, vector)| !vector.is_empty());
    (vectors, payload)
}

/// Reads a stored point. `vector` gives its vector of a name, if it has one.
pub fn decode(payload: Payload, mut vector: impl FnMut(&str) -> Option<Vec<f32>>) -> Result<Hit> {
    #[derive(Deserialize)]
    struct Item {
        id: ItemId,
        category: Category,
        kind: Option<Kind>,
        attributes: Attributes,
    }
    let Item { id, category, kind, attributes } = serde_json::from_value(payload.into())?;
    let embedding = Embedding { style: vector(STYLE).unwrap_or_default(), detail: vector(DETAIL).unwrap_or_default() };
    Ok(Hit { id, point: Point { category, kind, attributes, embedding } })
}

/// The type of a payload index.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FieldKind {
    Keyword,
    Float,
    Bool,
}

impl FieldKind {
    /// `None` for a value that is not worth indexing. A list goes by its first element.
    fn of(value: &Value) -> Option<Self> {
        match value.as_array().and_then(|list| list.first()).unwrap_or(value) {
            Value::String(text) if text.len() <= MAX_KEYWORD_BYTES => Some(Self::Keyword),
            Value::Number(_) => Some(Self::Float),
            Value::Bool(_) => Some(Self::Bool),
            _ => None,
        }
    }
}

/// The path and type of each payload index to create before `updates` are written. `indexed` has those that exist.
pub fn missing_indexes(indexed: &HashSet<String>, updates: &[Update]) -> Vec<(String, FieldKind)> {
    let mut missing: Vec<(String, FieldKind)> = Vec::new();
    // An index from before there were kinds may be at the limit already.
    if !indexed.contains(KIND) {
        missing.push((KIND.to_owned(), FieldKind::Keyword));
    }
    let mut require = |path: String, kind| {
        let is_new = !indexed.contains(&path) && missing.iter().all(|(other, _)| *other != path);
        if is_new && indexed.len() + missing.len() < MAX_INDEXED_FIELDS {
            missing.push((path, kind));
        }
    };
    require(ID.to_owned(), FieldKind::Keyword);
    for field in [Field::Category, Field::Gender, Field::AgeGroup, Field::Group] {
        require(path_of(&field), FieldKind::Keyword);
    }
    require(path_of(&Field::InStock), FieldKind::Bool);
    for attributes in updates.iter().filter_map(Update::attributes) {
        for_each_leaf(attributes, &mut |names, value| {
            let name_bytes: usize = names.iter().map(|name| name.len()).sum();
            let is_only_shown = matches!(names, [markets::ATTRIBUTE, _, "url" | "title"]);
            if name_bytes <= MAX_KEYWORD_BYTES
                && !is_only_shown
                && let Some(kind) = FieldKind::of(value)
                && let Some(field) = Field::attribute(names)
            {
                require(path_of(&field), kind);
            }
        });
    }
    missing
}
