//! Chooses pieces that all suit one another, by a beam search over the slots.

use std::collections::{HashMap, VecDeque};

use goeswith_events::attributes::Traits;
use goeswith_events::{Hit, OutfitId};

use crate::Result;
use crate::ranking::present::Reason;
use crate::ranking::price::{HALF_A_CENT, price, share_a_currency, with_price_or_currency};
use crate::ranking::{Query, score};
use crate::shop::{Class, Links, LookPlan, Section, Slot};
use crate::vectors::dot;

const BEAM: usize = 12;
/// What a piece costs, in log-odds, for each earlier look that has it.
const REPEAT_PENALTY: f32 = 0.5;
/// A piece is in about this share of a look's pairs, so it is held back by that share of what a page would take.
const SHARE_OF_EXPOSURE: f32 = 0.4;
/// So that a pin beats any boost.
const PIN_AS_BOOST: f32 = 3.0;

pub struct ChosenLook {
    pub outfit: Option<OutfitId>,
    /// Raw.
    pub score: f32,
    /// The given ones first.
    pub pieces: Vec<ChosenPiece>,
}

pub struct ChosenPiece {
    pub hit: Hit,
    /// The mean of its raw scores with the others.
    pub score: f32,
    /// Only if it is pinned, or is one of a given item and an added one that are a pair of the shop's.
    pub reason: Option<Reason>,
}

/// What looks are chosen from.
pub struct LookCandidates {
    /// The shop's outfits, without the given items.
    pub outfits: Vec<(OutfitId, Vec<Hit>)>,
    /// The most usual first.
    pub plans: Vec<LookPlan>,
    /// If the request named the slots, all must be filled, and their kinds may clash.
    pub has_named_slots: bool,
    pub pieces: Vec<Hit>,
}

struct Piece {
    hit: Hit,
    traits: Traits,
    class: Class,
    links: Links,
    /// What it gains, in raw score, for suiting the request's words.
    steering: f32,
    is_pinned: bool,
    /// In log-odds, for its boosts or its pin.
    preference: f32,
}

pub struct Composer {
    query: Query,
    /// The given items, then the pieces that may join them.
    pieces: Vec<Piece>,
    given: usize,
    /// For the pieces that are added.
    budget: Option<f64>,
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
        let given = query.basket.len();
        let mut composer = Self { query: query.clone(), pieces: Vec::new(), given, budget, scores: HashMap::new() };
        composer.add_pieces(query.basket.to_vec());
        composer
    }

    /// Up to `limit` looks: those with a pin, the shop's own, then composed ones. Words put the last two in order of score.
    ///
    /// It stops early once `is_cancelled`.
    pub fn choose(
        mut self,
        candidates: LookCandidates,
        limit: usize,
        is_cancelled: impl Fn() -> bool,
    ) -> Result<Vec<ChosenLook>> {
        let LookCandidates { outfits, plans, has_named_slots, pieces } = candidates;
        let mut own = Vec::new();
        for (outfit, pieces) in outfits {
            let mut pieces = self.add_pieces(pieces);
            pieces.sort_unstable();
            if self.can_afford(&pieces, 0.0) {
                own.push((outfit, self.rate(vec![pieces])?.remove(0)));
            }
        }
        own.sort_by(|a, b| self.preferred(&b.1).total_cmp(&self.preferred(&a.1)));
        own.dedup_by(|a, b| a.1.pieces == b.1.pieces);
        self.add_pieces(pieces);

        let mut outfits = Vec::new();
        let mut chosen = Vec::new();
        for (outfit, look) in own.into_iter().take(limit) {
            outfits.push(Some(outfit));
            chosen.push(if has_named_slots { look } else { self.make_whole(look, &plans, &chosen)? });
        }
        // The plans take turns, and one that yields nothing is not tried again.
        let mut plans = VecDeque::from(if has_named_slots { plans } else { self.fillable(plans) });
        let is_steered = self.query.shift.is_some();
        let has_pin = |composer: &Self, look: &Selection| look.pieces.iter().any(|&at| composer.pieces[at].is_pinned);
        let lacks_pin =
            self.pieces.iter().any(|piece| piece.is_pinned) && !chosen.iter().any(|look| has_pin(&self, look));
        let wanted = match (is_steered, lacks_pin) {
            (true, _) => chosen.len() + limit,
            (false, true) => limit.max(chosen.len() + plans.len()),
            (false, false) => limit,
        };
        while chosen.len() < wanted
            && !is_cancelled()
            && let Some(plan) = plans.pop_front()
        {
            if let Some(selection) = self.compose(Selection::default(), &plan, &chosen)? {
                outfits.push(None);
                chosen.push(selection);
                plans.push_back(plan);
            }
        }
        let mut looks =
            Vec::from_iter(outfits.into_iter().zip(&chosen).map(|(outfit, look)| self.finish(outfit, look)));
        if is_steered {
            looks.sort_by(|a, b| b.score.total_cmp(&a.score));
        }
        looks.sort_by_key(|look| look.pieces.iter().all(|piece| piece.reason != Some(Reason::Pinned)));
        looks.truncate(limit);
        Ok(looks)
    }

    /// Adds those that are new, and returns the index of each.
    fn add_pieces(&mut self, hits: Vec<Hit>) -> Vec<usize> {
        let mut indices = Vec::new();
        for hit in hits {
            let known = self.pieces.iter().position(|known| known.hit.id == hit.id);
            indices.push(known.unwrap_or(self.pieces.len()));
            if known.is_none() {
                let traits = Traits::of(&hit.point.attributes);
                let links = self.query.shop.pairs.links_of(&hit.id);
                let suits_words = self.query.shift.as_ref().map_or(0.0, |shift| dot(shift, &hit.point.embedding.style));
                let steering = self.query.model.style_weight * suits_words;
                let Query { shop, preferences, .. } = &self.query;
                let is_pinned = self.pieces.len() >= self.given && preferences.pins.contains(&hit.id);
                let boost = if is_pinned { PIN_AS_BOOST } else { shop.curation.boost(preferences, &hit) };
                let preference = score::BOOST_LOG_ODDS * boost;
                let class = Class::of(&hit.point);
                self.pieces.push(Piece { class, hit, traits, links, steering, is_pinned, preference });
            }
        }
        indices
    }

    fn options(&self, section: &Section) -> Vec<usize> {
        (self.given..self.pieces.len()).filter(|&at| section.has(&self.pieces[at].hit.point)).collect()
    }

    /// The plans whose slots all have candidates. If there is none, the first one without its empty slots.
    fn fillable(&self, mut plans: Vec<LookPlan>) -> Vec<LookPlan> {
        let has_options = |section: &Section| !self.options(section).is_empty();
        let mut partial = plans[0].clone();
        partial.required.retain(has_options);
        plans.retain(|plan| plan.required.iter().all(has_options));
        if plans.is_empty() { vec![partial] } else { plans }
    }

    /// Adds to one of the shop's outfits what a whole look lacks, such as shoes.
    fn make_whole(&mut self, look: Selection, plans: &[LookPlan], earlier: &[Selection]) -> Result<Selection> {
        let slots = Vec::from_iter(look.pieces.iter().map(|&piece| self.pieces[piece].class.slot().clone()));
        for plan in plans {
            let is_in_plan = |slot: &Slot| plan.required.iter().any(|section| section.slot == *slot);
            // An item with no kind might be anything.
            let suits_plan = |slot: &Slot| matches!(slot, Slot::Role(role) if !role.is_main() || is_in_plan(slot));
            let is_given = |slot: &Slot| self.pieces[..self.given].iter().any(|piece| piece.class.slot() == slot);
            if slots.iter().all(|slot| is_given(slot) || suits_plan(slot)) {
                let required = plan.required.iter().filter(|section| !slots.contains(&section.slot)).cloned().collect();
                if let Some(whole) = self.compose(look.clone(), &LookPlan { required, extras: Vec::new() }, earlier)? {
                    return Ok(whole);
                }
            }
        }
        Ok(look)
    }

    /// The best look that adds the `plan` to `start` and is none of the `earlier` ones.
    fn compose(&mut self, start: Selection, plan: &LookPlan, earlier: &[Selection]) -> Result<Option<Selection>> {
        let lowest_price =
            |section| self.options(section).iter().filter_map(|&at| price(&self.pieces[at].hit)).reduce(f64::min);
        let lowest_prices = Vec::from_iter(plan.required.iter().map(|section| lowest_price(section).unwrap_or(0.0)));
        let mut beam = vec![start];
        for (at, section) in plan.required.iter().chain(&plan.extras).enumerate() {
            let reserved = lowest_prices.iter().skip(at + 1).sum();
            let grown = self.grow(&beam, section, reserved);
            if grown.is_empty() && at >= plan.required.len() {
                continue;
            }
            beam = self.rate(grown)?;
            beam.sort_by(|a, b| self.penalised(b, earlier).total_cmp(&self.penalised(a, earlier)));
            // Wide enough that the earlier looks cannot fill it.
            beam.truncate(BEAM + earlier.len());
        }
        let is_new = |look: &Selection| !earlier.iter().any(|other| other.has_exactly(&look.pieces));
        Ok(beam.into_iter().find(|look| !look.pieces.is_empty() && is_new(look)))
    }

    /// Each look of the `beam` with each piece of the `section` that it can take.
    fn grow(&self, beam: &[Selection], section: &Section, reserved: f64) -> Vec<Vec<usize>> {
        let is_named = matches!(section.slot, Slot::Named(_));
        let fits = |a: usize, b: usize| {
            let [first, second] = [&self.pieces[a], &self.pieces[b]];
            let kinds_agree = is_named || self.query.shop.profile.go_together(&first.class, &second.class);
            a != b
                && kinds_agree
                && !self.query.shop.curation.blocks_pair(&first.hit, &second.hit)
                && self.query.wearer.allow_pair(&first.traits, &second.traits)
        };
        let mut grown = Vec::new();
        for next in self.options(section) {
            for look in beam.iter().filter(|look| look.pieces.iter().all(|&piece| fits(piece, next))) {
                let pieces = [&look.pieces[..], &[next]].concat();
                if self.can_afford(&pieces, reserved) {
                    grown.push(pieces);
                }
            }
        }
        grown
    }

    /// Its score, with its pins and boosts.
    fn preferred(&self, look: &Selection) -> f32 {
        let preference: f32 = look.pieces.iter().map(|&at| self.pieces[at].preference).sum();
        look.score + SHARE_OF_EXPOSURE * preference / self.query.model.slope()
    }

    /// Sharing pieces with the `earlier` looks costs a little, and so does a piece that is shown everywhere.
    fn penalised(&self, look: &Selection, earlier: &[Selection]) -> f32 {
        let model = &self.query.model;
        let repeats = earlier.iter().flat_map(|other| &other.pieces).filter(|piece| look.pieces.contains(piece));
        let exposure: f32 = look.pieces.iter().filter_map(|&at| model.exposure.get(&self.pieces[at].hit.id)).sum();
        self.preferred(look) - (REPEAT_PENALTY * repeats.count() as f32 + SHARE_OF_EXPOSURE * exposure) / model.slope()
    }

    fn finish(&self, outfit: Option<OutfitId>, look: &Selection) -> ChosenLook {
        let chosen = |piece: usize| {
            let own = Vec::from_iter(self.pairs(&look.pieces).filter(|&(a, b)| a == piece || b == piece));
            let score = own.iter().map(|pair| self.scores[pair]).sum::<f32>() / own.len() as f32;
            let with_given = own.iter().filter(|(a, _)| *a < self.given);
            let source = with_given.filter_map(|&(a, b)| self.pieces[a].links.to(&self.pieces[b].hit.id).source).min();
            let reason = if self.pieces[piece].is_pinned { Some(Reason::Pinned) } else { source.map(Into::into) };
            ChosenPiece { hit: self.pieces[piece].hit.clone(), score, reason }
        };
        let pieces = (0..self.given).chain(look.pieces.iter().copied()).map(chosen).collect();
        ChosenLook { outfit, score: look.score, pieces }
    }

    /// A piece with no price, or in another currency, fits no budget.
    fn can_afford(&self, pieces: &[usize], reserved: f64) -> bool {
        let Some(budget) = self.budget else { return true };
        let hits = || pieces.iter().map(|&at| &self.pieces[at].hit);
        let cost = hits().map(price).sum::<Option<f64>>();
        share_a_currency(hits().chain(with_price_or_currency(&self.query.basket).next()))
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
            let pair = |&(a, b): &(usize, usize)| {
                let [first, second] = [&self.pieces[a], &self.pieces[b]];
                (&first.hit.point.embedding, &second.hit.point.embedding, first.links.to(&second.hit.id))
            };
            let scores = score::pairs(&self.query.model, &Vec::from_iter(new.iter().map(pair)))?;
            for ((a, b), score) in new.into_iter().zip(scores) {
                // A given item's vector carries the words already.
                let steering =
                    if a < self.given { 0.0 } else { self.pieces[a].steering.midpoint(self.pieces[b].steering) };
                self.scores.insert((a, b), score + steering);
            }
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
