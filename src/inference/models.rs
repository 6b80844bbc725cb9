//! Loads models from the catalog.

use std::sync::Arc;

use anyhow::anyhow;
use goeswith_events::ModelNumber;
use goeswith_model::Model;
use goeswith_model::training::report::Report;
use tokio::task::spawn_blocking;

use super::Inference;
use crate::catalog::{Catalog, NewModel};
use crate::config::Settings;
use crate::fault::{Fault, Result};

/// Opens the catalog, and gives a new one its model 0.
pub async fn open_catalog(settings: &Settings) -> Result<Catalog> {
    let catalog = Catalog::open(settings).await?;
    if catalog.model(ModelNumber::UNTRAINED).await?.is_none() {
        let file = Some(Model::untrained()?.to_bytes(None)?);
        let report = serde_json::to_value(Report::default())?;
        catalog.start_with_model(&NewModel { file, report, refusal: None }).await?;
    }
    Ok(catalog)
}

impl Inference {
    /// The model on the CPU, which is quicker than a card for a query's few items.
    pub async fn model(&self, number: ModelNumber) -> Result<Arc<Model>> {
        let load = async {
            let file = self.catalog.model_file(number).await?;
            let file = file.ok_or_else(|| Fault::Fatal(anyhow!("model {number} has no file")))?;
            let model = spawn_blocking(move || Model::from_bytes(&file)).await?;
            model.map(Arc::new).map_err(|error| Fault::Fatal(anyhow!("model {number} cannot be read: {error}")))
        };
        Ok(self.models.try_get_with(number, load).await?)
    }

    /// The model on the device, for embedding many items.
    pub async fn model_on_device(&self, number: ModelNumber) -> Result<Arc<Model>> {
        let model = self.model(number).await?;
        let device = self.compute.device().clone();
        Ok(Arc::new(spawn_blocking(move || model.to_device(&device)).await??))
    }
}
