//! The encoder loop: claims photos that are due, fetches them, and stores their features.

mod backfill;
mod batches;
mod claims;
mod hosts;

use std::sync::Arc;

use tokio::sync::mpsc;

use crate::catalog::{Catalog, Claim};
use crate::config::Settings;
use crate::fault::{Fault, Result};
use crate::inference::Inference;
use crate::photo::{Cause, Fetcher, PhotoError, PhotoHash};
use crate::retry::retry_until_available;
use crate::telemetry::heartbeat;
use crate::workers::Workers;
use goeswith_vision::Frame;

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
    inference: Inference,
    fetcher: Arc<Fetcher>,
    workers: Workers,
    claimed: claims::Claimed,
}

impl Encoder {
    pub fn new(settings: &Settings, catalog: &Catalog, inference: &Inference, holder: &str) -> Result<Self> {
        Ok(Self {
            catalog: catalog.clone(),
            holder: holder.to_owned(),
            settings: settings.clone(),
            inference: inference.clone(),
            fetcher: Arc::new(Fetcher::new(&settings.photos).map_err(Fault::Fatal)?),
            workers: Workers::new("encoder", NICENESS)?,
            claimed: Default::default(),
        })
    }

    /// Runs until a fatal fault.
    pub async fn run(self) -> Result<()> {
        // Under another name, since a slow download is no sign that the encoder is stuck.
        let extractors = retry_until_available("network", || self.inference.all_extractors()).await?;
        tracing::info!("the encoder is ready");
        // The settings may have changed.
        retry_until_available("encoder", || self.catalog.retry_photos(Some(Cause::Refused))).await?;
        heartbeat::started("encoder");
        // Room for one batch to gather while another is in the network.
        let (fetched, gathered) = mpsc::channel(extractors.batch_size());
        tokio::try_join!(
            self.claim_and_fetch(fetched),
            self.renew_claims(),
            self.encode_batches(&extractors, gathered),
            self.backfill(extractors.batch_size())
        )
        .map(drop)
    }
}
