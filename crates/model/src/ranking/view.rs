//! An index as one query sees it: in its market, and without the items that are blocked for its basket.

use goeswith_events::{Hit, Search, markets};
use uuid::Uuid;

use super::retrieve::PointSource;
use super::{Executor, Query};

/// Where there are blocks, a search asks for this many more, so that it seldom has to be made again.
const SPARE_FOR_BLOCKS: usize = 2;

pub(super) struct View<'a, S> {
    pub source: &'a S,
    pub query: &'a Query,
}

impl<S> View<'_, S> {
    fn in_market(&self, mut search: Search) -> Search {
        if let Some(market) = &self.query.market {
            let rewrite = |condition| markets::rewrite(condition, market, &self.query.shop.market_fields);
            search.conditions = search.conditions.into_iter().map(rewrite).collect();
        }
        search
    }
}

impl<S: Executor> Executor for View<'_, S> {
    type Error = S::Error;

    fn compute<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> crate::Result<T> + Send + 'static,
    ) -> impl Future<Output = Result<T, S::Error>> + Send {
        self.source.compute(work)
    }
}

impl<S: PointSource> PointSource for View<'_, S> {
    /// Blocks are not conditions, because thousands of them would then slow every search.
    async fn search(&self, search: Search) -> Result<Vec<Hit>, S::Error> {
        let Query { shop, basket, market, .. } = self.query;
        let search = self.in_market(search);
        let mut limit = search.limit + if shop.curation.has_blocks() { SPARE_FOR_BLOCKS } else { 0 };
        loop {
            let mut hits = self.source.search(Search { limit, ..search.clone() }).await?;
            if let Some(market) = market {
                hits.iter_mut().for_each(|hit| markets::lay_over(&mut hit.point.attributes, market));
            }
            let may_have_more = hits.len() == limit;
            hits.retain(|hit| !shop.curation.blocks(basket, hit));
            if hits.len() >= search.limit || !may_have_more {
                hits.truncate(search.limit);
                return Ok(hits);
            }
            limit *= 2;
        }
    }

    /// Some may be blocked, which shows when they are fetched.
    async fn nearest(&self, search: Search) -> Result<Vec<Uuid>, S::Error> {
        self.source.nearest(self.in_market(search)).await
    }
}
