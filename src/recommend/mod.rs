//! Answers queries: checks a request, finds its model, and runs the ranking stages on the catalog and the index.

mod categories;
mod check;
mod cost;
mod curation;
mod items;
mod looks;
mod matches;
mod photo;
mod placement;
mod points;
mod request;
mod scores;
mod shop;
mod similar;

use std::ops::RangeInclusive;
use std::sync::Arc;

use goeswith_events::{Attributes, Condition, ModelNumber, Search};
use goeswith_index::Index;
use goeswith_model::ranking::present::Presenter;
pub use goeswith_model::ranking::present::{Look, Match, Reason};
pub use goeswith_model::ranking::{QueryOptions, Rules};
pub use placement::{Placement, PlacementRequest, Shows};
pub use request::{
    Looks, LooksRequest, Matches, MatchesRequest, PhotoMatches, Scores, ScoresRequest, Skipped, Unusable,
};

use self::cost::Scheduler;
use self::curation::CurationInForce;
use self::photo::PhotoLimits;
use self::shop::ShopCache;
use crate::catalog::{Catalog, CatalogMeta};
use crate::config::{CategoryRules, Settings};
use crate::fault::Fault;
use crate::inference::Inference;
use crate::limit::Overloaded;

const MAX_LISTED: usize = 100;

#[derive(Debug, thiserror::Error)]
pub enum QueryError {
    #[error("{0}")]
    Invalid(String),
    /// None of the items, of which there is at least one, can be used.
    #[error("no item can be used")]
    Unusable(Vec<Skipped>),
    #[error("the index is being built")]
    NotReady,
    #[error(transparent)]
    Overloaded(#[from] Overloaded),
    #[error(transparent)]
    Fault(#[from] Fault),
}

impl From<goeswith_index::Error> for QueryError {
    fn from(error: goeswith_index::Error) -> Self {
        Self::Fault(error.into())
    }
}

fn require_within(field: &str, count: usize, allowed: RangeInclusive<usize>) -> Result<(), QueryError> {
    let problem = || format!("{field}: got {count}, expected {} to {}", allowed.start(), allowed.end());
    if allowed.contains(&count) { Ok(()) } else { Err(QueryError::Invalid(problem())) }
}

#[derive(Clone)]
pub struct Recommender {
    catalog: Catalog,
    index: Arc<dyn Index>,
    inference: Inference,
    presenter: Presenter,
    category_rules: Arc<CategoryRules>,
    /// A model, and the last change that its index holds.
    pinned: Option<(ModelNumber, i64)>,
    shop: Arc<ShopCache>,
    photo_limits: Arc<PhotoLimits>,
    scheduler: Arc<Scheduler>,
    audience: Audience,
}

/// Whom replies are for.
#[derive(Clone, Copy, PartialEq)]
enum Audience {
    Operator,
    /// The shop's own back end. It may ask about an inactive item, but learns nothing of it or of why a photo failed.
    Shop,
    /// Anyone. An inactive item is as if it did not exist.
    Public,
}

impl Recommender {
    pub fn new(
        catalog: &Catalog,
        index: Arc<dyn Index>,
        inference: &Inference,
        settings: &Settings,
    ) -> Result<Self, Fault> {
        Ok(Self {
            catalog: catalog.clone(),
            index,
            inference: inference.clone(),
            presenter: Presenter::new(&settings.http.attributes),
            category_rules: Arc::new(settings.categories.clone()),
            pinned: None,
            shop: Arc::default(),
            photo_limits: Arc::default(),
            scheduler: Arc::new(Scheduler::new()?),
            audience: Audience::Operator,
        })
    }

    /// For an index that the catalog does not track, and that has `model`'s points up to the change `reached`.
    pub fn pinned_to(self, model: ModelNumber, reached: i64) -> Self {
        Self { pinned: Some((model, reached)), ..self }
    }

    pub fn for_shoppers(self) -> Self {
        Self { audience: Audience::Shop, ..self }
    }

    /// It has connections and threads of its own, so that strangers' queries wait only for each other.
    pub fn for_the_public(self, catalog: &Catalog) -> Result<Self, Fault> {
        Ok(Self {
            catalog: catalog.clone(),
            scheduler: Arc::new(Scheduler::new()?),
            audience: Audience::Public,
            ..self
        })
    }

    /// It differs whenever a reply may, except that a large shop's pairs may lag by some seconds.
    pub async fn version(&self) -> Result<Version, Fault> {
        let meta = self.meta().await?;
        Ok(Version { meta, curation: self.shop.curation(&self.catalog, &meta).await? })
    }

    async fn meta(&self) -> Result<CatalogMeta, Fault> {
        let meta = self.catalog.meta().await?;
        Ok(self.pinned.map_or(meta, |(live, live_reached)| CatalogMeta { live, live_reached, is_ready: true, ..meta }))
    }

    /// Whether a query would be answered now.
    pub async fn probe(&self) -> Result<(), QueryError> {
        let meta = self.catalog.meta().await?;
        if !meta.is_ready {
            return Err(QueryError::NotReady);
        }
        let style = vec![0.0; self.inference.model(meta.live).await?.shape().style];
        let conditions = vec![Condition::Points(vec![uuid::Uuid::nil()])];
        Ok(self.index.search(meta.live, Search { style, conditions, limit: 1 }).await.map(drop)?)
    }

    /// Only the attributes on the allow-list.
    pub fn public(&self, attributes: &Attributes) -> Attributes {
        self.presenter.public(attributes)
    }
}

pub struct Version {
    pub meta: CatalogMeta,
    curation: Arc<CurationInForce>,
}

impl PartialEq for Version {
    fn eq(&self, other: &Self) -> bool {
        self.meta == other.meta && Arc::ptr_eq(&self.curation, &other.curation)
    }
}
