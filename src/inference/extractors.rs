//! Loads extractors by name, and runs several on the same frames.

use std::sync::Arc;

use anyhow::anyhow;
use goeswith_events::{Features, ModelNumber};
use goeswith_model::{MetricNet, Model, TUNED_EXTRACTOR};
use goeswith_vision::vgg16::Vgg16;
use goeswith_vision::{EXTRACTORS, Extractor, Frame};
use tokio::task::spawn_blocking;

use super::{Inference, weights};
use crate::fault::{Fault, Result};

/// Some extractors, each with its name.
#[derive(Clone, Default)]
pub struct Extractors(Vec<(&'static str, Arc<dyn Extractor>)>);

impl Extractors {
    pub fn batch_size(&self) -> usize {
        self.0.iter().map(|(_, extractor)| extractor.batch_size()).min().unwrap_or(1)
    }

    /// How many batches at once it takes to keep the device busy.
    pub fn lanes(&self) -> usize {
        self.0.iter().map(|(_, extractor)| extractor.lanes()).max().unwrap_or(1)
    }

    /// Each frame's features. It blocks.
    pub fn extract(&self, frames: &[Frame]) -> Result<Vec<Features>> {
        let mut all = vec![Features::default(); frames.len()];
        for (name, extractor) in &self.0 {
            for (features, vector) in all.iter_mut().zip(extractor.extract_for_storage(frames)?) {
                features.insert(name, vector);
            }
        }
        Ok(all)
    }
}

impl Inference {
    /// Those that every photo goes through.
    pub async fn all_extractors(&self) -> Result<Extractors> {
        self.extractors_and(&[]).await
    }

    /// The same, and those of the `names` that are off.
    async fn extractors_and(&self, names: &[&str]) -> Result<Extractors> {
        let mut all = Extractors::default();
        for registration in EXTRACTORS {
            if (registration.is_on)(&self.settings) || names.contains(&registration.name) {
                all.0.push((registration.name, self.shared_extractor(registration.name).await?));
            }
        }
        Ok(all)
    }

    /// Those that every photo goes through, and any other that the model reads.
    pub async fn extractors_for(&self, number: ModelNumber, model: &Model) -> Result<Extractors> {
        let mut all = self.extractors_and(&model.extractors()).await?;
        if let Some(metric) = model.tuned_reranker() {
            all.0.extend(self.tuned_extractor(number, metric).await?.0);
        }
        Ok(all)
    }

    pub(super) async fn extractor_named(&self, name: &'static str) -> Result<Extractors> {
        Ok(Extractors(vec![(name, self.shared_extractor(name).await?)]))
    }

    /// It is refused unless it has the fingerprint that the catalog was encoded with.
    async fn shared_extractor(&self, name: &'static str) -> Result<Arc<dyn Extractor>> {
        let load = async {
            let registration = EXTRACTORS.iter().find(|registration| registration.name == name);
            let registration = registration.ok_or_else(|| Fault::Fatal(anyhow!("there is no extractor {name}")))?;
            let downloaded = weights::fetch((registration.download)(&self.settings)).await?;
            let settings = self.settings.clone();
            let compute = self.compute.clone();
            let loaded = spawn_blocking(move || {
                let extractor = (registration.load)(downloaded.as_deref(), &settings, &compute)?;
                Ok::<_, Fault>((extractor.fingerprint(), extractor))
            });
            let (fingerprint, extractor) = loaded.await??;
            self.catalog.require_fingerprint(name, &fingerprint).await?;
            Ok::<_, Fault>(extractor)
        };
        Ok(self.shared_extractors.try_get_with(name, load).await?)
    }

    pub(super) async fn tuned_extractor(&self, number: ModelNumber, metric: &MetricNet) -> Result<Extractors> {
        let load = async {
            let weights = weights::vgg16_weights(&self.settings).await?.with_filters(metric.filters()?);
            let settings = self.settings.clone();
            let compute = self.compute.clone();
            let network = spawn_blocking(move || Vgg16::new(&weights, &settings, &compute)).await??;
            Ok::<Arc<dyn Extractor>, Fault>(Arc::new(network))
        };
        let extractor = self.tuned_extractor.try_get_with(number, load).await?;
        // Frees the one that this replaces now, and not at the cache's next use.
        self.tuned_extractor.run_pending_tasks().await;
        Ok(Extractors(vec![(TUNED_EXTRACTOR, extractor)]))
    }
}
