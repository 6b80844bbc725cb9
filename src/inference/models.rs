//! Loads models from the catalog.

use std::sync::Arc;

use anyhow::anyhow;
use goeswith_events::ModelNumber;
use goeswith_model::Model;
use tokio::task::spawn_blocking;

use super::Inference;
use crate::fault::{Fault, Result};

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
