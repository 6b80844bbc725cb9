//! Stage 4: the model's whole score.

use goeswith_events::attributes::Traits;
use goeswith_events::{Embedding, Hit};

use crate::{Model, Result};

/// An estimate of the unseen candidates near the farthest one, as a share of those seen.
const CLOSE_BEHIND: f32 = 0.3;

pub struct Candidate {
    pub hit: Hit,
    /// Raw, and the mean over the basket.
    pub score: f32,
    /// The part of the score that the index ranks by.
    nearness: f32,
    /// Its group, if a page may have only one of each.
    pub(super) group: Option<String>,
}

/// The raw score of each query with its candidate. Every score in a reply comes from here.
pub fn pairs(model: &Model, pairs: &[(&Embedding, &Embedding)]) -> Result<Vec<f32>> {
    model.score(pairs)
}

/// For each of the `others`, the mean of its raw scores with the items of the `basket`.
pub fn against_basket(model: &Model, basket: &[&Embedding], others: &[&Embedding]) -> Result<Vec<f32>> {
    let all = Vec::from_iter(others.iter().flat_map(|&other| basket.iter().map(move |&query| (query, other))));
    let scores = pairs(model, &all)?;
    Ok(scores.chunks(basket.len()).map(|scores| scores.iter().sum::<f32>() / basket.len() as f32).collect())
}

pub(super) fn candidates(model: &Model, basket: &[Hit], hits: Vec<Hit>, one_per_group: bool) -> Result<Vec<Candidate>> {
    let basket = Vec::from_iter(basket.iter().map(|hit| &hit.point.embedding));
    let scores = against_basket(model, &basket, &Vec::from_iter(hits.iter().map(|hit| &hit.point.embedding)))?;
    let candidate = |(hit, score): (Hit, f32)| {
        let similarity: f32 = basket.iter().map(|query| model.similarity(query, &hit.point.embedding)).sum();
        let nearness = model.style_weight * similarity / basket.len() as f32;
        let group = if one_per_group { Traits::of(&hit.point.attributes).group } else { None };
        Candidate { hit, score, nearness, group }
    };
    Ok(hits.into_iter().zip(scores).map(candidate).collect())
}

/// Whether the re-ranker could well lift a point that is farther than all the `ranked` into their best `wanted`.
///
/// The `ranked` come best last.
pub(super) fn may_be_beaten(ranked: &[Candidate], wanted: usize) -> bool {
    let Some(last_chosen) = ranked.iter().rev().nth(wanted - 1) else { return true };
    let reranker_terms = || ranked.iter().map(|candidate| candidate.score - candidate.nearness);
    let mean = reranker_terms().sum::<f32>() / ranked.len() as f32;
    let deviation = (reranker_terms().map(|term| (term - mean).powi(2)).sum::<f32>() / ranked.len() as f32).sqrt();
    let farthest = ranked.iter().map(|candidate| candidate.nearness).fold(f32::MAX, f32::min);
    // The largest of n normal values lies about √(2 ln n) deviations up.
    let reach = (2.0 * (CLOSE_BEHIND * ranked.len() as f32).ln_1p()).sqrt();
    farthest + mean + reach * deviation > last_chosen.score
}
