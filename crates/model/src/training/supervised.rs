//! Fits a model to outfits: first a validation model without the held-out items, which is tuned and put to the gate,
//! and then again on everything.

use std::collections::BTreeMap;

use candle_core::Tensor;
use goeswith_events::{Distance, Hit, ItemId, ModelNumber};
use rayon::prelude::*;

use super::metric::{MetricFit, Until};
use super::report::{CurvePoint, Report, Tried, Tuned};
use super::run::{Basis, Trained};
use super::settings::Method;
use super::style::StyleFit;
use super::training_set::{Graph, Split, TrainingSet};
use super::validation::{Holdout, gate};
use super::{Context, exposure, inputs};
use crate::{Error, Generators, InputMap, MetricNet, Model, Result};

/// In log-odds for a z-score of 1. The largest comes first, so that few outfits must prove themselves.
const PRIOR_WEIGHTS: [f64; 6] = [2.0, 1.2, 0.7, 0.4, 0.2, 0.1];
/// With fewer pairs in the tuning part, its AUC is too noisy to choose a weight by.
const MIN_PAIRS_TO_LOWER_PRIOR: usize = 100;
/// A later weight in a list must gain this much AUC over the best before it.
const WORTHWHILE_GAIN: f64 = 0.0005;
/// The critic's weights each have a fit of their own, and two fits differ by this much by chance.
const WORTHWHILE_FIT_GAIN: f64 = 0.003;
/// An earlier checkpoint must gain this much AUC over a later one.
const EARLY_STOP_GAIN: f64 = 0.005;

/// What the validation model settled, for the refit to repeat.
#[derive(Clone, Copy, Default)]
struct Hyperparameters {
    critic_weight: f64,
    checkpoint: usize,
    prior_weight: f64,
    popularity: f64,
    metric_steps: usize,
    fine_tune_steps: usize,
}

struct Run<'a> {
    context: Context<'a>,
    set: &'a TrainingSet,
    holdout: &'a Holdout,
    basis: &'a Basis,
    /// The input map of each stage, and its rows for every item.
    style: (InputMap, Tensor),
    metric: (InputMap, Tensor),
}

/// `report` is filled in as far as the run gets.
pub fn fit(
    context: Context,
    set: &TrainingSet,
    holdout: &Holdout,
    basis: &Basis,
    live: ModelNumber,
    report: &mut Report,
) -> Result<Trained> {
    let training = set.graph(|split| split == Split::Training);
    if training.directed_pairs().next().is_none() {
        return Err(Error::Refused("too little data: every pair has a held-out item, so add more outfits".to_owned()));
    }
    let run = Run::prepare(context, set, holdout, basis)?;

    context.monitor.begin("fitting the validation model");
    let mut choices = Hyperparameters::default();
    let examples = holdout.metric_examples(context.settings.metric.negatives);
    let (styles, metric) =
        rayon::join(|| run.tune_styles(&training), || run.fit_metric(&training, [Until::Stalled(&examples); 2]));
    let generators = styles?.choose(&mut choices, report);
    let mut metric = metric?;
    for (stage, steps) in [("metric", &mut choices.metric_steps), ("fine_tune", &mut choices.fine_tune_steps)] {
        if let Some((step, curve)) = metric.stages.remove(stage) {
            *steps = step;
            report.curves.insert(stage.to_owned(), curve);
        }
    }

    context.monitor.begin("validating");
    let (mut validation_model, points) = run.tune_score(&training, generators, metric.net, &mut choices, report)?;
    let is_paired = |place: usize| training.is_paired(holdout.indices[place]);
    validation_model.exposure = exposure::penalties(&validation_model, &holdout.shop, &points, is_paired)?;
    let performance = holdout.performance(&validation_model, &points)?;
    let mut compared_models = vec![live, ModelNumber::UNTRAINED];
    compared_models.dedup();
    let mut refusal = None;
    for number in compared_models {
        let other = context.validation_model(number)?;
        if !context.can_run(&other) {
            continue;
        }
        let theirs = holdout.performance(&other, &holdout.embed(context, &other)?)?;
        let comparison = gate::compare(&performance, &theirs, number);
        refusal = refusal.or(gate::refusal(&comparison));
        report.comparisons.push(comparison);
    }
    report.validation = Some(holdout.figures(&validation_model, &points)?);

    context.monitor.begin("refitting on everything");
    let model = run.refit(&set.graph(|_| true), &validation_model, choices)?;
    Ok(Trained { model, validation_model: Some(validation_model), refusal })
}

/// The validation model's generators at one critic weight, stopped where the tuning part says.
struct StyleCandidate {
    weight: f64,
    auc: f64,
    checkpoint: usize,
    generators: Generators,
    curve: Vec<CurvePoint>,
}

struct StyleCandidates(Vec<StyleCandidate>);

impl StyleCandidates {
    fn choose(mut self, choices: &mut Hyperparameters, report: &mut Report) -> Generators {
        let (at, tuned) = choose(
            self.0.iter().map(|candidate| Tried { weight: candidate.weight, auc: candidate.auc }).collect(),
            WORTHWHILE_FIT_GAIN,
        );
        let best = self.0.swap_remove(at);
        choices.critic_weight = best.weight;
        choices.checkpoint = best.checkpoint;
        report.weights.insert("critic".to_owned(), tuned);
        report.curves.insert("style".to_owned(), best.curve);
        // A run without the critic has no Wasserstein estimate to show.
        report
            .curves
            .extend(self.0.into_iter().map(|other| (format!("style at critic weight {}", other.weight), other.curve)));
        best.generators
    }
}

#[derive(Default)]
struct MetricStages {
    net: Option<MetricNet>,
    /// For each stage that ran, the step that was kept and its curve.
    stages: BTreeMap<&'static str, (usize, Vec<CurvePoint>)>,
}

fn choose(tried: Vec<Tried>, worthwhile: f64) -> (usize, Tuned) {
    let mut best = 0;
    for (at, next) in tried.iter().enumerate() {
        if next.auc > tried[best].auc + worthwhile {
            best = at;
        }
    }
    (best, Tuned { chosen: tried[best].weight, tried })
}

/// Records the AUC of each of `weights` under `name`, and returns the best.
fn tune(report: &mut Report, name: &str, weights: &[f64], auc: impl Fn(f64) -> Result<f64>) -> Result<f64> {
    let tried = weights.iter().map(|&weight| Ok(Tried { weight, auc: auc(weight)? })).collect::<Result<_>>()?;
    Ok(report.weights.entry(name.to_owned()).or_insert(choose(tried, WORTHWHILE_GAIN).1).chosen)
}

impl<'a> Run<'a> {
    fn prepare(context: Context<'a>, set: &'a TrainingSet, holdout: &'a Holdout, basis: &'a Basis) -> Result<Self> {
        let style = match context.settings.method {
            Method::ScGan => inputs::for_sc_gan(&basis.sample, &context.settings.sc_gan, context.device)?,
            Method::Contrastive | Method::MetricNetwork => inputs::for_contrastive(&basis.sample, context.device)?,
        };
        let metric = inputs::for_metric(context.settings.metric.colour, context.device)?;
        let [style_rows, metric_rows] = inputs::apply_to_all(context, set, &basis.vocabulary, [&style, &metric])?;
        Ok(Self { context, set, holdout, basis, style: (style, style_rows), metric: (metric, metric_rows) })
    }

    fn style_fit(&self, graph: &'a Graph, critic_weight: f64) -> StyleFit<'_> {
        StyleFit { context: self.context, set: self.set, graph, inputs: &self.style.1, critic_weight }
    }

    fn is_sc_gan(&self) -> bool {
        self.context.settings.method == Method::ScGan
    }

    fn tuning_auc(&self, model: &Model) -> Result<f64> {
        Ok(self.holdout.tuning.separation(model, &self.holdout.embed(self.context, model)?)?.auc)
    }

    fn tune_styles(&self, graph: &'a Graph) -> Result<StyleCandidates> {
        let settings = self.context.settings;
        let candidate = |&weight: &f64| {
            let mut curve = Vec::new();
            let mut kept = None;
            let mut highest = f64::MIN;
            self.style_fit(graph, weight).run(None, |generators, point| {
                let auc =
                    self.tuning_auc(&self.first_stage(graph, generators.clone(), Hyperparameters::default())?)?;
                highest = highest.max(auc);
                if auc >= highest - EARLY_STOP_GAIN || !settings.early_stop {
                    kept = Some((auc, curve.len(), generators));
                }
                curve.push(CurvePoint { validation_auc: Some(auc), ..point });
                Ok(())
            })?;
            let (auc, checkpoint, generators) = kept.expect("the first checkpoint is the highest so far");
            Ok(StyleCandidate { weight, auc, checkpoint, generators, curve })
        };
        let weights = if self.is_sc_gan() { &[1.0][..] } else { &settings.contrastive.critic_weights };
        weights.par_iter().map(candidate).collect::<Result<_, _>>().map(StyleCandidates)
    }

    fn fit_metric(&self, graph: &Graph, [frozen, tuned]: [Until; 2]) -> Result<MetricStages> {
        let settings = self.context.settings;
        let mut done = MetricStages::default();
        if settings.method != Method::MetricNetwork && settings.metric.weights.iter().all(|&weight| weight == 0.0) {
            return Ok(done);
        }
        let fit =
            MetricFit { context: self.context, set: self.set, graph, input: &self.metric.0, details: &self.metric.1 };
        let mut fitted = fit.run(frozen)?;
        done.stages.insert("metric", (fitted.step, fitted.curve));
        if settings.metric.fine_tune {
            fitted = fit.fine_tune(&fitted.net, tuned)?;
            done.stages.insert("fine_tune", (fitted.step, fitted.curve));
        }
        Ok(MetricStages { net: Some(fitted.net), ..done })
    }

    /// The model as far as the index ranks by it.
    fn first_stage(&self, graph: &Graph, generators: Generators, choices: Hyperparameters) -> Result<Model> {
        let mut model = Model::new(
            self.style.0.clone(),
            generators,
            if self.is_sc_gan() { Distance::Euclid } else { Distance::Dot },
        );
        model.vocabulary = self.basis.vocabulary.clone();
        let temperature = self.context.settings.contrastive.temperature;
        if choices.prior_weight > 0.0 {
            self.basis.prior.add_to(&mut model, (choices.prior_weight * temperature) as f32);
        }
        if choices.popularity > 0.0 {
            model.popularity = self.popularity(graph, (choices.popularity * temperature) as f32);
        }
        Ok(model)
    }

    /// `scale` × (log(1 + pairs) − its category's median). An item in no outfit gets 0, as a median item does.
    fn popularity(&self, graph: &Graph, scale: f32) -> BTreeMap<ItemId, f32> {
        let log_pairs = |item: u32| graph.partners[item as usize].iter().map(|(_, weight)| weight).sum::<f32>().ln_1p();
        let mut priors = BTreeMap::new();
        for paired in graph.paired.iter().filter(|paired| !paired.is_empty()) {
            let mut values = Vec::from_iter(paired.iter().map(|&item| log_pairs(item)));
            let median = *values.select_nth_unstable_by(paired.len() / 2, f32::total_cmp).1;
            let unusual = paired.iter().filter(|&&item| log_pairs(item) != median);
            priors.extend(unusual.map(|&item| (self.set.item(item).id.clone(), scale * (log_pairs(item) - median))));
        }
        priors
    }

    /// Lets the tuning part weigh each further part of the score. Returns the model and its held-out points.
    fn tune_score(
        &self,
        graph: &Graph,
        generators: Generators,
        metric: Option<MetricNet>,
        choices: &mut Hyperparameters,
        report: &mut Report,
    ) -> Result<(Model, Vec<Hit>)> {
        let settings = self.context.settings;
        let holdout = self.holdout;
        let auc = |choices| self.tuning_auc(&self.first_stage(graph, generators.clone(), choices)?);
        if !self.is_sc_gan() {
            let can_lower = holdout.tuning.pairs() >= MIN_PAIRS_TO_LOWER_PRIOR;
            let prior_weights = if can_lower { &PRIOR_WEIGHTS } else { &PRIOR_WEIGHTS[..1] };
            choices.prior_weight = tune(report, "untrained", prior_weights, |prior_weight| {
                auc(Hyperparameters { prior_weight, ..*choices })
            })?;
            choices.popularity = tune(report, "popularity", &[0.0, settings.contrastive.popularity], |popularity| {
                auc(Hyperparameters { popularity, ..*choices })
            })?;
        }
        let mut validation_model =
            Model { metric, metric_weight: 1.0, ..self.first_stage(graph, generators.clone(), *choices)? };
        let points = holdout.embed(self.context, &validation_model)?;
        holdout.require_spread(&points, generators.width)?;
        let on_tuning = |model: &Model| holdout.tuning.separation(model, &points);

        if settings.method == Method::MetricNetwork {
            validation_model.style_weight = 0.0;
        } else {
            // The weights are for two log-odds, so the first stage's scale is taken out.
            let slope = on_tuning(&Model { metric_weight: 0.0, ..validation_model.clone() })?.calibration.slope;
            let auc = |weight: f64| {
                Ok(on_tuning(&Model { metric_weight: (weight / slope) as f32, ..validation_model.clone() })?.auc)
            };
            validation_model.metric_weight = (tune(report, "metric", &settings.metric.weights, auc)? / slope) as f32;
        }
        validation_model.calibration = on_tuning(&validation_model)?.calibration;
        Ok((validation_model, points))
    }

    fn refit(&self, graph: &'a Graph, validation_model: &Model, choices: Hyperparameters) -> Result<Model> {
        let mut last = None;
        let (styles, metric) = rayon::join(
            || {
                self.style_fit(graph, choices.critic_weight).run(Some(choices.checkpoint), |generators, _| {
                    last = Some(generators);
                    Ok(())
                })
            },
            || self.fit_metric(graph, [choices.metric_steps, choices.fine_tune_steps].map(Until::Step)),
        );
        styles?;
        let first_stage = self.first_stage(graph, last.expect("a fit has checkpoints"), choices)?;
        self.holdout
            .require_spread(&self.holdout.embed(self.context, &first_stage)?, first_stage.towers[0].generators.width)?;
        let Model { style_weight, metric_weight, calibration, .. } = *validation_model;
        let model = Model { metric: metric?.net, style_weight, metric_weight, calibration, ..first_stage };
        Ok(model)
    }
}
