//! The default rules, exclusions and `same`, as conditions on points.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{MatchesRequest, filter};
use crate::event::attributes::{Traits, leaf};
use crate::index::{Condition, Field, Point, point_id};

/// A filter on an attribute takes the place of that attribute's rule, which could only contradict it.
pub fn applies(request: &MatchesRequest, rule: bool, attribute: &str) -> bool {
    rule && !request.filter.contains_key(attribute)
}

/// What a match must meet to go with the `basket`.
pub fn conditions(request: &MatchesRequest, basket: &[&Point]) -> Result<Vec<Condition>, String> {
    let applies = |rule, attribute| applies(request, rule, attribute);
    let queries = Vec::from_iter(basket.iter().map(|point| Traits::of(&point.attributes)));
    let distinct = |of: fn(&Traits) -> Option<&str>| queries.iter().filter_map(of).collect::<BTreeSet<_>>();
    let any_of =
        |field, values: BTreeSet<&str>| Condition::Text(field, values.into_iter().map(str::to_owned).collect());

    let left_out = Vec::from_iter(request.items.iter().chain(&request.exclude).map(point_id));
    let mut conditions = Vec::from_iter((!left_out.is_empty()).then(|| !Condition::Points(left_out)));
    if applies(request.rules.in_stock, "in_stock") {
        conditions.push(!Condition::Flag(Field::IN_STOCK, false));
    }
    let mut genders = distinct(|traits| Some(&traits.gender));
    genders.insert(Traits::UNISEX);
    if applies(request.rules.gender, "gender") && genders.len() > 1 {
        conditions.push(any_of(Field::GENDER, genders));
    }
    if applies(request.rules.age_group, "age_group") {
        conditions.push(any_of(Field::AGE_GROUP, distinct(|traits| Some(&traits.age_group))));
    }
    let groups = distinct(|traits| traits.group.as_deref());
    if applies(request.rules.group, "group") && !groups.is_empty() {
        conditions.push(!any_of(Field::GROUP, groups));
    }
    for path in &request.same {
        let values = basket.iter().filter_map(|point| leaf(&point.attributes, path));
        let values =
            Vec::from_iter(values.flat_map(|value| value.as_array().cloned().unwrap_or_else(|| vec![value.clone()])));
        if !values.is_empty() {
            conditions.push(
                filter::condition(path, &Value::Array(values)).map_err(|problem| format!("same: {path}: {problem}"))?,
            );
        }
    }
    Ok(conditions)
}
