//! Keeps the count of which categories the shop's outfits combine.

use std::sync::Arc;
use std::time::{Duration, Instant};

use goeswith_model::ranking::select::CategorySets;
use tokio::sync::Mutex;

use crate::catalog::Catalog;
use crate::fault::Result;

const OUTFITS_READ: i64 = 3000;

#[derive(Default)]
pub struct CategorySetsCache(Mutex<Option<Entry>>);

struct Entry {
    sets: Arc<CategorySets>,
    training_data_version: i64,
    /// It is used until then even if the outfits change.
    good_until: Instant,
}

impl CategorySetsCache {
    pub async fn get(&self, catalog: &Catalog) -> Result<Arc<CategorySets>> {
        let mut cached = self.0.lock().await;
        let training_data_version = catalog.meta().await?.training_data_version;
        let started = Instant::now();
        if let Some(entry) = cached.as_ref()
            && (entry.training_data_version == training_data_version || started < entry.good_until)
        {
            return Ok(entry.sets.clone());
        }
        let sets = Arc::new(CategorySets::count(catalog.categories_of_outfits(OUTFITS_READ).await?));
        // While the catalog changes, reading gets a small share of the time.
        let good_until = started + (50 * started.elapsed()).min(Duration::from_secs(60));
        *cached = Some(Entry { sets: sets.clone(), training_data_version, good_until });
        Ok(sets)
    }
}
