//! Keeps replies for as long as the catalog stays as it is, and otherwise for a moment.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::{Duration, Instant};

use goeswith_events::ItemId;
use moka::ops::compute::Op;

use super::page::{Pages, Published};
use super::reply::Reply;
use crate::fault::Result;
use crate::http::Problem;
use crate::limit::ConcurrencyLimit;
use crate::recommend::Version;
use crate::workers::cores;

const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// In a shop that changes all the time, a page is made no more often than this.
const MIN_LIFETIME: Duration = Duration::from_secs(3);
const MAX_LIFETIME: Duration = Duration::from_mins(1);
const MAX_BYTES: u64 = 64 << 20;
/// The memory that an entry takes beside its key's text and its reply.
const ENTRY_BYTES: usize = 600;
const MAX_WAITING: usize = 256;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Key {
    Page(PageKey),
    Photo(ItemId),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct PageKey {
    pub placement: String,
    pub items: Vec<ItemId>,
    pub market: Option<String>,
}

#[derive(Clone)]
struct Entry {
    reply: Arc<Reply>,
    /// Both are from before the catalog was read for it.
    generation: u64,
    started: Instant,
}

pub struct Cache {
    entries: moka::future::Cache<Key, Entry>,
    /// Rises whenever the catalog has changed, or cannot be read.
    generation: AtomicU64,
    placements: RwLock<BTreeMap<String, Arc<Published>>>,
    makers: ConcurrencyLimit,
}

impl Cache {
    pub async fn new(pages: &Pages) -> Result<Self> {
        let weigh = |key: &Key, entry: &Entry| {
            let items = match key {
                Key::Page(page) => page.items.as_slice(),
                Key::Photo(item) => std::slice::from_ref(item),
            };
            (ENTRY_BYTES + entry.reply.bytes_held() + items.iter().map(|id| id.as_str().len() + 32).sum::<usize>())
                as u32
        };
        Ok(Self {
            entries: moka::future::Cache::builder()
                .max_capacity(MAX_BYTES)
                .weigher(weigh)
                .time_to_live(MAX_LIFETIME)
                .build(),
            generation: AtomicU64::new(0),
            placements: RwLock::new(pages.published().await?),
            makers: ConcurrencyLimit::new(cores().div_ceil(2), MAX_WAITING),
        })
    }

    pub fn placement(&self, name: &str) -> Option<Arc<Published>> {
        self.placements.read().unwrap_or_else(PoisonError::into_inner).get(name).cloned()
    }

    fn is_fresh(&self, entry: &Entry) -> bool {
        entry.generation == self.generation.load(Ordering::SeqCst) || entry.started.elapsed() < MIN_LIFETIME
    }

    pub async fn get(&self, key: &Key) -> Option<Arc<Reply>> {
        self.entries.get(key).await.filter(|entry| self.is_fresh(entry)).map(|entry| entry.reply)
    }

    /// Of all who ask for one key at once, one runs `make`, and the others get its reply.
    pub async fn get_or_make(
        &self,
        key: Key,
        make: impl Future<Output = Result<Reply, Problem>>,
    ) -> Result<Arc<Reply>, Problem> {
        let computed = self.entries.entry(key).and_try_compute_with(|known| async move {
            if known.is_some_and(|known| self.is_fresh(known.value())) {
                return Ok::<_, Problem>(Op::Nop);
            }
            let _permit = self.makers.acquire().await?;
            let generation = self.generation.load(Ordering::SeqCst);
            let started = Instant::now();
            Ok(Op::Put(Entry { reply: make.await?.into(), generation, started }))
        });
        Ok(computed.await?.unwrap().into_value().reply)
    }

    /// It never returns.
    pub async fn follow_catalog(&self, pages: &Pages) {
        let mut known = None;
        loop {
            let polled = tokio::time::timeout(2 * POLL_INTERVAL, self.poll(pages, known.as_ref())).await;
            let version = polled.ok().and_then(Result::ok);
            if version.is_none() || version != known {
                self.generation.fetch_add(1, Ordering::SeqCst);
            }
            known = version;
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    async fn poll(&self, pages: &Pages, known: Option<&Version>) -> Result<Version> {
        let version = pages.recommender.version().await?;
        if known.is_none_or(|known| known.meta.curation_version != version.meta.curation_version) {
            let placements = pages.published().await?;
            *self.placements.write().unwrap_or_else(PoisonError::into_inner) = placements;
        }
        Ok(version)
    }
}
