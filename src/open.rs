//! Opens a catalog that is ready for use.

use anyhow::ensure;
use goeswith_events::ModelNumber;
use goeswith_model::Model;
use goeswith_model::training::report::Report;

use crate::catalog::{Catalog, NewModel};
use crate::config::Settings;
use crate::fault::Result;

/// Opens the catalog, and gives a new one its model 0.
pub async fn open_catalog(settings: &Settings) -> Result<Catalog> {
    let catalog = Catalog::open(settings).await?;
    if catalog.model(ModelNumber::UNTRAINED).await?.is_none() {
        let file = Some(Model::untrained()?.to_bytes(None)?);
        let report = serde_json::to_value(Report::default())?;
        catalog.start_with_model(&NewModel { file, report, refusal: None }).await?;
    }
    catalog.fill_lookups().await?;
    Ok(catalog)
}

/// Opens the catalog for a command that has no use for a new one, so that a mistyped folder is an error.
pub async fn existing_catalog(settings: &Settings) -> anyhow::Result<Catalog> {
    let place = match settings.catalog.url {
        Some(_) => "catalog.url".to_owned(),
        None => settings.data_dir.display().to_string(),
    };
    let exists = Catalog::find(settings).await?.is_some();
    ensure!(exists, "there is no catalog in {place}: give the daemon's --data-dir or --config");
    Ok(open_catalog(settings).await?)
}
