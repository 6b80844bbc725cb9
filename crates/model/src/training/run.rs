//! One training run: fits the prior, learns from the outfits if there are enough, and limits each item's exposure.

use goeswith_events::ModelNumber;

use super::prior::Prior;
use super::report::Report;
use super::training_set::{Graph, TrainingSet};
use super::validation::Holdout;
use super::{Context, MIN_ITEMS_FOR_PRIOR, exposure, supervised, words};
use crate::ranking::resolve;
use crate::shop::Shop;
use crate::{Error, Item, Model, Result, Vocabulary};

const SAMPLED_ITEMS: usize = 6000;
/// These are the likeliest to flood pages, so they are simulated whether or not the sample has them.
const MOST_PAIRED_ITEMS: usize = 2000;

pub struct Trained {
    pub model: Model,
    /// A model that has learned from no outfit is its own.
    pub validation_model: Option<Model>,
    /// Why it must not go live by itself.
    pub refusal: Option<String>,
}

/// What is learned from the items alone.
pub(super) struct Basis {
    /// Sorted by category, and with their words.
    pub sample: Vec<Item>,
    /// Their indices in the training set, ascending.
    indices: Vec<u32>,
    pub vocabulary: Vocabulary,
    pub prior: Prior,
}

impl Basis {
    fn fit(context: Context, set: &TrainingSet) -> Result<Self> {
        let indices = context.random("inputs").sample(&Vec::from_iter(0..set.items.len() as u32), SAMPLED_ITEMS);
        let (mut sample, indices): (Vec<_>, Vec<_>) = existing_items(context, set, indices)?.into_iter().unzip();
        for (item, &index) in sample.iter_mut().zip(&indices) {
            // It may have changed since the set was read, which would break the order.
            item.category = set.category_of(index).clone();
        }
        let vocabulary = words::vocabulary(&sample)?;
        for item in &mut sample {
            item.features = vocabulary.add_to(std::mem::take(&mut item.features), &item.attributes);
        }
        Ok(Self { prior: Prior::fit(context, &sample, &vocabulary)?, sample, indices, vocabulary })
    }

    /// The offered items of the sample and the most paired of the rest, with their indices in the training set.
    fn items_to_simulate(&self, context: Context, set: &TrainingSet, graph: &Graph) -> Result<(Vec<Item>, Vec<u32>)> {
        let is_offered = |index: u32| set.item(index).is_offered;
        let mut most_paired = graph.paired.concat();
        most_paired.retain(|&index| is_offered(index) && self.indices.binary_search(&index).is_err());
        most_paired.sort_by_key(|&index| std::cmp::Reverse(graph.partners[index as usize].len()));
        most_paired.truncate(MOST_PAIRED_ITEMS);

        let sampled = self.sample.iter().zip(&self.indices).filter(|&(_, &index)| is_offered(index));
        let sampled = sampled.map(|(item, &index)| (item.clone(), index));
        Ok(sampled.chain(existing_items(context, set, most_paired)?).unzip())
    }

    fn with_exposure(&self, context: Context, set: &TrainingSet, mut model: Model) -> Result<Model> {
        // The prior has learned from no pair.
        let graph = set.graph(|_| model.is_trained());
        let (items, indices) = self.items_to_simulate(context, set, &graph)?;
        // The shop's own pairs are left out, since it is the pages of new items that one item would take over.
        let shop = Shop { profile: set.profile(&indices, |_| true).into(), ..Shop::default() };
        // A fine-tuned re-ranker would need a pass over every photo.
        let metric_weight = if model.tuned_reranker().is_some() { 0.0 } else { model.metric_weight };
        let simulated = Model { metric_weight, ..model.clone() };
        let points = resolve::embed(&simulated, &items)?;
        model.exposure = exposure::penalties(&simulated, &shop, &points, |place| graph.is_paired(indices[place]))?;
        model.require_finite()?;
        Ok(model)
    }
}

/// Each with its index, leaving out any that has been purged since the `set` was read.
fn existing_items(context: Context, set: &TrainingSet, indices: Vec<u32>) -> Result<Vec<(Item, u32)>> {
    let items = context.items(set, &indices)?;
    Ok(items.into_iter().zip(indices).filter_map(|(item, index)| Some((item?, index))).collect())
}

/// `report` is filled in as far as the run gets.
pub fn train(context: Context, set: &TrainingSet, live: ModelNumber, report: &mut Report) -> Result<Trained> {
    context.monitor.begin("reading features");
    let live_model = context.validation_model(live)?;
    let must_replace_live = !context.can_run(&live_model);
    let prior_is_better = must_replace_live || (context.data.has_siglip2() && !live_model.is_trained());
    let prior_may_serve = prior_is_better && set.items.len() >= MIN_ITEMS_FOR_PRIOR;
    let holdout = match Holdout::load(context, set, &set.graph(|_| true)) {
        Err(Error::Refused(_)) if prior_may_serve => None,
        loaded => Some(loaded?),
    };
    let basis = Basis::fit(context, set)?;
    report.attributes = basis.vocabulary.attributes.clone();
    let prior_report = Report { method: None, ..report.clone() };

    if let Some(holdout) = holdout {
        let trained = supervised::fit(context, set, &holdout, &basis, live, report)?;
        // A few outfits that teach nothing must not keep a shop on model 0, or on one that has to go.
        let prefers_prior = prior_may_serve && (must_replace_live || live == ModelNumber::UNTRAINED);
        if trained.refusal.is_none() || !prefers_prior {
            return Ok(Trained { model: basis.with_exposure(context, set, trained.model)?, ..trained });
        }
    }
    *report = prior_report;
    let model =
        basis.prior.alone().ok_or_else(|| Error::Refused("too little data: the items are all alike".to_owned()))?;
    Ok(Trained { model: basis.with_exposure(context, set, model)?, validation_model: None, refusal: None })
}
