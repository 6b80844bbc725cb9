//! Completes an outfit: with the shop's own looks, and then with composed ones.

mod compose;
mod money;
mod slots;

use std::collections::{BTreeSet, HashMap};

use futures::future::try_join_all;
use tokio_util::sync::CancellationToken;

use self::compose::{Rack, Selection};
use self::money::{HALF_A_CENT, price, share_a_currency, with_price_or_currency};
pub use self::slots::Silhouettes;
use super::cost::Cost;
use super::query::Query;
use super::{Look, Looks, LooksRequest, MatchesRequest, QueryError, Recommender, require_within, rules};
use crate::catalog::ModelNumber;
use crate::event::{Category, OutfitId};
use crate::fault::{Fault, Result};
use crate::index::{Bounds, Condition, Field, Hit, Search, point_id};
use crate::model::Embedding;

const DEFAULT_LIMIT: usize = 3;
const MAX_LIMIT: usize = 20;
const MAX_PIECES: usize = 10;
const CANDIDATES_IN_SLOT: usize = 16;
/// What a request that names no slot is reckoned to have.
const USUAL_SLOTS: usize = 4;
/// The shop's own outfits that are considered.
const MAX_OWN: i64 = 100;

impl Recommender {
    pub async fn looks(&self, request: LooksRequest) -> Result<Looks, QueryError> {
        let LooksRequest { items, slots, limit, max_price, filter, exclude, same, rules, model } = request;
        let limit = limit.unwrap_or(DEFAULT_LIMIT);
        require_within("items", items.len(), 1..=MAX_PIECES)?;
        require_within("slots", slots.len(), 0..=MAX_PIECES)?;
        require_within("limit", limit, 1..=MAX_LIMIT)?;
        if let Some(wrong) = max_price.filter(|&price| price < 0.0) {
            return Err(QueryError::Invalid(format!("max_price: got {wrong}, expected 0 or more")));
        }
        let cost = cost(items.len(), slots.len(), limit, max_price.is_some());
        let request = MatchesRequest { items, categories: slots, limit: None, filter, exclude, same, rules, model };
        let mut asked = self.check(&request).await?;
        let slots = std::mem::take(&mut asked.categories);
        let warnings = std::mem::take(&mut asked.warnings);
        let shows_the_items = true;
        let (basket, skipped) = self.basket(&asked, shows_the_items).await?;
        let points = Vec::from_iter(basket.iter().map(|hit| &hit.point));
        let mut query = self.query(asked, &points, cost).await?;
        let budget = max_price.map(|total| total - basket.iter().filter_map(price).sum::<f64>());
        if budget.is_some() {
            if !share_a_currency(with_price_or_currency(&basket)) {
                return Err(QueryError::Invalid("max_price: the items do not all have the same currency".to_owned()));
            }
            query.conditions.extend(with_price_or_currency(&basket).next().and_then(money::in_currency_of));
        }

        let plans = match slots.as_slice() {
            [] => self.learned_slots(&query, &points).await?,
            named => vec![named.to_vec()],
        };
        let own = self.own_looks(&query, &basket, &slots).await?;
        let candidates = candidates(&query, &plans, budget).await?;

        let matters = |rule, attribute| rules::applies(&request, rule, attribute);
        let wearer = [matters(rules.gender, "gender"), matters(rules.age_group, "age_group"), query.one_for_each_group];
        let mut rack = Rack::new(query.model.clone(), basket, wearer, budget);
        let abandoned = CancellationToken::new();
        let _while_awaited = abandoned.clone().drop_guard();
        let choose = move || {
            let mut chosen = Vec::new();
            for (outfit, pieces) in own {
                chosen.extend(rack.take_as_it_is(pieces)?.map(|selection| (Some(outfit), selection)));
            }
            chosen.sort_by(|a, b| b.1.score.total_cmp(&a.1.score));
            chosen.dedup_by(|a, b| a.1.pieces == b.1.pieces);
            chosen.truncate(limit);
            rack.hang(candidates);
            let mut worn = Vec::from_iter(chosen.iter().map(|(_, selection)| selection.clone()));
            // A plan that yields nothing is not tried again.
            let mut plans = std::collections::VecDeque::from(plans);
            while chosen.len() < limit
                && !abandoned.is_cancelled()
                && let Some(plan) = plans.pop_front()
            {
                if let Some(selection) = rack.compose(&plan, !slots.is_empty(), &worn)? {
                    worn.push(selection.clone());
                    chosen.push((None, selection));
                    plans.push_back(plan);
                }
            }
            Ok::<_, Fault>((rack, chosen))
        };
        let (rack, chosen) = query.permit.workers.run(choose).await??;
        let looks = chosen.into_iter().map(|(outfit, selection)| shown(&query, &rack, outfit, selection)).collect();
        Ok(Looks { model: query.number, trained: query.number != ModelNumber::UNTRAINED, looks, skipped, warnings })
    }

    /// The other pieces of each curated outfit that has the whole basket, if every one of them may be shown.
    async fn own_looks(
        &self,
        query: &Query<'_>,
        basket: &[Hit],
        slots: &[Category],
    ) -> Result<Vec<(OutfitId, Vec<Hit>)>> {
        let mut outfits = self.catalog.looks_with(&basket[0].id, MAX_OWN).await?;
        outfits.retain_mut(|(_, items)| {
            let size = items.len();
            items.retain(|item| basket.iter().all(|given| given.id != *item));
            size == items.len() + basket.len() && (1..=MAX_PIECES).contains(&items.len())
        });
        let ids = Vec::from_iter(outfits.iter().flat_map(|(_, items)| items).map(point_id));
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let (style, limit) = (Embedding::mean_style(&query.basket), ids.len());
        let conditions = query.conditions.iter().cloned().chain([Condition::Points(ids)]).collect();
        let hits = query.search(Search { style, conditions, limit }).await?;
        let hits: HashMap<_, _> = hits.iter().map(|hit| (&hit.id, hit)).collect();
        let fills_slots = |pieces: &Vec<Hit>| {
            let [mut has, mut wanted] = [pieces.iter().map(|hit| &hit.point.category).collect(), Vec::from_iter(slots)];
            has.sort();
            wanted.sort();
            slots.is_empty() || has == wanted
        };
        let whole = |(outfit, items): (OutfitId, Vec<_>)| {
            let pieces = items.iter().map(|id| hits.get(id).map(|&hit| hit.clone())).collect::<Option<Vec<_>>>();
            Some((outfit, pieces.filter(fills_slots)?))
        };
        Ok(outfits.into_iter().filter_map(whole).collect())
    }
}

fn cost(items: usize, slots: usize, limit: usize, has_budget: bool) -> Cost {
    let slots = if slots == 0 { USUAL_SLOTS } else { slots };
    let searches = if has_budget { 4 * slots } else { slots };
    // Each look scores each slot's candidates against the pieces before it.
    Cost { searches, pairs_scored: limit * slots * (slots + items) * CANDIDATES_IN_SLOT, ..Cost::default() }
}

/// The best of each slot. With a budget there are cheaper ones too, since the best may not fit in it together.
async fn candidates(query: &Query<'_>, plans: &[Vec<Category>], budget: Option<f64>) -> Result<Vec<Hit>> {
    let slots: BTreeSet<&Category> = plans.iter().flatten().collect();
    let Some(budget) = budget else { return best_under(query, slots.iter().map(|&slot| (slot, None)).collect()).await };
    let most = plans.iter().map(Vec::len).max().unwrap_or(1) as f64;
    let shares = slots.iter().flat_map(|&slot| [1.0, most, 2.0 * most].map(|share| (slot, Some(budget / share))));
    let mut found = best_under(query, Vec::from_iter(shares)).await?;
    // Then those that leave just enough for the cheapest that the other slots have shown.
    let floor = |slot: &Category| {
        found.iter().filter(|hit| hit.point.category == *slot).filter_map(price).reduce(f64::min).unwrap_or(0.0)
    };
    let mut ceilings = Vec::new();
    for plan in plans {
        let spare = budget - plan.iter().map(floor).sum::<f64>();
        ceilings.extend(plan.iter().map(|slot| (slot, Some(floor(slot) + spare + HALF_A_CENT))));
    }
    found.extend(best_under(query, ceilings).await?);
    Ok(found)
}

/// The best of each category, at up to its price.
async fn best_under(query: &Query<'_>, ceilings: Vec<(&Category, Option<f64>)>) -> Result<Vec<Hit>> {
    let mut searches = Vec::new();
    for (slot, lte) in ceilings {
        let (mut query, price) = (query.clone(), Field::attribute(&["price"]).expect("a plain name"));
        query.conditions.extend(lte.map(|_| Condition::Number(price, Bounds { lte, ..Bounds::default() })));
        searches.push(async move { query.best(std::slice::from_ref(slot), CANDIDATES_IN_SLOT).await });
    }
    Ok(try_join_all(searches).await?.into_iter().flatten().map(|found| found.hit).collect())
}

fn shown(query: &Query, rack: &Rack, outfit: Option<OutfitId>, selection: Selection) -> Look {
    let items = Vec::from_iter(rack.scored(&selection).map(|(hit, score)| query.shown(hit, score)));
    let prices = items.iter().map(|item| item.attributes.get("price")?.as_f64());
    let adds_up = share_a_currency(rack.scored(&selection).map(|(hit, _)| hit));
    let price = prices.sum::<Option<f64>>().filter(|_| adds_up).map(|total| (total * 100.0).round() / 100.0);
    Look { outfit, score: query.model.calibrate(selection.score), price, items }
}
