//! Checks a request against the limits and the catalog, and finds its model.

use std::sync::Arc;
use std::time::Duration;

use goeswith_events::{Category, ModelNumber};
use goeswith_model::Model;
use goeswith_model::ranking::filter;

use super::categories::ResolvedCategories;
use super::cost::Cost;
use super::{MAX_LISTED, QueryError, QueryOptions, Recommender, require_within};

const MAX_EXCLUDED: usize = 1000;
const MAX_SAME: usize = 32;
const PREVIEW_TIMEOUT: Duration = Duration::from_secs(20);

/// The model that answers a request.
pub struct ChosenModel {
    pub number: ModelNumber,
    pub model: Arc<Model>,
    is_live: bool,
    /// Its index holds every change up to this one. `None` while that cannot answer, and for a preview.
    pub reached: Option<i64>,
}

impl ChosenModel {
    pub fn is_trained(&self) -> bool {
        self.number != ModelNumber::UNTRAINED
    }
}

pub struct CheckedRequest {
    pub chosen: ChosenModel,
    /// As the catalog spells them.
    pub categories: Vec<Category>,
    pub warnings: Vec<String>,
}

impl Recommender {
    pub(super) async fn check(
        &self,
        categories: &[Category],
        options: &QueryOptions,
    ) -> Result<CheckedRequest, QueryError> {
        require_within("categories", categories.len(), 0..=MAX_LISTED)?;
        require_within("exclude", options.exclude.len(), 0..=MAX_EXCLUDED)?;
        require_within("same", options.same.len(), 0..=MAX_SAME)?;
        let mut least_cost = Cost { searches: categories.len().max(1), ..Cost::default() };
        least_cost.add_conditions(&filter::conditions(&options.filter).map_err(QueryError::Invalid)?);
        least_cost.require_within_limit()?;
        let ResolvedCategories { categories, mut warnings } = self.categories_named(categories).await?;
        warnings.extend(options.warning());
        Ok(CheckedRequest { chosen: self.choose_model(options.model).await?, categories, warnings })
    }

    /// The model that a request names, or else the live one.
    pub(super) async fn choose_model(&self, named: Option<ModelNumber>) -> Result<ChosenModel, QueryError> {
        let meta = self.meta().await?;
        let number = named.unwrap_or(meta.live);
        let is_live = number == meta.live;
        if !is_live && !self.catalog.model(number).await?.is_some_and(|record| record.has_file) {
            return Err(QueryError::Invalid(format!(
                "model: {number} was never fitted or has been pruned, see /v1/models"
            )));
        }
        let reached = (is_live && meta.is_ready).then_some(meta.live_reached);
        Ok(ChosenModel { number, model: self.inference.model(number).await?, is_live, reached })
    }

    /// For a preview, it has the indexer follow that model beside the live one, and waits a while for it to catch up.
    pub(super) async fn require_index(&self, chosen: &ChosenModel) -> Result<(), QueryError> {
        if chosen.is_live {
            return chosen.reached.map(drop).ok_or(QueryError::NotReady);
        }
        let mut watcher = self.catalog.watch();
        self.catalog.preview(chosen.number).await?;
        let caught_up = async {
            while !self.catalog.index_progress(chosen.number).await?.is_some_and(|progress| progress.is_ready()) {
                watcher.changed().await;
            }
            Ok(())
        };
        tokio::time::timeout(PREVIEW_TIMEOUT, caught_up).await.unwrap_or(Err(QueryError::NotReady))
    }
}
