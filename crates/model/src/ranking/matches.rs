//! Runs the stages for the matches in categories that a request names.

use futures::future::try_join_all;
use goeswith_events::{Category, Condition, Field, Hit};

use super::Query;
use super::present::{Match, Presenter, Reason};
use super::retrieve::{self, Cursor, PointSource};
use super::score::{self, Candidate};
use super::select::rounds::{self, Page, Queue};
use super::view::View;

/// The most searches that one round of a query makes.
pub const MAX_SEARCHES: usize = 100;
/// Work that has begun cannot be called off, so it comes in parts.
const PAIRS_AT_ONCE: usize = 2048;
/// How many more of the shop's own pairs are scored than could be shown.
pub(super) const SPARE_LINKED: usize = 40;

impl Query {
    /// Up to `limit` matches: the pins, and then the `categories` interleaved. With none, it is the default page.
    pub async fn matches<S: PointSource>(
        &self,
        source: &S,
        categories: &[Category],
        limit: usize,
        presenter: &Presenter,
    ) -> Result<Vec<Match>, S::Error> {
        let source = &View { source, query: self };
        let mut pinned = self.pinned(source, (!categories.is_empty()).then(|| in_any_of(categories))).await?;
        pinned.truncate(limit);
        let rest = self.without(&pinned);
        let chosen = match (limit - pinned.len(), categories) {
            (0, _) => Vec::new(),
            (left, []) => rest.default_page(source, left).await?,
            (left, _) => rest.interleaved(source, categories, left).await?,
        };
        let present = |it: &Candidate, reason| presenter.item(&self.model, &it.hit, it.score - it.from_boosts, reason);
        let pins = pinned.iter().map(|pin| present(pin, Some(Reason::Pinned)));
        Ok(pins.chain(chosen.iter().map(|chosen| present(chosen, chosen.source.map(Into::into)))).collect())
    }

    async fn interleaved<S: PointSource>(
        &self,
        source: &S,
        categories: &[Category],
        limit: usize,
    ) -> Result<Vec<Candidate>, S::Error> {
        let depth = retrieve::rerank_depth(&self.model, self.basket.len(), categories.len().min(MAX_SEARCHES));
        let wanted = limit + SPARE_LINKED * categories.len().min(4);
        let mut linked = self.linked(source, Some(in_any_of(categories)), wanted).await?;
        add_new(&mut linked, &self.favoured(source, in_any_of(categories), 2 * limit).await?);
        let mut queues = Queue::for_categories(categories);
        let mut page = Page::default();
        while page.chosen.len() < limit && !queues.is_empty() {
            let wanted = (limit - page.chosen.len()).div_ceil(queues.len());
            let mut refills = Vec::new();
            for queue in queues.iter_mut().filter(|queue| queue.waiting.is_empty()) {
                let cursor = Cursor::new(retrieve::search_for(self, &[queue.condition()], &page.chosen, wanted), depth);
                let is_open = |own: &&Candidate| {
                    queue.categories.iter().any(|name| name == own.hit.point.category.as_str())
                        && page.chosen.iter().all(|chosen| chosen.hit.id != own.hit.id)
                };
                let linked = Vec::from_iter(linked.iter().filter(is_open));
                refills.push(self.refill(source, queue, cursor, wanted, linked));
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
        mut linked: Vec<&Candidate>,
    ) -> Result<(), S::Error> {
        while score::may_be_beaten(&queue.waiting, wanted)
            && let Some(hits) = cursor.next_batch(source).await?
        {
            queue.waiting.extend(self.score(source, hits).await?);
            rounds::sort(&mut queue.waiting);
        }
        // If all that it found are blocked, the same search would find them again.
        queue.may_have_more = cursor.may_have_more() && !queue.waiting.is_empty();
        // One that scores below all of these waits for the next refill, which may find better.
        let worst = queue.waiting.first().map_or(f32::MAX, |worst| worst.score);
        linked.retain(|own| own.score >= worst);
        add_new(&mut queue.waiting, linked);
        rounds::sort(&mut queue.waiting);
        Ok(())
    }

    /// The scored candidates that the shop's own pairs lead to.
    pub(super) async fn linked<S: PointSource>(
        &self,
        source: &S,
        within: Option<Condition>,
        wanted: usize,
    ) -> Result<Vec<Candidate>, S::Error> {
        self.score(source, retrieve::linked(source, self, within, wanted).await?).await
    }

    pub(super) async fn score<S: PointSource>(
        &self,
        source: &S,
        mut hits: Vec<Hit>,
    ) -> Result<Vec<Candidate>, S::Error> {
        let mut candidates = Vec::new();
        while !hits.is_empty() {
            let part = hits.split_off(hits.len().saturating_sub(PAIRS_AT_ONCE / self.basket.len()));
            let query = self.clone();
            candidates.extend(source.compute(move || score::candidates(&query, part)).await?);
        }
        Ok(candidates)
    }
}

pub(super) fn in_any_of(categories: &[Category]) -> Condition {
    Condition::Text(Field::Category, categories.iter().map(Category::to_string).collect())
}

pub(super) fn add_new<'a>(candidates: &mut Vec<Candidate>, more: impl IntoIterator<Item = &'a Candidate>) {
    for next in more {
        if candidates.iter().all(|known| known.hit.id != next.hit.id) {
            candidates.push(next.clone());
        }
    }
}
