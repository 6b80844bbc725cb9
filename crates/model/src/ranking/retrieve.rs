//! Stage 3: the candidates that meet a query's conditions, which are the nearest and the shop's own pairs.

use std::collections::HashSet;

use goeswith_events::{Condition, Field, Hit, Search, point_id};
use uuid::Uuid;

use super::score::Candidate;
use super::{Executor, Query};
use crate::Model;
use crate::shop::Links;

/// The engine can come up a few points short while it is being written to.
const SPARE_CANDIDATES: usize = 4;
/// The larger a category, the closer its best lie together, and the farther down the re-ranker finds one.
const MAX_FURTHER_CANDIDATES: usize = 800;
/// For all of one query's further candidates, with every item of its basket.
const MAX_FURTHER_PAIRS: usize = 100_000;
/// How many of the items that the shop's pairs lead to are looked up.
const MAX_LINKED: usize = 1024;

/// An index of one model's points.
pub trait PointSource: Executor {
    /// The nearest points that meet the conditions, nearest first.
    fn search(&self, search: Search) -> impl Future<Output = Result<Vec<Hit>, Self::Error>> + Send;

    /// The same, but only their ids.
    fn nearest(&self, search: Search) -> impl Future<Output = Result<Vec<Uuid>, Self::Error>> + Send;
}

/// How many candidates past the first few a query may re-rank in each of its `searches`.
pub(super) fn rerank_depth(model: &Model, basket_size: usize, searches: usize) -> usize {
    if model.reranker().is_none() || model.style_weight <= 0.0 {
        return 0;
    }
    MAX_FURTHER_CANDIDATES.min(MAX_FURTHER_PAIRS / (basket_size * searches.max(1)))
}

/// The first search for `wanted` more items that meet `within`, beside those that are `chosen` already.
pub(super) fn search_for(query: &Query, within: &[Condition], chosen: &[Candidate], wanted: usize) -> Search {
    let mut conditions = query.conditions.clone();
    conditions.extend_from_slice(within);
    conditions.extend(apart_from(chosen));
    Search { style: query.mean_style(), conditions, limit: query.model.candidates_for(wanted) + SPARE_CANDIDATES }
}

/// Rules out the `chosen`, and the others of their groups.
pub(super) fn apart_from(chosen: &[Candidate]) -> Vec<Condition> {
    let mut conditions = Vec::new();
    if !chosen.is_empty() {
        conditions.push(!Condition::Points(chosen.iter().map(|taken| point_id(&taken.hit.id)).collect()));
    }
    let groups = Vec::from_iter(chosen.iter().filter_map(|taken| taken.group.clone()));
    if !groups.is_empty() {
        conditions.push(!Condition::Text(Field::Group, groups));
    }
    conditions
}

/// Hands out a search's candidates in batches, nearest first.
pub(super) struct Cursor {
    search: Search,
    depth: usize,
    /// The ids of all that it may hand out, once they are known.
    nearest: Option<Vec<Uuid>>,
    taken: usize,
    is_cut_off: bool,
}

impl Cursor {
    /// It goes up to `depth` candidates past the limit of the `search`.
    pub fn new(search: Search, depth: usize) -> Self {
        Self { search, depth, nearest: None, taken: 0, is_cut_off: false }
    }

    pub async fn next_batch<S: PointSource>(&mut self, source: &S) -> Result<Option<Vec<Hit>>, S::Error> {
        let limit = self.search.limit + self.depth;
        if self.nearest.is_none() {
            if self.depth == 0 {
                let hits = source.search(self.search.clone()).await?;
                self.is_cut_off = hits.len() >= limit - SPARE_CANDIDATES;
                self.nearest = Some(Vec::new());
                return Ok(Some(hits));
            }
            let nearest = source.nearest(Search { limit, ..self.search.clone() }).await?;
            self.is_cut_off = nearest.len() >= limit - SPARE_CANDIDATES;
            self.nearest = Some(nearest);
        }
        let batch_size = self.search.limit.max(self.taken / 2);
        let ids = Vec::from_iter(self.remaining().iter().take(batch_size).copied());
        if ids.is_empty() {
            return Ok(None);
        }
        self.taken += ids.len();
        // Under the conditions again, since an item may have changed.
        let mut search = Search { limit: ids.len(), ..self.search.clone() };
        search.conditions.push(Condition::Points(ids));
        source.search(search).await.map(Some)
    }

    /// Whether the index may hold candidates that have not been handed out.
    pub fn may_have_more(&self) -> bool {
        self.is_cut_off || !self.remaining().is_empty()
    }

    fn remaining(&self) -> &[Uuid] {
        self.nearest.as_ref().map_or(&[], |nearest| &nearest[self.taken..])
    }
}

/// Those of the given items that meet the query's conditions, and `within`.
pub(super) async fn among<S: PointSource>(
    source: &S,
    query: &Query,
    within: Option<Condition>,
    ids: Vec<Uuid>,
) -> Result<Vec<Hit>, S::Error> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let limit = ids.len();
    let conditions = query.conditions.iter().cloned().chain(within).chain([Condition::Points(ids)]).collect();
    source.search(Search { style: query.mean_style(), conditions, limit }).await
}

/// Of the items that the shop's pairs link with the basket and that meet `within`: the `wanted` most strongly linked,
/// and half as many of the nearest.
pub(super) async fn linked<S: PointSource>(
    source: &S,
    query: &Query,
    within: Option<Condition>,
    wanted: usize,
) -> Result<Vec<Hit>, S::Error> {
    let strongest = Links::strongest(&query.links, MAX_LINKED);
    if strongest.is_empty() {
        return Ok(Vec::new());
    }
    let conditions = query.conditions.iter().cloned().chain(within).chain([Condition::Points(strongest.clone())]);
    let search = Search { style: query.mean_style(), conditions: conditions.collect(), limit: strongest.len() };
    let nearest = source.nearest(search).await?;
    let allowed = HashSet::<&Uuid>::from_iter(&nearest);
    let mut ids = HashSet::<&Uuid>::from_iter(strongest.iter().filter(|id| allowed.contains(id)).take(wanted));
    ids.extend(nearest.iter().take(wanted / 2));
    among(source, query, None, ids.into_iter().copied().collect()).await
}
