//! Qdrant's engine in this process, with a folder for each model.

mod amend;
mod convert;
mod files;
mod state;
mod store;
mod wearers;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use anyhow::{Context, anyhow};
use async_trait::async_trait;
use tokio::task::spawn_blocking;
use uuid::Uuid;

use self::state::State;
use self::store::Store;
use super::{Amendment, Hit, Index, Replacement, Search, Update};
use crate::catalog::ModelNumber;
use crate::fault::{Fault, Result};
use crate::model::Shape;

#[derive(Clone)]
pub struct Embedded(Arc<Stores>);

struct Stores {
    root: PathBuf,
    catalog_id: String,
    open: RwLock<HashMap<ModelNumber, Arc<Store>>>,
    /// The engine loses data if updates, flushes and optimisation overlap. A cancelled call goes on
    /// in its thread, so one caller at a time is not enough to rule that out.
    write_turn: Mutex<()>,
}

impl Embedded {
    pub fn new(root: PathBuf, catalog_id: &str) -> Self {
        let catalog_id = catalog_id.to_owned();
        Self(Arc::new(Stores { root, catalog_id, open: Default::default(), write_turn: Default::default() }))
    }

    async fn in_turn<T: Send + 'static>(&self, work: impl FnOnce(&Stores) -> Result<T> + Send + 'static) -> Result<T> {
        let stores = self.0.clone();
        let work = move || {
            let _turn = stores.write_turn.lock().unwrap_or_else(PoisonError::into_inner);
            work(&stores)
        };
        spawn_blocking(work).await?
    }
}

/// Compares each index that was closed cleanly with its checksums, and changes nothing.
pub fn verify(root: &Path) -> anyhow::Result<()> {
    for (_, folder) in folders(root)? {
        let verify = || {
            let Some(state) = State::read(&folder)? else { return Ok(()) };
            let Some(checksums) = &state.checksums else { return Ok(()) };
            files::verify(&state.files(&folder), checksums)
        };
        verify()
            .with_context(|| format!("the index in {} will be rebuilt when the daemon starts", folder.display()))?;
    }
    Ok(())
}

fn folders(root: &Path) -> std::io::Result<Vec<(ModelNumber, PathBuf)>> {
    let mut folders = Vec::new();
    if root.exists() {
        for entry in std::fs::read_dir(root)? {
            let entry = entry?;
            let number = entry.file_name().to_str().and_then(|name| name.strip_prefix("model-")?.parse().ok());
            folders.extend(number.map(|number| (ModelNumber(number), entry.path())));
        }
    }
    Ok(folders)
}

impl Stores {
    fn folder(&self, model: ModelNumber) -> PathBuf {
        self.root.join(format!("model-{model}"))
    }

    fn get(&self, model: ModelNumber) -> Result<Arc<Store>> {
        let open = self.open.read().unwrap_or_else(PoisonError::into_inner);
        open.get(&model).cloned().ok_or_else(|| Fault::Outage(anyhow!("the index of model {model} is not open")))
    }

    /// Returns the store that `model` had, once the last search of it has finished.
    fn set(&self, model: ModelNumber, store: Option<Arc<Store>>) -> Option<Store> {
        let mut open = self.open.write().unwrap_or_else(PoisonError::into_inner);
        let old = match store {
            Some(store) => open.insert(model, store),
            None => open.remove(&model),
        };
        drop(open);
        let old = old?;
        while Arc::strong_count(&old) > 1 {
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        Arc::into_inner(old)
    }

    fn make_current(&self, model: ModelNumber, store: Arc<Store>) -> Result<()> {
        store.make_current()?;
        self.set(model, Some(store.clone()));
        store.remove_other_generations()
    }

    fn remove(&self, model: ModelNumber) -> Result<()> {
        self.set(model, None);
        Store::remove(&self.folder(model))
    }
}

struct NextGeneration {
    index: Embedded,
    model: ModelNumber,
    store: Arc<Store>,
}

#[async_trait]
impl Replacement for NextGeneration {
    async fn write(&self, updates: Vec<Update>) -> Result<()> {
        let store = self.store.clone();
        self.index.in_turn(move |_| store.write(updates)).await
    }

    async fn finish(self: Box<Self>) -> Result<()> {
        let Self { index, model, store } = *self;
        let finish = move |stores: &Stores| {
            store.optimise()?;
            stores.make_current(model, store)
        };
        index.in_turn(finish).await
    }
}

#[async_trait]
impl Index for Embedded {
    async fn newest_change(&self, model: ModelNumber) -> Result<Option<i64>> {
        self.in_turn(move |stores| {
            if stores.get(model).is_err() {
                let folder = stores.folder(model);
                match Store::load(&folder, &stores.catalog_id) {
                    Ok(store) => drop(stores.set(model, store.map(Arc::new))),
                    Err(error) => tracing::warn!("the index in {} is unusable: {error:#}", folder.display()),
                }
            }
            Ok(stores.get(model).ok().and_then(|store| store.newest_change()))
        })
        .await
    }

    async fn known_items(&self, _: ModelNumber) -> Result<Option<u64>> {
        Ok(None)
    }

    async fn create(&self, model: ModelNumber, shape: Shape) -> Result<()> {
        self.in_turn(move |stores| {
            stores.remove(model)?;
            stores.make_current(model, Store::create(&stores.folder(model), &stores.catalog_id, shape)?.into())
        })
        .await
    }

    async fn write(&self, model: ModelNumber, updates: Vec<Update>) -> Result<()> {
        self.in_turn(move |stores| stores.get(model)?.write(updates)).await
    }

    fn amends(&self) -> bool {
        true
    }

    async fn amend(&self, model: ModelNumber, amendments: Vec<Amendment>) -> Result<Vec<Amendment>> {
        self.in_turn(move |stores| stores.get(model)?.amend(amendments)).await
    }

    async fn tidy(&self, model: ModelNumber) -> Result<()> {
        self.in_turn(move |stores| stores.get(model)?.optimise()).await
    }

    async fn is_unverified(&self, model: ModelNumber) -> Result<bool> {
        self.in_turn(move |stores| Ok(stores.get(model)?.is_unverified())).await
    }

    async fn start_replacement(&self, model: ModelNumber, shape: Shape) -> Result<Option<Box<dyn Replacement>>> {
        let create = move |stores: &Stores| {
            stores.get(model)?.remove_other_generations()?;
            Store::create(&stores.folder(model), &stores.catalog_id, shape)
        };
        let store = self.in_turn(create).await?.into();
        Ok(Some(Box::new(NextGeneration { index: self.clone(), model, store })))
    }

    async fn close(&self) -> Result<()> {
        self.in_turn(|stores| {
            let models = Vec::from_iter(stores.open.read().unwrap_or_else(PoisonError::into_inner).keys().copied());
            models.into_iter().filter_map(|model| stores.set(model, None)).try_for_each(Store::close)
        })
        .await
    }

    async fn nearest(&self, model: ModelNumber, search: Search) -> Result<Vec<Uuid>> {
        let stores = self.0.clone();
        spawn_blocking(move || stores.get(model)?.nearest(search)).await?
    }

    async fn search(&self, model: ModelNumber, search: Search) -> Result<Vec<Hit>> {
        let stores = self.0.clone();
        spawn_blocking(move || stores.get(model)?.search(search)).await?
    }

    /// No outside client can reach this engine.
    async fn publish(&self, _: ModelNumber) -> Result<()> {
        Ok(())
    }

    async fn retain(&self, keep: &[ModelNumber]) -> Result<()> {
        let keep = keep.to_vec();
        self.in_turn(move |stores| {
            let models = folders(&stores.root)?.into_iter().map(|(model, _)| model);
            models.filter(|model| !keep.contains(model)).try_for_each(|model| stores.remove(model))
        })
        .await
    }
}
