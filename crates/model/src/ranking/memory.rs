//! Points in memory, in place of an index.

use std::collections::HashMap;

use goeswith_events::attributes::Traits;
use goeswith_events::{Condition, Embedding, Hit, ItemId, Payload, Search, point_id};
use uuid::Uuid;

use super::Executor;
use super::resolve::ItemSource;
use super::retrieve::PointSource;
use crate::{Error, Item, Model, Result};

/// It never waits, and does its arithmetic on the calling thread.
pub struct MemorySource<'a> {
    model: &'a Model,
    entries: Vec<Entry<'a>>,
    by_id: HashMap<&'a ItemId, usize>,
}

struct Entry<'a> {
    hit: &'a Hit,
    point_id: Uuid,
    traits: Traits,
}

impl Entry<'_> {
    fn meets(&self, conditions: &[Condition]) -> bool {
        let point = &self.hit.point;
        let payload = Payload {
            point_id: self.point_id,
            category: &point.category,
            kind: point.kind,
            traits: &self.traits,
            attributes: &point.attributes,
        };
        // A search's own conditions come last, and rule out the most.
        conditions.iter().rev().all(|condition| condition.holds(&payload))
    }
}

impl<'a> MemorySource<'a> {
    pub fn new(model: &'a Model, points: &'a [Hit]) -> Self {
        let entry =
            |hit: &'a Hit| Entry { hit, point_id: point_id(&hit.id), traits: Traits::of(&hit.point.attributes) };
        let by_id = points.iter().map(|hit| &hit.id).zip(0..).collect();
        Self { model, entries: points.iter().map(entry).collect(), by_id }
    }

    fn find(&self, Search { style, conditions, limit }: Search) -> impl Iterator<Item = &Entry<'a>> {
        let query = Embedding { style, detail: Vec::new() };
        let allowed = self.entries.iter().filter(|entry| entry.meets(&conditions));
        let mut ranked =
            Vec::from_iter(allowed.map(|entry| (self.model.similarity(&query, &entry.hit.point.embedding), entry)));
        // A point id is a hash, so ties fall by chance.
        ranked.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.point_id.cmp(&b.1.point_id)));
        ranked.into_iter().take(limit).map(|(_, entry)| entry)
    }
}

impl Executor for MemorySource<'_> {
    type Error = Error;

    async fn compute<T: Send + 'static>(&self, work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
        work()
    }
}

impl ItemSource for MemorySource<'_> {
    async fn indexed(&self, ids: &[&ItemId]) -> Result<Vec<Hit>> {
        Ok(ids.iter().filter_map(|id| self.by_id.get(id)).map(|&at| self.entries[at].hit.clone()).collect())
    }

    async fn encoded(&self, _: &[&ItemId]) -> Result<Vec<Item>> {
        Ok(Vec::new())
    }
}

impl PointSource for MemorySource<'_> {
    async fn search(&self, search: Search) -> Result<Vec<Hit>> {
        Ok(self.find(search).map(|entry| entry.hit.clone()).collect())
    }

    async fn nearest(&self, search: Search) -> Result<Vec<Uuid>> {
        Ok(self.find(search).map(|entry| entry.point_id).collect())
    }
}
