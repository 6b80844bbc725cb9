//! The retrieve stage's source: one model's index, within one query's share of the processor.

use std::sync::Arc;

use goeswith_events::{Hit, ModelNumber, Search};
use goeswith_index::Index;
use goeswith_model::ranking::retrieve::PointSource;
use goeswith_model::ranking::{Executor, Query};
use uuid::Uuid;

use super::check::ChosenModel;
use super::cost::{Cost, QueryPermit};
use super::{QueryError, Recommender};
use crate::fault::{Fault, Result};

pub struct IndexPoints {
    index: Arc<dyn Index>,
    model: ModelNumber,
    permit: QueryPermit,
}

impl Recommender {
    /// A costly query waits here for its turn. `cost` is that of its work, to which this adds its conditions.
    pub(super) async fn admit(
        &self,
        chosen: &ChosenModel,
        query: &Query,
        mut cost: Cost,
    ) -> Result<IndexPoints, QueryError> {
        self.require_index(chosen).await?;
        cost.add_conditions(query.conditions());
        Ok(IndexPoints { index: self.index.clone(), model: chosen.number, permit: self.scheduler.admit(&cost).await? })
    }
}

impl Executor for IndexPoints {
    type Error = Fault;

    async fn compute<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> goeswith_model::Result<T> + Send + 'static,
    ) -> Result<T> {
        Ok(self.permit.compute(work).await??)
    }
}

impl PointSource for IndexPoints {
    async fn search(&self, search: Search) -> Result<Vec<Hit>> {
        let index = self.index.clone();
        let model = self.model;
        Ok(self.permit.search(async move { index.search(model, search).await }).await??)
    }

    async fn nearest(&self, search: Search) -> Result<Vec<Uuid>> {
        let index = self.index.clone();
        let model = self.model;
        Ok(self.permit.search(async move { index.nearest(model, search).await }).await??)
    }
}
