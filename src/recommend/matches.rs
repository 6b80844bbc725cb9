//! What goes with some items.

use goeswith_events::Hit;
use goeswith_model::ranking::MAX_SEARCHES;

use super::check::CheckedRequest;
use super::cost::Cost;
use super::{MAX_LISTED, Matches, MatchesRequest, QueryError, Recommender, Skipped, require_within};

pub(super) const DEFAULT_LIMIT: usize = 10;
const MAX_LIMIT: usize = 500;
/// A search is reckoned to score two candidates for each match, and this many more.
const EXTRA_PAIRS_IN_SEARCH: usize = 16;

impl Recommender {
    pub async fn matches(&self, request: MatchesRequest) -> Result<Matches, QueryError> {
        require_within("items", request.items.len(), 1..=MAX_LISTED)?;
        let checked = self.check_matches(&request).await?;
        let (basket, skipped) = self.basket(&checked.chosen, &request.items, !request.options.same.is_empty()).await?;
        self.rank_matches(&request, checked, basket, skipped).await
    }

    pub(super) async fn check_matches(&self, request: &MatchesRequest) -> Result<CheckedRequest, QueryError> {
        require_within("limit", request.limit.unwrap_or(DEFAULT_LIMIT), 1..=MAX_LIMIT)?;
        self.check(&request.categories, &request.options).await
    }

    /// Runs every stage after resolve.
    pub(super) async fn rank_matches(
        &self,
        request: &MatchesRequest,
        CheckedRequest { chosen, categories, warnings }: CheckedRequest,
        basket: Vec<Hit>,
        skipped: Vec<Skipped>,
    ) -> Result<Matches, QueryError> {
        let limit = request.limit.unwrap_or(DEFAULT_LIMIT);
        let basket_size = basket.len();
        let query = self.query(&chosen, &request.items, basket, &request.options).await?;
        let is_default = categories.is_empty();
        let searches = if is_default { query.default_searches() } else { categories.len().min(MAX_SEARCHES) };
        let cost = Cost {
            searches,
            default_searches: if is_default { searches } else { 0 },
            pairs_scored: basket_size * (EXTRA_PAIRS_IN_SEARCH * searches + 2 * limit),
            ..Cost::default()
        };
        let source = self.admit(&chosen, &query, cost).await?;
        let matches = query.matches(&source, &categories, limit, &self.presenter).await?;
        Ok(Matches { model: chosen.number, trained: chosen.is_trained(), matches, skipped, warnings })
    }
}
