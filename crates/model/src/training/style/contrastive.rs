//! The default method: a shared hidden layer, and a match must stand out from its own category.

use candle_core::{DType, Result, Tensor};

use super::batch::{BATCH_ITEMS, Batch, ContrastiveSampler};
use super::critic::Critic;
use super::{Objective, Plan, STYLE_WIDTH, StyleFit, losses, select};
use crate::training::gradients::{Adam, one_cycle};
use crate::training::random::Random;
use crate::{Generators, Params};

const HIDDEN: usize = 512;
const WEIGHT_DECAY: f64 = 0.05;
/// A category's own matrix starts at zero, learns slowly and decays fast, so a small one stays near W.
const OWN_RATE: f64 = 0.3;
const OWN_DECAY: f64 = 20.0;
const MAX_OWN_GENERATORS: usize = 64;
const MIN_ITEMS_FOR_OWN_GENERATOR: usize = 5;
/// With more pairs than this there is less to overfit, so the noise shrinks: to half at ten times as many.
const PAIRS_FOR_FULL_NOISE: f64 = 2000.0;
const CRITIC_RATE: f64 = 2e-3;
const CRITIC_CLIP: f64 = 0.1;

struct Contrastive<'a> {
    fit: StyleFit<'a>,
    sampler: ContrastiveSampler<'a>,
    noise: f64,
}

pub(super) fn plan<'a>(fit: StyleFit<'a>, random: &mut Random) -> Result<Plan<'a>> {
    let settings = &fit.context.settings.contrastive;
    let device = fit.inputs.device();
    let paired = &fit.graph.paired;
    let mut largest =
        Vec::from_iter((0..paired.len()).filter(|&category| paired[category].len() >= MIN_ITEMS_FOR_OWN_GENERATOR));
    largest.sort_by_key(|&category| std::cmp::Reverse(paired[category].len()));
    largest.truncate(MAX_OWN_GENERATORS);
    largest.sort_unstable();

    let mut params = Params::default();
    params.insert("hidden.weight", random.weights(fit.inputs.dim(1)?, HIDDEN, device)?);
    params.insert("hidden.bias", Tensor::zeros(HIDDEN, DType::F32, device)?);
    params.insert("shared", random.weights(HIDDEN, STYLE_WIDTH, device)?);
    params.insert("bias", Tensor::zeros(STYLE_WIDTH, DType::F32, device)?);
    let shared = Adam::new(params.train(|_| true)?, settings.learning_rate, WEIGHT_DECAY)?;
    for slot in 0..largest.len() {
        params.insert(Generators::own_name(slot), Tensor::zeros((HIDDEN, STYLE_WIDTH), DType::F32, device)?);
    }
    let own = Adam::new(
        params.train(|name| name.starts_with("category."))?,
        OWN_RATE * settings.learning_rate,
        OWN_DECAY * WEIGHT_DECAY,
    )?;
    let categories = largest.iter().map(|&category| fit.set.categories[category].clone()).collect();

    let compared = if fit.critic_weight > 0.0 && largest.len() >= 2 { largest } else { Vec::new() };
    let mut critic_random = fit.context.random("critic");
    let critic = (!compared.is_empty())
        .then(|| Critic::new(STYLE_WIDTH, compared.len(), CRITIC_RATE, CRITIC_CLIP, &mut critic_random, device));
    let paired_items: usize = paired.iter().map(Vec::len).sum();
    let pairs: f64 = fit.set.pairs.iter().map(|pair| f64::from(pair.weight)).sum();
    let noise = settings.noise * (PAIRS_FOR_FULL_NOISE / pairs).powf(0.3).clamp(0.5, 1.0);
    Ok(Plan {
        objective: Box::new(Contrastive {
            fit,
            sampler: ContrastiveSampler::new(fit.set, fit.graph, compared, settings.borrowing),
            noise,
        }),
        generators: Generators { categories, width: STYLE_WIDTH, unit_length: true, params },
        optimisers: vec![Box::new(shared), Box::new(own)],
        critic: critic.transpose()?,
        n_critic: 1,
        steps: settings.steps * paired_items.max(BATCH_ITEMS) / BATCH_ITEMS,
    })
}

impl Objective for Contrastive<'_> {
    fn draw(&self, random: &mut Random, _: bool) -> Batch {
        self.sampler.draw(random)
    }

    fn styles(&self, generators: &Generators, batch: &Batch, random: &mut Random) -> Result<Tensor> {
        let settings = &self.fit.context.settings.contrastive;
        let inputs = random.add_noise(&select(self.fit.inputs, &batch.rows)?, self.noise)?;
        self.fit.forward(generators, &inputs, &batch.rows, &mut |hidden| random.dropout(&hidden, settings.dropout))
    }

    fn loss(&self, _: &Generators, s: &Tensor, batch: &Batch) -> Result<Tensor> {
        losses::contrastive(s, &batch.anchors, &batch.choices, self.fit.context.settings.contrastive.temperature)
    }

    fn rate_share(&self, step: usize, steps: usize) -> f64 {
        one_cycle(step, steps)
    }
}
