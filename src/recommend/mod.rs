//! The query logic: what goes with these items, and how well do these pairs go together.

mod categories;
mod cost;
pub mod filter;
mod looks;
mod matches;
mod query;
mod request;
mod rules;
mod scores;
mod upload;

use std::collections::{BTreeSet, HashMap};
use std::ops::RangeInclusive;
use std::sync::Arc;

pub use request::{
    Look, Looks, LooksRequest, Match, Matches, MatchesRequest, PhotoMatches, Rules, Scores, ScoresRequest, Skipped,
    Unusable,
};

use self::cost::Scheduler;
use crate::catalog::{Catalog, EncodedItem, ItemState, Library, Lineup, ModelNumber};
use crate::event::attributes::{leaf, set_leaf};
use crate::event::{Attributes, ItemId};
use crate::fault::Fault;
use crate::gate::Full;
use crate::index::{Condition, Index, Point, Search};
use crate::model::Model;
use crate::workers::Workers;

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
    Full(#[from] Full),
    #[error(transparent)]
    Fault(#[from] Fault),
}

fn require_within(field: &str, count: usize, allowed: RangeInclusive<usize>) -> Result<(), QueryError> {
    let problem = || format!("{field}: got {count}, expected {} to {}", allowed.start(), allowed.end());
    if allowed.contains(&count) { Ok(()) } else { Err(QueryError::Invalid(problem())) }
}

#[derive(Clone)]
pub struct Recommender {
    catalog: Catalog,
    index: Arc<dyn Index>,
    library: Library,
    public_attributes: Arc<[String]>,
    pinned: Option<ModelNumber>,
    silhouettes: Arc<looks::Silhouettes>,
    uploads: Arc<upload::Uploads>,
    scheduler: Arc<Scheduler>,
    is_for_shoppers: bool,
}

impl Recommender {
    pub fn new(
        catalog: &Catalog,
        index: Arc<dyn Index>,
        library: &Library,
        public_attributes: &[String],
    ) -> Result<Self, Fault> {
        Ok(Self {
            catalog: catalog.clone(),
            index,
            library: library.clone(),
            public_attributes: public_attributes.into(),
            pinned: None,
            silhouettes: Arc::default(),
            uploads: Arc::default(),
            scheduler: Arc::new(Scheduler::new()?),
            is_for_shoppers: false,
        })
    }

    /// For an index that the catalog does not track, and that is complete for `model`.
    pub fn pinned_to(self, model: ModelNumber) -> Self {
        Self { pinned: Some(model), ..self }
    }

    /// Its replies tell nothing of an inactive item, or of why a photo failed.
    pub fn for_shoppers(self) -> Self {
        Self { is_for_shoppers: true, ..self }
    }

    async fn lineup(&self) -> Result<Lineup, Fault> {
        let lineup = self.catalog.lineup().await?;
        Ok(self.pinned.map_or(lineup, |live| Lineup { live, is_ready: true, ..lineup }))
    }

    /// Whether a query would be answered now.
    pub async fn probe(&self) -> Result<(), QueryError> {
        let lineup = self.catalog.lineup().await?;
        if !lineup.is_ready {
            return Err(QueryError::NotReady);
        }
        let style = vec![0.0; self.library.model(lineup.live).await?.shape().style];
        let conditions = vec![Condition::Points(vec![uuid::Uuid::nil()])];
        Ok(self.index.search(lineup.live, Search { style, conditions, limit: 1 }).await.map(drop)?)
    }

    /// Only the attributes on the allow-list.
    pub fn public(&self, attributes: &Attributes) -> Attributes {
        let mut public = Attributes::new();
        for dotted in self.public_attributes.iter() {
            let path: Vec<&str> = dotted.split('.').collect();
            leaf(attributes, dotted).into_iter().for_each(|value| set_leaf(&mut public, &path, value.clone()));
        }
        public
    }

    /// The model that a request names, or else the live one.
    async fn choose(
        &self,
        lineup: &Lineup,
        named: Option<ModelNumber>,
    ) -> Result<(ModelNumber, Arc<Model>), QueryError> {
        let number = named.unwrap_or(lineup.live);
        if number != lineup.live && !self.catalog.model(number).await?.is_some_and(|record| record.has_file) {
            return Err(QueryError::Invalid(format!(
                "model: {number} was never fitted or has been pruned, see /v1/models"
            )));
        }
        Ok((number, self.library.model(number).await?))
    }

    /// Embeds the items from the catalog, which also knows those that are inactive or not yet indexed.
    ///
    /// The `hidden` ones count as unknown.
    async fn look_up(
        &self,
        number: ModelNumber,
        model: &Arc<Model>,
        ids: BTreeSet<&ItemId>,
        hidden: &[String],
        workers: &Workers,
    ) -> Result<(HashMap<ItemId, Point>, Vec<Skipped>), Fault> {
        let mut items = self.catalog.encoded_items(&Vec::from_iter(ids.iter().copied())).await?;
        items.retain(|item| item.present && !hidden.iter().any(|id| id == item.id.as_str()));
        self.library.prepare(number, model, items.iter_mut().collect()).await?;
        let model = model.clone();
        let points = workers.run(move || {
            let embeddings = model.embed(&Vec::from_iter(items.iter().map(Into::into)))?;
            let point = |(item, embedding): (EncodedItem, _)| {
                (item.id, Point { category: item.category, attributes: item.attributes, embedding })
            };
            candle_core::Result::Ok(items.into_iter().zip(embeddings).map(point).collect::<HashMap<_, _>>())
        });
        let points = points.await??;
        let mut skipped = Vec::new();
        for id in ids.into_iter().filter(|&id| !points.contains_key(id)) {
            let item = self.catalog.item(id).await?.filter(|item| item.active || !self.is_for_shoppers);
            let (state, reason) = match item {
                None => (Unusable::Unknown, "the catalog has no such item".to_owned()),
                Some(item) => {
                    let state = if item.state == ItemState::Failed { Unusable::Failed } else { Unusable::Pending };
                    let reason = if self.is_for_shoppers { item.public_reason() } else { item.reason };
                    (state, reason.unwrap_or_else(|| "its photo is not encoded yet".to_owned()))
                }
            };
            skipped.push(Skipped { id: id.clone(), state, reason });
        }
        Ok((points, skipped))
    }
}
