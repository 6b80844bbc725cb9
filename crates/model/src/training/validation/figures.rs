//! A model's figures on the gate part, from the pages that shoppers would get.

use std::collections::HashSet;
use std::sync::Arc;

use futures::FutureExt;
use goeswith_events::{Hit, ItemId};
use rayon::prelude::*;

use super::holdout::{Blank, Holdout, Trial};
use super::pages::query_for;
use crate::ranking::present::Presenter;
use crate::ranking::{MemorySource, score};
use crate::training::report::Figures;
use crate::{Model, Result};

const TOP: [usize; 4] = [3, 7, 10, 12];
const LONGEST_TOP: usize = 12;
const COVERAGE_TOP: usize = 10;

impl Holdout {
    /// `points` has one for each item.
    pub fn figures(&self, model: &Model, points: &[Hit]) -> Result<Figures> {
        let source = MemorySource::new(model, points);
        let shared_model = Arc::new(model.clone());
        let trials = &self.gate.0;
        let page = |trial| self.page(trial, &shared_model, &source, points).now_or_never().expect("memory never waits");
        let pages = trials.par_iter().map(page).collect::<Result<Vec<_>>>()?;

        let pairs = self.gate.pairs();
        let recall = |k: usize| {
            let mut found = 0;
            for (trial, page) in trials.iter().zip(&pages) {
                let top = &page[..k.min(page.len())];
                found += trial.matches.iter().filter(|&&item| top.contains(&self.items[item].id)).count();
            }
            found as f64 / pairs as f64
        };
        let recall_by_chance = |k: usize| {
            let expected = |trial: &Trial| trial.matches.len() as f64 * (k as f64 / trial.candidates as f64).min(1.0);
            trials.iter().map(expected).sum::<f64>() / pairs as f64
        };
        let shown: HashSet<_> = pages.iter().flat_map(|page| page.iter().take(COVERAGE_TOP)).collect();
        let filled = self.blanks.par_iter().map(|blank| fill(blank, model, points)).collect::<Result<Vec<f64>>>()?;
        Ok(Figures {
            auc: self.gate.separation(model, points)?.auc,
            recall: TOP.map(|k| (k, recall(k))).into(),
            lift: TOP.map(|k| (k, recall(k) / recall_by_chance(k))).into(),
            fill_in_the_blank: (!filled.is_empty()).then(|| filled.iter().sum::<f64>() / filled.len() as f64),
            coverage: shown.len() as f64 / self.items.len() as f64,
            pages: Some(self.pages(model, points)?.figures),
            queries: self.gate.queries(),
            pairs,
        })
    }

    /// The reply to a request for the trial's query and category.
    async fn page(
        &self,
        trial: &Trial,
        model: &Arc<Model>,
        source: &MemorySource<'_>,
        points: &[Hit],
    ) -> Result<Vec<ItemId>> {
        let query = query_for(model, &self.shop, &points[trial.query])?;
        let category = std::slice::from_ref(&self.items[trial.matches[0]].category);
        let matches = query.matches(source, category, LONGEST_TOP, &Presenter::default()).await?;
        Ok(matches.into_iter().map(|found| found.id).collect())
    }
}

/// 1 if the missing item wins, shared out in a tie.
fn fill(blank: &Blank, model: &Model, points: &[Hit]) -> Result<f64> {
    let embeddings = |items: &[usize]| Vec::from_iter(items.iter().map(|&item| &points[item].point.embedding));
    let scores = score::against_basket(model, &embeddings(&blank.rest), &embeddings(&blank.options))?;
    let has_won = scores.iter().all(|&score| score <= scores[0]);
    Ok(f64::from(has_won) / scores.iter().filter(|&&score| score == scores[0]).count().max(1) as f64)
}
