//! Searches, and the conditions that they put on points.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;
use uuid::Uuid;

use crate::attributes::Traits;
use crate::{Attributes, Category, Kind};

/// Asks for the points nearest to `style`.
#[derive(Clone, Debug)]
pub struct Search {
    pub style: Vec<f32>,
    /// All must hold.
    pub conditions: Vec<Condition>,
    pub limit: usize,
}

/// Something about an item that a search can filter by.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Field {
    Category,
    Kind,
    InStock,
    Gender,
    AgeGroup,
    Group,
    /// The path of an attribute, from [`Field::attribute`].
    Attribute(Vec<String>),
}

impl Field {
    /// `None` for a name that Qdrant's syntax cannot quote.
    pub fn attribute(path: &[&str]) -> Option<Self> {
        let is_quotable =
            |name: &&str| !name.is_empty() && !name.contains(['"', '\\']) && !name.contains(char::is_control);
        path.iter().all(is_quotable).then(|| Self::Attribute(path.iter().map(|&name| name.to_owned()).collect()))
    }
}

/// Limits on a number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Bounds {
    pub gt: Option<f64>,
    pub gte: Option<f64>,
    pub lt: Option<f64>,
    pub lte: Option<f64>,
}

impl Bounds {
    pub const NAMES: [&str; 4] = ["gt", "gte", "lt", "lte"];

    fn contain(&self, number: f64) -> bool {
        self.gt.is_none_or(|bound| number > bound)
            && self.gte.is_none_or(|bound| number >= bound)
            && self.lt.is_none_or(|bound| number < bound)
            && self.lte.is_none_or(|bound| number <= bound)
    }
}

/// A field that holds a list meets a condition if any of its elements does.
#[derive(Clone, Debug, PartialEq)]
pub enum Condition {
    Text(Field, Vec<String>),
    Flag(Field, bool),
    Number(Field, Bounds),
    Missing(Field),
    Points(Vec<Uuid>),
    /// Of at least one condition.
    Any(Vec<Condition>),
    Not(Box<Condition>),
}

impl std::ops::Not for Condition {
    type Output = Self;

    fn not(self) -> Self {
        Self::Not(Box::new(self))
    }
}

/// What conditions can see of one point.
#[derive(Clone, Copy)]
pub struct Payload<'a> {
    pub point_id: Uuid,
    pub category: &'a Category,
    pub kind: Option<Kind>,
    pub traits: &'a Traits,
    pub attributes: &'a Attributes,
}

impl Payload<'_> {
    /// The texts that a [`Condition::Text`] on `field` is compared with.
    pub fn texts(&self, field: &Field) -> impl Iterator<Item = &str> {
        let of_attribute = if let Field::Attribute(path) = field { self.values(path) } else { &[] };
        of_attribute.iter().filter_map(Value::as_str).chain(self.text(field))
    }

    fn text(&self, field: &Field) -> Option<&str> {
        match field {
            Field::Category => Some(self.category.as_str()),
            Field::Kind => self.kind.map(Kind::name),
            Field::Gender => Some(&self.traits.gender),
            Field::AgeGroup => Some(&self.traits.age_group),
            Field::Group => self.traits.group.as_deref(),
            Field::InStock | Field::Attribute(_) => None,
        }
    }

    /// An attribute's value, or the elements of its list.
    fn values(&self, path: &[String]) -> &[Value] {
        let Some((first, rest)) = path.split_first() else { return &[] };
        let top = self.attributes.get(first);
        match top.and_then(|top| rest.iter().try_fold(top, |value, name| value.get(name))) {
            None | Some(Value::Null) => &[],
            Some(Value::Array(elements)) => elements,
            Some(value) => std::slice::from_ref(value),
        }
    }
}

impl Condition {
    /// Holds if all do, of which there is at least one.
    pub fn all(conditions: impl IntoIterator<Item = Self>) -> Self {
        match <[Self; 1]>::try_from(Vec::from_iter(conditions)) {
            Ok([only]) => only,
            Err(several) => !Self::Any(several.into_iter().map(|condition| !condition).collect()),
        }
    }

    /// What an index would answer for this point.
    pub fn holds(&self, payload: &Payload) -> bool {
        match self {
            Self::Text(field, texts) => payload.texts(field).any(|own| texts.iter().any(|text| text == own)),
            Self::Flag(Field::Attribute(path), flag) => payload.values(path).iter().any(|value| value == flag),
            Self::Flag(field, flag) => *field == Field::InStock && payload.traits.in_stock == *flag,
            Self::Number(Field::Attribute(path), bounds) => {
                payload.values(path).iter().filter_map(Value::as_f64).any(|number| bounds.contain(number))
            }
            Self::Number(..) => false,
            Self::Missing(Field::Attribute(path)) => payload.values(path).is_empty(),
            Self::Missing(field) => *field != Field::InStock && payload.text(field).is_none(),
            Self::Points(ids) => ids.contains(&payload.point_id),
            Self::Any(conditions) => conditions.iter().any(|condition| condition.holds(payload)),
            Self::Not(condition) => !condition.holds(payload),
        }
    }
}
