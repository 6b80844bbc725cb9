//! The encoder loop: claims photos that are due, fetches them, stores their features, and classifies their items.

mod backfill;
mod batches;
mod claims;
mod classify;
mod fetch;
mod hosts;

use std::sync::Arc;

use tokio::sync::{SetOnce, mpsc};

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
        // Retried as `network`, so that a slow download does not make the encoder's heartbeat look stuck.
        let extractors = retry_until_available("network", || self.inference.all_extractors()).await?;
        retry_until_available("network", || self.inference.kind_classifier()).await?;
        tracing::info!("the encoder is ready");
        // Photos that the settings refused get another try, in case the settings have changed.
        retry_until_available("encoder", || self.catalog.retry_photos(Some(Cause::Refused))).await?;
        heartbeat::started("encoder");
        // Room for one batch to gather while another is in the network.
        let (fetched, receiver) = mpsc::channel(extractors.batch_size());
        let backfilled = SetOnce::new();
        let backfill = async { self.backfill(extractors.batch_size()).await.map(|()| backfilled.set(())) };
        tokio::try_join!(
            self.claim_and_fetch(fetched),
            self.renew_claims(),
            self.encode_batches(&extractors, receiver),
            self.classify(&backfilled),
            backfill
        )
        .map(drop)
    }
}
