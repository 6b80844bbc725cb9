//! Skips conditions on gender and age group that every point meets.
//!
//! Many shops have one of each, and the engine takes as long to check such a condition on every point as to compare
//! the vectors. This knows nothing of which items suit each other: it only tracks which values the index holds.

use std::collections::BTreeSet;
use std::sync::{PoisonError, RwLock};

use goeswith_events::attributes::Traits;
use goeswith_events::{Condition, Field};
use qdrant_edge::{EdgeShard, FacetRequest, FacetValue};

use crate::Update;
use crate::payload::path_of;

/// A field with this many values is no longer tracked.
const MAX_VALUES: usize = 16;

/// The genders and age groups in one index.
pub struct TraitValues(RwLock<Fields>);

#[derive(Clone, PartialEq)]
struct Fields {
    gender: Values,
    age_group: Values,
}

/// Every value of one field that some point has, and perhaps some that none has any more. `None` if unknown.
#[derive(Clone, PartialEq)]
struct Values(Option<BTreeSet<String>>);

impl Values {
    fn read(shard: &EdgeShard, field: &Field) -> Option<BTreeSet<String>> {
        if shard.info().is_ok_and(|info| info.points_count == 0) {
            return Some(BTreeSet::new());
        }
        let request = FacetRequest { key: path_of(field).parse().ok()?, limit: MAX_VALUES, filter: None, exact: false };
        let mut values = BTreeSet::new();
        for hit in shard.facet(request).ok()?.hits {
            let FacetValue::Keyword(text) = hit.value else { return None };
            values.insert(text);
        }
        (values.len() < MAX_VALUES).then_some(values)
    }

    fn insert(&mut self, value: String) {
        let Some(values) = &mut self.0 else { return };
        values.insert(value);
        if values.len() >= MAX_VALUES {
            self.0 = None;
        }
    }

    fn are_all_in(&self, allowed: &[String]) -> bool {
        self.0.as_ref().is_some_and(|values| values.iter().all(|value| allowed.contains(value)))
    }
}

impl TraitValues {
    pub fn read(shard: &EdgeShard) -> Self {
        let gender = Values(Values::read(shard, &Field::Gender));
        let age_group = Values(Values::read(shard, &Field::AgeGroup));
        Self(RwLock::new(Fields { gender, age_group }))
    }

    /// Adds the values in `updates`. The one writer calls it before it writes them.
    pub fn record(&self, updates: &[Update]) {
        let before = self.0.read().unwrap_or_else(PoisonError::into_inner).clone();
        let mut after = before.clone();
        for traits in updates.iter().filter_map(Update::attributes).map(Traits::of) {
            after.gender.insert(traits.gender);
            after.age_group.insert(traits.age_group);
        }
        // The write lock waits for searches, so it is taken only for a new value.
        if after != before {
            *self.0.write().unwrap_or_else(PoisonError::into_inner) = after;
        }
    }

    /// Runs `search` with only those of the `conditions` that some point might fail.
    pub fn with_needed_conditions<T>(
        &self,
        mut conditions: Vec<Condition>,
        search: impl FnOnce(Vec<Condition>) -> T,
    ) -> T {
        // Held until the search ends, or a point with a new value could be written and found meanwhile.
        let fields = self.0.read().unwrap_or_else(PoisonError::into_inner);
        conditions.retain(|condition| match condition {
            Condition::Text(Field::Gender, allowed) => !fields.gender.are_all_in(allowed),
            Condition::Text(Field::AgeGroup, allowed) => !fields.age_group.are_all_in(allowed),
            _ => true,
        });
        search(conditions)
    }
}
