//! Keeps to the basket's gender and age group, and leaves out other variants of its products.

use goeswith_events::Condition;
use goeswith_events::attributes::Traits;

use super::Input;

pub fn rule(input: &Input) -> Result<Vec<Condition>, String> {
    let basket = Vec::from_iter(input.basket.iter().map(|hit| Traits::of(&hit.point.attributes)));
    Ok(input.options.wearer_rules().companions(&basket).conditions())
}
