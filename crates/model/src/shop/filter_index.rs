//! Finds the filters that an item passes, without trying them all.

use std::collections::HashMap;

use goeswith_events::{Condition, Field, Payload};

pub struct FilterIndex<T> {
    entries: Vec<(Vec<Condition>, T)>,
    /// The places of those that need one of some texts, under each of the texts.
    by_text: HashMap<Field, HashMap<String, Vec<usize>>>,
    others: Vec<usize>,
}

impl<T> Default for FilterIndex<T> {
    fn default() -> Self {
        Self { entries: Vec::new(), by_text: HashMap::new(), others: Vec::new() }
    }
}

impl<T> FilterIndex<T> {
    pub fn insert(&mut self, filter: Vec<Condition>, value: T) {
        let at = self.entries.len();
        // An attribute's value, such as a brand, is as a rule rarer than a category or a gender.
        let keys = filter.iter().filter_map(|condition| match condition {
            Condition::Text(field, texts) => Some((field, texts)),
            _ => None,
        });
        match keys.max_by_key(|(field, _)| matches!(field, Field::Attribute(_))) {
            Some((field, texts)) => {
                let by_text = self.by_text.entry(field.clone()).or_default();
                texts.iter().for_each(|text| by_text.entry(text.clone()).or_default().push(at));
            }
            None => self.others.push(at),
        }
        self.entries.push((filter, value));
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// In the order in which they were inserted.
    pub fn passed_by(&self, payload: &Payload) -> Vec<&T> {
        let mut places = self.others.clone();
        for (field, by_text) in &self.by_text {
            places.extend(payload.texts(field).filter_map(|text| by_text.get(text)).flatten());
        }
        places.sort_unstable();
        places.dedup();
        let entries = places.into_iter().map(|at| &self.entries[at]);
        entries.filter(|(filter, _)| passes(payload, filter)).map(|(_, value)| value).collect()
    }
}

pub fn passes(payload: &Payload, filter: &[Condition]) -> bool {
    filter.iter().all(|condition| condition.holds(payload))
}
