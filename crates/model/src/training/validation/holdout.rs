//! The held-out items, and what a model is asked about them.

use std::collections::{BTreeMap, BTreeSet};

use goeswith_events::{Embedding, Hit, Payload, WearerRules, point_id};

use crate::ranking::{QueryOptions, Rules, resolve, restrict};
use crate::shop::Shop;
use crate::training::metric::{Examples, fine_tune};
use crate::training::random::Random;
use crate::training::training_set::{Graph, Split, TrainingSet};
use crate::training::{Context, MIN_PAIRS};
use crate::{Error, Item, Model, Result};

const MIN_QUERIES: usize = 3;

// These bound validation's time and memory, whatever the size of the catalog.
const MAX_QUERIES: usize = 600;
const MAX_MATCHES_OF_QUERY: usize = 24;
const MAX_CANDIDATES: usize = 6000;
const MAX_BLANKS: usize = 1500;
const MAX_METRIC_EXAMPLES: usize = 1500;

const NEGATIVES: usize = 48;
const DECOYS: usize = 3;
/// With this many curated pairs in each held-out part, orders and huge baskets are left out of validation.
const ENOUGH_CURATED_PAIRS: usize = 100;

/// One query in one category. Its items are indices in [`Holdout::items`].
pub struct Trial {
    pub(super) query: usize,
    pub(super) matches: Vec<usize>,
    pub(super) negatives: Vec<usize>,
    /// How many items its page is chosen from.
    pub(super) candidates: usize,
}

/// An outfit with one item missing.
pub(super) struct Blank {
    pub rest: Vec<usize>,
    /// The missing item, then its decoys.
    pub options: Vec<usize>,
}

/// In order of query.
#[derive(Default)]
pub struct Trials(pub(super) Vec<Trial>);

impl Trials {
    pub(super) fn queries(&self) -> usize {
        self.0.chunk_by(|a, b| a.query == b.query).count()
    }

    pub fn pairs(&self) -> usize {
        self.0.iter().map(|trial| trial.matches.len()).sum()
    }
}

pub struct Holdout {
    /// The queries and all their candidates.
    pub items: Vec<Item>,
    /// For each of them, its index in the training set.
    pub indices: Vec<u32>,
    /// For each category, its candidates, shuffled.
    pub(super) pools: Vec<Vec<usize>>,
    /// For choosing settings.
    pub tuning: Trials,
    /// For comparing models. It has only what the default rules let a page show.
    pub gate: Trials,
    /// Of the gate part.
    pub(super) blanks: Vec<Blank>,
    /// It has no pairs, and its profile has seen no held-out item's outfit.
    pub shop: Shop,
}

/// Those of a default request, without the stock rule: past items are learned from too, and stock changes by the hour.
pub(super) fn query_options() -> QueryOptions {
    QueryOptions { rules: Rules { in_stock: false, ..Rules::default() }, ..QueryOptions::default() }
}

fn too_little_data(problem: impl std::fmt::Display) -> Error {
    Error::Refused(format!("too little data: {problem}"))
}

type MatchesByQuery = BTreeMap<u32, Vec<u32>>;

/// For each held-out part, a sample of its items with some of their matches.
fn sample_queries(set: &TrainingSet, random: &mut Random) -> [MatchesByQuery; 2] {
    let pairs_of = |part: Split, curated_only: bool| {
        let mut all = MatchesByQuery::new();
        let pairs = set.pairs.iter().filter(|pair| !curated_only || pair.is_styled());
        for (query, other) in pairs.flat_map(|pair| [(pair.items[0], pair.items[1]), (pair.items[1], pair.items[0])]) {
            let [query_item, other_item] = [query, other].map(|index| set.item(index));
            let is_usable = match part {
                Split::Gate => WearerRules::ALL.allow_pair(&query_item.traits, &other_item.traits),
                // Tuning must not see a pair that the gate will ask about.
                _ => other_item.split != Split::Gate,
            };
            if query_item.split == part && is_usable {
                all.entry(query).or_default().push(other);
            }
        }
        all
    };
    let mut parts = [Split::Tuning, Split::Gate].map(|part| pairs_of(part, true));
    if parts.iter().any(|part| part.values().map(Vec::len).sum::<usize>() < ENOUGH_CURATED_PAIRS) {
        parts = [Split::Tuning, Split::Gate].map(|part| pairs_of(part, false));
    }
    parts.map(|all| {
        let queries = random.sample(&Vec::from_iter(all.keys().copied()), MAX_QUERIES);
        queries.into_iter().map(|query| (query, random.sample(&all[&query], MAX_MATCHES_OF_QUERY))).collect()
    })
}

impl Holdout {
    /// `graph` has all the pairs. The result depends on the data alone, not on the training seed.
    pub fn load(context: Context, set: &TrainingSet, graph: &Graph) -> Result<Self> {
        let categories = set.categories.len();
        if categories < 2 {
            return Err(too_little_data(format!(
                "matches are learned across categories, and the encoded items have {categories}"
            )));
        }
        let pairs = set.pairs.len();
        if pairs < MIN_PAIRS {
            return Err(too_little_data(format!(
                "the outfits hold {pairs} pairs of encoded items across categories, and {MIN_PAIRS} are needed"
            )));
        }
        let holdout = Self::sample(context, set, graph)?;
        if holdout.tuning.queries().min(holdout.gate.queries()) < MIN_QUERIES {
            return Err(too_little_data(
                "too few items with rivals in their category are held out to validate on, so add outfits of more items",
            ));
        }
        Ok(holdout)
    }

    fn sample(context: Context, set: &TrainingSet, graph: &Graph) -> Result<Self> {
        let mut random = Random::new(0, "holdout");
        let queries_of_parts = sample_queries(set, &mut random);
        let mut wanted: BTreeSet<u32> = random.sample(&graph.paired.concat(), MAX_CANDIDATES).into_iter().collect();
        wanted.extend(queries_of_parts.iter().flatten().flat_map(|(query, matches)| matches.iter().chain([query])));
        // Where few items are in outfits, the others must serve as negatives.
        for (members, paired) in graph.members.iter().zip(&graph.paired).filter(|(_, paired)| !paired.is_empty()) {
            wanted.extend(random.sample(members, NEGATIVES.saturating_sub(paired.len())));
        }
        let wanted = Vec::from_iter(wanted);
        let found =
            context.items(set, &wanted)?.into_iter().zip(wanted).filter_map(|(item, index)| Some((item?, index)));
        let (items, indices): (Vec<_>, Vec<_>) = found.unzip();

        let mut pools = vec![Vec::new(); set.categories.len()];
        indices.iter().enumerate().for_each(|(at, &index)| pools[set.item(index).category].push(at));
        pools.iter_mut().for_each(|pool| rand::seq::SliceRandom::shuffle(pool.as_mut_slice(), &mut random.0));
        let shop = Shop { profile: set.profile(&indices, |split| split == Split::Training).into(), ..Shop::default() };
        let mut holdout = Self {
            items,
            indices,
            pools,
            tuning: Trials::default(),
            gate: Trials::default(),
            blanks: Vec::new(),
            shop,
        };
        let mut payloads = Vec::new();
        for (Item { id, category, kind, attributes, .. }, &index) in holdout.items.iter().zip(&holdout.indices) {
            payloads.push(Payload {
                point_id: point_id(id),
                category,
                kind: *kind,
                traits: &set.item(index).traits,
                attributes,
            });
        }
        let [tuning, gate] = &queries_of_parts;
        let tuning = holdout.trials(set, graph, tuning, |_| Ok(vec![true; payloads.len()]), &mut random)?;
        let gate = holdout.trials(set, graph, gate, |query| holdout.allowed_with(query, &payloads), &mut random)?;
        holdout.tuning = tuning;
        holdout.gate = gate;
        holdout.blanks = holdout.blanks(set, &mut random);
        Ok(holdout)
    }

    /// For each item, whether the restrict stage lets it onto the `query`'s page.
    fn allowed_with(&self, query: usize, payloads: &[Payload]) -> Result<Vec<bool>> {
        let basket = [self.items[query].to_hit(Embedding::default())];
        let input = restrict::Input {
            requested: &[],
            basket: &basket,
            options: &query_options(),
            curation: &Default::default(),
        };
        let conditions = restrict::conditions(&input).map_err(Error::Refused)?;
        Ok(payloads.iter().map(|payload| conditions.iter().all(|condition| condition.holds(payload))).collect())
    }

    fn find(&self, index: u32) -> Option<usize> {
        self.indices.binary_search(&index).ok()
    }

    /// `allowed_with` says which items a query may be compared with.
    fn trials(
        &self,
        set: &TrainingSet,
        graph: &Graph,
        queries: &MatchesByQuery,
        allowed_with: impl Fn(usize) -> Result<Vec<bool>>,
        random: &mut Random,
    ) -> Result<Trials> {
        let mut trials = Vec::new();
        for (&index, matches) in queries {
            let Some(query) = self.find(index) else { continue };
            let is_allowed = allowed_with(query)?;
            let partners: BTreeSet<usize> =
                graph.partners[index as usize].iter().filter_map(|&(other, _)| self.find(other)).collect();
            let mut by_category = BTreeMap::<usize, Vec<usize>>::new();
            for &other in matches {
                let found = self.find(other).filter(|&item| is_allowed[item]);
                by_category.entry(set.item(other).category).or_default().extend(found);
            }
            for (category, matches) in by_category {
                let candidates = Vec::from_iter(self.pools[category].iter().copied().filter(|&item| is_allowed[item]));
                let mut negatives = random.sample(&candidates, NEGATIVES);
                negatives.retain(|other| !partners.contains(other));
                if !matches.is_empty() && !negatives.is_empty() {
                    trials.push(Trial { query, matches, negatives, candidates: candidates.len() });
                }
            }
        }
        Ok(Trials(trials))
    }

    fn blanks(&self, set: &TrainingSet, random: &mut Random) -> Vec<Blank> {
        let looks =
            set.looks.iter().filter_map(|look| look.iter().map(|&index| self.find(index)).collect::<Option<Vec<_>>>());
        let mut blanks = Vec::new();
        for look in looks {
            for &answer in look.iter().filter(|&&item| set.item(self.indices[item]).split == Split::Gate) {
                let pool = &self.pools[set.item(self.indices[answer]).category];
                let decoys = Vec::from_iter(pool.iter().copied().filter(|item| !look.contains(item)));
                if decoys.len() >= DECOYS && blanks.len() < MAX_BLANKS {
                    let rest = look.iter().copied().filter(|&item| item != answer).collect();
                    blanks.push(Blank { rest, options: [vec![answer], random.sample(&decoys, DECOYS)].concat() });
                }
            }
        }
        blanks
    }

    /// Pairs from the tuning part, in random order, on which the metric network is stopped early.
    pub fn metric_examples(&self, negatives: usize) -> Examples {
        let mut random = Random::new(0, "examples");
        let mut examples = Examples::default();
        let mut pairs = Vec::from_iter(
            self.tuning.0.iter().flat_map(|trial| trial.matches.iter().map(move |&other| (trial, other))),
        );
        rand::seq::SliceRandom::shuffle(pairs.as_mut_slice(), &mut random.0);
        for (trial, other) in pairs.into_iter().take(MAX_METRIC_EXAMPLES) {
            examples.push(
                self.indices[trial.query],
                self.indices[other],
                (0..negatives).map(|_| self.indices[random.pick(&trial.negatives)]),
            );
        }
        examples
    }

    /// A point for each item.
    pub fn embed(&self, context: Context, model: &Model) -> Result<Vec<Hit>> {
        match model.tuned_reranker() {
            Some(net) => resolve::embed(model, &fine_tune::with_tuned_features(context, net, &self.items)?),
            None => resolve::embed(model, &self.items),
        }
    }
}
