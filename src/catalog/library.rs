//! The few models and networks that are in use, kept ready in memory.

use std::collections::{BTreeSet, VecDeque};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::anyhow;
use futures::future::OptionFuture;

use super::{Catalog, EncodedItem, ModelNumber};
use crate::compute::Compute;
use crate::config::VisionSettings;
use crate::fault::{Fault, Result};
use crate::model::{MetricNet, Model};
use crate::photo::Frame;
use crate::vision::{Extractor, Features, Weights};

/// The live model, the next one, and one that is being previewed.
const KEPT: usize = 3;

type Numbered<T> = (ModelNumber, Arc<T>);

#[derive(Clone)]
pub struct Library {
    catalog: Catalog,
    /// Most recently used first.
    loaded: Arc<Mutex<VecDeque<Numbered<Model>>>>,
    /// Keeps many requests from each loading the same model.
    load_turn: Arc<tokio::sync::Mutex<()>>,
    vision: VisionSettings,
    compute: Compute,
    /// VGG-16, which the encoder and uploaded photos share.
    network: Arc<tokio::sync::OnceCell<Arc<Extractor>>>,
    /// The fine-tuned network that was used last.
    tuned: Arc<tokio::sync::Mutex<Option<Numbered<Extractor>>>>,
}

impl Library {
    pub fn new(catalog: &Catalog, vision: &VisionSettings, compute: &Compute) -> Self {
        let (loaded, load_turn, network, tuned) = Default::default();
        Self {
            catalog: catalog.clone(),
            loaded,
            load_turn,
            vision: vision.clone(),
            compute: compute.clone(),
            network,
            tuned,
        }
    }

    /// Has a `stand_in` take VGG-16's place.
    pub fn with_network(self, stand_in: Option<Extractor>) -> Self {
        Self { network: Arc::new(tokio::sync::OnceCell::new_with(stand_in.map(Arc::new))), ..self }
    }

    /// VGG-16, with the weights that the catalog was encoded with.
    pub async fn network(&self) -> Result<Arc<Extractor>> {
        let load = async || {
            let (weights, settings, compute) =
                (Weights::obtain(&self.vision).await?, self.vision.clone(), self.compute.clone());
            let load =
                move || Extractor::new(&weights, &settings, &compute).map(|network| (network, weights.checksum()));
            let (network, checksum) = tokio::task::spawn_blocking(load).await??;
            self.catalog.require_weights(&checksum).await.map(|()| Arc::new(network))
        };
        self.network.get_or_try_init(load).await.cloned()
    }

    /// A frame's features, and those of `model`'s own extractor if it has one. Neither is stored.
    pub async fn encode(
        &self,
        number: ModelNumber,
        model: &Model,
        frame: Frame,
    ) -> Result<(Features, Option<Features>)> {
        let network = self.network().await?;
        let tuned = OptionFuture::from(model.tuned_reranker().map(|metric| self.tuned_network(number, metric)))
            .await
            .transpose()?;
        let encode = move || {
            let pass =
                |network: Arc<Extractor>| network.extract(std::slice::from_ref(&frame)).map(|mut one| one.remove(0));
            Ok((pass(network)?, tuned.map(pass).transpose()?))
        };
        tokio::task::spawn_blocking(encode).await?
    }

    /// The model on the device, for embedding many items. A query's few are quicker on the CPU.
    pub async fn model_on_device(&self, number: ModelNumber) -> Result<Arc<Model>> {
        let (model, device) = (self.model(number).await?, self.compute.device().clone());
        Ok(Arc::new(tokio::task::spawn_blocking(move || model.to_device(&device)).await??))
    }

    pub async fn model(&self, number: ModelNumber) -> Result<Arc<Model>> {
        if let Some(model) = self.recall(number) {
            return Ok(model);
        }
        let _turn = self.load_turn.lock().await;
        if let Some(model) = self.recall(number) {
            return Ok(model);
        }
        let file = self
            .catalog
            .model_file(number)
            .await?
            .ok_or_else(|| Fault::Fatal(anyhow!("model {number} has no file")))?;
        let model = tokio::task::spawn_blocking(move || Model::from_bytes(&file)).await?;
        let model =
            Arc::new(model.map_err(|error| Fault::Fatal(error.context(format!("model {number} cannot be read"))))?);
        let mut loaded = self.loaded.lock().unwrap_or_else(PoisonError::into_inner);
        loaded.push_front((number, model.clone()));
        loaded.truncate(KEPT);
        Ok(model)
    }

    /// Gives `items` the features of `model`'s own extractor, if it has one. Those that are not yet
    /// stored come from the thumbnails.
    pub async fn prepare(&self, number: ModelNumber, model: &Model, items: Vec<&mut EncodedItem>) -> Result<()> {
        let Some(metric) = model.tuned_reranker() else { return Ok(()) };
        let photos = Vec::from_iter(items.iter().map(|item| &item.photo).collect::<BTreeSet<_>>());
        let mut known = self.catalog.tuned_features(number, &photos).await?;
        let missing = Vec::from_iter(photos.into_iter().filter(|&photo| !known.contains_key(photo)));
        for photos in missing.chunks(Extractor::configured_batch_size(&self.vision, &self.compute)) {
            let network = self.tuned_network(number, metric).await?;
            let (photos, frames): (Vec<_>, Vec<_>) = self.catalog.frames(photos).await?.into_iter().unzip();
            let features = tokio::task::spawn_blocking(move || network.extract(&frames)).await??;
            let encoded = Vec::from_iter(photos.into_iter().zip(features));
            self.catalog.save_tuned_features(number, &encoded).await?;
            known.extend(encoded);
        }
        for item in items {
            let dropped = || Fault::Outage(anyhow!("the photo of {} changed while it was being read", item.id));
            item.tuned = Some(known.get(&item.photo).ok_or_else(dropped)?.clone());
        }
        Ok(())
    }

    async fn tuned_network(&self, number: ModelNumber, metric: &MetricNet) -> Result<Arc<Extractor>> {
        let mut tuned = self.tuned.lock().await;
        if let Some((_, network)) = tuned.as_ref().filter(|(known, _)| *known == number) {
            return Ok(network.clone());
        }
        let weights = Weights::obtain(&self.vision).await?.with(metric.filters()?);
        let (settings, compute) = (self.vision.clone(), self.compute.clone());
        let network =
            Arc::new(tokio::task::spawn_blocking(move || Extractor::new(&weights, &settings, &compute)).await??);
        Ok(tuned.insert((number, network)).1.clone())
    }

    fn recall(&self, number: ModelNumber) -> Option<Arc<Model>> {
        let mut loaded = self.loaded.lock().unwrap_or_else(PoisonError::into_inner);
        let at = loaded.iter().position(|(known, _)| *known == number)?;
        let entry = loaded.remove(at)?;
        loaded.push_front(entry.clone());
        Some(entry.1)
    }
}
