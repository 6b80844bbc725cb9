//! Leaves out the request's own items, and those that it excludes.

use goeswith_events::{Condition, point_id};

use super::Input;

pub fn rule(input: &Input) -> Result<Vec<Condition>, String> {
    let left_out = Vec::from_iter(input.requested.iter().chain(&input.options.exclude).map(point_id));
    Ok(if left_out.is_empty() { Vec::new() } else { vec![!Condition::Points(left_out)] })
}
