//! The critic D, whose gap between two samples estimates their Wasserstein distance (Eq. 6 and 7).

use candle_core::{DType, Device, Result, Tensor, Var};

use crate::training::gradients::{Optimiser, RmsProp, scalar};
use crate::training::random::Random;

/// The paper does not give the critic's shape.
const HIDDEN: usize = 128;

pub struct Critic {
    /// The hidden layer's weights and biases, and the output weights. An output bias would cancel.
    variables: [Var; 3],
    optimiser: RmsProp,
    clip: f64,
}

impl Critic {
    /// With one head it compares two samples. With one for each sample, it compares each with them all.
    pub fn new(width: usize, heads: usize, rate: f64, clip: f64, random: &mut Random, device: &Device) -> Result<Self> {
        let start = [
            random.weights(width, HIDDEN, device)?,
            Tensor::zeros(HIDDEN, DType::F32, device)?,
            random.weights(HIDDEN, heads, device)?,
        ];
        let variables = [Var::from_tensor(&start[0])?, Var::from_tensor(&start[1])?, Var::from_tensor(&start[2])?];
        Ok(Self { optimiser: RmsProp::new(variables.to_vec(), rate)?, variables, clip })
    }

    /// E[D(s)] over the first sample less that over the second, or the mean of such gaps over the heads.
    pub fn estimate(&self, s: &Tensor, samples: &[(usize, Vec<u32>)]) -> Result<Tensor> {
        let [weights, biases, outputs] = &self.variables;
        let d = s.matmul(weights)?.broadcast_add(biases)?.relu()?.matmul(outputs)?;
        let (rows, heads) = d.dims2()?;
        let everyone = samples.iter().map(|(_, sample)| sample.len()).sum::<usize>() as f32;
        let mut signs = vec![0.0_f32; rows * heads];
        for (at, (_, sample)) in samples.iter().enumerate() {
            for &row in sample {
                let signs = &mut signs[row as usize * heads..][..heads];
                if heads == 1 {
                    signs[0] += if at == 0 { 1.0 } else { -1.0 } / sample.len() as f32;
                } else {
                    signs[at] += 1.0 / sample.len() as f32;
                    signs
                        .iter_mut()
                        .zip(samples)
                        .filter(|(_, (_, own))| !own.is_empty())
                        .for_each(|(sign, _)| *sign -= 1.0 / everyone);
                }
            }
        }
        (d * Tensor::from_vec(signs, (rows, heads), s.device())?.to_dtype(s.dtype())?)?.sum_all()? / heads as f64
    }

    /// Lines 10 and 11 of Algorithm 1: a step up the estimate, then clipping. Returns the estimate before it.
    pub fn ascend(&mut self, s: &Tensor, samples: &[(usize, Vec<u32>)]) -> Result<f64> {
        let estimate = self.estimate(&s.detach(), samples)?;
        self.optimiser.step(&estimate.neg()?.backward()?, 1.0)?;
        for variable in &self.variables {
            variable.set(&variable.detach().clamp(-self.clip, self.clip)?)?;
        }
        scalar(&estimate)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::training::gradients::assert_gradients;

    fn samples() -> Vec<(usize, Vec<u32>)> {
        vec![(0, vec![0, 1, 2, 2]), (1, vec![3, 4, 5])]
    }

    #[test]
    fn the_estimate_has_the_gradient_that_finite_differences_give() {
        for heads in [1, 2] {
            let mut random = Random::new(1, "critic");
            let mut critic = Critic::new(4, heads, 0.01, 1.0, &mut random, &Device::Cpu).unwrap();
            let precise = |tensor: &Tensor| Var::from_tensor(&tensor.to_dtype(DType::F64).unwrap().detach()).unwrap();
            critic.variables = critic.variables.each_ref().map(|variable| precise(variable));
            let s = precise(&random.uniform((6, 4), 1.0, &Device::Cpu).unwrap());
            assert_gradients(&[&critic.variables[..], std::slice::from_ref(&s)].concat(), || {
                critic.estimate(&s, &samples())
            });
        }
    }

    #[test]
    fn the_estimate_grows_with_the_distance_and_the_weights_stay_clipped() {
        let estimate = |gap: f32| {
            let mut critic = Critic::new(1, 1, 0.01, 0.1, &mut Random::new(1, "critic"), &Device::Cpu).unwrap();
            let s = Tensor::new(&[[0.0], [0.0], [0.0], [gap], [gap], [gap]], &Device::Cpu).unwrap();
            let last = (0..100).map(|_| critic.ascend(&s, &samples()).unwrap()).fold(0.0, |_, last| last);
            assert!(
                critic
                    .variables
                    .iter()
                    .all(|variable| scalar(&variable.abs().unwrap().max_all().unwrap()).unwrap() < 0.1001)
            );
            last
        };
        assert!(estimate(0.0).abs() < 1e-6);
        // Clipping bounds the critic's slope.
        let steepest = HIDDEN as f64 * 0.1 * 0.1;
        let [near, far] = [1.0, 2.0].map(estimate);
        assert!(0.1 < near && near < far && near <= steepest && far <= 2.0 * steepest, "{near} and {far}");
    }
}
