//! Learns how far to hold back each item that would otherwise be on a great many default pages.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use futures::FutureExt;
use goeswith_events::{Hit, ItemId};
use rayon::prelude::*;

use super::random::Random;
use super::validation::{PAGE_LENGTH, query_for};
use crate::ranking::MemorySource;
use crate::ranking::select::shares::{self, Offer};
use crate::shop::Shop;
use crate::{Model, Result};

const PAGES: usize = 1000;
/// An item may be on this share of the pages, or in a small shop on a few times the mean.
const MAX_SHARE_OF_PAGES: f32 = 0.06;
const MAX_TIMES_THE_MEAN: f32 = 2.0;
const ROUNDS: usize = 20;
const STEP: f32 = 0.5;
/// A shop's only shoes are on every page whatever their penalty.
const MAX_PENALTY: f32 = 5.0;

/// The offers for one page, each with the place of its item among the points.
struct Page {
    offers: Vec<Offer>,
    items: Vec<usize>,
}

/// `points` are a sample of what the shop offers, under the `model`.
pub fn penalties(model: &Model, shop: &Shop, points: &[Hit]) -> Result<BTreeMap<ItemId, f32>> {
    let source = MemorySource::new(model, points);
    let shared_model = Arc::new(model.clone());
    let places: HashMap<_, _> = points.iter().map(|hit| &hit.id).zip(0..).collect();
    let page = |&hit: &&Hit| {
        let query = query_for(&shared_model, shop, hit)?;
        let found = query.first_offers(&source, PAGE_LENGTH).now_or_never().expect("memory never waits")?;
        Ok(Page {
            items: found.candidates.iter().map(|candidate| places[&candidate.hit.id]).collect(),
            offers: found.offers,
        })
    };
    let queries = Random::new(0, "exposure").sample(&Vec::from_iter(points), PAGES);
    let pages = queries.par_iter().map(page).collect::<Result<Vec<_>>>()?;

    let mean_share = PAGE_LENGTH as f32 / points.len() as f32;
    let allowed = MAX_SHARE_OF_PAGES.max(MAX_TIMES_THE_MEAN * mean_share) * pages.len() as f32;
    let mut penalties = vec![0.0_f32; points.len()];
    for _ in 0..ROUNDS {
        let counts = times_shown(&pages, &penalties);
        for (penalty, shown) in penalties.iter_mut().zip(counts) {
            let excess = ((shown + 1.0) / (allowed + 1.0)).ln().max(-0.5);
            *penalty = (*penalty + STEP * excess).clamp(0.0, MAX_PENALTY);
        }
    }
    Ok(points
        .iter()
        .zip(penalties)
        .filter(|(_, penalty)| *penalty > 0.0)
        .map(|(hit, penalty)| (hit.id.clone(), penalty))
        .collect())
}

fn times_shown(pages: &[Page], penalties: &[f32]) -> Vec<f32> {
    let mut counts = vec![0.0; penalties.len()];
    for Page { offers, items } in pages {
        shares::choose(offers, PAGE_LENGTH, |at| penalties[items[at]])
            .into_iter()
            .for_each(|at| counts[items[at]] += 1.0);
    }
    counts
}
