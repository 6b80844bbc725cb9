//! Decides whether a candidate may go live.

use super::{Holdout, Pages, Separation};
use crate::training::random::Random;
use crate::training::report::{Comparison, Gain};
use crate::{Error, Model, Result};
use goeswith_events::Hit;
use goeswith_events::ModelNumber;

const RESAMPLES: usize = 1000;
/// Below this share of their squared length, the differences between styles are lost to rounding.
const MIN_SPREAD: f64 = 1e-5;

/// What the gate knows of one model.
pub struct Performance {
    pub separation: Separation,
    pub pages: Pages,
}

impl Holdout {
    /// `points` has one for each item.
    pub fn performance(&self, model: &Model, points: &[Hit]) -> Result<Performance> {
        Ok(Performance { separation: self.gate.separation(model, points)?, pages: self.pages(model, points)? })
    }
}

pub fn compare(candidate: &Performance, other: &Performance, model: ModelNumber) -> Comparison {
    let Gain { mean: auc_gain, low, high } = gain(&candidate.separation.by_query, &other.separation.by_query);
    Comparison { model, auc_gain, low, high, page_recall: Some(gain(&candidate.pages.by_query, &other.pages.by_query)) }
}

/// Each query has a sum over its pairs, and their number. Whole queries are resampled, since one query's pairs are not
/// independent.
fn gain(ours: &[(f64, f64)], theirs: &[(f64, f64)]) -> Gain {
    let gains = Vec::from_iter(ours.iter().zip(theirs).map(|(ours, theirs)| (ours.0 - theirs.0, ours.1)));
    let mean = |queries: &[(f64, f64)]| {
        queries.iter().map(|query| query.0).sum::<f64>() / queries.iter().map(|query| query.1).sum::<f64>()
    };
    let mut random = Random::new(0, "bootstrap");
    let resample = |_| mean(&Vec::from_iter(gains.iter().map(|_| random.pick(&gains))));
    let mut resampled: Vec<f64> = (0..RESAMPLES).map(resample).collect();
    resampled.sort_by(f64::total_cmp);
    let tail = RESAMPLES / 40;
    Gain { mean: mean(&gains), low: resampled[tail], high: resampled[RESAMPLES - 1 - tail] }
}

/// Why the gate refuses the candidate, if it does. Against model 0, any loss of AUC is enough.
pub fn refusal(&Comparison { model, auc_gain, low, high, page_recall }: &Comparison) -> Option<String> {
    let explain = |figure: &str, Gain { mean, low, high }: Gain| {
        format!(
            "on held-out items its {figure} is {:.3} below model {model}'s (95% of gains: {low:+.3} to {high:+.3})",
            -mean
        )
    };
    if high < 0.0 || (model == ModelNumber::UNTRAINED && auc_gain < 0.0) {
        return Some(explain("AUC", Gain { mean: auc_gain, low, high }));
    }
    page_recall.filter(|gain| gain.high < 0.0).map(|gain| explain("recall on default pages", gain))
}

impl Holdout {
    /// Refuses a space in which the items of each category have fallen onto one point.
    pub fn require_spread(&self, points: &[Hit], width: usize) -> Result<()> {
        let mut spread = 0.0;
        let mut length = 0.0;
        for pool in self.pools.iter().filter(|pool| !pool.is_empty()) {
            let styles = Vec::from_iter(pool.iter().map(|&item| &points[item].point.embedding.style));
            for at in 0..width {
                let values = styles.iter().map(|style| f64::from(style[at]));
                let mean = values.clone().sum::<f64>() / pool.len() as f64;
                spread += values.clone().map(|value| (value - mean).powi(2)).sum::<f64>();
                length += values.map(|value| value * value).sum::<f64>();
            }
        }
        if spread > MIN_SPREAD * length {
            return Ok(());
        }
        Err(Error::Refused("the style space has collapsed: each category's items lie on one point".to_owned()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Calibration;

    fn measured(auc: impl Fn(usize) -> f64) -> Performance {
        let by_query = Vec::from_iter((0..100).map(|query| (auc(query), 1.0)));
        let auc = by_query.iter().map(|query| query.0).sum::<f64>() / 100.0;
        let separation = Separation { auc, by_query, calibration: Calibration { slope: 1.0, offset: 0.0 } };
        Performance { separation, pages: Pages { figures: Default::default(), by_query: vec![(1.0, 4.0); 100] } }
    }

    #[test]
    fn worse_pages_bar_a_candidate_whatever_its_auc() {
        let mut candidate = measured(|_| 0.9);
        candidate.pages.by_query[..40].fill((0.0, 4.0));
        let verdict = refusal(&compare(&candidate, &measured(|_| 0.8), ModelNumber(3)));
        assert!(verdict.unwrap().contains("recall on default pages is 0.100 below model 3's"));
    }

    #[test]
    fn only_a_loss_beyond_noise_bars_a_candidate_unless_it_is_to_model_0() {
        let live = measured(|query| 0.5 + (query % 5) as f64 / 10.0);
        let steadily_worse = measured(|query| 0.49 + (query % 5) as f64 / 10.0);
        let noisily_worse = measured(|query| 0.49 + ((query + 2) % 5) as f64 / 10.0);
        let verdict = |candidate, model| refusal(&compare(candidate, &live, ModelNumber(model)));
        assert!(verdict(&steadily_worse, 3).unwrap().contains("0.010 below model 3's"));
        assert_eq!((verdict(&noisily_worse, 3), verdict(&live, 3)), (None, None));
        assert!(verdict(&noisily_worse, 0).is_some());
    }
}
