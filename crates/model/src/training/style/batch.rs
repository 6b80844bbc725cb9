//! Draws the items and pairs of one step.

use std::collections::BTreeMap;

use rand::RngExt;

use crate::training::random::Random;
use crate::training::settings::ScGanSettings;
use crate::training::training_set::{Graph, TrainingSet};

/// With more paired items than this, a step takes a sample, and there are more steps.
pub const BATCH_ITEMS: usize = 6144;
const NEGATIVES_IN_CATEGORY: usize = 1024;
const MATCHES_OF_QUERY: usize = 128;
const UNPAIRED_ITEMS: usize = 1024;

/// A query, its match and the pair's weight.
pub type Anchor = (u32, u32, f32);

/// Apart from `rows`, all numbers are indices in `rows`.
#[derive(Default)]
pub struct Batch {
    /// Indices in the training set, ascending, and so grouped by category.
    pub rows: Vec<u32>,
    pub anchors: Vec<Anchor>,
    /// For each category that has a match, the anchors' queries and the items that a match must stand out from.
    pub choices: Vec<SoftmaxGroup>,
    /// The samples of the categories whose distributions are to be aligned, each with its category.
    pub samples: Vec<(usize, Vec<u32>)>,
}

#[derive(Default)]
pub struct SoftmaxGroup {
    pub queries: Vec<u32>,
    /// For each query, the weight of its matches in the category.
    pub weights: Vec<f32>,
    pub candidates: Vec<u32>,
}

impl Batch {
    /// Collects the rows, and turns indices in the training set into indices in them.
    fn indexed(mut self) -> Self {
        let mut indices: Vec<&mut u32> = self.anchors.iter_mut().flat_map(|(query, other, _)| [query, other]).collect();
        indices
            .extend(self.choices.iter_mut().flat_map(|choice| choice.queries.iter_mut().chain(&mut choice.candidates)));
        indices.extend(self.samples.iter_mut().flat_map(|(_, sample)| sample));
        let mut rows = Vec::from_iter(indices.iter().map(|index| **index));
        rows.sort_unstable();
        rows.dedup();
        indices.into_iter().for_each(|index| *index = rows.binary_search(index).expect("collected above") as u32);
        Self { rows, ..self }
    }
}

/// Takes every pair if the catalog is small, and otherwise those among a sample of the items.
pub struct ContrastiveSampler<'a> {
    set: &'a TrainingSet,
    graph: &'a Graph,
    queries: Vec<u32>,
    unpaired: Vec<u32>,
    /// The categories that the critic compares, if there is one.
    compared: Vec<usize>,
    borrowing: f64,
}

impl<'a> ContrastiveSampler<'a> {
    pub fn new(set: &'a TrainingSet, graph: &'a Graph, compared: Vec<usize>, borrowing: f64) -> Self {
        let is_unpaired = |item: &&u32| !graph.is_paired(**item);
        let unpaired =
            compared.iter().flat_map(|&category| &graph.members[category]).filter(is_unpaired).copied().collect();
        Self { set, graph, queries: graph.paired.concat(), unpaired, compared, borrowing }
    }

    /// Now and then, a match of the query's `partner`: two items that suit a third tend to suit each other.
    fn second_hop_match(&self, query: u32, partner: u32, random: &mut Random) -> Option<u32> {
        if !random.0.random_bool(self.borrowing) {
            return None;
        }
        let (other, _) = random.pick(&self.graph.partners[partner as usize]);
        (self.set.item(other).category != self.set.item(query).category).then_some(other)
    }

    /// Marks the step's items. Whole neighbourhoods hold far more pairs than as many single items would.
    fn items(&self, random: &mut Random) -> Vec<bool> {
        let mut is_in = vec![self.queries.len() <= BATCH_ITEMS; self.graph.partners.len()];
        let mut count = 0;
        while self.queries.len() > BATCH_ITEMS && count < BATCH_ITEMS {
            let item = random.pick(&self.queries);
            let partners = random.sample(&self.graph.partners[item as usize], MATCHES_OF_QUERY);
            for item in partners.into_iter().map(|(partner, _)| partner).chain([item]) {
                if !is_in[item as usize] {
                    is_in[item as usize] = true;
                    count += 1;
                }
            }
        }
        is_in
    }

    pub fn draw(&self, random: &mut Random) -> Batch {
        let mut batch = Batch::default();
        let is_in = self.items(random);
        let among = |items: &[u32]| Vec::from_iter(items.iter().copied().filter(|&item| is_in[item as usize]));
        let mut choices = BTreeMap::<usize, SoftmaxGroup>::new();
        for query in among(&self.queries) {
            let all = self.graph.partners[query as usize].iter().copied();
            let all = Vec::from_iter(all.filter(|&(partner, _)| is_in[partner as usize]));
            let matches = random.sample(&all, MATCHES_OF_QUERY);
            let borrowed = matches
                .iter()
                .filter_map(|&(partner, weight)| Some((self.second_hop_match(query, partner, random)?, weight)));
            let borrowed = Vec::from_iter(borrowed.filter(|&(other, _)| is_in[other as usize]));
            for &(other, weight) in matches.iter().chain(&borrowed) {
                let weight = weight * all.len() as f32 / matches.len() as f32;
                batch.anchors.push((query, other, weight));
                let choice = choices.entry(self.set.item(other).category).or_default();
                if choice.queries.last() != Some(&query) {
                    choice.queries.push(query);
                    choice.weights.push(0.0);
                }
                *choice.weights.last_mut().expect("just pushed") += weight;
            }
        }
        for (&category, choice) in &mut choices {
            choice.candidates = random.sample(&among(&self.graph.paired[category]), NEGATIVES_IN_CATEGORY);
        }
        let unpaired = random.sample(&self.unpaired, UNPAIRED_ITEMS);
        for &category in &self.compared {
            let mut sample = choices.get(&category).map(|choice| choice.candidates.clone()).unwrap_or_default();
            sample.extend(unpaired.iter().filter(|&&item| self.set.item(item).category == category));
            batch.samples.push((category, sample));
        }
        batch.choices = choices.into_values().collect();
        batch.indexed()
    }
}

/// Lines 3 to 6 of Algorithm 1.
pub struct PairOfCategoriesSampler<'a> {
    graph: &'a Graph,
    settings: &'a ScGanSettings,
    categories: Vec<usize>,
    anchors: BTreeMap<[usize; 2], Vec<Anchor>>,
}

impl<'a> PairOfCategoriesSampler<'a> {
    pub fn new(set: &TrainingSet, graph: &'a Graph, settings: &'a ScGanSettings) -> Self {
        let mut anchors = BTreeMap::<_, Vec<_>>::new();
        for anchor @ (x, y, _) in graph.directed_pairs().filter(|(x, y, _)| x < y) {
            anchors.entry([x, y].map(|item| set.item(item).category)).or_default().push(anchor);
        }
        let categories = (0..graph.members.len()).filter(|&category| !graph.members[category].is_empty()).collect();
        Self { graph, settings, categories, anchors }
    }

    /// The lower category always comes first. In a random order, one critic's gradients would cancel.
    pub fn draw(&self, random: &mut Random, with_anchors: bool) -> Batch {
        let pair = random.sample(&self.categories, 2);
        let m = self.settings.batch_size;
        let mut sample =
            |category: usize| (category, (0..m).map(|_| random.pick(&self.graph.members[category])).collect());
        let samples = pair.iter().map(|&category| sample(category)).collect();
        let mut anchors = match self.anchors.get(pair.as_slice()) {
            Some(all) if with_anchors && self.settings.anchor_weight > 0.0 => random.sample(all, m),
            _ => Vec::new(),
        };
        // Eq. 9 sums over the batch, so the weights only say how its pairs compare.
        let mean = anchors.iter().map(|anchor| anchor.2).sum::<f32>() / anchors.len() as f32;
        anchors.iter_mut().for_each(|anchor| anchor.2 /= mean);
        Batch { anchors, samples, ..Batch::default() }.indexed()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use goeswith_events::attributes::Traits;
    use goeswith_events::{Category, ItemId, Source};
    use goeswith_events::{ItemSummary, Outfit};

    fn anchors_in_a_step(items: usize) -> usize {
        let id = |number: usize| ItemId::new((number % items).to_string()).unwrap();
        let summary = |number: usize| ItemSummary {
            id: id(number),
            category: Category::new((number % 4).to_string()).unwrap(),
            kind: None,
            traits: Traits::of(&Default::default()),
            is_offered: true,
        };
        let outfit =
            |first| Outfit { items: [0, 101, 1002].map(|gap| id(first + gap)).into(), source: Source::Curated };
        let set = TrainingSet::new((0..items).map(summary).collect(), &Vec::from_iter((0..items).map(outfit)));
        let graph = set.graph(|_| true);
        let batch = ContrastiveSampler::new(&set, &graph, Vec::new(), 0.0).draw(&mut Random::new(0, "batch"));
        assert!(batch.rows.len() <= BATCH_ITEMS + MATCHES_OF_QUERY);
        batch.anchors.len()
    }

    #[test]
    fn a_step_keeps_its_pairs_as_the_catalog_outgrows_it() {
        let [whole, just_over, far_over] = [BATCH_ITEMS, BATCH_ITEMS + 4, 8 * BATCH_ITEMS].map(anchors_in_a_step);
        assert_eq!(whole, 6 * BATCH_ITEMS);
        assert!(just_over > whole * 99 / 100 && far_over > whole / 2, "{just_over} and {far_over}");
    }
}
