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

/// Simulated for the paired items, and again for the unpaired ones.
const MAX_PAGES: usize = 700;
/// If either group has fewer items, the two are simulated as one.
const MIN_PAGES: usize = 100;
/// An item may be on this share of the pages, or in a small shop on a few times the mean.
const MAX_SHARE_OF_PAGES: f32 = 0.14;
const MAX_TIMES_THE_MEAN: f32 = 2.0;
const ROUNDS: usize = 40;
/// A shop's only shoes are on every page whatever their penalty.
const MAX_PENALTY: f32 = 5.0;

/// The offers for one page, each with the place of its item among the points.
struct Page {
    offers: Vec<Offer>,
    items: Vec<usize>,
}

/// `points` are a sample of what the shop offers, under the `model`. `is_paired` says of a place among them whether the
/// model learned from that item's outfits.
pub fn penalties(
    model: &Model,
    shop: &Shop,
    points: &[Hit],
    is_paired: impl Fn(usize) -> bool,
) -> Result<BTreeMap<ItemId, f32>> {
    let source = MemorySource::new(model, points);
    let shared_model = Arc::new(model.clone());
    let places: HashMap<_, _> = points.iter().map(|hit| &hit.id).zip(0..).collect();
    let page = |&place: &usize| {
        let query = query_for(&shared_model, shop, &points[place])?;
        let found = query.first_offers(&source, PAGE_LENGTH).now_or_never().expect("memory never waits")?;
        Ok(Page {
            items: found.candidates.iter().map(|candidate| places[&candidate.hit.id]).collect(),
            offers: found.offers,
        })
    };
    // The pages of unpaired items resemble each other far more, and would hide among the others.
    let (paired, unpaired): (Vec<_>, Vec<_>) = (0..points.len()).partition(|&place| is_paired(place));
    let mut groups = vec![paired, unpaired];
    if groups.iter().any(|group| group.len() < MIN_PAGES) {
        groups = vec![groups.concat()];
    }
    let mut random = Random::new(0, "exposure");
    let pages_of = |group: &Vec<usize>| random.sample(group, MAX_PAGES).par_iter().map(page).collect();
    let groups = groups.iter().map(pages_of).collect::<Result<Vec<Vec<_>>>>()?;

    let mean_share = PAGE_LENGTH as f32 / points.len() as f32;
    let allowed = MAX_SHARE_OF_PAGES.max(MAX_TIMES_THE_MEAN * mean_share);
    let mut penalties = vec![0.0_f32; points.len()];
    for round in 0..ROUNDS {
        // At a steady step, two favourites would take turns at flooding the pages.
        let step = 2.5 / (5 + round) as f32;
        let shares = Vec::from_iter(groups.iter().map(|pages| shares_of_pages(pages, &penalties)));
        for (place, penalty) in penalties.iter_mut().enumerate() {
            let largest_share = shares.iter().map(|shares| shares[place]).fold(0.0, f32::max);
            let excess = (largest_share / allowed).ln().max(-0.5);
            *penalty = (*penalty + step * excess).clamp(0.0, MAX_PENALTY);
        }
    }
    Ok(points
        .iter()
        .zip(penalties)
        .filter(|(_, penalty)| *penalty > 0.0)
        .map(|(hit, penalty)| (hit.id.clone(), penalty))
        .collect())
}

/// For each item, the share of the `pages` that it is on.
fn shares_of_pages(pages: &[Page], penalties: &[f32]) -> Vec<f32> {
    let mut shown = vec![0.0; penalties.len()];
    for Page { offers, items } in pages {
        for at in shares::choose(offers, PAGE_LENGTH, |at| penalties[items[at]]) {
            shown[items[at]] += 1.0 / pages.len() as f32;
        }
    }
    shown
}
