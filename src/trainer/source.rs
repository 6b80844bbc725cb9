//! Gives a training run its data, from a thread that may block.

use std::collections::HashMap;
use std::sync::OnceLock;

use candle_core::Tensor;
use goeswith_events::{ItemId, ModelNumber};
use goeswith_model::training::{Backbone, DataSource, TunedExtractor};
use goeswith_model::{Error, Filters, Item, Model, Params, Result};
use goeswith_vision::vgg16::{Trunk, Vgg16, Weights, layers};
use goeswith_vision::{Extractor, Frame};
use tokio::runtime::Handle;

use crate::catalog::Catalog;
use crate::config::VisionSettings;
use crate::fault::Fault;
use crate::inference::{Inference, vgg16_weights};

pub struct CatalogSource {
    pub catalog: Catalog,
    pub inference: Inference,
    pub vision: VisionSettings,
    pub runtime: Handle,
}

impl CatalogSource {
    fn wait<T>(&self, work: impl Future<Output = Result<T, Fault>>) -> Result<T> {
        let failed =
            |fault: Fault| Error::Source { is_transient: !matches!(fault, Fault::Fatal(_)), reason: fault.to_string() };
        self.runtime.block_on(work).map_err(failed)
    }

    /// An item that has been purged meanwhile gets a blank one.
    fn frames(&self, ids: &[&ItemId]) -> Result<Vec<Frame>> {
        let items = self.wait(self.catalog.encoded_items(ids))?;
        let photos: HashMap<_, _> = items.iter().map(|item| (&item.id, &item.photo)).collect();
        let frames = self.wait(self.inference.frames(&Vec::from_iter(photos.values().copied())))?;
        let frames = HashMap::<_, _>::from_iter(frames);
        let frame = |id| photos.get(id).and_then(|&photo| frames.get(photo)).cloned();
        Ok(ids.iter().map(|id| frame(id).unwrap_or_else(|| Frame::from_fn(|_, _| [255; 3]))).collect())
    }
}

impl DataSource for CatalogSource {
    fn items(&self, ids: &[&ItemId], extractors: &[&'static str]) -> Result<Vec<Item>> {
        self.wait(self.inference.items_with_shared_features(extractors, ids))
    }

    fn has_siglip2(&self) -> bool {
        self.inference.has_siglip2()
    }

    fn text_vectors(&self, texts: &[String]) -> Result<Vec<Vec<f32>>> {
        self.wait(self.inference.text_vectors(texts))
    }

    fn validation_model(&self, number: ModelNumber) -> Result<Model> {
        let file = self.wait(self.catalog.model_file(number))?;
        let file =
            file.ok_or_else(|| Error::Refused(format!("model {number} was never fitted, or has been pruned")))?;
        Model::validation_model_from_bytes(&file)
    }

    fn backbone(&self) -> Result<Box<dyn Backbone + '_>> {
        let weights = self.wait(vgg16_weights(&self.vision))?;
        Ok(Box::new(Vgg16Backbone { source: self, weights, trunk: OnceLock::new() }))
    }
}

struct Vgg16Backbone<'a> {
    source: &'a CatalogSource,
    weights: Weights,
    /// Loaded when it is first needed.
    trunk: OnceLock<Trunk>,
}

impl Backbone for Vgg16Backbone<'_> {
    fn last_block(&self) -> Result<Params> {
        let mut params = Params::default();
        for layer in layers::BLOCKS[4] {
            let (filters, biases) =
                self.weights.tensors(layer, 0..layer.outputs, self.source.inference.compute().device())?;
            params.insert(format!("{}.weight", layer.name), filters);
            params.insert(format!("{}.bias", layer.name), biases);
        }
        Ok(params)
    }

    fn last_block_inputs(&self, items: &[&Item]) -> Result<Tensor> {
        let frames = self.source.frames(&Vec::from_iter(items.iter().map(|item| &item.id)))?;
        let trunk = match self.trunk.get() {
            Some(trunk) => trunk,
            None => {
                let loaded = Trunk::new(&self.weights, self.source.inference.compute().device())?;
                self.trunk.get_or_init(|| loaded)
            }
        };
        Ok(trunk.forward(&frames)?)
    }

    fn with_filters(&self, filters: Filters) -> Result<TunedExtractor<'_>> {
        let weights = self.weights.clone().with_filters(filters);
        let network =
            Vgg16::new(&weights, &self.source.vision, self.source.inference.compute()).map_err(from_vision)?;
        Ok(Box::new(move |items| {
            let frames = self.source.frames(&Vec::from_iter(items.iter().map(|item| &item.id)))?;
            network.extract_for_storage(&frames).map_err(from_vision)
        }))
    }
}

fn from_vision(error: goeswith_vision::Error) -> Error {
    match error {
        goeswith_vision::Error::Device(error) => Error::Tensor(error),
        other => Error::Source { is_transient: other.is_transient(), reason: other.to_string() },
    }
}
