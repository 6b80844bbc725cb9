//! How well a model's scores tell true matches from other items of their categories.

use goeswith_events::Hit;
use rayon::prelude::*;

use super::holdout::{Trial, Trials};
use crate::ranking::score;
use crate::{Calibration, Model, Result};

pub struct Separation {
    pub auc: f64,
    /// For each query, the sum of its pairs' AUCs and their number.
    pub by_query: Vec<(f64, f64)>,
    /// Makes a raw score the chance that a pair is a match, where it is as likely to be one as not.
    pub calibration: Calibration,
}

/// The raw scores of one trial.
struct Outcome {
    query: usize,
    matches: Vec<f32>,
    negatives: Vec<f32>,
}

impl Outcome {
    fn of(trial: &Trial, model: &Model, points: &[Hit]) -> Result<Self> {
        let embedding = |&item: &usize| &points[item].point.embedding;
        let others = Vec::from_iter(trial.matches.iter().chain(&trial.negatives).map(embedding));
        let mut matches = score::against_basket(model, &[embedding(&trial.query)], &others)?;
        let negatives = matches.split_off(trial.matches.len());
        Ok(Self { query: trial.query, matches, negatives })
    }

    fn auc_sum(&self) -> f64 {
        let wins = |score: &f32| {
            self.negatives.iter().map(|other| f64::from(score > other) + f64::from(score == other) / 2.0).sum::<f64>()
        };
        self.matches.iter().map(wins).sum::<f64>() / self.negatives.len() as f64
    }
}

impl Trials {
    /// `points` has one for each item of the holdout.
    pub fn separation(&self, model: &Model, points: &[Hit]) -> Result<Separation> {
        let outcomes = self.0.par_iter().map(|trial| Outcome::of(trial, model, points)).collect::<Result<Vec<_>>>()?;
        let mut by_query = Vec::new();
        for of_query in outcomes.chunk_by(|a, b| a.query == b.query) {
            let pairs: usize = of_query.iter().map(|outcome| outcome.matches.len()).sum();
            by_query.push((of_query.iter().map(Outcome::auc_sum).sum::<f64>(), pairs as f64));
        }
        let auc = by_query.iter().map(|query| query.0).sum::<f64>() / self.pairs() as f64;
        Ok(Separation { auc, by_query, calibration: calibrate(&outcomes) })
    }
}

/// The log-odds between two normal distributions of one variance. The slope stays above 0, to keep the order.
fn calibrate(outcomes: &[Outcome]) -> Calibration {
    let moments = |of: fn(&Outcome) -> &[f32]| {
        let values = Vec::from_iter(outcomes.iter().flat_map(of).map(|&value| f64::from(value)));
        let mean = values.iter().sum::<f64>() / values.len() as f64;
        (mean, values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / values.len() as f64)
    };
    let matches = moments(|outcome| &outcome.matches);
    let negatives = moments(|outcome| &outcome.negatives);
    let deviation = ((matches.1 + negatives.1) / 2.0).sqrt().max(1e-9);
    // Any steeper, and the best scores would round to 1 and tie.
    let slope = ((matches.0 - negatives.0) / deviation).clamp(0.1, 3.0) / deviation;
    Calibration { slope, offset: -slope * (matches.0 + negatives.0) / 2.0 }
}
