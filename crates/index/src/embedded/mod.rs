//! Qdrant's engine in this process, with a folder for each model.

mod convert;
mod files;
mod payload_updates;
mod state;
mod store;
mod trait_values;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use async_trait::async_trait;
use goeswith_events::{Hit, ModelNumber, Search, Shape};
use tokio::task::spawn_blocking;
use uuid::Uuid;

use self::state::State;
use self::store::Store;
use crate::{Error, Index, Replacement, Result, Update, VectorSource};

#[derive(Clone)]
pub struct Embedded(Arc<Stores>);

struct Stores {
    root: PathBuf,
    catalog_id: String,
    open: RwLock<HashMap<ModelNumber, Arc<Store>>>,
    /// The engine loses data if updates, flushes and optimisation overlap. A cancelled call goes on
    /// in its thread, so one caller at a time is not enough to rule that out.
    write_lock: Mutex<()>,
}

impl Embedded {
    pub fn new(root: &Path, catalog_id: &str) -> Self {
        Self(Arc::new(Stores {
            root: root.to_owned(),
            catalog_id: catalog_id.to_owned(),
            open: Default::default(),
            write_lock: Default::default(),
        }))
    }

    /// Runs `work` on a blocking thread, as the only writer.
    async fn as_writer<T>(&self, work: impl FnOnce(&Stores) -> Result<T> + Send + 'static) -> Result<T>
    where
        T: Send + 'static,
    {
        let stores = self.0.clone();
        let work = move || {
            let _guard = stores.write_lock.lock().unwrap_or_else(PoisonError::into_inner);
            work(&stores)
        };
        spawn_blocking(work).await?
    }
}

/// Compares each index that was closed cleanly with its checksums, and changes nothing.
pub fn verify(root: &Path) -> Result<()> {
    for (_, folder) in model_folders(root)? {
        if let Err(error) = verify_folder(&folder) {
            let folder = folder.display();
            let message = format!("the index in {folder} will be rebuilt when the daemon starts: {error:#}");
            return Err(Error::permanent(message));
        }
    }
    Ok(())
}

fn verify_folder(folder: &Path) -> anyhow::Result<()> {
    let Some(state) = State::read(folder)? else { return Ok(()) };
    let Some(checksums) = &state.checksums else { return Ok(()) };
    files::verify(&state.files(folder), checksums)
}

fn model_folders(root: &Path) -> std::io::Result<Vec<(ModelNumber, PathBuf)>> {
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
        open.get(&model).cloned().ok_or_else(|| Error::transient(format!("the index of model {model} is not open")))
    }

    /// Opens or closes `model`'s store. Returns the one that it had, once the last search of it has finished.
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

/// A second generation of one model's files, which no search sees until it is finished.
struct NextGeneration {
    index: Embedded,
    model: ModelNumber,
    store: Arc<Store>,
}

#[async_trait]
impl Replacement for NextGeneration {
    async fn write(&self, updates: Vec<Update>) -> Result<()> {
        let store = self.store.clone();
        self.index.as_writer(move |_| store.write(updates)).await
    }

    async fn finish(self: Box<Self>) -> Result<()> {
        let Self { index, model, store } = *self;
        let finish = move |stores: &Stores| {
            store.optimise()?;
            stores.make_current(model, store)
        };
        index.as_writer(finish).await
    }
}

#[async_trait]
impl Index for Embedded {
    async fn newest_change(&self, model: ModelNumber) -> Result<Option<i64>> {
        self.as_writer(move |stores| {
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

    async fn create(&self, model: ModelNumber, shape: Shape) -> Result<()> {
        self.as_writer(move |stores| {
            stores.remove(model)?;
            stores.make_current(model, Store::create(&stores.folder(model), &stores.catalog_id, shape)?.into())
        })
        .await
    }

    async fn write(&self, model: ModelNumber, updates: Vec<Update>) -> Result<()> {
        self.as_writer(move |stores| stores.get(model)?.write(updates)).await
    }

    fn can_keep_vectors(&self) -> bool {
        true
    }

    async fn vector_sources(&self, model: ModelNumber, ids: &[Uuid]) -> Result<HashMap<Uuid, VectorSource>> {
        let ids = ids.to_vec();
        self.as_writer(move |stores| stores.get(model)?.vector_sources(&ids)).await
    }

    async fn optimise(&self, model: ModelNumber) -> Result<()> {
        self.as_writer(move |stores| stores.get(model)?.optimise()).await
    }

    async fn is_unverified(&self, model: ModelNumber) -> Result<bool> {
        self.as_writer(move |stores| Ok(stores.get(model)?.is_unverified())).await
    }

    async fn start_replacement(&self, model: ModelNumber, shape: Shape) -> Result<Option<Box<dyn Replacement>>> {
        let create = move |stores: &Stores| {
            stores.get(model)?.remove_other_generations()?;
            Store::create(&stores.folder(model), &stores.catalog_id, shape)
        };
        let store = self.as_writer(create).await?.into();
        Ok(Some(Box::new(NextGeneration { index: self.clone(), model, store })))
    }

    async fn close(&self) -> Result<()> {
        self.as_writer(|stores| {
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

    async fn points(&self, model: ModelNumber, ids: &[Uuid]) -> Result<Vec<Hit>> {
        let stores = self.0.clone();
        let ids = ids.to_vec();
        spawn_blocking(move || stores.get(model)?.points(&ids)).await?
    }

    async fn retain(&self, keep: &[ModelNumber]) -> Result<()> {
        let keep = keep.to_vec();
        self.as_writer(move |stores| {
            let models = model_folders(&stores.root)?.into_iter().map(|(model, _)| model);
            models.filter(|model| !keep.contains(model)).try_for_each(|model| stores.remove(model))
        })
        .await
    }
}
