//! Retrieves candidates from the index, scores them, and interleaves the categories.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use futures::future::try_join_all;
use uuid::Uuid;

use super::cost::QueryPermit;
use super::{MAX_LISTED, Match, Recommender};
use crate::catalog::ModelNumber;
use crate::event::Category;
use crate::event::attributes::Traits;
use crate::fault::Result;
use crate::index::{Condition, Field, Hit, Search, point_id};
use crate::model::{Embedding, Model};

/// The engine can come up a few points short while it is being written to.
const SPARE_CANDIDATES: usize = 4;
/// The larger a category, the closer its best lie together, and the farther down the re-ranker finds one.
const FURTHER_CANDIDATES: usize = 800;
/// For all of one query's further candidates, with every item of its basket.
const FURTHER_PAIRS: usize = 100_000;
/// Work that has begun cannot be called off, so it comes in parts.
const PAIRS_AT_ONCE: usize = 2048;
/// Of the candidates so far, the share that is reckoned to wait just beyond them.
const CLOSE_BEHIND: f32 = 0.3;

/// One query against one model's index.
#[derive(Clone)]
pub struct Query<'a> {
    pub recommender: &'a Recommender,
    pub permit: QueryPermit,
    pub number: ModelNumber,
    pub model: Arc<Model>,
    pub basket: Arc<[Embedding]>,
    pub conditions: Vec<Condition>,
    pub one_for_each_group: bool,
    /// How many further candidates of each category to re-rank, for as long as they might be among the best.
    pub further: usize,
}

pub struct Candidate {
    pub hit: Hit,
    pub score: f32,
    /// The part of the score that the index ranks by.
    nearness: f32,
    group: Option<String>,
}

/// The candidates of one category that have been fetched but not yet used, best last.
struct Lane {
    categories: Vec<String>,
    waiting: Vec<Candidate>,
    may_have_more: bool,
}

/// A lane for each category. Past the limit they share lanes, to bound the number of searches.
fn lanes(categories: &[Category]) -> Vec<Lane> {
    let names = Vec::from_iter(categories.iter().map(Category::to_string).collect::<BTreeSet<_>>());
    let lane = |names: &[String]| Lane { categories: names.to_vec(), waiting: Vec::new(), may_have_more: true };
    names.chunks(names.len().div_ceil(MAX_LISTED).max(1)).map(lane).collect()
}

impl Query<'_> {
    pub fn set_rerank_depth(&mut self, categories: usize) {
        if self.model.reranker().is_some() && self.model.style_weight > 0.0 {
            let pairs_for_each = self.basket.len() * categories.max(1);
            self.further = FURTHER_CANDIDATES.min(FURTHER_PAIRS / pairs_for_each);
        }
    }

    pub async fn search(&self, search: Search) -> Result<Vec<Hit>> {
        let (index, number) = (self.recommender.index.clone(), self.number);
        self.permit.search(async move { index.search(number, search).await }).await
    }

    async fn nearest(&self, search: Search) -> Result<Vec<Uuid>> {
        let (index, number) = (self.recommender.index.clone(), self.number);
        self.permit.search(async move { index.nearest(number, search).await }).await
    }

    /// A hit with this raw score, as a reply shows it.
    pub fn shown(&self, Hit { id, point }: &Hit, score: f32) -> Match {
        let (score, attributes) = (self.model.calibrate(score), self.recommender.public(&point.attributes));
        Match { id: id.clone(), category: point.category.clone(), score, attributes }
    }

    /// Takes each lane's best, best first, round after round, until `limit` or the lanes run out.
    pub async fn best(&self, categories: &[Category], limit: usize) -> Result<Vec<Candidate>> {
        let mut lanes = lanes(categories);
        let (mut chosen, mut groups) = (Vec::<Candidate>::new(), HashSet::new());
        while chosen.len() < limit && !lanes.is_empty() {
            let share = (limit - chosen.len()).div_ceil(lanes.len());
            let empty = lanes.iter_mut().filter(|lane| lane.waiting.is_empty());
            try_join_all(empty.map(|lane| self.fill(lane, share, &chosen))).await?;

            let best = |lane: &Lane| lane.waiting.last().map_or(f32::MIN, |best| best.score);
            lanes.sort_by(|a, b| best(b).total_cmp(&best(a)));
            for lane in &mut lanes {
                let mut best_first = std::iter::from_fn(|| lane.waiting.pop());
                chosen.extend(best_first.find(|next| next.group.clone().is_none_or(|group| groups.insert(group))));
            }
            lanes.retain(|lane| lane.may_have_more || !lane.waiting.is_empty());
        }
        chosen.truncate(limit);
        Ok(chosen)
    }

    /// Fetches at least `wanted` candidates, if there are that many beside those `chosen`.
    async fn fill(&self, lane: &mut Lane, wanted: usize, chosen: &[Candidate]) -> Result<()> {
        let _turn = self.permit.search_slot().await;
        let mut conditions = self.conditions.clone();
        conditions.push(Condition::Text(Field::CATEGORY, lane.categories.clone()));
        if !chosen.is_empty() {
            conditions.push(!Condition::Points(chosen.iter().map(|taken| point_id(&taken.hit.id)).collect()));
        }
        let groups: Vec<String> = chosen.iter().filter_map(|taken| taken.group.clone()).collect();
        if !groups.is_empty() {
            conditions.push(!Condition::Text(Field::GROUP, groups));
        }
        let first = self.model.candidates_for(wanted) + SPARE_CANDIDATES;
        let style = Embedding::mean_style(&self.basket);
        let search = |among: Option<&[_]>, limit| {
            let among = among.map(|points| Condition::Points(points.to_vec()));
            Search { style: style.clone(), conditions: conditions.iter().cloned().chain(among).collect(), limit }
        };
        if self.further == 0 {
            let hits = self.search(search(None, first)).await?;
            lane.may_have_more = hits.len() >= first - SPARE_CANDIDATES;
            return self.rank(lane, hits).await;
        }
        let (nearest, mut taken) = (self.nearest(search(None, first + self.further)).await?, 0);
        while taken < nearest.len() && may_be_beaten(&lane.waiting, wanted) {
            let next = &nearest[taken..nearest.len().min(taken + first.max(taken / 2))];
            // Under the conditions again, since an item may have changed.
            self.rank(lane, self.search(search(Some(next), next.len())).await?).await?;
            taken += next.len();
        }
        lane.may_have_more = taken < nearest.len() || nearest.len() >= first + self.further - SPARE_CANDIDATES;
        Ok(())
    }

    async fn rank(&self, lane: &mut Lane, mut hits: Vec<Hit>) -> Result<()> {
        while !hits.is_empty() {
            let part = hits.split_off(hits.len().saturating_sub(PAIRS_AT_ONCE / self.basket.len()));
            let (model, basket, by_group) = (self.model.clone(), self.basket.clone(), self.one_for_each_group);
            lane.waiting.extend(self.permit.workers.run(move || score(&model, &basket, part, by_group)).await??);
        }
        lane.waiting.sort_by(|a, b| a.score.total_cmp(&b.score).then_with(|| b.hit.id.cmp(&a.hit.id)));
        Ok(())
    }
}

/// Whether the re-ranker could well lift a point that is farther than all the `ranked` into their best `wanted`.
fn may_be_beaten(ranked: &[Candidate], wanted: usize) -> bool {
    let Some(last_chosen) = ranked.iter().rev().nth(wanted - 1) else { return true };
    let lifts = || ranked.iter().map(|candidate| candidate.score - candidate.nearness);
    let mean = lifts().sum::<f32>() / ranked.len() as f32;
    let deviation = (lifts().map(|lift| (lift - mean).powi(2)).sum::<f32>() / ranked.len() as f32).sqrt();
    let farthest = ranked.iter().map(|candidate| candidate.nearness).fold(f32::MAX, f32::min);
    // The largest of n normal values lies about √(2 ln n) deviations up.
    let reach = (2.0 * (CLOSE_BEHIND * ranked.len() as f32).ln_1p()).sqrt();
    farthest + mean + reach * deviation > last_chosen.score
}

/// A candidate's score is the mean of its scores with the items in the basket.
fn score(model: &Model, basket: &[Embedding], hits: Vec<Hit>, by_group: bool) -> Result<Vec<Candidate>> {
    let pairs: Vec<_> = hits.iter().flat_map(|hit| basket.iter().map(|query| (query, &hit.point.embedding))).collect();
    let scores = model.score(&pairs)?;
    let candidate = |(hit, scores): (Hit, &[f32])| {
        let similarity: f32 = basket.iter().map(|query| model.similarity(query, &hit.point.embedding)).sum();
        Candidate {
            score: scores.iter().sum::<f32>() / basket.len() as f32,
            nearness: model.style_weight * similarity / basket.len() as f32,
            group: Traits::of(&hit.point.attributes).group.filter(|_| by_group),
            hit,
        }
    };
    Ok(hits.into_iter().zip(scores.chunks(basket.len())).map(candidate).collect())
}
