//! The resolve stage's source: a request's items, from the catalog and the index.

use std::collections::{BTreeSet, HashMap};

use goeswith_events::{Hit, ItemId, point_id};
use goeswith_model::Item;
use goeswith_model::ranking::Executor;
use goeswith_model::ranking::resolve::{self, ItemSource};

use super::check::ChosenModel;
use super::{Audience, QueryError, Recommender, Skipped, Unusable};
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
        let hides_inactive =
            self.audience == Audience::Public || (self.audience == Audience::Shop && reveals_attributes);
        let resolved = self.resolve(chosen, items.iter().collect(), hides_inactive, &self.scheduler.ordinary);
        let (mut hits, skipped) = resolved.await?;
        let mut seen = BTreeSet::new();
        let basket =
            Vec::from_iter(items.iter().filter_map(|name| hits.remove(name)).filter(|hit| seen.insert(hit.id.clone())));
        if basket.is_empty() { Err(QueryError::Unusable(skipped)) } else { Ok((basket, skipped)) }
    }

    /// The item of each name that can be used, and why each other cannot.
    pub(super) async fn resolve(
        &self,
        chosen: &ChosenModel,
        names: BTreeSet<&ItemId>,
        hides_inactive: bool,
        workers: &Workers,
    ) -> Result<(HashMap<ItemId, Hit>, Vec<Skipped>)> {
        let mut usable = self.usable(&Vec::from_iter(names.iter().copied()), hides_inactive).await?;
        // Most requests name their items by id, and need no second look.
        let others = Vec::from_iter(names.iter().filter(|name| !usable.contains_key(**name)).map(|&name| name.clone()));
        let ids = self.catalog.ids_for(&others, hides_inactive).await?;
        let id_of = HashMap::<&ItemId, &ItemId>::from_iter(others.iter().zip(&ids).filter(|(name, id)| name != id));
        if !id_of.is_empty() {
            usable.extend(
                self.usable(&Vec::from_iter(BTreeSet::from_iter(id_of.values().copied())), hides_inactive).await?,
            );
        }
        let source = CatalogItems { recommender: self, chosen, workers, usable: &usable };
        let points = resolve::items(&source, &chosen.model, &Vec::from_iter(usable.keys())).await?;
        let mut hits = HashMap::new();
        let mut skipped = Vec::new();
        for name in names {
            let id = id_of.get(name).copied().unwrap_or(name);
            match points.get(id) {
                Some(point) => drop(hits.insert(name.clone(), Hit { id: id.clone(), point: point.clone() })),
                None => skipped.push(Skipped { id: name.clone(), ..self.why_unusable(id).await? }),
            }
        }
        Ok((hits, skipped))
    }

    async fn usable(&self, ids: &[&ItemId], hides_inactive: bool) -> Result<HashMap<ItemId, EncodedItem>> {
        let mut encoded = self.catalog.encoded_items(ids).await?;
        encoded.retain(|item| item.present && (item.active || !hides_inactive));
        Ok(encoded.into_iter().map(|item| (item.id.clone(), item)).collect())
    }

    async fn why_unusable(&self, id: &ItemId) -> Result<Skipped> {
        let id = id.clone();
        let is_operator = self.audience == Audience::Operator;
        let Some(item) = self.catalog.item(&id).await?.filter(|item| item.active || is_operator) else {
            return Ok(Skipped { id, state: Unusable::Unknown, reason: "the catalog has no such item".to_owned() });
        };
        let state = if item.state == ItemState::Failed { Unusable::Failed } else { Unusable::Pending };
        let reason = if is_operator { item.reason } else { item.public_reason() };
        Ok(Skipped { id, state, reason: reason.unwrap_or_else(|| "its photo is not encoded yet".to_owned()) })
    }
}
