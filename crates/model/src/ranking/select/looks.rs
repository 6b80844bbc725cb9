//! Chooses pieces that all suit one another, by a beam search over the slots.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use goeswith_events::attributes::Traits;
use goeswith_events::{Category, Hit, OutfitId, WearerRules};

use crate::ranking::price::{HALF_A_CENT, price, share_a_currency, with_price_or_currency};
use crate::ranking::{Query, score};
use crate::{Model, Result};

const BEAM: usize = 12;
/// What a piece costs, in log-odds, for each earlier look that has it.
const REPEAT_PENALTY: f32 = 0.5;

pub struct ChosenLook {
    pub outfit: Option<OutfitId>,
    /// Raw.
    pub score: f32,
    /// The given ones first, each with the mean of its raw scores with the others.
    pub pieces: Vec<(Hit, f32)>,
}

/// What looks are chosen from.
pub struct LookCandidates {
    /// The shop's outfits, without the given items.
    pub outfits: Vec<(OutfitId, Vec<Hit>)>,
    /// Lists of categories to fill, the most usual first.
    pub slot_lists: Vec<Vec<Category>>,
    /// Whether a slot with nothing to fill it means no look. Otherwise that slot is left out.
    pub needs_every_slot: bool,
    pub pieces: Vec<Hit>,
}

pub struct Composer {
    model: Arc<Model>,
    /// The given items, then the pieces that may join them.
    pieces: Vec<(Hit, Traits)>,
    given: usize,
    rules: WearerRules,
    /// For the pieces that are added.
    budget: Option<f64>,
    /// A given item whose currency the budget is in.
    in_currency_of: Option<Hit>,
    /// Raw scores, by indices in `pieces` with the lower first.
    scores: HashMap<(usize, usize), f32>,
}

#[derive(Clone, Default)]
struct Selection {
    /// Those that were added, as indices in the composer's `pieces`.
    pieces: Vec<usize>,
    /// Halfway between the mean of its pairs and the worst, so that one clash cannot hide.
    score: f32,
}

impl Selection {
    fn has_exactly(&self, pieces: &[usize]) -> bool {
        self.pieces.len() == pieces.len() && pieces.iter().all(|piece| self.pieces.contains(piece))
    }
}

impl Composer {
    pub fn new(query: &Query, budget: Option<f64>) -> Self {
        let mut composer = Self {
            model: query.model.clone(),
            pieces: Vec::new(),
            given: query.basket.len(),
            rules: query.wearer,
            budget,
            in_currency_of: with_price_or_currency(&query.basket).next().cloned(),
            scores: HashMap::new(),
        };
        composer.add_pieces(query.basket.to_vec());
        composer
    }

    /// Up to `limit` looks: the shop's own first, then composed ones. It stops early once `is_cancelled`.
    pub fn choose(
        mut self,
        candidates: LookCandidates,
        limit: usize,
        is_cancelled: impl Fn() -> bool,
    ) -> Result<Vec<ChosenLook>> {
        let mut own = Vec::new();
        for (outfit, pieces) in candidates.outfits {
            let mut pieces = self.add_pieces(pieces);
            pieces.sort_unstable();
            if self.can_afford(&pieces, 0.0) {
                own.push((Some(outfit), self.rate(vec![pieces])?.remove(0)));
            }
        }
        own.sort_by(|a, b| b.1.score.total_cmp(&a.1.score));
        own.dedup_by(|a, b| a.1.pieces == b.1.pieces);
        let (mut outfits, mut chosen): (Vec<_>, Vec<_>) = own.into_iter().take(limit).unzip();

        self.add_pieces(candidates.pieces);
        // The lists take turns, and one that yields nothing is not tried again.
        let mut slot_lists = VecDeque::from(candidates.slot_lists);
        while chosen.len() < limit
            && !is_cancelled()
            && let Some(slots) = slot_lists.pop_front()
        {
            if let Some(selection) = self.compose(&slots, candidates.needs_every_slot, &chosen)? {
                outfits.push(None);
                chosen.push(selection);
                slot_lists.push_back(slots);
            }
        }
        Ok(outfits.into_iter().zip(&chosen).map(|(outfit, selection)| self.finish(outfit, selection)).collect())
    }

    /// Adds those that are new, and returns the index of each.
    fn add_pieces(&mut self, hits: Vec<Hit>) -> Vec<usize> {
        let mut indices = Vec::new();
        for hit in hits {
            let known = self.pieces.iter().position(|(known, _)| known.id == hit.id);
            indices.push(known.unwrap_or(self.pieces.len()));
            if known.is_none() {
                let traits = Traits::of(&hit.point.attributes);
                self.pieces.push((hit, traits));
            }
        }
        indices
    }

    /// The best look that fills the `slots` and is none of the `earlier` ones. Sharing pieces with them costs a little.
    fn compose(
        &mut self,
        slots: &[Category],
        needs_every_slot: bool,
        earlier: &[Selection],
    ) -> Result<Option<Selection>> {
        let fitting = |slot: &Category| {
            Vec::from_iter((self.given..self.pieces.len()).filter(|&at| self.pieces[at].0.point.category == *slot))
        };
        let slots = Vec::from_iter(slots.iter().map(fitting).filter(|options| needs_every_slot || !options.is_empty()));
        let cheapest =
            |options: &Vec<usize>| options.iter().filter_map(|&at| price(&self.pieces[at].0)).reduce(f64::min);
        let lowest_prices = Vec::from_iter(slots.iter().map(|options| cheapest(options).unwrap_or(0.0)));
        let penalty = REPEAT_PENALTY / self.model.calibration.slope as f32;
        let penalised_score = |look: &Selection| {
            let repeats = earlier.iter().flat_map(|other| &other.pieces).filter(|piece| look.pieces.contains(piece));
            look.score - penalty * repeats.count() as f32
        };
        let mut beam = vec![Selection::default()];
        for (at, options) in slots.iter().enumerate() {
            let reserved = lowest_prices[at + 1..].iter().sum();
            let is_last_slot = at + 1 == slots.len();
            let mut grown = Vec::new();
            for look in &beam {
                for &next in options {
                    let pieces = [&look.pieces[..], &[next]].concat();
                    let is_repeat = is_last_slot && earlier.iter().any(|other| other.has_exactly(&pieces));
                    let is_wearable = look.pieces.iter().all(|&piece| self.can_be_worn_together(piece, next));
                    if is_wearable && !is_repeat && self.can_afford(&pieces, reserved) {
                        grown.push(pieces);
                    }
                }
            }
            beam = self.rate(grown)?;
            beam.sort_by(|a, b| penalised_score(b).total_cmp(&penalised_score(a)));
            beam.truncate(BEAM);
        }
        Ok(beam.into_iter().next().filter(|look| !look.pieces.is_empty()))
    }

    fn finish(&self, outfit: Option<OutfitId>, look: &Selection) -> ChosenLook {
        let with_mean_score = |piece: usize| {
            let own = self.pairs(&look.pieces).filter(|&(a, b)| a == piece || b == piece);
            let scores = Vec::from_iter(own.map(|pair| self.scores[&pair]));
            (self.pieces[piece].0.clone(), scores.iter().sum::<f32>() / scores.len() as f32)
        };
        let pieces = (0..self.given).chain(look.pieces.iter().copied()).map(with_mean_score).collect();
        ChosenLook { outfit, score: look.score, pieces }
    }

    fn can_be_worn_together(&self, a: usize, b: usize) -> bool {
        a != b && self.rules.allow_pair(&self.pieces[a].1, &self.pieces[b].1)
    }

    /// A piece with no price, or in another currency, fits no budget.
    fn can_afford(&self, pieces: &[usize], reserved: f64) -> bool {
        let Some(budget) = self.budget else { return true };
        let hits = || pieces.iter().map(|&at| &self.pieces[at].0);
        let cost = hits().map(price).sum::<Option<f64>>();
        share_a_currency(hits().chain(&self.in_currency_of))
            && cost.is_some_and(|cost| cost + reserved < budget + HALF_A_CENT)
    }

    /// Every pair but those of two given items, which no choice can mend.
    fn pairs(&self, added: &[usize]) -> impl Iterator<Item = (usize, usize)> {
        let with_earlier = move |(at, &piece): (usize, &usize)| {
            (0..self.given).chain(added[..at].iter().copied()).map(move |other| (other.min(piece), other.max(piece)))
        };
        added.iter().enumerate().flat_map(with_earlier)
    }

    fn rate(&mut self, looks: Vec<Vec<usize>>) -> Result<Vec<Selection>> {
        let mut new = Vec::from_iter(
            looks.iter().flat_map(|look| self.pairs(look)).filter(|pair| !self.scores.contains_key(pair)),
        );
        new.sort_unstable();
        new.dedup();
        if !new.is_empty() {
            let embedding = |at: usize| &self.pieces[at].0.point.embedding;
            let scores =
                score::pairs(&self.model, &Vec::from_iter(new.iter().map(|&(a, b)| (embedding(a), embedding(b)))))?;
            self.scores.extend(new.into_iter().zip(scores));
        }
        let selection = |pieces: Vec<usize>| {
            let scores = Vec::from_iter(self.pairs(&pieces).map(|pair| self.scores[&pair]));
            let mean = scores.iter().sum::<f32>() / scores.len() as f32;
            let worst = scores.into_iter().fold(f32::MAX, f32::min);
            Selection { pieces, score: (mean + worst) / 2.0 }
        };
        Ok(looks.into_iter().map(selection).collect())
    }
}
