//! SC-GANs as published: a linear generator for each category, anchor pairs and orthogonality (Eq. 5–9).

use candle_core::{Result, Tensor};
use rayon::prelude::*;

use super::batch::{Batch, PairOfCategoriesSampler};
use super::critic::Critic;
use super::{Objective, Plan, STYLE_WIDTH, StyleFit, losses, select};
use crate::training::gradients::RmsProp;
use crate::training::random::Random;
use crate::training::settings::Estimator;
use crate::{Generators, Params};

struct ScGan<'a> {
    fit: StyleFit<'a>,
    sampler: PairOfCategoriesSampler<'a>,
}

pub(super) fn plan<'a>(fit: StyleFit<'a>, random: &mut Random) -> Result<Plan<'a>> {
    let settings = &fit.context.settings.sc_gan;
    let device = fit.inputs.device();
    let inputs = fit.inputs.dim(1)?;
    let categories = if settings.one_generator { Vec::new() } else { fit.set.categories.clone() };
    let mut params = Params::default();
    // Beside generators of their own, it only serves categories that arrive later.
    params.insert("shared", random.weights(inputs, STYLE_WIDTH, device)?);
    for slot in 0..categories.len() {
        params.insert(Generators::own_name(slot), random.weights(inputs, STYLE_WIDTH, device)?);
    }
    let optimiser =
        RmsProp::new(params.train(|name| settings.one_generator || name != "shared")?, settings.learning_rate)?;
    let has_critic = settings.estimator == Estimator::Critic;
    let critic = has_critic.then(|| Critic::new(STYLE_WIDTH, 1, settings.learning_rate, settings.clip, random, device));
    Ok(Plan {
        objective: Box::new(ScGan { fit, sampler: PairOfCategoriesSampler::new(fit.set, fit.graph, settings) }),
        generators: Generators { categories, width: STYLE_WIDTH, unit_length: false, params },
        optimisers: vec![Box::new(optimiser)],
        critic: critic.transpose()?,
        // Without a critic, only the generators' steps are left.
        n_critic: if has_critic { settings.n_critic } else { 1 },
        steps: if has_critic { settings.steps } else { settings.steps.div_ceil(settings.n_critic) },
    })
}

impl Objective for ScGan<'_> {
    fn draw(&self, random: &mut Random, for_generators: bool) -> Batch {
        self.sampler.draw(random, for_generators)
    }

    fn styles(&self, generators: &Generators, batch: &Batch, _: &mut Random) -> Result<Tensor> {
        // These products are too small to be split, so each category gets a thread.
        let categories =
            batch.rows.par_chunk_by(|&a, &b| self.fit.set.item(a).category == self.fit.set.item(b).category);
        let styles =
            categories.map(|rows| self.fit.forward(generators, &select(self.fit.inputs, rows)?, rows, &mut Ok));
        Tensor::cat(&styles.collect::<Result<Vec<_>>>()?, 0)
    }

    fn loss(&self, generators: &Generators, s: &Tensor, batch: &Batch) -> Result<Tensor> {
        let settings = &self.fit.context.settings.sc_gan;
        let mut loss = Tensor::zeros((), s.dtype(), s.device())?;
        if !batch.anchors.is_empty() {
            loss = (loss + (losses::anchor_distance(s, &batch.anchors)? * settings.anchor_weight)?)?;
        }
        let regularised = if settings.orthogonality > 0.0 { &batch.samples[..] } else { &[] };
        let terms = regularised.par_iter().map(|(category, _)| {
            let g = generators.matrix(&self.fit.set.categories[*category])?.expect("every category has a matrix");
            losses::orthogonality(&g, settings.orthogonality)
        });
        for term in terms.collect::<Result<Vec<_>>>()? {
            loss = (loss + term)?;
        }
        if let (Estimator::Sinkhorn, [(_, x), (_, y)]) = (settings.estimator, batch.samples.as_slice()) {
            loss = (loss + losses::transport_cost(&select(s, x)?, &select(s, y)?)?)?;
        }
        Ok(loss)
    }

    fn rate_share(&self, _: usize, _: usize) -> f64 {
        1.0
    }
}
