//! Keeps a window of fetches open to each host, so that a slow one holds up only its own photos.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tokio::sync::{Semaphore, mpsc};
use tokio::task::{JoinSet, spawn_blocking};

use super::hosts::Hosts;
use super::{Encoder, Fetched};
use crate::catalog::{Claim, LEASE_TIME};
use crate::fault::Result;
use crate::photo::{Cause, Fetcher, PhotoError, PhotoHash};
use crate::retry::retry_until_available;
use crate::telemetry;
use crate::workers::cores;
use goeswith_events::ItemId;
use goeswith_vision::{DecodeCost, Frame};

/// Lets finished fetches add up, so that one transaction replaces many of them.
const CLAIM_PAUSE: Duration = Duration::from_millis(10);

/// The items whose photos are somewhere between claim and catalog, with how many photos of each.
#[derive(Default)]
pub struct Claimed(Mutex<HashMap<ItemId, usize>>);

impl Claimed {
    fn lock(&self) -> MutexGuard<'_, HashMap<ItemId, usize>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn finish(&self, item: &ItemId) {
        let mut claimed = self.lock();
        if let Some(count) = claimed.remove(item).filter(|&count| count > 1) {
            claimed.insert(item.clone(), count - 1);
        }
    }
}

impl Encoder {
    pub(super) async fn claim_and_fetch(&self, fetched: mpsc::Sender<Fetched>) -> Result<()> {
        let mut hosts = Hosts::new(self.settings.photos.connections_per_host.get());
        let decoders = Arc::new(Decoders { any: Semaphore::new(cores()), large: Semaphore::new(cores().div_ceil(2)) });
        let mut fetches = JoinSet::new();
        let mut watcher = self.catalog.watch();
        loop {
            let mut due = retry_until_available("encoder", || self.catalog.hosts_with_due_photos()).await?;
            hosts.sort(&mut due);
            let mut has_claimed = false;
            for host in due {
                let room = hosts.room(&host);
                if room == 0 {
                    continue;
                }
                for claim in
                    retry_until_available("encoder", || self.catalog.claim_photos(&self.holder, &host, room)).await?
                {
                    has_claimed = true;
                    hosts.started(&host);
                    *self.claimed.lock().entry(claim.item.clone()).or_default() += 1;
                    let fetcher = self.fetcher.clone();
                    let decoders = decoders.clone();
                    let fetched = fetched.clone();
                    let host = host.clone();
                    fetches.spawn(async move {
                        let photo = fetch(&fetcher, &decoders, &claim).await;
                        let overload = photo.as_ref().err().and_then(|error| error.overload);
                        // It fails only when the encoder is stopping.
                        let _ = fetched.send(Fetched { claim, photo }).await;
                        (host, overload)
                    });
                }
            }
            if has_claimed {
                tokio::time::sleep(CLAIM_PAUSE).await;
            }
            let first_done = tokio::select! {
                Some(done) = fetches.join_next() => Some(done),
                () = watcher.changed() => None,
            };
            let all_done = Vec::from_iter(first_done.into_iter().chain(std::iter::from_fn(|| fetches.try_join_next())));
            for done in all_done {
                let (host, overload) = done?;
                if let Some(pause) = hosts.ended(&host, overload) {
                    tracing::warn!(host, seconds = pause.as_secs(), "pausing a photo host");
                    retry_until_available("encoder", || self.catalog.pause_host(&host, pause)).await?;
                }
            }
        }
    }

    pub(super) async fn renew_claims(&self) -> Result<()> {
        loop {
            tokio::time::sleep(LEASE_TIME / 3).await;
            let items: Vec<ItemId> = self.claimed.lock().keys().cloned().collect();
            if !items.is_empty() {
                retry_until_available("encoder", || self.catalog.renew_claims(&self.holder, &items)).await?;
            }
        }
    }
}

/// A large photo takes hundreds of megabytes and some seconds to decode, so such photos leave room for others.
struct Decoders {
    any: Semaphore,
    large: Semaphore,
}

async fn fetch(fetcher: &Fetcher, decoders: &Decoders, claim: &Claim) -> Result<(PhotoHash, Frame), PhotoError> {
    let started = Instant::now();
    let bytes = fetcher.fetch(&claim.photo).await?;
    telemetry::stage_done("fetch", started);
    let failed = |_| Cause::Invalid.because("the photo made the decoder fail");
    let permit = decoders.any.acquire().await;
    let (cost, bytes) = spawn_blocking(move || (DecodeCost::of(&bytes), bytes)).await.map_err(failed)?;
    let _permits = if cost == DecodeCost::Large {
        drop(permit);
        (Some(decoders.large.acquire().await), decoders.any.acquire().await)
    } else {
        (None, permit)
    };
    let decode = move || {
        let started = Instant::now();
        let decoded = (PhotoHash::of(&bytes), Frame::decode(&bytes)?);
        telemetry::stage_done("decode", started);
        Ok(decoded)
    };
    spawn_blocking(decode).await.map_err(failed)?
}
