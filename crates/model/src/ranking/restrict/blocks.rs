//! If the basket has an item that is blocked for all that pass a filter, those are blocked for the basket.

use goeswith_events::Condition;

use super::Input;

/// Any more are applied to what the search finds, as all other blocks are.
const MAX_FILTERS: usize = 32;

pub fn rule(input: &Input) -> Result<Vec<Condition>, String> {
    let filters = input.basket.iter().flat_map(|hit| input.curation.filters_that_block(&hit.id));
    Ok(filters.take(MAX_FILTERS).map(|filter| !filter).collect())
}
