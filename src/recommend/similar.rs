//! What could take an item's place.

use super::check::CheckedRequest;
use super::cost::Cost;
use super::matches::DEFAULT_LIMIT;
use super::{MAX_LISTED, Matches, MatchesRequest, QueryError, Recommender, require_within};

impl Recommender {
    pub async fn similar(&self, request: MatchesRequest) -> Result<Matches, QueryError> {
        require_within("items", request.items.len(), 1..=MAX_LISTED)?;
        let CheckedRequest { chosen, categories, warnings } = self.check_matches(&request).await?;
        // What looks like an embargoed item would give it away.
        let reveals_the_items = true;
        let (basket, skipped) = self.basket(&chosen, &request.items, reveals_the_items).await?;
        let limit = request.limit.unwrap_or(DEFAULT_LIMIT);
        let cost = Cost { searches: 2, pairs_scored: 2 * limit * basket.len(), ..Cost::default() };
        let query = self.query(&chosen, &request.items, basket, &request.options).await?;
        let source = self.admit(&chosen, &query, cost).await?;
        let matches = query.similar(&source, &categories, limit, &self.presenter).await?;
        Ok(Matches { model: chosen.number, trained: chosen.is_trained(), matches, skipped, warnings })
    }
}
