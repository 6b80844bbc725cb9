//! The metric network's MAP objective (Eq. 8), divided by the number of pairs.

use candle_core::{Result, Tensor};

use super::prior::Covariance;
use crate::training::components::column_means;
use crate::training::settings::MetricSettings;
use crate::{METRIC_LAYERS, MetricNet};

/// Each layer's Λ.
pub struct Priors(Vec<Covariance>);

impl Priors {
    pub fn fit(net: &MetricNet) -> Result<Self> {
        layer_weights(net).map(|w| Covariance::fit(w?)).collect::<Result<_>>().map(Self)
    }
}

fn layer_weights(net: &MetricNet) -> impl Iterator<Item = Result<&Tensor>> {
    METRIC_LAYERS.iter().map(|(layer, _)| net.params.get(&format!("{layer}.weight")))
}

/// The negative log-likelihood of `logits`, in which each positive is followed by its `negatives`.
pub fn log_loss(logits: &Tensor, negatives: usize) -> Result<Tensor> {
    let signs = (0..logits.dim(0)?).map(|at| if at % (negatives + 1) == 0 { -1.0_f32 } else { 1.0 });
    let z = (logits * Tensor::from_iter(signs, logits.device())?.to_dtype(logits.dtype())?)?;
    // log(1 + eᶻ), in a form that cannot overflow.
    (z.relu()? + (z.abs()?.neg()?.exp()? + 1.0)?.log()?)?.mean_all()
}

/// λ1 Σ tr(W Λ⁻¹ Wᵀ) + λ2 Σ ‖θ‖₁ + λ3 ‖w‖₁
pub fn penalties(net: &MetricNet, priors: &Priors, settings: &MetricSettings) -> Result<Tensor> {
    let mut total = (net.params.get("readout.weight")?.abs()?.sum_all()? * settings.readout_sparsity)?;
    for (w, covariance) in layer_weights(net).zip(&priors.0) {
        total = (total + (covariance.penalty(w?)? * settings.covariance_prior)?)?;
    }
    for (_, theta) in net.extractor.iter().filter(|(name, _)| name.ends_with(".weight")) {
        total = (total + (theta.abs()?.sum_all()? * settings.filter_sparsity)?)?;
    }
    Ok(total)
}

/// Batch norm in training: each column's mean and variance.
pub fn batch_moments(x: &Tensor) -> Result<(Tensor, Tensor)> {
    let mean = column_means(x)?;
    let variance = column_means(&x.broadcast_sub(&mean)?.sqr()?)?;
    Ok((mean, variance))
}

#[cfg(test)]
mod tests {
    use candle_core::{DType, Device};

    use super::*;
    use crate::Part;
    use crate::training::gradients::{assert_gradients, scalar};
    use crate::training::metric::untrained;
    use crate::training::random::Random;
    use crate::training::settings::Merge;
    use crate::{InputMap, Projection};

    #[test]
    fn the_objective_has_the_gradient_that_finite_differences_give() {
        for merge in [Merge::Hadamard, Merge::Concatenation] {
            let mut random = Random::new(1, "metric");
            let settings = MetricSettings {
                merge,
                covariance_prior: 1e-4,
                filter_sparsity: 0.01,
                readout_sparsity: 0.01,
                ..Default::default()
            };
            let input = InputMap {
                projections: vec![Projection { part: Part::Conv5, square_root: false, width: 10 }],
                ..Default::default()
            };
            let mut net = untrained(input, &settings, &mut random, &Device::Cpu).unwrap();
            let mut precise = |shape| random.uniform(shape, 1.0, &Device::Cpu).unwrap().to_dtype(DType::F64).unwrap();
            let queries = precise((14, 10));
            let others = precise((14, 10));
            net.extractor.insert("filter.weight", precise((3, 3)));
            net.params = net.params.map(|tensor| tensor.to_dtype(DType::F64)).unwrap();
            let variables =
                [net.params.train(super::super::is_learned).unwrap(), net.extractor.train(|_| true).unwrap()].concat();
            let priors = Priors::fit(&net).unwrap();
            assert_gradients(&variables, || {
                log_loss(&net.logits(&queries, &others, |_, x| batch_moments(x))?, 6)?
                    + penalties(&net, &priors, &settings)?
            });
        }
    }

    #[test]
    fn the_log_loss_takes_the_first_of_each_group_as_the_match() {
        let logits = Tensor::new(&[2.0_f32, -1.0, 500.0, 0.0], &Device::Cpu).unwrap();
        let expected = ((-2.0_f64).exp().ln_1p() + (-1.0_f64).exp().ln_1p() + 2.0_f64.ln()) / 4.0;
        assert!((scalar(&log_loss(&logits, 1).unwrap()).unwrap() - expected).abs() < 1e-6);
    }
}
