//! What training reads of the catalog.

use crate::attributes::Traits;
use crate::{Category, ItemId, Kind, Source};

#[derive(Clone, Debug, PartialEq)]
pub struct Outfit {
    pub items: Vec<ItemId>,
    pub source: Source,
}

#[derive(Clone, Debug)]
pub struct ItemSummary {
    pub id: ItemId,
    pub category: Category,
    pub kind: Option<Kind>,
    pub traits: Traits,
    /// Whether it is neither deleted nor inactive.
    pub is_offered: bool,
}
