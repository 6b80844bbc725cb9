//! Which categories complete a look.

use std::collections::{BTreeMap, BTreeSet};

use goeswith_events::keywords::garment;
use goeswith_events::{Category, Source};

use crate::Complements;

const MAX_SLOT_LISTS: usize = 3;
const MAX_LEARNED_SLOTS: usize = 5;
/// Where no outfit shows the way.
pub const GUESSED_SLOTS: usize = 3;

/// How often each set of categories makes one of the shop's outfits.
#[derive(Default)]
pub struct CategorySets(BTreeMap<BTreeSet<Category>, usize>);

impl CategorySets {
    pub fn count(outfits: Vec<(BTreeSet<Category>, Source)>) -> Self {
        let mut counts = BTreeMap::new();
        for (set, source) in outfits {
            // One order may hold two outfits, which the names can give away.
            if source == Source::Curated || all_pairs(&set, |a, b| !clash_by_name(a, b)) {
                *counts.entry(set).or_default() += 1;
            }
        }
        Self(counts)
    }

    /// A few lists of categories that outfits add to those `worn`, the most usual first.
    pub(in crate::ranking) fn usual_slots(
        &self,
        worn: &BTreeSet<Category>,
        complements: &Complements,
    ) -> Vec<Vec<Category>> {
        let mut usual = Vec::new();
        for (set, &count) in &self.0 {
            let completes = set.is_superset(worn) && (1..=MAX_LEARNED_SLOTS).contains(&(set.len() - worn.len()));
            if completes && all_pairs(set, |a, b| complements.go_together(a, b)) {
                // A fuller look counts for more.
                usual.push((count * (set.len() - 1), set));
            }
        }
        usual.sort_by_key(|&(weight, _)| std::cmp::Reverse(weight));
        let Some(&(most, _)) = usual.first() else { return Vec::new() };
        let common = usual.iter().take(MAX_SLOT_LISTS).filter(|(weight, _)| 4 * weight >= most);
        common.map(|(_, set)| set.difference(worn).cloned().collect()).collect()
    }
}

/// The first few of the `ranked` categories that go with those `worn` and with each other.
pub fn guess_slots(worn: &BTreeSet<Category>, ranked: Vec<Category>, complements: &Complements) -> Vec<Category> {
    let mut slots = Vec::new();
    for next in ranked {
        let fits =
            |other: &Category| *other != next && !clash_by_name(other, &next) && complements.go_together(other, &next);
        if slots.len() < GUESSED_SLOTS && worn.iter().chain(&slots).all(fits) {
            slots.push(next);
        }
    }
    slots
}

fn all_pairs(set: &BTreeSet<Category>, holds: impl Fn(&Category, &Category) -> bool) -> bool {
    set.iter().all(|a| set.iter().all(|b| a == b || holds(a, b)))
}

/// Whether the names alone show that one person would not wear both.
fn clash_by_name(a: &Category, b: &Category) -> bool {
    let (Some(a), Some(b)) = (garment(a.as_str()), garment(b.as_str())) else { return false };
    let replaces = |whole, part| {
        matches!(whole, "dresses" | "swimwear" | "nightwear")
            && matches!(part, "tops" | "bottoms" | "dresses" | "suits")
    };
    let is_worn_once = a == b && matches!(a, "bottoms" | "shoes" | "bags");
    is_worn_once || replaces(a, b) || replaces(b, a) || matches!((a, b), ("suits", "bottoms") | ("bottoms", "suits"))
}
