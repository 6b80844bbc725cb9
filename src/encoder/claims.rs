//! Keeps a window of fetches open to each host, so that a slow one holds up only its own photos.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use goeswith_events::ItemId;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::fetch::{Decoders, fetch};
use super::hosts::Hosts;
use super::{Encoder, Fetched};
use crate::catalog::LEASE_TIME;
use crate::fault::Result;
use crate::retry::retry_until_available;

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
        match claimed.get_mut(item) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(claimed.remove(item)),
        }
    }
}

impl Encoder {
    pub(super) async fn claim_and_fetch(&self, fetched: mpsc::Sender<Fetched>) -> Result<()> {
        let mut hosts = Hosts::new(self.settings.photos.connections_per_host.get());
        let decoders = Arc::new(Decoders::default());
        let mut fetches = JoinSet::new();
        let mut watcher = self.catalog.watch();
        loop {
            let mut due = retry_until_available("encoder", || self.catalog.hosts_with_due_photos()).await?;
            hosts.sort(&mut due);
            let mut has_claimed = false;
            for host in due {
                let free_slots = hosts.free_slots(&host);
                if free_slots == 0 {
                    continue;
                }
                for claim in
                    retry_until_available("encoder", || self.catalog.claim_photos(&self.holder, &host, free_slots))
                        .await?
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
