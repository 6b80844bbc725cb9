//! Runs the stages for whole looks: the shop's own, and then composed ones.

use std::collections::HashMap;
use std::sync::Arc;

use futures::future::try_join_all;
use goeswith_events::{Bounds, Category, Condition, Field, Hit, ItemId, Kind, OutfitId, point_id};

use super::matches::SPARE_LINKED;
use super::present::{Look, Presenter};
use super::price::{self, HALF_A_CENT, price, share_a_currency, with_price_or_currency};
use super::retrieve::{self, PointSource};
use super::select::looks::{Composer, LookCandidates};
use super::select::rounds;
use super::view::View;
use super::{Executor, Query};
use crate::shop::{LookPlan, Section};

/// The most items that a look is given, and the most that it adds.
pub const MAX_PIECES: usize = 10;
pub const CANDIDATES_IN_SLOT: usize = 16;

pub struct LookOptions {
    /// The category of each piece to add. If it is empty, the table of kinds and the shop's outfits decide.
    pub slots: Vec<Category>,
    pub limit: usize,
    /// For the pieces that are added, from [`Query::restrict_to_total`].
    pub budget: Option<f64>,
    /// The curated outfits that have the basket's first item.
    pub outfits: Vec<(OutfitId, Vec<ItemId>)>,
}

impl Query {
    /// Keeps candidates to the basket's currency, and returns what is left of `max_price` for them.
    pub fn restrict_to_total(&mut self, max_price: f64) -> Result<f64, String> {
        if !share_a_currency(with_price_or_currency(&self.basket)) {
            return Err("max_price: the items do not all have the same currency".to_owned());
        }
        self.conditions.extend(with_price_or_currency(&self.basket).next().and_then(price::in_currency_of));
        Ok(max_price - self.basket.iter().filter_map(price).sum::<f64>())
    }

    pub async fn looks<S: PointSource>(
        &self,
        source: &S,
        options: LookOptions,
        presenter: &Presenter,
    ) -> Result<Vec<Look>, S::Error> {
        let LookOptions { slots, limit, budget, outfits } = options;
        if self.basket.iter().any(is_not_apparel) {
            return Ok(Vec::new());
        }
        let source = &View { source, query: self };
        let plans = if slots.is_empty() {
            self.shop.profile.look_plans(&self.worn())
        } else {
            vec![LookPlan { required: slots.iter().cloned().map(Section::named).collect(), extras: Vec::new() }]
        };
        let candidates = LookCandidates {
            outfits: self.own_looks(source, outfits, &slots).await?,
            pieces: self.pieces_for(source, &plans, budget).await?,
            plans,
            has_named_slots: !slots.is_empty(),
        };
        let composer = Composer::new(self, budget);
        // If the request is cancelled, this future and the `Arc` are dropped, and the composer stops.
        let caller_alive = Arc::new(());
        let caller = Arc::downgrade(&caller_alive);
        let is_cancelled = move || caller.strong_count() == 0;
        let chosen = source.compute(move || composer.choose(candidates, limit, is_cancelled)).await?;
        drop(caller_alive);
        Ok(chosen.into_iter().map(|look| presenter.look(&self.model, look)).collect())
    }

    /// The other pieces of each outfit that has the whole basket and fills the `slots`, if all may be shown.
    async fn own_looks<S: PointSource>(
        &self,
        source: &S,
        mut outfits: Vec<(OutfitId, Vec<ItemId>)>,
        slots: &[Category],
    ) -> Result<Vec<(OutfitId, Vec<Hit>)>, S::Error> {
        outfits.retain_mut(|(_, items)| {
            let size = items.len();
            items.retain(|item| self.basket.iter().all(|given| given.id != *item));
            size == items.len() + self.basket.len() && (1..=MAX_PIECES).contains(&items.len())
        });
        let ids = outfits.iter().flat_map(|(_, items)| items).map(point_id).collect();
        let allowed = retrieve::among(source, self, None, ids).await?;
        let allowed: HashMap<_, _> = allowed.iter().map(|hit| (&hit.id, hit)).collect();
        let mut looks = Vec::new();
        for (outfit, items) in outfits {
            let pieces = items.iter().map(|id| allowed.get(id).map(|&hit| hit.clone())).collect::<Option<Vec<_>>>();
            let Some(mut pieces) = pieces else { continue };
            pieces.retain(|piece| !is_not_apparel(piece));
            let has_blocked_pair =
                pieces.iter().any(|a| pieces.iter().any(|b| a.id < b.id && self.shop.curation.blocks_pair(a, b)));
            if !pieces.is_empty() && !has_blocked_pair && (slots.is_empty() || fills(&pieces, slots)) {
                looks.push((outfit, pieces));
            }
        }
        Ok(looks)
    }

    /// The best of each slot. With a budget there are cheaper ones too, since the best may not fit in it together.
    async fn pieces_for<S: PointSource>(
        &self,
        source: &S,
        plans: &[LookPlan],
        budget: Option<f64>,
    ) -> Result<Vec<Hit>, S::Error> {
        let mut sections = Vec::from_iter(plans.iter().flat_map(|plan| plan.required.iter().chain(&plan.extras)));
        sections.sort_by_key(|section| &section.slot);
        sections.dedup();
        let mut others = self.linked(source, None, SPARE_LINKED).await?;
        others.extend(self.pinned(source, None).await?);
        if !sections.is_empty() {
            let wanted = CANDIDATES_IN_SLOT * sections.len() / 2;
            others.extend(self.favoured(source, Section::in_any(sections.iter().copied()), wanted).await?);
        }
        let mut found = Vec::from_iter(others.into_iter().map(|other| other.hit).filter(|hit| !is_not_apparel(hit)));
        let Some(budget) = budget else {
            found.extend(self.best_up_to(source, sections.into_iter().map(|section| (section, None)).collect()).await?);
            return Ok(found);
        };
        let most_slots = plans.iter().map(|plan| plan.required.len() + plan.extras.len()).max().unwrap_or(1) as f64;
        let mut shares = Vec::new();
        for section in sections {
            shares.extend([1.0, most_slots, 2.0 * most_slots].map(|parts| (section, Some(budget / parts))));
        }
        found.extend(self.best_up_to(source, shares).await?);
        // Then those that leave just enough for the cheapest that the other slots have shown.
        let lowest_price = |section: &Section| {
            found.iter().filter(|hit| section.has(&hit.point)).filter_map(price).reduce(f64::min).unwrap_or(0.0)
        };
        let mut ceilings = Vec::new();
        for LookPlan { required, .. } in plans {
            let spare = budget - required.iter().map(lowest_price).sum::<f64>();
            ceilings
                .extend(required.iter().map(|section| (section, Some(lowest_price(section) + spare + HALF_A_CENT))));
        }
        found.extend(self.best_up_to(source, ceilings).await?);
        Ok(found)
    }

    /// The best of each section, at up to its price.
    async fn best_up_to<S: PointSource>(
        &self,
        source: &S,
        ceilings: Vec<(&Section, Option<f64>)>,
    ) -> Result<Vec<Hit>, S::Error> {
        let mut searches = Vec::new();
        for (section, ceiling) in ceilings {
            let mut query = self.clone();
            query.conditions.push(!Condition::Text(Field::Kind, vec![Kind::NOT_APPAREL.name().to_owned()]));
            if ceiling.is_some() {
                let price = Field::attribute(&["price"]).expect("a plain name");
                query.conditions.push(Condition::Number(price, Bounds { lte: ceiling, ..Bounds::default() }));
            }
            searches.push(async move { query.nearest_in(source, section, &[], CANDIDATES_IN_SLOT).await });
        }
        let mut best = Vec::new();
        for (mut candidates, _) in try_join_all(searches).await? {
            rounds::sort(&mut candidates);
            best.extend(candidates.into_iter().rev().take(CANDIDATES_IN_SLOT).map(|candidate| candidate.hit));
        }
        Ok(best)
    }
}

fn is_not_apparel(hit: &Hit) -> bool {
    hit.point.kind == Some(Kind::NOT_APPAREL)
}

fn fills(pieces: &[Hit], slots: &[Category]) -> bool {
    let mut has = Vec::from_iter(pieces.iter().map(|hit| &hit.point.category));
    let mut wanted = Vec::from_iter(slots);
    has.sort();
    wanted.sort();
    has == wanted
}
