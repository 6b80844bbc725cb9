//! Conditions on points, in terms that both back ends can express.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

/// A place in a point's payload, in Qdrant's path syntax.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Field(pub(super) std::borrow::Cow<'static, str>);

impl Field {
    const fn fixed(path: &'static str) -> Self {
        Self(std::borrow::Cow::Borrowed(path))
    }

    pub const ID: Self = Self::fixed("id");
    pub const CATEGORY: Self = Self::fixed("category");
    pub const CHANGE: Self = Self::fixed("change");
    pub const IN_STOCK: Self = Self::fixed("traits.in_stock");
    pub const GENDER: Self = Self::fixed("traits.gender");
    pub const AGE_GROUP: Self = Self::fixed("traits.age_group");
    pub const GROUP: Self = Self::fixed("traits.group");

    /// `None` for a name that Qdrant's syntax cannot quote.
    pub fn attribute(path: &[&str]) -> Option<Self> {
        let mut field = "attributes".to_owned();
        for name in path {
            if name.is_empty() || name.contains(['"', '\\']) || name.contains(char::is_control) {
                return None;
            }
            let is_bare = name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
            field += &if is_bare { format!(".{name}") } else { format!(".\"{name}\"") };
        }
        Some(Self(field.into()))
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
