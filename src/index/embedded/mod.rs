//! Qdrant's engine in this process, with a folder for each model.

mod amend;
mod convert;
mod store;
mod wearers;

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use anyhow::anyhow;
use async_trait::async_trait;
use tokio::task::spawn_blocking;
use uuid::Uuid;

use self::store::Store;
use super::{Amendment, Hit, Index, Search, Update};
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
    pub fn new(root: PathBuf, catalog_id: &str) -> Result<Self> {
        std::fs::create_dir_all(&root)?;
        let catalog_id = catalog_id.to_owned();
        Ok(Self(Arc::new(Stores { root, catalog_id, open: Default::default(), write_turn: Default::default() })))
    }

    async fn in_turn<T: Send + 'static>(&self, work: impl FnOnce(&Stores) -> Result<T> + Send + 'static) -> Result<T> {
        let stores = self.0.clone();
        let work = move || {
            let _turn = stores.write_turn.lock().unwrap_or_else(PoisonError::into_inner);
            // The engine panics when it cannot flush.
            let failed = |_| Err(Fault::Outage(anyhow!("the embedded index cannot write: is the disk full?")));
            catch_unwind(AssertUnwindSafe(|| work(&stores))).unwrap_or_else(failed)
        };
        spawn_blocking(work).await?
    }
}

impl Stores {
    fn folder(&self, model: ModelNumber) -> PathBuf {
        self.root.join(format!("model-{model}"))
    }

    fn get(&self, model: ModelNumber) -> Result<Arc<Store>> {
        let open = self.open.read().unwrap_or_else(PoisonError::into_inner);
        open.get(&model).cloned().ok_or_else(|| Fault::Outage(anyhow!("the index of model {model} is not open")))
    }

    fn set(&self, model: ModelNumber, store: Option<Store>) {
        let mut open = self.open.write().unwrap_or_else(PoisonError::into_inner);
        let old = match store {
            Some(store) => open.insert(model, Arc::new(store)),
            None => open.remove(&model),
        };
        drop(open);
        // The engine panics if its folder goes before it is closed, so let searches finish and close it here.
        if let Some(old) = old {
            while Arc::strong_count(&old) > 1 {
                std::thread::sleep(std::time::Duration::from_millis(1));
            }
        }
    }

    fn remove(&self, model: ModelNumber) -> Result<()> {
        self.set(model, None);
        Store::remove(&self.folder(model))
    }
}

#[async_trait]
impl Index for Embedded {
    async fn newest_change(&self, model: ModelNumber) -> Result<Option<i64>> {
        self.in_turn(move |stores| {
            if stores.get(model).is_err() {
                stores.set(model, Store::load(&stores.folder(model), &stores.catalog_id));
            }
            Ok(stores.get(model).ok().filter(|store| store.is_sound()).map(|store| store.newest_change()))
        })
        .await
    }

    async fn known_items(&self, _: ModelNumber) -> Result<Option<u64>> {
        Ok(None)
    }

    async fn create(&self, model: ModelNumber, shape: Shape) -> Result<()> {
        self.in_turn(move |stores| {
            stores.remove(model)?;
            stores.set(model, Some(Store::create(&stores.folder(model), &stores.catalog_id, shape)?));
            Ok(())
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
        self.in_turn(move |stores| {
            let store = stores.get(model)?;
            if !store.has_outgrown_log()? {
                return store.optimise();
            }
            let copy = store.copy()?;
            drop(store);
            stores.set(model, Some(copy));
            stores.get(model)?.remove_other_generations()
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
            for entry in std::fs::read_dir(&stores.root)? {
                let name = entry?.file_name();
                let model = name.to_str().and_then(|name| name.strip_prefix("model-")?.parse().ok()).map(ModelNumber);
                model.filter(|model| !keep.contains(model)).map(|model| stores.remove(model)).transpose()?;
            }
            Ok(())
        })
        .await
    }
}
