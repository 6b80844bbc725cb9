//! Which categories the shop's outfits put together.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use goeswith_events::Category;

/// Two categories go together if their pairs come to this share of what chance would give.
const MIN_SHARE_OF_CHANCE: f64 = 0.2;
/// Where chance would give fewer pairs than this, their absence shows nothing.
const MIN_EXPECTED_PAIRS: f64 = 5.0;

/// For a category, those that it is hardly ever worn with, such as dresses for trousers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Complements {
    clashes: BTreeMap<Category, BTreeSet<Category>>,
}

impl Complements {
    /// Learns from the categories of each matching pair.
    pub fn learn<'a>(pairs: impl Iterator<Item = (&'a Category, &'a Category)>) -> Self {
        let mut together = BTreeMap::<_, f64>::new();
        let mut totals = BTreeMap::<_, f64>::new();
        for (a, b) in pairs.flat_map(|(a, b)| [(a, b), (b, a)]) {
            *together.entry((a, b)).or_default() += 1.0;
            *totals.entry(a).or_default() += 1.0;
        }
        let all: f64 = totals.values().sum();
        let mut clashes = BTreeMap::<Category, BTreeSet<_>>::new();
        for (&a, a_total) in &totals {
            for (&b, b_total) in totals.iter().filter(|(b, _)| **b != a) {
                let expected = a_total * b_total / all;
                if expected >= MIN_EXPECTED_PAIRS
                    && together.get(&(a, b)).unwrap_or(&0.0) / expected < MIN_SHARE_OF_CHANCE
                {
                    clashes.entry(a.clone()).or_default().insert(b.clone());
                }
            }
        }
        Self { clashes }
    }

    /// True unless the outfits show otherwise, so that a new category is recommended from the start.
    pub fn go_together(&self, a: &Category, b: &Category) -> bool {
        !self.clashes.get(a).is_some_and(|clashes| clashes.contains(b))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_categories_that_avoid_each_other_clash() {
        let [tops, trousers, dresses, shoes, hats] =
            ["tops", "trousers", "dresses", "shoes", "hats"].map(|name| Category::new(name).unwrap());
        let pairs = [(&tops, &trousers), (&tops, &shoes), (&trousers, &shoes), (&dresses, &shoes)];
        let learned = Complements::learn(pairs.into_iter().cycle().take(400));
        assert!(learned.go_together(&dresses, &shoes) && learned.go_together(&tops, &trousers));
        assert!(!learned.go_together(&dresses, &trousers) && !learned.go_together(&tops, &dresses));
        assert!(learned.go_together(&hats, &dresses));
    }
}
