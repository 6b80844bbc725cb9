//! Decides whether a candidate may go live.

use super::{Holdout, Separation};
use crate::training::random::Random;
use crate::training::report::Comparison;
use crate::{Error, Result};
use goeswith_events::Hit;
use goeswith_events::ModelNumber;

const RESAMPLES: usize = 1000;
/// Below this share of their squared length, the differences between styles are lost to rounding.
const MIN_SPREAD: f64 = 1e-5;

/// Resamples whole queries, since one query's pairs are not independent.
pub fn compare(candidate: &Separation, other: &Separation, model: ModelNumber) -> Comparison {
    let gains = Vec::from_iter(
        candidate.by_query.iter().zip(&other.by_query).map(|(ours, theirs)| (ours.0 - theirs.0, ours.1)),
    );
    let mut random = Random::new(0, "bootstrap");
    let resample = |_| {
        let (gain, pairs) =
            gains.iter().map(|_| random.pick(&gains)).fold((0.0, 0.0), |sum, query| (sum.0 + query.0, sum.1 + query.1));
        gain / pairs
    };
    let mut resampled: Vec<f64> = (0..RESAMPLES).map(resample).collect();
    resampled.sort_by(f64::total_cmp);
    let tail = RESAMPLES / 40;
    Comparison {
        model,
        auc_gain: candidate.auc - other.auc,
        low: resampled[tail],
        high: resampled[RESAMPLES - 1 - tail],
    }
}

/// Why the gate refuses the candidate, if it does. Against model 0, any loss of AUC is enough.
pub fn refusal(&Comparison { model, auc_gain, low, high }: &Comparison) -> Option<String> {
    let is_barred = high < 0.0 || (model == ModelNumber::UNTRAINED && auc_gain < 0.0);
    is_barred.then(|| {
        format!(
            "on held-out items its AUC is {:.3} below model {model}'s (95% of gains: {low:+.3} to {high:+.3})",
            -auc_gain
        )
    })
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

    fn measured(auc: impl Fn(usize) -> f64) -> Separation {
        let by_query = Vec::from_iter((0..100).map(|query| (auc(query), 1.0)));
        let auc = by_query.iter().map(|query| query.0).sum::<f64>() / 100.0;
        Separation { auc, by_query, calibration: Calibration { slope: 1.0, offset: 0.0 } }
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
