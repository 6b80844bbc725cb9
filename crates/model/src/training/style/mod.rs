//! Fits the category generators. Both methods run the one loop of the first paper's Algorithm 1.

mod batch;
mod contrastive;
mod critic;
mod losses;
mod sc_gan;

use candle_core::Tensor;

use self::batch::Batch;
use self::critic::Critic;
pub use self::losses::select;
use super::Context;
use super::gradients::{Optimiser, scalar};
use super::random::Random;
use super::report::CurvePoint;
use super::require_finite_loss;
use super::training_set::{Graph, TrainingSet};
use crate::Generators;
use crate::Result;
use crate::training::settings::Method;

const STYLE_WIDTH: usize = 128;
const CHECKPOINTS: usize = 10;

/// Where the methods differ.
trait Objective {
    fn draw(&self, random: &mut Random, for_generators: bool) -> Batch;

    /// A style for each row of the batch.
    fn styles(&self, generators: &Generators, batch: &Batch, random: &mut Random) -> candle_core::Result<Tensor>;

    /// All of the generators' loss but the critic's term.
    fn loss(&self, generators: &Generators, s: &Tensor, batch: &Batch) -> candle_core::Result<Tensor>;

    /// The share of the learning rate to use.
    fn rate_share(&self, step: usize, steps: usize) -> f64;
}

/// A method, set up to run.
struct Plan<'a> {
    objective: Box<dyn Objective + 'a>,
    generators: Generators,
    optimisers: Vec<Box<dyn Optimiser>>,
    critic: Option<Critic>,
    /// Steps for each update of the generators.
    n_critic: usize,
    steps: usize,
}

/// The data of one fit.
#[derive(Clone, Copy)]
pub struct StyleFit<'a> {
    pub context: Context<'a>,
    pub set: &'a TrainingSet,
    pub graph: &'a Graph,
    /// A row for each item of the training set.
    pub inputs: &'a Tensor,
    pub critic_weight: f64,
}

impl StyleFit<'_> {
    /// Runs to the `last` of the checkpoints, or to the end, and shows each to `keep`.
    pub fn run(self, last: Option<usize>, mut keep: impl FnMut(Generators, CurvePoint) -> Result<()>) -> Result<()> {
        let mut random = self.context.random("style");
        let Plan { objective, generators, mut optimisers, mut critic, n_critic, steps } =
            match self.context.settings.method {
                Method::ScGan => sc_gan::plan(self, &mut random)?,
                Method::Contrastive | Method::MetricNetwork => contrastive::plan(self, &mut random)?,
            };
        let checkpoint = |number: usize| (steps * (number + 1)).div_ceil(CHECKPOINTS);
        let mut losses = Vec::new();
        let mut estimates = Vec::new();
        let mut next = 0;
        for t in self.context.steps(last.map_or(steps, checkpoint)) {
            let t = t?;
            let for_generators = t % n_critic == 0;
            let batch = objective.draw(&mut random, for_generators);
            let s = objective.styles(&generators, &batch, &mut random)?;
            if for_generators {
                let mut loss = objective.loss(&generators, &s, &batch)?;
                if let Some(critic) = &critic {
                    loss = (loss + (critic.estimate(&s, &batch.samples)? * self.critic_weight)?)?;
                }
                losses.push(require_finite_loss(scalar(&loss)?)?);
                let gradients = loss.backward()?;
                optimisers
                    .iter_mut()
                    .try_for_each(|optimiser| optimiser.step(&gradients, objective.rate_share(t, steps)))?;
            }
            if let Some(critic) = &mut critic {
                estimates.push(critic.ascend(&s, &batch.samples)?);
            }
            while next <= last.unwrap_or(CHECKPOINTS - 1) && checkpoint(next) == t {
                let point = CurvePoint {
                    step: t,
                    loss: mean(&mut losses),
                    wasserstein: mean(&mut estimates),
                    ..CurvePoint::default()
                };
                keep(Generators { params: generators.params.snapshot()?, ..generators.clone() }, point)?;
                next += 1;
            }
        }
        Ok(())
    }

    fn forward(
        &self,
        generators: &Generators,
        inputs: &Tensor,
        rows: &[u32],
        dropout: &mut dyn FnMut(Tensor) -> candle_core::Result<Tensor>,
    ) -> candle_core::Result<Tensor> {
        generators.forward(inputs, &Vec::from_iter(rows.iter().map(|&row| self.set.category_of(row))), dropout)
    }
}

/// Empties `values`.
fn mean(values: &mut Vec<f64>) -> Option<f64> {
    let count = values.len();
    (count > 0).then(|| values.drain(..).sum::<f64>() / count as f64)
}
