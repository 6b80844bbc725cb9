//! The default pages of the gate part's queries, as a product page would ask for them.

use std::collections::HashMap;
use std::sync::Arc;

use futures::FutureExt;
use goeswith_events::Hit;
use rayon::prelude::*;

use super::holdout::{Holdout, Trial, query_options};
use crate::ranking::present::Presenter;
use crate::ranking::{MemorySource, Query};
use crate::shop::Shop;
use crate::training::report::PageFigures;
use crate::{Error, Model, Result};

pub const PAGE_LENGTH: usize = 10;

pub struct Pages {
    pub figures: PageFigures,
    /// For each query, how many of its matches are on its page, and how many it has.
    pub by_query: Vec<(f64, f64)>,
}

/// A default request for one item, without the stock rule.
pub fn query_for(model: &Arc<Model>, shop: &Shop, item: &Hit) -> Result<Query> {
    let requested = std::slice::from_ref(&item.id);
    Query::new(model.clone(), shop.clone(), requested, vec![item.clone()], &query_options()).map_err(Error::Refused)
}

impl Holdout {
    /// `points` has one for each item.
    pub fn pages(&self, model: &Model, points: &[Hit]) -> Result<Pages> {
        let source = MemorySource::new(model, points);
        let shared_model = Arc::new(model.clone());
        let queries = Vec::from_iter(self.gate.0.chunk_by(|a, b| a.query == b.query));
        let page = |trials: &&[Trial]| {
            let query = query_for(&shared_model, &self.shop, &points[trials[0].query])?;
            query.matches(&source, &[], PAGE_LENGTH, &Presenter::default()).now_or_never().expect("memory never waits")
        };
        let pages = queries.par_iter().map(page).collect::<Result<Vec<_>>>()?;

        let mut by_query = Vec::new();
        let mut times_shown = HashMap::<_, usize>::new();
        for (trials, page) in queries.iter().zip(&pages) {
            let matches =
                Vec::from_iter(trials.iter().flat_map(|trial| &trial.matches).map(|&item| &self.items[item].id));
            by_query
                .push((page.iter().filter(|shown| matches.contains(&&shown.id)).count() as f64, matches.len() as f64));
            page.iter().for_each(|shown| *times_shown.entry(&shown.id).or_default() += 1);
        }
        let figures = PageFigures {
            recall: by_query.iter().map(|(found, _)| found).sum::<f64>() / self.gate.pairs() as f64,
            most_shown: times_shown.values().copied().max().unwrap_or(0) as f64 / pages.len() as f64,
            filled: times_shown.values().sum::<usize>() as f64 / pages.len() as f64,
        };
        Ok(Pages { figures, by_query })
    }
}
