//! The request's `same`: a candidate must share each of these attributes with an item of the basket.

use std::collections::{BTreeSet, HashSet};

use goeswith_events::attributes::leaf;
use goeswith_events::{Condition, filter};
use serde_json::Value;

use super::Input;

pub fn rule(input: &Input) -> Result<Vec<Condition>, String> {
    let mut conditions = Vec::new();
    for path in BTreeSet::from_iter(&input.options.same) {
        let values = input.basket.iter().filter_map(|hit| leaf(&hit.point.attributes, path)).flat_map(filter::listed);
        let values = Vec::from_iter(HashSet::<&Value>::from_iter(values).into_iter().cloned());
        if !values.is_empty() {
            let condition = filter::condition(path, &Value::Array(values));
            conditions.push(condition.map_err(|problem| format!("same: {path}: {problem}"))?);
        }
    }
    Ok(conditions)
}
