//! Leaves out what is sold out.

use goeswith_events::{Condition, Field};

use super::Input;

pub fn rule(input: &Input) -> Result<Vec<Condition>, String> {
    Ok(if input.options.rules_in_force().in_stock { vec![!Condition::Flag(Field::InStock, false)] } else { Vec::new() })
}
