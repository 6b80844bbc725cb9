//! A merchandiser's rules: pins, blocks and boosts.

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

use crate::{Attributes, CurationId, ItemId, filter};

const MAX_ITEMS: usize = 1000;
const MAX_BOOSTS: usize = 32;

/// Creates or replaces a rule. With neither `items` nor `when`, it holds for every query.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct CurationUpsert {
    pub id: CurationId,
    /// The query items that it holds for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(min_items = 1, max_items = 1000)]
    pub items: Option<Vec<ItemId>>,
    /// In place of `items`: a filter on the query item, which may also name `category` and `kind`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub when: Option<Attributes>,
    /// Shown first, in this order, while they are in stock.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(max_items = 1000)]
    pub pin: Vec<ItemId>,
    /// Never shown with the query items, nor those with them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(max_items = 1000)]
    pub block: Vec<ItemId>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(max_items = 32)]
    pub boost: Vec<Boost>,
    /// A time, or a date, which stands for its start in UTC.
    #[serde(default, deserialize_with = "time_or_date", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub from: Option<Timestamp>,
    /// The same. From then on it no longer holds.
    #[serde(default, deserialize_with = "time_or_date", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub until: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub time: Option<Timestamp>,
}

/// Moves the items that pass a filter up or down.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Boost {
    #[schema(value_type = Object)]
    pub filter: Attributes,
    #[schema(minimum = -1, maximum = 1)]
    pub by: f64,
}

/// Removes a rule.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct CurationDelete {
    pub id: CurationId,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub time: Option<Timestamp>,
}

fn time_or_date<'de, D: Deserializer<'de>>(field: D) -> Result<Option<Timestamp>, D::Error> {
    let Some(text) = Option::<String>::deserialize(field)? else { return Ok(None) };
    let start_of_day = |date: Date| Offset::UTC.to_timestamp(date.into());
    let time = if text.contains(':') { text.parse() } else { text.parse().and_then(start_of_day) };
    time.map(Some).map_err(|_| Error::custom(format!("got {text:?}, expected 2027-02-01 or 2027-02-01T09:00:00+01:00")))
}

impl CurationUpsert {
    pub(crate) const FIELDS: [&str; 9] = ["id", "items", "when", "pin", "block", "boost", "from", "until", "time"];

    /// Every name of an item that it has.
    pub fn names(&self) -> impl Iterator<Item = &ItemId> {
        self.items.iter().flatten().chain(&self.pin).chain(&self.block)
    }

    /// An empty `items` or `when` is refused, since it was hardly meant for every query.
    pub(crate) fn check(&self) -> Result<(), String> {
        let require = |holds: bool, problem: &str| if holds { Ok(()) } else { Err(problem.to_owned()) };
        require(self.items.is_none() || self.when.is_none(), "give items or when, but not both")?;
        require(self.items.as_ref().is_none_or(|items| !items.is_empty()), "items is empty: leave it out to mean all")?;
        require(self.pin.len() + self.block.len() + self.boost.len() > 0, "expected a pin, a block or a boost")?;
        require(self.from.zip(self.until).is_none_or(|(from, until)| from < until), "until must be after from")?;
        let longest = self.pin.len().max(self.block.len()).max(self.items.as_ref().map_or(0, Vec::len));
        require(longest <= MAX_ITEMS, &format!("items, pin and block may each have {MAX_ITEMS} items"))?;
        require(self.boost.len() <= MAX_BOOSTS, &format!("a rule may have {MAX_BOOSTS} boosts"))?;
        require(self.boost.iter().all(|boost| boost.by.abs() <= 1.0), "boost.by: expected -1 to 1")?;
        let filters = self.when.iter().map(|when| ("when", when));
        for (name, filter) in filters.chain(self.boost.iter().map(|boost| ("boost", &boost.filter))) {
            require(!filter.is_empty(), &format!("{name}: the filter is empty"))?;
            filter::conditions_with_classes(filter).map_err(|problem| format!("{name}: {problem}"))?;
        }
        Ok(())
    }
}
