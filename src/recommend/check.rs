//! Checks a request against the limits and the catalog, and finds its model.

use std::sync::Arc;
use std::time::Duration;

use goeswith_events::{Category, Hit, ItemId, ModelNumber, filter, markets};
use goeswith_model::ranking::Query;
use goeswith_model::{Model, Steering};

use super::categories::ResolvedCategories;
use super::cost::Cost;
use super::{Audience, MAX_LISTED, QueryError, QueryOptions, Recommender, require_within};
use crate::catalog::CatalogMeta;
use crate::fault::Fault;

const MAX_EXCLUDED: usize = 1000;
const MAX_SAME: usize = 32;
const MAX_TEXT_CHARS: usize = 200;
const NO_STEERING: &str = "text was ignored, since this model does not read SigLIP 2. One that does is fitted \
    once the photos are encoded, if vision.backbones has siglip2 and training.method is not sc_gan.";
const PREVIEW_TIMEOUT: Duration = Duration::from_secs(20);

/// The model that answers a request.
pub struct ChosenModel {
    pub number: ModelNumber,
    pub model: Arc<Model>,
    is_live: bool,
    pub meta: CatalogMeta,
    /// Its index holds every change up to this one. `None` while that cannot answer, and for a preview.
    pub reached: Option<i64>,
}

impl ChosenModel {
    pub fn is_trained(&self) -> bool {
        self.model.is_trained()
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
        require_within("text", options.text.as_ref().map_or(0, |text| text.chars().count()), 0..=MAX_TEXT_CHARS)?;
        options.market.as_deref().map(markets::check_name).transpose().map_err(QueryError::Invalid)?;
        let mut least_cost = Cost { searches: categories.len().max(1), ..Cost::default() };
        least_cost.add_conditions(&filter::conditions(&options.filter).map_err(QueryError::Invalid)?);
        least_cost.require_within_limit()?;
        let ResolvedCategories { categories, mut warnings } = self.categories_named(categories).await?;
        warnings.extend(options.warning());
        let chosen = self.choose_model(options.model).await?;
        if steering_text(options).is_some() && chosen.model.steering.is_none() {
            warnings.push(NO_STEERING.to_owned());
        }
        Ok(CheckedRequest { chosen, categories, warnings })
    }

    /// Runs the restrict stage.
    pub(super) async fn query(
        &self,
        chosen: &ChosenModel,
        requested: &[ItemId],
        basket: Vec<Hit>,
        options: &QueryOptions,
    ) -> Result<Query, QueryError> {
        let shop = self.shop.get(&self.catalog, &chosen.meta).await?;
        // Where the request names an item by its handle, SKU or variant id, that item is left out too.
        let mut requested = requested.to_vec();
        requested.extend(Vec::from_iter(basket.iter().map(|hit| hit.id.clone()).filter(|id| !requested.contains(id))));
        let excluded = self.catalog.items_named(&Vec::from_iter(&options.exclude), false).await?;
        for (name, items) in excluded {
            requested.extend(items.into_iter().map(|item| item.id).filter(|id| *id != name));
        }
        let mut query =
            Query::new(chosen.model.clone(), shop, &requested, basket, options).map_err(QueryError::Invalid)?;
        if let Some(text) = steering_text(options)
            && chosen.model.steering.is_some()
        {
            // A text that is not cached takes a core for some tens of milliseconds.
            let _permit = self.scheduler.texts.acquire().await?;
            let vector = self.inference.text_vector(Steering::prompt(text), &self.scheduler.low_priority).await?;
            query.steer(vector).map_err(Fault::from)?;
        }
        Ok(query)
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
        Ok(ChosenModel { number, model: self.inference.model(number).await?, is_live, meta, reached })
    }

    /// For a preview, it has the indexer follow that model beside the live one, and waits a while for it to catch up.
    pub(super) async fn require_index(&self, chosen: &ChosenModel) -> Result<(), QueryError> {
        if chosen.is_live {
            return chosen.reached.map(drop).ok_or(QueryError::NotReady);
        }
        let is_tested = chosen.meta.tested == Some(chosen.number);
        let is_ready = async || {
            let progress = self.catalog.index_progress(chosen.number).await?;
            Ok::<_, QueryError>(progress.is_some_and(|progress| progress.is_ready()))
        };
        // A shopper waits for no index, and has none built.
        if self.audience == Audience::Public {
            return if is_tested && is_ready().await? { Ok(()) } else { Err(QueryError::NotReady) };
        }
        let mut watcher = self.catalog.watch();
        if !is_tested {
            self.catalog.preview(chosen.number).await?;
        }
        let caught_up = async {
            while !is_ready().await? {
                watcher.changed().await;
            }
            Ok(())
        };
        tokio::time::timeout(PREVIEW_TIMEOUT, caught_up).await.unwrap_or(Err(QueryError::NotReady))
    }
}

fn steering_text(options: &QueryOptions) -> Option<&str> {
    options.text.as_deref().filter(|text| !text.trim().is_empty())
}
