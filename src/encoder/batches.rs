//! Runs fetched photos through the network, a batch at a time, and stores each batch as it ends.

use std::sync::Arc;
use std::time::Instant;

use futures::future::try_join_all;
use rayon::prelude::*;
use tokio::sync::{Mutex, mpsc};

use super::{Encoder, Fetched};
use crate::catalog::Encoded;
use crate::fault::Result;
use crate::inference::Extractors;
use crate::photo::PhotoHash;
use crate::retry::retry_until_available;
use crate::telemetry::{self, heartbeat};
use goeswith_vision::Frame;

impl Encoder {
    /// Never waits for a batch to fill: under load, one gathers while the last is in the network.
    pub(super) async fn encode_batches(
        &self,
        extractors: &Extractors,
        receiver: mpsc::Receiver<Fetched>,
    ) -> Result<()> {
        let receiver = &Mutex::new(receiver);
        let lane = |_| async move {
            let mut batch = Vec::new();
            while receiver.lock().await.recv_many(&mut batch, extractors.batch_size()).await > 0 {
                self.encode(extractors, std::mem::take(&mut batch)).await?;
            }
            Ok(())
        };
        try_join_all((0..extractors.lanes()).map(lane)).await.map(drop)
    }

    async fn encode(&self, extractors: &Extractors, batch: Vec<Fetched>) -> Result<()> {
        let hashes: Vec<_> =
            batch.iter().filter_map(|fetched| fetched.photo.as_ref().ok()).map(|(hash, _)| hash).collect();
        let photos = hashes.len();
        let mut seen = retry_until_available("encoder", || self.catalog.known_photos(&hashes)).await?;
        let mut outcomes = Vec::new();
        let mut unseen = Vec::new();
        for Fetched { claim, photo } in batch {
            let outcome = photo.map(|(hash, frame)| {
                if seen.insert(hash.clone()) {
                    unseen.push((hash.clone(), frame));
                }
                hash
            });
            if let Err(error) = &outcome {
                telemetry::photo_failed(&claim.item, error.cause.name(), &error.reason);
            }
            outcomes.push((claim, outcome));
        }
        let unseen: Arc<(Vec<_>, Vec<_>)> = Arc::new(unseen.into_iter().unzip());
        // A GPU error is retried, and is not recorded as a failure of these photos.
        let run = || {
            let extractors = extractors.clone();
            let unseen = unseen.clone();
            async { self.workers.run(move || extract(&extractors, &unseen.0, &unseen.1)).await? }
        };
        let encoded = retry_until_available("encoder", run).await?;
        retry_until_available("encoder", || self.catalog.finish_photos(&outcomes, &encoded)).await?;
        outcomes.iter().for_each(|(claim, _)| self.claimed.finish(&claim.item));
        telemetry::photos_stored(encoded.len(), photos - encoded.len());
        Ok(())
    }
}

fn extract(extractors: &Extractors, hashes: &[PhotoHash], frames: &[Frame]) -> Result<Vec<Encoded>> {
    if frames.is_empty() {
        return Ok(Vec::new());
    }
    let started = Instant::now();
    let _busy = heartbeat::busy("encoder");
    let photos = hashes.par_iter().zip(extractors.extract(frames)?).zip(frames);
    let encoded = photos
        .map(|((hash, features), frame)| Encoded { hash: hash.clone(), features, thumbnail: frame.thumbnail() })
        .collect();
    telemetry::stage_done("network", started);
    Ok(encoded)
}
