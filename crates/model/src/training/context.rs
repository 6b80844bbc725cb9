//! What a training run needs from outside: settings, a device, data, and someone to report to.

use std::collections::HashMap;

use candle_core::{Device, Tensor};
use goeswith_events::{ItemId, ModelNumber};
use half::f16;

use super::TrainingSet;
use super::random::Random;
use super::settings::TrainingSettings;
use crate::{Filters, Item, Model, Params, Part, Result};

pub trait DataSource: Sync {
    /// Those of the items that still exist, with the features of the named `extractors`.
    fn items(&self, ids: &[&ItemId], extractors: &[&'static str]) -> Result<Vec<Item>>;

    fn has_siglip2(&self) -> bool;

    /// SigLIP 2's vector for each text. Called only if that is on.
    fn text_vectors(&self, texts: &[String]) -> Result<Vec<Vec<f32>>>;

    /// That of an earlier run, on the CPU.
    fn validation_model(&self, number: ModelNumber) -> Result<Model>;

    /// Called only for fine-tuning, and to measure a model that was fine-tuned.
    fn backbone(&self) -> Result<Box<dyn Backbone + '_>>;
}

/// Gives a vector for each item.
pub type TunedExtractor<'a> = Box<dyn Fn(&[Item]) -> Result<Vec<Vec<f16>>> + 'a>;

/// VGG-16, run on the items' thumbnails.
pub trait Backbone {
    /// The last block's `NAME.weight` and `NAME.bias`, on the device. The names sort in the layers' order.
    fn last_block(&self) -> Result<Params>;

    /// What the last block takes in, laid out items × rows × columns × channels.
    fn last_block_inputs(&self, items: &[&Item]) -> Result<Tensor>;

    /// The whole network with other `filters`, just as serving runs it.
    fn with_filters(&self, filters: Filters) -> Result<TunedExtractor<'_>>;
}

/// Follows a run, and can stop it.
pub trait Monitor: Sync {
    fn begin(&self, stage: &'static str);

    fn add_steps(&self, count: usize);

    /// An error ends the run.
    fn step(&self) -> Result<()>;
}

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub settings: &'a TrainingSettings,
    pub device: &'a Device,
    pub data: &'a dyn DataSource,
    pub monitor: &'a dyn Monitor,
}

impl Context<'_> {
    pub(super) fn random(&self, purpose: &str) -> Random {
        Random::new(self.settings.seed, purpose)
    }

    /// Counts off `1..=count`, and gives an error once the run is to stop.
    pub(super) fn steps(&self, count: usize) -> impl Iterator<Item = Result<usize>> {
        self.monitor.add_steps(count);
        (1..=count).map(|step| self.monitor.step().map(|()| step))
    }

    /// The items at these `indices` of the set, in that order. One that has been purged meanwhile is `None`.
    pub(super) fn items(&self, set: &TrainingSet, indices: &[u32]) -> Result<Vec<Option<Item>>> {
        let ids = Vec::from_iter(indices.iter().map(|&index| &set.item(index).id));
        let mut extractors = vec![Part::Blocks.extractor(), Part::GarmentColour.extractor()];
        if self.data.has_siglip2() {
            extractors.extend([Part::Pooled.extractor(), Part::Title.extractor()]);
        }
        let found = self.data.items(&ids, &extractors)?;
        let mut found: HashMap<_, _> = found.into_iter().map(|item| (item.id.clone(), item)).collect();
        Ok(ids.into_iter().map(|id| found.remove(id)).collect())
    }

    /// False for a model that reads SigLIP 2 once that is off. It is then to be replaced however well it did.
    pub(super) fn can_run(&self, model: &Model) -> bool {
        self.data.has_siglip2() || !model.extractors().contains(&Part::Pooled.extractor())
    }

    pub(super) fn validation_model(&self, number: ModelNumber) -> Result<Model> {
        self.data.validation_model(number)?.to_device(self.device)
    }
}
