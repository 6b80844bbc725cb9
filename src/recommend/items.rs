//! The resolve stage's source: a request's items, from the catalog and the index.

use std::collections::{BTreeSet, HashMap};

use goeswith_events::{Hit, ItemId, Point, point_id};
use goeswith_model::Item;
use goeswith_model::ranking::Executor;
use goeswith_model::ranking::resolve::{self, ItemSource};

use super::check::ChosenModel;
use super::{QueryError, Recommender, Skipped, Unusable};
use crate::catalog::{EncodedItem, ItemState};
use crate::fault::{Fault, Result};
use crate::workers::Workers;

struct CatalogItems<'a> {
    recommender: &'a Recommender,
    chosen: &'a ChosenModel,
    workers: &'a Workers,
    /// Those of the request's items that may be used.
    usable: &'a HashMap<ItemId, EncodedItem>,
}

impl Executor for CatalogItems<'_> {
    type Error = Fault;

    async fn compute<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> goeswith_model::Result<T> + Send + 'static,
    ) -> Result<T> {
        Ok(self.workers.run(work).await??)
    }
}

impl ItemSource for CatalogItems<'_> {
    async fn indexed(&self, ids: &[&ItemId]) -> Result<Vec<Hit>> {
        let Some(reached) = self.chosen.reached else { return Ok(Vec::new()) };
        let is_current = |id: &&ItemId| self.usable.get(*id).is_some_and(|item| item.active && item.change <= reached);
        let point_ids = Vec::from_iter(ids.iter().copied().filter(is_current).map(point_id));
        if point_ids.is_empty() {
            return Ok(Vec::new());
        }
        Ok(self.recommender.index.points(self.chosen.number, &point_ids).await?)
    }

    async fn encoded(&self, ids: &[&ItemId]) -> Result<Vec<Item>> {
        self.recommender.inference.items(self.chosen.number, &self.chosen.model, ids).await
    }
}

impl Recommender {
    /// The request's usable items in their order, of which there is at least one, and the others.
    ///
    /// A past product's page may still ask for matches, but not for a reply that `reveals_attributes` of that product.
    pub(super) async fn basket(
        &self,
        chosen: &ChosenModel,
        items: &[ItemId],
        reveals_attributes: bool,
    ) -> Result<(Vec<Hit>, Vec<Skipped>), QueryError> {
        let hides_inactive = self.is_for_shoppers && reveals_attributes;
        let resolved = self.resolve(chosen, items.iter().collect(), hides_inactive, &self.scheduler.ordinary);
        let (mut points, skipped) = resolved.await?;
        let basket =
            Vec::from_iter(items.iter().filter_map(|id| Some(Hit { point: points.remove(id)?, id: id.clone() })));
        if basket.is_empty() { Err(QueryError::Unusable(skipped)) } else { Ok((basket, skipped)) }
    }

    /// The points of the items that can be used, and why each other cannot.
    pub(super) async fn resolve(
        &self,
        chosen: &ChosenModel,
        ids: BTreeSet<&ItemId>,
        hides_inactive: bool,
        workers: &Workers,
    ) -> Result<(HashMap<ItemId, Point>, Vec<Skipped>)> {
        let mut encoded = self.catalog.encoded_items(&Vec::from_iter(ids.iter().copied())).await?;
        encoded.retain(|item| item.present && (item.active || !hides_inactive));
        let usable: HashMap<_, _> = encoded.into_iter().map(|item| (item.id.clone(), item)).collect();
        let source = CatalogItems { recommender: self, chosen, workers, usable: &usable };
        let points = resolve::items(&source, &chosen.model, &Vec::from_iter(usable.keys())).await?;
        let mut skipped = Vec::new();
        for id in ids {
            if !points.contains_key(id) {
                skipped.push(self.why_unusable(id).await?);
            }
        }
        Ok((points, skipped))
    }

    async fn why_unusable(&self, id: &ItemId) -> Result<Skipped> {
        let id = id.clone();
        let Some(item) = self.catalog.item(&id).await?.filter(|item| item.active || !self.is_for_shoppers) else {
            return Ok(Skipped { id, state: Unusable::Unknown, reason: "the catalog has no such item".to_owned() });
        };
        let state = if item.state == ItemState::Failed { Unusable::Failed } else { Unusable::Pending };
        let reason = if self.is_for_shoppers { item.public_reason() } else { item.reason };
        Ok(Skipped { id, state, reason: reason.unwrap_or_else(|| "its photo is not encoded yet".to_owned()) })
    }
}
