//! Fits the second paper's metric network, by alternating gradient steps with updates of Λ.

pub mod fine_tune;
mod objective;
mod prior;

use candle_core::{DType, Device, Tensor};
use rand::distr::Distribution;
use rand::distr::weighted::WeightedIndex;

use self::objective::{Priors, batch_moments, log_loss, penalties};
use super::Context;
use super::gradients::{Adam, Optimiser, scalar};
use super::random::Random;
use super::report::CurvePoint;
use super::require_finite_loss;
use super::style::select;
use super::training_set::{Graph, TrainingSet};
use crate::Result;
use crate::training::settings::{Merge, MetricSettings};
use crate::{InputMap, METRIC_LAYERS, MetricNet, Params};

/// Λ is updated, and the validation loss taken, this many times in a run.
const CHECKS: usize = 15;
/// Checks without a new lowest validation loss before training stops.
const PATIENCE: usize = 3;
const MOMENT_MOMENTUM: f64 = 0.05;

/// Queries and candidates, as indices in the training set. Each positive is followed by its negatives.
#[derive(Default)]
pub struct Examples {
    pub queries: Vec<u32>,
    pub others: Vec<u32>,
}

impl Examples {
    pub fn push(&mut self, query: u32, positive: u32, negatives: impl Iterator<Item = u32>) {
        self.others.extend(std::iter::once(positive).chain(negatives));
        self.queries.resize(self.others.len(), query);
    }
}

/// The data of one fit.
#[derive(Clone, Copy)]
pub struct MetricFit<'a> {
    pub context: Context<'a>,
    pub set: &'a TrainingSet,
    pub graph: &'a Graph,
    pub input: &'a InputMap,
    /// A row for each item of the training set.
    pub details: &'a Tensor,
}

/// When a fit ends.
#[derive(Clone, Copy)]
pub enum Until<'a> {
    /// When the loss on these examples stops falling. The best network so far is the result.
    Stalled(&'a Examples),
    Step(usize),
}

pub struct Fitted {
    pub net: MetricNet,
    pub step: usize,
    pub curve: Vec<CurvePoint>,
}

/// Draws pairs in proportion to their weight.
struct Positives {
    pairs: Vec<(u32, u32)>,
    chances: WeightedIndex<f64>,
}

impl Positives {
    fn new(pairs: impl Iterator<Item = (u32, u32, f32)>) -> Result<Self> {
        let (pairs, weights): (Vec<_>, Vec<_>) =
            pairs.map(|(query, other, weight)| ((query, other), f64::from(weight))).unzip();
        Ok(Self { pairs, chances: WeightedIndex::new(weights).map_err(candle_core::Error::wrap)? })
    }

    fn draw(&self, random: &mut Random) -> (u32, u32) {
        self.pairs[self.chances.sample(&mut random.0)]
    }
}

fn is_learned(tensor: &str) -> bool {
    !tensor.ends_with(".mean") && !tensor.ends_with(".variance")
}

fn untrained(input: InputMap, settings: &MetricSettings, random: &mut Random, device: &Device) -> Result<MetricNet> {
    let mut inputs = input.width() * if settings.merge == Merge::Concatenation { 2 } else { 1 };
    let mut params = Params::default();
    for (layer, width) in METRIC_LAYERS {
        params.insert(format!("{layer}.weight"), random.weights(inputs, width, device)?);
        for (name, value) in [("mean", 0.0), ("variance", 1.0), ("scale", 1.0), ("shift", 0.0)] {
            params.insert(format!("{layer}.{name}"), (Tensor::zeros(width, DType::F32, device)? + value)?);
        }
        inputs = width;
    }
    params.insert("readout.weight", random.weights(inputs, 1, device)?);
    params.insert("readout.bias", Tensor::new(&[-(settings.negatives as f32).ln()], device)?);
    Ok(MetricNet { input, merge: settings.merge, params, extractor: Params::default() })
}

/// Runs `steps` of `learn`, which gives the loss. `validate` gives the loss on held-out examples.
fn train_with_prior_updates(
    context: Context,
    mut net: MetricNet,
    steps: usize,
    checks: usize,
    until: Until,
    mut learn: impl FnMut(&mut MetricNet, &Priors) -> Result<f64>,
    validate: impl Fn(&MetricNet, &Examples) -> Result<f64>,
) -> Result<Fitted> {
    let snapshot = |net: &MetricNet| {
        candle_core::Result::Ok(MetricNet {
            params: net.params.snapshot()?,
            extractor: net.extractor.snapshot()?,
            ..net.clone()
        })
    };
    let last = if let Until::Step(last) = until { last } else { steps };
    let interval = steps.div_ceil(checks);
    let mut priors = Priors::fit(&net)?;
    let mut curve = Vec::new();
    let mut total = 0.0;
    let mut best_loss = f64::INFINITY;
    let mut best_step = 0;
    let mut best_net = snapshot(&net)?;
    for step in context.steps(last) {
        let step = step?;
        total += require_finite_loss(learn(&mut net, &priors)?)?;
        if step % interval != 0 && step != last {
            continue;
        }
        priors = Priors::fit(&net)?;
        let held_out = if let Until::Stalled(examples) = until { Some(validate(&net, examples)?) } else { None };
        let loss = Some(std::mem::take(&mut total) / ((step - 1) % interval + 1) as f64);
        curve.push(CurvePoint { step, loss, validation_loss: held_out, ..CurvePoint::default() });
        if held_out.is_none_or(|loss| loss < best_loss) || !context.settings.early_stop {
            best_loss = held_out.unwrap_or_default();
            best_step = step;
            best_net = snapshot(&net)?;
        } else if step - best_step >= PATIENCE * interval {
            break;
        }
    }
    Ok(Fitted { net: best_net, step: best_step, curve })
}

impl MetricFit<'_> {
    /// Fits the layers above a frozen VGG-16.
    pub fn run(self, until: Until) -> Result<Fitted> {
        let settings = &self.context.settings.metric;
        let mut random = self.context.random("metric");
        let mut net = untrained(self.input.clone(), settings, &mut random, self.details.device())?;
        let mut optimiser = Adam::new(net.params.train(is_learned)?, settings.learning_rate, 0.0)?;
        let positives = Positives::new(self.graph.directed_pairs())?;
        let rows = |examples: &Examples| {
            candle_core::Result::Ok((select(self.details, &examples.queries)?, select(self.details, &examples.others)?))
        };

        let learn = |net: &mut MetricNet, priors: &Priors| {
            let mut examples = Examples::default();
            for _ in 0..settings.batch_size.div_ceil(settings.negatives + 1) {
                let (query, other) = positives.draw(&mut random);
                // From the match's own category, or the network would only learn to tell categories apart.
                let category = self.set.item(other).category;
                let is_few = self.graph.paired[category].len() <= settings.negatives;
                let negative_pool = if is_few { &self.graph.members[category] } else { &self.graph.paired[category] };
                examples.push(
                    query,
                    other,
                    (0..settings.negatives).map(|_| self.graph.negative(query, negative_pool, &mut random)),
                );
            }
            let (queries, others) = rows(&examples)?;
            let mut seen = Vec::new();
            let logits = net.logits(&queries, &others, |layer, x| {
                batch_moments(x).inspect(|(mean, variance)| {
                    seen.extend([
                        (format!("{layer}.mean"), mean.detach()),
                        (format!("{layer}.variance"), variance.detach()),
                    ])
                })
            })?;
            let loss = (log_loss(&logits, settings.negatives)? + penalties(net, priors, settings)?)?;
            optimiser.step(&loss.backward()?, 1.0)?;
            for (name, moment) in seen {
                let running = ((net.params.get(&name)? * (1.0 - MOMENT_MOMENTUM))? + (moment * MOMENT_MOMENTUM)?)?;
                net.params.insert(name, running);
            }
            Ok(scalar(&loss)?)
        };
        let validate = |net: &MetricNet, examples: &Examples| held_out_loss(net, rows(examples)?, settings);
        train_with_prior_updates(self.context, net, settings.steps, CHECKS, until, learn, validate)
    }
}

fn held_out_loss(net: &MetricNet, (queries, others): (Tensor, Tensor), settings: &MetricSettings) -> Result<f64> {
    let logits = net.logits(&queries, &others, |layer, _| net.stored_moments(layer))?;
    Ok(scalar(&log_loss(&logits, settings.negatives)?)?)
}
