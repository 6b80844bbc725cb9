//! The merchandiser's pins, blocks and boosts, arranged so that a query meets only those that concern it.

use std::collections::{HashMap, HashSet};

use goeswith_events::{Condition, CurationUpsert, Hit, ItemId, filter};

use super::filter_index::{FilterIndex, passes};

const MAX_PINS: usize = 200;
/// Only so many of a query's boosts, the strongest, bring in items that are not among the nearest anyway.
const MAX_BOOSTS_SEARCHED: usize = 16;

/// The query items that a rule holds for, unless it holds for all.
enum Scope {
    /// Sorted.
    Items(Vec<ItemId>),
    When(Vec<Condition>),
}

#[derive(Clone)]
struct Boost {
    filter: Vec<Condition>,
    by: f32,
}

struct Rule {
    scope: Scope,
    pins: Vec<ItemId>,
    boosts: Vec<Boost>,
}

/// The numbers in it are places in `rules`.
#[derive(Default)]
pub struct Curation {
    rules: Vec<Rule>,
    by_item: HashMap<ItemId, Vec<usize>>,
    by_filter: FilterIndex<usize>,
    by_blocked_item: HashMap<ItemId, Vec<usize>>,
    blocked_everywhere: HashSet<ItemId>,
    pinned_everywhere: Vec<ItemId>,
    boosts_everywhere: FilterIndex<f32>,
    strongest_everywhere: Vec<Boost>,
}

/// The pins and boosts of one basket.
#[derive(Default)]
pub struct Preferences {
    /// Those of the narrowest rules first.
    pub pins: Vec<ItemId>,
    /// Without those that hold everywhere.
    boosts: Vec<Boost>,
    /// What the items that are moved up meet, and what those meet that are not moved down.
    pub favoured: Vec<Condition>,
}

impl Curation {
    /// The `rules` are those in force now, and name their items by id. The error is for a rule that was never checked.
    pub fn new(rules: impl IntoIterator<Item = CurationUpsert>) -> Result<Self, String> {
        let mut curation = Self::default();
        for rule in rules {
            curation.add(rule)?;
        }
        curation.pinned_everywhere.truncate(MAX_PINS);
        keep_strongest(&mut curation.strongest_everywhere);
        Ok(curation)
    }

    fn add(&mut self, CurationUpsert { items, when, pin, block, boost, .. }: CurationUpsert) -> Result<(), String> {
        let at = self.rules.len();
        let mut boosts = Vec::new();
        for boost in boost {
            boosts.push(Boost { filter: filter::conditions_with_classes(&boost.filter)?, by: boost.by as f32 });
        }
        let scope = match (items, when) {
            (Some(mut items), _) => {
                items.sort_unstable();
                items.iter().for_each(|item| self.by_item.entry(item.clone()).or_default().push(at));
                Scope::Items(items)
            }
            (None, Some(when)) => {
                let when = filter::conditions_with_classes(&when)?;
                self.by_filter.insert(when.clone(), at);
                Scope::When(when)
            }
            (None, None) => {
                self.blocked_everywhere.extend(block);
                self.pinned_everywhere.extend(pin);
                boosts.iter().for_each(|boost| self.boosts_everywhere.insert(boost.filter.clone(), boost.by));
                self.strongest_everywhere.extend(boosts);
                return Ok(());
            }
        };
        block.into_iter().for_each(|item| self.by_blocked_item.entry(item).or_default().push(at));
        self.rules.push(Rule { scope, pins: pin, boosts });
        Ok(())
    }

    pub fn preferences(&self, basket: &[Hit]) -> Preferences {
        let mut places = Vec::from_iter(basket.iter().filter_map(|hit| self.by_item.get(&hit.id)).flatten());
        if !self.by_filter.is_empty() {
            places.extend(basket.iter().flat_map(|hit| hit.point.with_payload(|it| self.by_filter.passed_by(it))));
        }
        let mut seen = HashSet::new();
        places.retain(|&&at| seen.insert(at));
        let rules = || places.iter().map(|&&at| &self.rules[at]);
        let pins = rules().flat_map(|rule| &rule.pins).chain(&self.pinned_everywhere).take(MAX_PINS).cloned().collect();
        let boosts = Vec::from_iter(rules().flat_map(|rule| &rule.boosts).cloned());

        let mut searched = [boosts.as_slice(), &self.strongest_everywhere].concat();
        keep_strongest(&mut searched);
        let any_of = |is_wanted: fn(f32) -> bool| {
            let wanted = searched.iter().filter(|boost| is_wanted(boost.by));
            let filters = Vec::from_iter(wanted.map(|boost| Condition::all(boost.filter.clone())));
            (!filters.is_empty()).then_some(Condition::Any(filters))
        };
        let not_lowered = any_of(|by| by < 0.0).map(|lowered| !lowered);
        Preferences { pins, boosts, favoured: any_of(|by| by > 0.0).into_iter().chain(not_lowered).collect() }
    }

    /// The sum of the boosts that `hit` gets, from -1 to 1.
    pub fn boost(&self, preferences: &Preferences, hit: &Hit) -> f32 {
        if preferences.favoured.is_empty() {
            return 0.0;
        }
        hit.point.with_payload(|payload| {
            let own = preferences.boosts.iter().filter(|boost| passes(payload, &boost.filter)).map(|boost| &boost.by);
            own.chain(self.boosts_everywhere.passed_by(payload)).sum::<f32>().clamp(-1.0, 1.0)
        })
    }

    /// Whether `hit` must not be shown for the `basket`.
    pub fn blocks(&self, basket: &[Hit], hit: &Hit) -> bool {
        self.blocked_everywhere.contains(&hit.id) || basket.iter().any(|given| self.blocks_pair(given, hit))
    }

    /// In either direction.
    pub fn blocks_pair(&self, a: &Hit, b: &Hit) -> bool {
        let blocks = |query: &Hit, other: &Hit| self.scopes_that_block(&other.id).any(|scope| scope.covers(query));
        blocks(a, b) || blocks(b, a)
    }

    /// Such a filter may rule out most of a category, which is quicker done by the index.
    pub fn filters_that_block(&self, item: &ItemId) -> impl Iterator<Item = Condition> {
        self.scopes_that_block(item).filter_map(|scope| match scope {
            Scope::When(filter) => Some(Condition::all(filter.clone())),
            _ => None,
        })
    }

    pub fn has_blocks(&self) -> bool {
        !self.blocked_everywhere.is_empty() || !self.by_blocked_item.is_empty()
    }

    fn scopes_that_block(&self, item: &ItemId) -> impl Iterator<Item = &Scope> {
        self.by_blocked_item.get(item).into_iter().flatten().map(|&at| &self.rules[at].scope)
    }
}

impl Scope {
    fn covers(&self, hit: &Hit) -> bool {
        match self {
            Self::Items(items) => items.binary_search(&hit.id).is_ok(),
            Self::When(filter) => hit.point.with_payload(|payload| passes(payload, filter)),
        }
    }
}

fn keep_strongest(boosts: &mut Vec<Boost>) {
    boosts.sort_by(|a, b| b.by.abs().total_cmp(&a.by.abs()));
    boosts.truncate(MAX_BOOSTS_SEARCHED);
}
