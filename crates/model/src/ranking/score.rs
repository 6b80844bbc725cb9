//! Stage 4: the whole score, which is the model's and that of the shop's own pairs.

use goeswith_events::attributes::Traits;
use goeswith_events::{Embedding, Hit, Source};

use super::Query;
use crate::shop::{Link, Links};
use crate::{Model, Result};

/// An estimate of the unseen candidates near the farthest one, as a share of those seen.
const CLOSE_BEHIND: f32 = 0.3;

/// What a boost of 1 adds to the log-odds that an item is chosen by.
pub(super) const BOOST_LOG_ODDS: f32 = 10.0;

#[derive(Clone)]
pub struct Candidate {
    pub hit: Hit,
    /// Raw, and the mean over the basket.
    pub score: f32,
    /// The part of the score that comes from the shop's pairs.
    pub(super) from_pairs: f32,
    /// The part that comes from boosts. It moves the item, and is not shown.
    pub(super) from_boosts: f32,
    /// Only if it is itself paired with an item of the basket.
    pub(super) source: Option<Source>,
    /// The part of the score that the index ranks by.
    nearness: f32,
    /// Its group, if a page may have only one of each.
    pub(super) group: Option<String>,
}

impl Candidate {
    /// The part of the score that comes from the model alone.
    pub(super) fn by_model(&self) -> f32 {
        self.score - self.from_pairs - self.from_boosts
    }
}

/// The raw score of each query with its candidate. Every score in a reply comes from here.
pub fn pairs(model: &Model, pairs: &[(&Embedding, &Embedding, Link)]) -> Result<Vec<f32>> {
    let scores = model.score(&Vec::from_iter(pairs.iter().map(|&(query, other, _)| (query, other))))?;
    Ok(scores.into_iter().zip(pairs).map(|(score, (.., link))| score + link.log_odds / model.slope()).collect())
}

/// For each of the `others`, the mean of its raw scores with the items of the `basket`, by the model alone.
pub fn against_basket(model: &Model, basket: &[&Embedding], others: &[&Embedding]) -> Result<Vec<f32>> {
    let with_basket = |&other| basket.iter().map(move |&query| (query, other, Link::default()));
    let scores = pairs(model, &Vec::from_iter(others.iter().flat_map(with_basket)))?;
    Ok(scores.chunks(basket.len()).map(|scores| mean(scores.iter().copied())).collect())
}

pub(super) fn candidates(query: &Query, hits: Vec<Hit>) -> Result<Vec<Candidate>> {
    let model = &query.model;
    let mut all = Vec::new();
    for hit in &hits {
        let with_hit = |(own, links): (_, &Links)| (own, &hit.point.embedding, links.to(&hit.id));
        all.extend(query.embeddings().zip(query.links.iter()).map(with_hit));
    }
    let scores = pairs(model, &all)?;
    let links = Vec::from_iter(all.into_iter().map(|(.., link)| link));
    let size = query.basket.len();
    let candidate = |((hit, scores), links): ((Hit, &[f32]), &[Link])| {
        let from_boosts = BOOST_LOG_ODDS * query.shop.curation.boost(&query.preferences, &hit) / model.slope();
        Candidate {
            score: mean(scores.iter().copied()) + from_boosts,
            from_boosts,
            from_pairs: mean(links.iter().map(|link| link.log_odds)) / model.slope(),
            source: links.iter().filter_map(|link| link.source).min(),
            nearness: model.style_weight
                * mean(query.embeddings().map(|own| model.similarity(own, &hit.point.embedding))),
            group: if query.wearer.group { Traits::of(&hit.point.attributes).group } else { None },
            hit,
        }
    };
    Ok(hits.into_iter().zip(scores.chunks(size)).zip(links.chunks(size)).map(candidate).collect())
}

fn mean(values: impl Iterator<Item = f32>) -> f32 {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

/// Whether the re-ranker could well lift a point that is farther than all the `ranked` into their best `wanted`.
///
/// The `ranked` come best last.
pub(super) fn may_be_beaten(ranked: &[Candidate], wanted: usize) -> bool {
    let Some(last_chosen) = ranked.iter().rev().nth(wanted - 1) else { return true };
    let reranker_terms = || ranked.iter().map(|candidate| candidate.by_model() - candidate.nearness);
    let mean = mean(reranker_terms());
    let deviation = (reranker_terms().map(|term| (term - mean).powi(2)).sum::<f32>() / ranked.len() as f32).sqrt();
    let farthest = ranked.iter().map(|candidate| candidate.nearness).fold(f32::MAX, f32::min);
    // The largest of n normal values lies about √(2 ln n) deviations up.
    let reach = (2.0 * (CLOSE_BEHIND * ranked.len() as f32).ln_1p()).sqrt();
    farthest + mean + reach * deviation > last_chosen.score
}
