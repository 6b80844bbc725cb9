//! The default rules, exclusions and `same`, as conditions on points.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use super::{MatchesRequest, filter};
use crate::event::attributes::{Traits, leaf};
use crate::index::{Condition, Field, Point, point_id};

/// A filter on an attribute takes the place of that attribute's rule, which could only contradict it.
pub fn applies(request: &MatchesRequest, rule: bool, attribute: &str) -> bool {
    rule && !request.filter.contains_key(attribute)
}

pub fn warning(request: &MatchesRequest) -> Option<String> {
    let contradicts = request.same.iter().any(|same| same == "group") && applies(request, request.rules.group, "group");
    contradicts.then(|| "The group rule leaves out the query's own group: set rules.group to false.".to_owned())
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
    for path in BTreeSet::from_iter(&request.same) {
        let values = basket.iter().filter_map(|point| leaf(&point.attributes, path)).flat_map(filter::listed);
        let values = Vec::from_iter(HashSet::<&Value>::from_iter(values).into_iter().cloned());
        if !values.is_empty() {
            conditions.push(
                filter::condition(path, &Value::Array(values)).map_err(|problem| format!("same: {path}: {problem}"))?,
            );
        }
    }
    Ok(conditions)
}
