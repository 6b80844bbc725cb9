//! Which genders and age groups an index holds. Many shops have one of each, and the engine takes as long
//! to check such a rule on every point as to compare the vectors.

use std::collections::BTreeSet;
use std::sync::{PoisonError, RwLock};

use qdrant_edge::{EdgeShard, FacetRequest, FacetValue};

use crate::event::Attributes;
use crate::event::attributes::Traits;
use crate::index::{Condition, Field};

const FIELDS: [Field; 2] = [Field::GENDER, Field::AGE_GROUP];
/// A set that reaches this size may lack some values.
const MAX_VALUES: usize = 16;

/// For each of the fields, at least the values that some point has. `None` if the engine cannot tell.
pub struct Wearers(RwLock<[Option<BTreeSet<String>>; 2]>);

impl Wearers {
    pub fn of(shard: &EdgeShard) -> Self {
        let is_empty = shard.info().is_ok_and(|info| info.points_count == 0);
        let values = |field: Field| {
            if is_empty {
                return Some(BTreeSet::new());
            }
            let all = FacetRequest { key: field.0.parse().ok()?, limit: MAX_VALUES, filter: None, exact: false };
            let text = |value| if let FacetValue::Keyword(text) = value { Some(text) } else { None };
            shard.facet(all).ok()?.hits.into_iter().map(|hit| text(hit.value)).collect()
        };
        Self(RwLock::new(FIELDS.map(values)))
    }

    /// Called by the one writer, before it writes the items' points.
    pub fn expect<'a>(&self, items: impl Iterator<Item = &'a Attributes>) {
        let mut known = self.0.read().unwrap_or_else(PoisonError::into_inner).clone();
        let mut has_grown = false;
        for Traits { gender, age_group, .. } in items.map(Traits::of) {
            for (values, value) in known.iter_mut().zip([gender, age_group]) {
                has_grown |= values.as_mut().is_some_and(|values| values.len() < MAX_VALUES && values.insert(value));
            }
        }
        if has_grown {
            *self.0.write().unwrap_or_else(PoisonError::into_inner) = known;
        }
    }

    /// Runs `search` with only those of the `conditions` that might keep some point out.
    pub fn sparing<T>(&self, mut conditions: Vec<Condition>, search: impl FnOnce(Vec<Condition>) -> T) -> T {
        // Held throughout, or a point of a new kind could be written and found meanwhile.
        let known = self.0.read().unwrap_or_else(PoisonError::into_inner);
        conditions.retain(|condition| {
            let Condition::Text(field, allowed) = condition else { return true };
            let values = FIELDS.iter().position(|known| known == field).and_then(|at| known[at].as_ref());
            !values
                .is_some_and(|values| values.len() < MAX_VALUES && values.iter().all(|value| allowed.contains(value)))
        });
        search(conditions)
    }
}
