//! What goes with some items.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use super::categories::ResolvedCategories;
use super::cost::Cost;
use super::query::Query;
use super::{MAX_LISTED, Matches, MatchesRequest, QueryError, Recommender, Skipped, filter, require_within, rules};
use crate::catalog::ModelNumber;
use crate::event::Category;
use crate::index::{Condition, Hit, Point};
use crate::model::Model;

const DEFAULT_LIMIT: usize = 10;
const MAX_LIMIT: usize = 500;
const MAX_EXCLUDED: usize = 1000;
const MAX_SAME: usize = 32;
const PREVIEW_PATIENCE: Duration = Duration::from_secs(20);

/// A request that has been checked, and its model.
pub struct Asked<'a> {
    pub request: &'a MatchesRequest,
    pub number: ModelNumber,
    pub model: Arc<Model>,
    pub categories: Vec<Category>,
    pub warnings: Vec<String>,
    is_live: bool,
    is_ready: bool,
    filter: Vec<Condition>,
}

impl Recommender {
    pub async fn matches(&self, request: MatchesRequest) -> Result<Matches, QueryError> {
        require_within("items", request.items.len(), 1..=MAX_LISTED)?;
        let asked = self.check(&request).await?;
        let (basket, skipped) = self.basket(&asked, !request.same.is_empty()).await?;
        self.answer(asked, &Vec::from_iter(basket.iter().map(|hit| &hit.point)), skipped).await
    }

    pub(super) async fn check<'a>(&self, request: &'a MatchesRequest) -> Result<Asked<'a>, QueryError> {
        require_within("limit", request.limit.unwrap_or(DEFAULT_LIMIT), 1..=MAX_LIMIT)?;
        require_within("categories", request.categories.len(), 0..=MAX_LISTED)?;
        require_within("exclude", request.exclude.len(), 0..=MAX_EXCLUDED)?;
        require_within("same", request.same.len(), 0..=MAX_SAME)?;
        let filter = filter::conditions(&request.filter).map_err(QueryError::Invalid)?;
        let mut least = Cost { searches: request.categories.len().max(1), ..Cost::default() };
        least.add_conditions(&filter);
        least.require_within_limit()?;
        let ResolvedCategories { categories, mut warnings } = self.categories_named(&request.categories).await?;
        warnings.extend(rules::warning(request));
        let lineup = self.lineup().await?;
        let (number, model) = self.choose(&lineup, request.model).await?;
        Ok(Asked {
            request,
            number,
            model,
            categories,
            warnings,
            is_live: number == lineup.live,
            is_ready: lineup.is_ready,
            filter,
        })
    }

    /// The request's usable items, of which there is at least one, and the others.
    ///
    /// A past product's page may still ask for matches, but not for a reply that `reveals_attributes` of that product.
    pub(super) async fn basket(
        &self,
        asked: &Asked<'_>,
        reveals_attributes: bool,
    ) -> Result<(Vec<Hit>, Vec<Skipped>), QueryError> {
        let items = &asked.request.items;
        let hidden = match self.is_for_shoppers && reveals_attributes {
            true => self.catalog.inactive_among(&Vec::from_iter(items)).await?,
            false => Vec::new(),
        };
        let found = self.look_up(asked.number, &asked.model, items.iter().collect(), &hidden, &self.scheduler.ordinary);
        let (mut points, skipped) = found.await?;
        let basket =
            Vec::from_iter(items.iter().filter_map(|id| Some(Hit { point: points.remove(id)?, id: id.clone() })));
        if basket.is_empty() { Err(QueryError::Unusable(skipped)) } else { Ok((basket, skipped)) }
    }

    /// Waits for its turn if it is costly. `cost` is that of its work, to which this adds its conditions.
    pub(super) async fn query(
        &self,
        asked: Asked<'_>,
        basket: &[&Point],
        mut cost: Cost,
    ) -> Result<Query<'_>, QueryError> {
        let Asked { request, number, model, is_live, is_ready, filter: mut conditions, .. } = asked;
        if !is_live {
            self.wait_for_preview(number).await?;
        } else if !is_ready {
            return Err(QueryError::NotReady);
        }
        conditions.extend(rules::conditions(request, basket).map_err(QueryError::Invalid)?);
        cost.add_conditions(&conditions);
        let permit = self.scheduler.admit(&cost).await?;
        let basket = basket.iter().map(|point| point.embedding.clone()).collect();
        let one_for_each_group = rules::applies(request, request.rules.group, "group");
        Ok(Query { recommender: self, permit, number, model, basket, conditions, one_for_each_group, further: 0 })
    }

    /// The categories that are worn with the `basket`'s.
    pub(super) async fn complements(&self, model: &Model, basket: &[&Point]) -> Result<Vec<Category>, QueryError> {
        let worn: BTreeSet<_> = basket.iter().map(|point| &point.category).collect();
        Ok(model.complements(&worn, self.catalog.categories().await?))
    }

    pub(super) async fn answer(
        &self,
        mut asked: Asked<'_>,
        basket: &[&Point],
        skipped: Vec<Skipped>,
    ) -> Result<Matches, QueryError> {
        let (request, number) = (asked.request, asked.number);
        let limit = request.limit.unwrap_or(DEFAULT_LIMIT);
        let warnings = std::mem::take(&mut asked.warnings);
        let is_default = asked.categories.is_empty();
        let categories =
            if is_default { self.complements(&asked.model, basket).await? } else { asked.categories.clone() };
        let searches = categories.len().min(MAX_LISTED);
        let cost = Cost {
            searches,
            default_searches: if is_default { searches } else { 0 },
            pairs_scored: basket.len() * (16 * searches + 2 * limit),
            ..Cost::default()
        };
        let mut query = self.query(asked, basket, cost).await?;
        query.set_rerank_depth(searches);
        let best = query.best(&categories, limit).await?;
        let matches = best.iter().map(|found| query.shown(&found.hit, found.score)).collect();
        Ok(Matches { model: number, trained: number != ModelNumber::UNTRAINED, matches, skipped, warnings })
    }

    /// Has the indexer follow `model` beside the live one, and waits a while for it to catch up.
    async fn wait_for_preview(&self, model: ModelNumber) -> Result<(), QueryError> {
        let mut watcher = self.catalog.watch();
        self.catalog.preview(model).await?;
        let caught_up = async {
            while !self.catalog.index_progress(model).await?.is_some_and(|progress| progress.is_ready()) {
                watcher.changed().await;
            }
            Ok(())
        };
        tokio::time::timeout(PREVIEW_PATIENCE, caught_up).await.unwrap_or(Err(QueryError::NotReady))
    }
}
