//! Keeps the shop's profile, its own pairs and its curation as the catalog has them.

use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::{Duration, Instant};

use goeswith_model::shop::{Class, PairCounts, PairGraph, Shop, ShopProfile};
use jiff::Timestamp;
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;

use super::curation::{self, CurationInForce};
use crate::catalog::{Catalog, CatalogMeta};
use crate::fault::Result;

/// With fewer items, or outfits, than this, a refresh is quick and is never put off.
const SMALL_SHOP: usize = 1000;
/// After any other, the next waits this many times as long as it took.
const PAUSE_FACTOR: u32 = 8;
const MAX_PAUSE: Duration = Duration::from_secs(4);
/// With this many, not even the query that starts a refresh waits for it.
const LARGE_SHOP: usize = 100_000;

#[derive(Default)]
pub struct ShopCache {
    profile: Arc<Cached<ShopProfile, ()>>,
    /// With the counts, and the version of the outfits that they have reached.
    pairs: Arc<Cached<PairGraph, Option<(PairCounts, i64)>>>,
    curation: Arc<Cached<CurationInForce, ()>>,
    /// How often a rule has begun or ended, which counts as a new version.
    expiries: AtomicI64,
}

impl ShopCache {
    pub async fn get(&self, catalog: &Catalog, meta: &CatalogMeta) -> Result<Shop> {
        let owned = catalog.clone();
        let profile = self.profile.get(meta.training_data_version, |()| async move { read_profile(&owned).await });
        let (profile, pairs, rules) =
            tokio::try_join!(profile, self.pairs(catalog, meta), self.curation(catalog, meta))?;
        Ok(Shop { profile, pairs, curation: rules.curation.clone(), market_fields: rules.market_fields.clone() })
    }

    pub async fn curation(&self, catalog: &Catalog, meta: &CatalogMeta) -> Result<Arc<CurationInForce>> {
        let get = || {
            let catalog = catalog.clone();
            self.curation.get(meta.curation_version + self.expiries.load(Ordering::SeqCst), |()| async move {
                let value = curation::read(&catalog).await?;
                Ok(Refreshed { size: value.rules, value, state: () })
            })
        };
        let cached = get().await?;
        if Timestamp::now() < cached.valid_until {
            return Ok(cached);
        }
        if !cached.is_known_to_have_expired.swap(true, Ordering::SeqCst) {
            self.expiries.fetch_add(1, Ordering::SeqCst);
        }
        get().await
    }

    pub async fn pairs(&self, catalog: &Catalog, meta: &CatalogMeta) -> Result<Arc<PairGraph>> {
        let catalog = catalog.clone();
        let version = meta.outfits_version;
        let refresh = move |state: Option<_>| async move {
            let (mut counts, reached) = state.unwrap_or((PairCounts::default(), -1));
            catalog.for_each_outfit_since(reached, |id, outfit| counts.set(id, outfit)).await?;
            let size = counts.outfits();
            Ok(spawn_blocking(move || Refreshed { value: counts.graph(), state: Some((counts, version)), size })
                .await?)
        };
        self.pairs.get(version, refresh).await
    }
}

async fn read_profile(catalog: &Catalog) -> Result<Refreshed<ShopProfile, ()>> {
    let (stock, outfits) = tokio::try_join!(catalog.stock_by_kind(), catalog.first_outfits(ShopProfile::MAX_OUTFITS))?;
    let size = outfits.len().max(stock.iter().map(|(.., count)| count).sum());
    let outfits = ShopProfile::sample(outfits.iter().map(|outfit| (outfit.items.as_slice(), outfit.source)));
    let ids = BTreeSet::from_iter(outfits.iter().flat_map(|(items, _)| *items).map(|id| id.as_str()));
    let kinds = catalog.kinds_of(&Vec::from_iter(ids)).await?;
    let classes =
        HashMap::<_, _>::from_iter(kinds.into_iter().map(|(id, (category, kind))| (id, Class::new(&category, kind))));
    let outfits = outfits
        .into_iter()
        .map(|(items, source)| (items.iter().filter_map(|id| classes.get(id.as_str()).cloned()).collect(), source));
    let stock = stock.into_iter().map(|(category, kind, count)| (Class::new(&category, kind), count));
    Ok(Refreshed { value: ShopProfile::new(stock, outfits), state: (), size })
}

struct Refreshed<T, State> {
    value: T,
    state: State,
    /// In items or outfits.
    size: usize,
}

/// A value that is made from the catalog, and the `State` that one refresh leaves for the next.
struct Cached<T, State> {
    latest: RwLock<Option<Entry<T>>>,
    state: Arc<Mutex<State>>,
}

struct Entry<T> {
    value: Arc<T>,
    version: i64,
    size: usize,
    used_until: Instant,
}

impl<T, State: Default> Default for Cached<T, State> {
    fn default() -> Self {
        Self { latest: RwLock::default(), state: Arc::default() }
    }
}

impl<T: Send + Sync + 'static, State: Default + Send + 'static> Cached<T, State> {
    fn read<R>(&self, read: impl FnOnce(&Entry<T>) -> Option<R>) -> Option<R> {
        self.latest.read().unwrap_or_else(PoisonError::into_inner).as_ref().and_then(read)
    }

    /// A refresh holds up at most the query that starts it. Others get the last value meanwhile.
    async fn get<F>(self: &Arc<Self>, version: i64, refresh: impl FnOnce(State) -> F + Send + 'static) -> Result<Arc<T>>
    where
        F: Future<Output = Result<Refreshed<T, State>>> + Send,
    {
        let good_enough = |entry: &Entry<T>| {
            let is_busy = Instant::now() < entry.used_until || self.state.try_lock().is_err();
            (entry.version >= version || (entry.size >= SMALL_SHOP && is_busy)).then(|| entry.value.clone())
        };
        if let Some(value) = self.read(good_enough) {
            return Ok(value);
        }
        let mut state = self.state.clone().lock_owned().await;
        if let Some(value) = self.read(|entry| (entry.version >= version).then(|| entry.value.clone())) {
            return Ok(value);
        }
        // In a task of its own, so that a caller who hangs up does not lose the work.
        let cache = self.clone();
        let task = tokio::spawn(async move {
            let started = Instant::now();
            let Refreshed { value, state: next_state, size } = refresh(std::mem::take(&mut *state)).await?;
            *state = next_state;
            let value = Arc::new(value);
            let used_until = Instant::now() + MAX_PAUSE.min(PAUSE_FACTOR * started.elapsed());
            let entry = Entry { value: value.clone(), version, size, used_until };
            *cache.latest.write().unwrap_or_else(PoisonError::into_inner) = Some(entry);
            Ok(value)
        });
        match self.read(|entry| (entry.size >= LARGE_SHOP).then(|| entry.value.clone())) {
            Some(last) => Ok(last),
            None => task.await?,
        }
    }
}
