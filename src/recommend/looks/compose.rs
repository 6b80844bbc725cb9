//! Chooses pieces that all suit one another, by a beam search over the slots.

use std::collections::HashMap;
use std::sync::Arc;

use candle_core::Result;

use super::money::{HALF_A_CENT, price, share_a_currency, with_price_or_currency};
use crate::event::Category;
use crate::event::attributes::Traits;
use crate::index::Hit;
use crate::model::Model;

const BEAM: usize = 12;
/// What a piece costs, in log-odds, for each earlier look that has it.
const REPEAT_PENALTY: f32 = 0.5;

/// The given items, and the pieces that may join them.
pub struct Rack {
    model: Arc<Model>,
    /// The given ones come first.
    pieces: Vec<(Hit, Traits)>,
    given: usize,
    /// Whether the pieces must agree in gender, agree in age group, and differ in group.
    rules: [bool; 3],
    /// For the pieces that are added.
    budget: Option<f64>,
    /// A given item whose currency the budget is in.
    in_currency_of: Option<Hit>,
    /// Raw scores, by places in `pieces` with the lower first.
    scores: HashMap<(usize, usize), f32>,
}

#[derive(Clone, Default)]
pub struct Selection {
    /// Those that were added, as places in the rack.
    pub pieces: Vec<usize>,
    /// Halfway between the mean of its pairs and the worst, so that one clash cannot hide.
    pub score: f32,
}

impl Rack {
    pub fn new(model: Arc<Model>, given: Vec<Hit>, rules: [bool; 3], budget: Option<f64>) -> Self {
        let in_currency_of = with_price_or_currency(&given).next().cloned();
        let mut rack = Self {
            model,
            pieces: Vec::new(),
            given: given.len(),
            rules,
            budget,
            in_currency_of,
            scores: HashMap::new(),
        };
        rack.hang(given);
        rack
    }

    /// Adds those that are new, and returns the place of each.
    pub fn hang(&mut self, hits: impl IntoIterator<Item = Hit>) -> Vec<usize> {
        let place = |hit: Hit| {
            self.pieces.iter().position(|(known, _)| known.id == hit.id).unwrap_or_else(|| {
                let traits = Traits::of(&hit.point.attributes);
                self.pieces.push((hit, traits));
                self.pieces.len() - 1
            })
        };
        hits.into_iter().map(place).collect()
    }

    /// A stylist's own choice, unless it is over the budget.
    pub fn take_as_it_is(&mut self, hits: Vec<Hit>) -> Result<Option<Selection>> {
        let mut pieces = self.hang(hits);
        pieces.sort_unstable();
        let is_affordable = self.can_afford(&pieces, 0.0);
        Ok(self.rate(Vec::from_iter(is_affordable.then_some(pieces)))?.pop())
    }

    /// The best look with a piece for each of the `slots` that is none of those `worn` already, and like them
    /// as little as it can be. Unless `is_strict`, a slot with nothing to fill it is left out.
    pub fn compose(&mut self, slots: &[Category], is_strict: bool, worn: &[Selection]) -> Result<Option<Selection>> {
        let fitting = |slot: &Category| {
            Vec::from_iter((self.given..self.pieces.len()).filter(|&at| self.pieces[at].0.point.category == *slot))
        };
        let slots = Vec::from_iter(slots.iter().map(fitting).filter(|options| is_strict || !options.is_empty()));
        let cheapest =
            |options: &Vec<usize>| options.iter().filter_map(|&at| price(&self.pieces[at].0)).reduce(f64::min);
        let floors = Vec::from_iter(slots.iter().map(|options| cheapest(options).unwrap_or(0.0)));
        let penalty = REPEAT_PENALTY / self.model.calibration.slope as f32;
        let appeal = |look: &Selection| {
            let repeats = worn.iter().flat_map(|earlier| &earlier.pieces).filter(|piece| look.pieces.contains(piece));
            look.score - penalty * repeats.count() as f32
        };
        let mut beam = vec![Selection::default()];
        for (at, options) in slots.iter().enumerate() {
            let (mut grown, reserved) = (Vec::new(), floors[at + 1..].iter().sum());
            for (look, &next) in beam.iter().flat_map(|look| options.iter().map(move |next| (look, next))) {
                let pieces = [&look.pieces[..], &[next]].concat();
                let is_new = |earlier: &Selection| {
                    earlier.pieces.len() != pieces.len() || !pieces.iter().all(|piece| earlier.pieces.contains(piece))
                };
                let is_allowed = look.pieces.iter().all(|&piece| self.can_be_worn_together(piece, next));
                if is_allowed && self.can_afford(&pieces, reserved) && (at + 1 < slots.len() || worn.iter().all(is_new))
                {
                    grown.push(pieces);
                }
            }
            beam = self.rate(grown)?;
            beam.sort_by(|a, b| appeal(b).total_cmp(&appeal(a)));
            beam.truncate(BEAM);
        }
        Ok(beam.into_iter().next().filter(|look| !look.pieces.is_empty()))
    }

    /// The whole look, each piece with the mean of its raw scores with the others.
    pub fn scored(&self, look: &Selection) -> impl Iterator<Item = (&Hit, f32)> {
        (0..self.given).chain(look.pieces.iter().copied()).map(move |piece| {
            let own = self.pairs(&look.pieces).filter(|&(a, b)| a == piece || b == piece);
            let scores = Vec::from_iter(own.map(|pair| self.scores[&pair]));
            (&self.pieces[piece].0, scores.iter().sum::<f32>() / scores.len() as f32)
        })
    }

    fn can_be_worn_together(&self, a: usize, b: usize) -> bool {
        let ([gender, age_group, group], is_same, a, b) = (self.rules, a == b, &self.pieces[a].1, &self.pieces[b].1);
        !is_same
            && (!gender || a.shares_gender(b))
            && (!age_group || a.age_group == b.age_group)
            && (!group || a.group.is_none() || a.group != b.group)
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
            let scores = self.model.score(&Vec::from_iter(new.iter().map(|&(a, b)| (embedding(a), embedding(b)))))?;
            self.scores.extend(new.into_iter().zip(scores));
        }
        let selection = |pieces: Vec<usize>| {
            let scores = Vec::from_iter(self.pairs(&pieces).map(|pair| self.scores[&pair]));
            let (mean, worst) =
                (scores.iter().sum::<f32>() / scores.len() as f32, scores.into_iter().fold(f32::MAX, f32::min));
            Selection { pieces, score: (mean + worst) / 2.0 }
        };
        Ok(looks.into_iter().map(selection).collect())
    }
}
