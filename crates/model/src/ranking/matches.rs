//! Runs the stages for a page of matches.

use futures::future::try_join_all;
use goeswith_events::Category;

use super::Query;
use super::present::{Match, Presenter};
use super::retrieve::{self, Cursor, PointSource};
use super::score::{self, Candidate};
use super::select::page::{Page, Queue};

/// The most searches that one round of a query makes.
pub const MAX_SEARCHES: usize = 100;
/// Work that has begun cannot be called off, so it comes in parts.
const PAIRS_AT_ONCE: usize = 2048;

impl Query {
    /// Those of `all` categories that are worn with the basket's.
    pub fn complements(&self, all: Vec<Category>) -> Vec<Category> {
        self.model.complements(&self.basket.iter().map(|hit| &hit.point.category).collect(), all)
    }

    /// Up to `limit` matches, interleaved across the `categories`.
    pub async fn matches<S: PointSource>(
        &self,
        source: &S,
        categories: &[Category],
        limit: usize,
        presenter: &Presenter,
    ) -> Result<Vec<Match>, S::Error> {
        let depth = retrieve::rerank_depth(&self.model, self.basket.len(), categories.len().min(MAX_SEARCHES));
        let page = self.page(source, categories, limit, depth).await?;
        Ok(page.iter().map(|chosen| presenter.item(&self.model, &chosen.hit, chosen.score)).collect())
    }

    /// The re-ranker may go `depth` candidates farther down each category than it does at first.
    pub(super) async fn page<S: PointSource>(
        &self,
        source: &S,
        categories: &[Category],
        limit: usize,
        depth: usize,
    ) -> Result<Vec<Candidate>, S::Error> {
        let mut queues = Queue::for_categories(categories);
        let mut page = Page::default();
        while page.chosen.len() < limit && !queues.is_empty() {
            let wanted = (limit - page.chosen.len()).div_ceil(queues.len());
            let mut refills = Vec::new();
            for queue in queues.iter_mut().filter(|queue| queue.waiting.is_empty()) {
                let search = retrieve::search_for(self, &queue.categories, &page.chosen, wanted);
                refills.push(self.refill(source, queue, Cursor::new(search, depth), wanted));
            }
            try_join_all(refills).await?;
            page.take_round(&mut queues);
        }
        page.chosen.truncate(limit);
        Ok(page.chosen)
    }

    /// Retrieves and scores candidates for as long as farther ones might be among the best `wanted`.
    async fn refill<S: PointSource>(
        &self,
        source: &S,
        queue: &mut Queue,
        mut cursor: Cursor,
        wanted: usize,
    ) -> Result<(), S::Error> {
        while score::may_be_beaten(&queue.waiting, wanted)
            && let Some(mut hits) = cursor.next_batch(source).await?
        {
            while !hits.is_empty() {
                let part = hits.split_off(hits.len().saturating_sub(PAIRS_AT_ONCE / self.basket.len()));
                let model = self.model.clone();
                let basket = self.basket.clone();
                let one_per_group = self.wearer.group;
                queue.add(source.compute(move || score::candidates(&model, &basket, part, one_per_group)).await?);
            }
        }
        queue.may_have_more = cursor.may_have_more();
        Ok(())
    }
}
