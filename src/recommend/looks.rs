//! Completes an outfit.

use goeswith_model::ranking::{CANDIDATES_IN_SLOT, LookOptions, MAX_PIECES};

use super::check::CheckedRequest;
use super::cost::Cost;
use super::{Looks, LooksRequest, QueryError, Recommender, require_within};

const DEFAULT_LIMIT: usize = 3;
const MAX_LIMIT: usize = 20;
/// What a request that names no slot is reckoned to have.
const USUAL_SLOTS: usize = 4;
/// The shop's own outfits that are considered.
const MAX_OWN_OUTFITS: i64 = 100;

impl Recommender {
    pub(super) async fn check_looks(&self, request: &LooksRequest) -> Result<CheckedRequest, QueryError> {
        require_within("slots", request.slots.len(), 0..=MAX_PIECES)?;
        require_within("limit", request.limit.unwrap_or(DEFAULT_LIMIT), 1..=MAX_LIMIT)?;
        if let Some(wrong) = request.max_price.filter(|&price| price < 0.0) {
            return Err(QueryError::Invalid(format!("max_price: got {wrong}, expected 0 or more")));
        }
        self.check(&request.slots, &request.options).await
    }

    pub async fn looks(&self, request: LooksRequest) -> Result<Looks, QueryError> {
        require_within("items", request.items.len(), 1..=MAX_PIECES)?;
        let CheckedRequest { chosen, categories: slots, warnings } = self.check_looks(&request).await?;
        let LooksRequest { items, limit, max_price, options, .. } = request;
        let limit = limit.unwrap_or(DEFAULT_LIMIT);
        let shows_the_items = true;
        let (basket, skipped) = self.basket(&chosen, &items, shows_the_items).await?;
        let first_item = basket[0].id.clone();
        let mut query = self.query(&chosen, &items, basket, &options).await?;
        let source = self.admit(&chosen, &query, cost(items.len(), slots.len(), limit, max_price.is_some())).await?;
        let budget = max_price.map(|total| query.restrict_to_total(total)).transpose().map_err(QueryError::Invalid)?;

        let outfits = self.catalog.looks_with(&first_item, MAX_OWN_OUTFITS).await?;
        let looks = query.looks(&source, LookOptions { slots, limit, budget, outfits }, &self.presenter).await?;
        Ok(Looks { model: chosen.number, trained: chosen.is_trained(), looks, skipped, warnings })
    }
}

fn cost(items: usize, slots: usize, limit: usize, has_budget: bool) -> Cost {
    let slots = if slots == 0 { USUAL_SLOTS } else { slots };
    let searches = if has_budget { 4 * slots } else { slots };
    // Each look scores each slot's candidates against the pieces before it.
    Cost { searches, pairs_scored: limit * slots * (slots + items) * CANDIDATES_IN_SLOT, ..Cost::default() }
}
