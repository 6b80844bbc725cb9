//! Interleaves the categories: each one's best, then each one's second best, and so on.

use std::collections::{BTreeSet, HashSet};

use goeswith_events::{Category, Condition, Field};

use crate::ranking::MAX_SEARCHES;
use crate::ranking::score::Candidate;

/// The candidates of one search that have been scored but not yet chosen.
pub struct Queue {
    pub categories: Vec<String>,
    /// Best last.
    pub waiting: Vec<Candidate>,
    pub may_have_more: bool,
}

impl Queue {
    pub fn condition(&self) -> Condition {
        Condition::Text(Field::Category, self.categories.clone())
    }

    /// One for each category. Past the limit on searches, several categories share one.
    pub fn for_categories(categories: &[Category]) -> Vec<Self> {
        let names = Vec::from_iter(categories.iter().map(Category::to_string).collect::<BTreeSet<_>>());
        let queue = |names: &[String]| Self { categories: names.to_vec(), waiting: Vec::new(), may_have_more: true };
        names.chunks(names.len().div_ceil(MAX_SEARCHES).max(1)).map(queue).collect()
    }

    fn best_score(&self) -> f32 {
        self.waiting.last().map_or(f32::MIN, |best| best.score)
    }
}

/// Best last.
pub fn sort(candidates: &mut [Candidate]) {
    candidates.sort_by(|a, b| a.score.total_cmp(&b.score).then_with(|| b.hit.id.cmp(&a.hit.id)));
}

#[derive(Default)]
pub struct Page {
    pub chosen: Vec<Candidate>,
    groups: HashSet<String>,
}

impl Page {
    /// Takes each queue's best candidate whose group is new to the page, best first. Drops queues that have run out.
    pub fn take_round(&mut self, queues: &mut Vec<Queue>) {
        queues.sort_by(|a, b| b.best_score().total_cmp(&a.best_score()));
        let round_start = self.chosen.len();
        for queue in queues.iter_mut() {
            while let Some(next) = queue.waiting.pop() {
                if next.group.clone().is_none_or(|group| self.groups.insert(group)) {
                    self.chosen.push(next);
                    break;
                }
            }
        }
        // A queue may have had to pass over its best.
        self.chosen[round_start..].sort_by(|a, b| b.score.total_cmp(&a.score));
        queues.retain(|queue| queue.may_have_more || !queue.waiting.is_empty());
    }
}
