//! What an item is, in our own terms, and what it can be worn with.

mod table;

use std::borrow::Cow;
use std::fmt;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use utoipa::openapi::schema::{ObjectBuilder, Type};
use utoipa::openapi::{RefOr, Schema};

use self::table::{DAY, KINDS, KindRow, Weather};
pub use self::table::{Role, WHOLE_LOOKS};

/// Finer than most shops' categories: `blazer`, `bikini top`, `ankle boots`, `not apparel`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Kind(u8);

impl Kind {
    /// The table's last row.
    pub const NOT_APPAREL: Self = Self(KINDS.len() as u8 - 1);

    pub fn all() -> impl Iterator<Item = Self> {
        (0..KINDS.len() as u8).map(Self)
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|kind| kind.name().eq_ignore_ascii_case(name.trim()))
    }

    /// Its place in [`Self::all`].
    pub fn index(self) -> usize {
        self.0.into()
    }

    fn row(self) -> &'static KindRow {
        &KINDS[self.index()]
    }

    pub fn name(self) -> &'static str {
        self.row().name
    }

    pub fn role(self) -> Role {
        self.row().role
    }

    /// Words that are enough to give a product its built-in category.
    pub fn keywords(self) -> impl Iterator<Item = &'static str> {
        self.row().keywords.split_terminator(',')
    }

    /// Its name and other things that it covers, for comparing with a photo or a title.
    pub fn examples(self) -> impl Iterator<Item = &'static str> {
        std::iter::once(self.name()).chain(self.row().examples.split_terminator(','))
    }

    /// Whether one person would wear both at once.
    pub fn goes_with(self, other: Self) -> bool {
        let weather = [self.row().weather, other.row().weather];
        let is_for_both_extremes = weather.contains(&Weather::Hot) && weather.contains(&Weather::Cold);
        self.role().goes_with(other.role())
            && self.row().occasions & other.row().occasions != 0
            && !is_for_both_extremes
    }
}

impl Role {
    pub fn kinds(self) -> impl Iterator<Item = Kind> {
        Kind::all().filter(move |kind| kind.role() == self)
    }

    /// Whether both have a place in one look. Their kinds may still clash.
    pub fn goes_with(self, other: Self) -> bool {
        self != other && self.row().covers & other.row().covers == 0 && self != Self::NotWorn && other != Self::NotWorn
    }

    /// Whether both cover just the same of the body.
    pub fn covers_as(self, other: Self) -> bool {
        self.row().covers == other.row().covers
    }

    /// Whether it is a main garment, which covers the upper or the lower body.
    pub fn is_main(self) -> bool {
        self.row().covers != 0
    }

    /// Whether it is worn out of doors on an ordinary day.
    pub fn is_everyday(self) -> bool {
        self.kinds().any(|kind| kind.row().occasions & DAY != 0)
    }

    /// One of the twelve built-in categories, or `other`.
    pub fn category(self) -> &'static str {
        self.row().category
    }

    /// The share of looks that have one, among those in which it could be worn.
    pub fn usual_share(self) -> f32 {
        self.row().share
    }
}

impl fmt::Debug for Kind {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.name().fmt(out)
    }
}

impl Serialize for Kind {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for Kind {
    fn deserialize<D: Deserializer<'de>>(field: D) -> Result<Self, D::Error> {
        let name = String::deserialize(field)?;
        let known = || Vec::from_iter(Self::all().map(Self::name)).join(", ");
        Self::named(&name).ok_or_else(|| D::Error::custom(format!("got {name:?}, expected one of: {}", known())))
    }
}

impl utoipa::PartialSchema for Kind {
    fn schema() -> RefOr<Schema> {
        let names = ObjectBuilder::new().schema_type(Type::String).enum_values(Some(Self::all().map(Self::name)));
        names.description(Some("What an item is, which decides what it can be worn with.")).into()
    }
}

impl utoipa::ToSchema for Kind {
    fn name() -> Cow<'static, str> {
        "Kind".into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_says_what_is_worn_together() {
        for (a, b, expected) in [
            ("dress", "trousers", false),
            ("dress", "blazer", true),
            ("coat", "bikini top", false),
            ("coat", "tights", true),
            ("bikini top", "bikini bottoms", true),
            ("swimsuit", "sandals", true),
            ("puffer jacket", "sandals", false),
            ("jeans", "skirt", false),
            ("not apparel", "earrings", false),
        ] {
            let [a, b] = [a, b].map(|name| Kind::named(name).unwrap());
            assert_eq!([a.goes_with(b), b.goes_with(a)], [expected; 2], "{a:?} and {b:?}");
        }
        assert_eq!(Kind::NOT_APPAREL.role(), Role::NotWorn);
    }

    #[test]
    fn every_whole_look_can_be_worn() {
        for roles in WHOLE_LOOKS {
            let kinds = Vec::from_iter(roles.iter().map(|role| role.kinds().next().unwrap()));
            assert!(kinds.iter().all(|a| kinds.iter().all(|b| a == b || a.goes_with(*b))), "{kinds:?}");
        }
    }
}
