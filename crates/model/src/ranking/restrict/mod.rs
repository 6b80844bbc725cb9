//! Stage 2: what a candidate must meet, as conditions for the index.

mod blocks;
mod exclude;
mod same;
mod stock;
mod wearer;

use goeswith_events::{Condition, Hit, ItemId, filter};

use super::QueryOptions;
use crate::shop::Curation;

/// Gives its conditions, or says what is wrong with the request.
type Rule = fn(&Input) -> Result<Vec<Condition>, String>;

const RULES: &[Rule] = &[
    |input| filter::conditions(&input.options.filter),
    exclude::rule,
    stock::rule,
    wearer::rule,
    same::rule,
    blocks::rule,
];

/// What a rule can go by.
pub struct Input<'a> {
    /// Those that could not be resolved too.
    pub requested: &'a [ItemId],
    pub basket: &'a [Hit],
    pub options: &'a QueryOptions,
    pub curation: &'a Curation,
}

pub fn conditions(input: &Input) -> Result<Vec<Condition>, String> {
    let mut conditions = Vec::new();
    for rule in RULES {
        conditions.extend(rule(input)?);
    }
    Ok(conditions)
}
