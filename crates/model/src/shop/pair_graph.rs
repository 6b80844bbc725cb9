//! The shop's own pairs as a graph. With W its weights, normalised by degree, a pair's strength is W + W² + W³.

use std::collections::HashMap;
use std::sync::Arc;

use goeswith_events::{ItemId, Source};
use uuid::Uuid;

/// An item's strongest partners count directly up to the first number, and lead on to others up to the second.
const MAX_PARTNERS: usize = 1024;
const PARTNERS_FOLLOWED: usize = 32;
/// A strength of this much doubles the odds, at a weight of 1.
const STRENGTH_FLOOR: f32 = 0.001;
const WEIGHT: f32 = 0.4;
/// The further log-odds of a pair that a stylist made.
const CURATED_BONUS: f32 = 3.0;

#[derive(Clone, Copy)]
pub(super) struct Edge {
    pub item: u32,
    pub weight: f32,
    pub source: Source,
}

#[derive(Default)]
pub struct PairGraph {
    indices: Arc<HashMap<ItemId, u32>>,
    point_ids: Arc<Vec<Uuid>>,
    /// Each item's partners, the strongest first.
    rows: Vec<Vec<Edge>>,
}

/// What the shop's pairs say of two items.
#[derive(Clone, Copy, Debug, Default)]
pub struct Link {
    /// To add to the model's.
    pub log_odds: f32,
    /// Only if the two are themselves a pair.
    pub source: Option<Source>,
}

/// One item's row of W + W².
pub struct Links {
    graph: Arc<PairGraph>,
    direct: HashMap<u32, Edge>,
    within_two_steps: HashMap<u32, f32>,
}

impl PairGraph {
    pub(super) fn new(indices: Arc<HashMap<ItemId, u32>>, point_ids: Arc<Vec<Uuid>>, mut rows: Vec<Vec<Edge>>) -> Self {
        // In double precision, so that the order of the edges does not show.
        let degree = |row: &Vec<Edge>| row.iter().map(|edge| f64::from(edge.weight)).sum::<f64>() as f32;
        // One more than its degree, so that an item's only pair is not taken for certain.
        let scales = Vec::from_iter(rows.iter().map(|row| (1.0 + degree(row)).sqrt().recip()));
        for (row, scale) in rows.iter_mut().zip(&scales) {
            row.iter_mut().for_each(|edge| edge.weight *= scale * scales[edge.item as usize]);
            let tie_break = |edge: &Edge| point_ids[edge.item as usize];
            row.sort_unstable_by(|a, b| b.weight.total_cmp(&a.weight).then_with(|| tie_break(a).cmp(&tie_break(b))));
            row.truncate(MAX_PARTNERS);
            row.shrink_to_fit();
        }
        Self { indices, point_ids, rows }
    }

    fn followed(&self, item: u32) -> impl Iterator<Item = &Edge> {
        self.rows[item as usize].iter().take(PARTNERS_FOLLOWED)
    }

    pub fn links_of(self: &Arc<Self>, item: &ItemId) -> Links {
        let mut links = Links { graph: self.clone(), direct: HashMap::new(), within_two_steps: HashMap::new() };
        let Some(&start) = self.indices.get(item) else { return links };
        for &edge in &self.rows[start as usize] {
            links.direct.insert(edge.item, edge);
            links.within_two_steps.insert(edge.item, edge.weight);
        }
        for first in self.followed(start) {
            for second in self.followed(first.item) {
                *links.within_two_steps.entry(second.item).or_default() += first.weight * second.weight;
            }
        }
        links
    }
}

impl Links {
    pub fn to(&self, item: &ItemId) -> Link {
        if self.direct.is_empty() {
            return Link::default();
        }
        let Some(end) = self.graph.indices.get(item) else { return Link::default() };
        let direct = self.direct.get(end);
        let through = |last: &Edge| Some(self.within_two_steps.get(&last.item)? * last.weight);
        let strength =
            direct.map_or(0.0, |edge| edge.weight) + self.graph.followed(*end).filter_map(through).sum::<f32>();
        let source = direct.map(|edge| edge.source);
        let bonus = if source == Some(Source::Curated) { CURATED_BONUS } else { 0.0 };
        Link { log_odds: WEIGHT * (strength / STRENGTH_FLOOR).ln_1p() + bonus, source }
    }

    /// The point ids of the `most` items that are linked most strongly with any of these, direct pairs first.
    pub fn strongest(all: &[Self], most: usize) -> Vec<Uuid> {
        let mut strengths = HashMap::<Uuid, f32>::new();
        for links in all {
            for (item, strength) in &links.within_two_steps {
                let head_start = f32::from(links.direct.contains_key(item));
                *strengths.entry(links.graph.point_ids[*item as usize]).or_default() += head_start + strength;
            }
        }
        let mut ranked = Vec::from_iter(strengths);
        ranked.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        ranked.into_iter().take(most).map(|(id, _)| id).collect()
    }
}
