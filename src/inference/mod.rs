//! The models and extractors that are in use, loaded once and shared by the loops and by queries.

mod classifier;
mod download;
mod extractors;
mod features;
mod models;
mod texts;
mod weights;

use std::sync::Arc;

use goeswith_events::ModelNumber;
use goeswith_model::Model;
use goeswith_model::classify::{Examples, KindClassifier};
use goeswith_vision::siglip2::TextTower;
use goeswith_vision::{Compute, Extractor};
use moka::future::Cache;
use moka::policy::EvictionPolicy;
use tokio::sync::OnceCell;

pub use self::extractors::Extractors;
pub use self::weights::{describe_weights, download_weights, load_siglip2, load_vgg16, vgg16_weights};
use crate::catalog::Catalog;
use crate::config::VisionSettings;
use crate::fault::Result;
use crate::workers::Workers;

/// The live model, the next one, and one that is being previewed.
const CACHED_MODELS: u64 = 3;
const CACHED_TEXTS: u64 = 2000;
/// Below serving, above training.
const NICENESS: i32 = 10;

#[derive(Clone)]
pub struct Inference {
    catalog: Catalog,
    settings: VisionSettings,
    compute: Compute,
    /// For extracting from thumbnails and titles, at the encoder's priority.
    workers: Arc<OnceCell<Workers>>,
    models: Cache<ModelNumber, Arc<Model>>,
    /// By name.
    shared_extractors: Cache<&'static str, Arc<dyn Extractor>>,
    /// Only that of the model which was used last.
    tuned_extractor: Cache<ModelNumber, Arc<dyn Extractor>>,
    text_tower: Arc<OnceCell<Arc<TextTower>>>,
    /// Of categories, types and the words of queries, which are not stored.
    text_vectors: Cache<String, Vec<f32>>,
    kind_classifier: Arc<OnceCell<Arc<KindClassifier>>>,
    /// Only the latest.
    examples: Cache<i64, Arc<Examples>>,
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
            text_tower: Arc::default(),
            text_vectors: least_recently_used(CACHED_TEXTS),
            kind_classifier: Arc::default(),
            examples: least_recently_used(1),
        }
    }

    pub fn compute(&self) -> &Compute {
        &self.compute
    }

    pub fn has_siglip2(&self) -> bool {
        self.settings.has_siglip2()
    }

    async fn background_workers(&self) -> Result<&Workers> {
        self.workers.get_or_try_init(async || Workers::new("thumbnails", NICENESS)).await
    }
}

fn least_recently_used<K, T>(capacity: u64) -> Cache<K, T>
where
    K: std::hash::Hash + Eq + Send + Sync + 'static,
    T: Clone + Send + Sync + 'static,
{
    Cache::builder().max_capacity(capacity).eviction_policy(EvictionPolicy::lru()).build()
}
