//! The models and extractors that are in use, loaded once and shared by the loops and by queries.

mod download;
mod extractors;
mod features;
mod models;
mod weights;

use std::sync::Arc;

use goeswith_events::ModelNumber;
use goeswith_model::Model;
use goeswith_vision::{Compute, Extractor};
use moka::future::Cache;
use moka::policy::EvictionPolicy;
use tokio::sync::OnceCell;

pub use self::extractors::Extractors;
pub use self::weights::{describe_weights, download_weights, load_siglip2, load_vgg16, vgg16_weights};
use crate::catalog::Catalog;
use crate::config::VisionSettings;
use crate::workers::Workers;

/// The live model, the next one, and one that is being previewed.
const CACHED_MODELS: u64 = 3;

#[derive(Clone)]
pub struct Inference {
    catalog: Catalog,
    settings: VisionSettings,
    compute: Compute,
    /// For extracting from thumbnails, at the encoder's priority.
    workers: Arc<OnceCell<Workers>>,
    models: Cache<ModelNumber, Arc<Model>>,
    /// By name.
    shared_extractors: Cache<&'static str, Arc<dyn Extractor>>,
    /// Only that of the model which was used last.
    tuned_extractor: Cache<ModelNumber, Arc<dyn Extractor>>,
}

impl Inference {
    pub fn new(catalog: &Catalog, settings: &VisionSettings, compute: &Compute) -> Self {
        Self {
            catalog: catalog.clone(),
            settings: settings.clone(),
            compute: compute.clone(),
            workers: Arc::default(),
            models: least_recently_used(CACHED_MODELS),
            shared_extractors: Cache::builder().build(),
            tuned_extractor: least_recently_used(1),
        }
    }

    pub fn compute(&self) -> &Compute {
        &self.compute
    }
}

fn least_recently_used<T: Clone + Send + Sync + 'static>(capacity: u64) -> Cache<ModelNumber, T> {
    Cache::builder().max_capacity(capacity).eviction_policy(EvictionPolicy::lru()).build()
}
