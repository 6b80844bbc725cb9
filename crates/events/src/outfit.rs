//! What training reads of the catalog.

use crate::attributes::Traits;
use crate::{Category, ItemId, Source};

#[derive(Clone, Debug, PartialEq)]
pub struct Outfit {
    pub items: Vec<ItemId>,
    pub source: Source,
}

#[derive(Clone, Debug)]
pub struct ItemSummary {
    pub id: ItemId,
    pub category: Category,
    pub traits: Traits,
}
