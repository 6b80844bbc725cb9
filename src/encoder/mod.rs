//! The encoder loop: claims photos that are due, fetches them, and stores their features.

mod batches;
mod claims;
mod hosts;

use std::sync::Arc;

use tokio::sync::mpsc;

use crate::catalog::{Catalog, Claim, Library};
use crate::config::Settings;
use crate::fault::{Fault, Result, outlast};
use crate::photo::{Cause, Fetcher, Frame, PhotoError, PhotoHash};
use crate::telemetry::pulse;
use crate::workers::Workers;

/// Below serving, above training.
const NICENESS: i32 = 10;

/// A claimed photo that has been fetched and decoded, or could not be.
struct Fetched {
    claim: Claim,
    photo: Result<(PhotoHash, Frame), PhotoError>,
}

pub struct Encoder {
    catalog: Catalog,
    holder: String,
    settings: Settings,
    library: Library,
    fetcher: Arc<Fetcher>,
    workers: Workers,
    claimed: claims::Claimed,
}

impl Encoder {
    pub fn new(settings: &Settings, catalog: &Catalog, library: &Library, holder: &str) -> Result<Self> {
        Ok(Self {
            catalog: catalog.clone(),
            holder: holder.to_owned(),
            settings: settings.clone(),
            library: library.clone(),
            fetcher: Arc::new(Fetcher::new(&settings.photos).map_err(Fault::Fatal)?),
            workers: Workers::new("encoder", NICENESS)?,
            claimed: Default::default(),
        })
    }

    /// Runs until a fatal fault.
    pub async fn run(self) -> Result<()> {
        // Under another name, since a slow download is no sign that the encoder is stuck.
        let extractor = outlast("network", || self.library.network()).await?;
        tracing::info!("the encoder is ready");
        // The settings may have changed.
        outlast("encoder", || self.catalog.retry_photos(Some(Cause::Refused))).await?;
        pulse::started("encoder");
        // Room for one batch to gather while another is in the network.
        let (fetched, gathered) = mpsc::channel(extractor.batch_size());
        tokio::try_join!(self.claim_and_fetch(fetched), self.renew_claims(), self.encode_batches(extractor, gathered))
            .map(drop)
    }
}
