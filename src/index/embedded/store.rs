//! One model's index on disk: `state.json`, and the engine's files in the generation that it names.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};

use anyhow::{anyhow, ensure};
use qdrant_edge::{
    EdgeConfig, EdgeShard, OperationError, PointId, PointInsertOperations, PointOperations, PointStructPersisted,
    ScoredPoint, ScrollRequest, UpdateOperation, WithPayloadInterface, WithVector,
};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::wearers::Wearers;
use super::{amend, convert};
use crate::event::Attributes;
use crate::fault::{Fault, Result};
use crate::index::point::missing_indexes;
use crate::index::{Amendment, Hit, Search, Update, point_id};
use crate::model::Shape;

const STATE_FILE: &str = "state.json";
/// The engine's write-ahead log cannot be trimmed while it is open, so past this size the points move to a new generation.
const LOG_BYTES: u64 = if cfg!(test) { 1 << 20 } else { 256 << 20 };
const LOG_BYTES_FOR_EACH_POINT: u64 = 16 << 10;

#[derive(Serialize, Deserialize)]
struct State {
    catalog: String,
    generation: u64,
    newest_change: i64,
}

pub struct Store {
    shard: EdgeShard,
    wearers: Wearers,
    folder: PathBuf,
    catalog: String,
    generation: u64,
    newest_change: AtomicI64,
    is_sound: AtomicBool,
}

impl From<OperationError> for Fault {
    fn from(error: OperationError) -> Self {
        Self::Outage(anyhow!("the embedded index failed: {error}"))
    }
}

impl Store {
    pub fn create(folder: &Path, catalog: &str, shape: Shape) -> Result<Self> {
        let store = Self::empty(
            folder,
            State { catalog: catalog.to_owned(), generation: 0, newest_change: 0 },
            convert::config(shape),
        )?;
        store.shard.flush();
        store.save_state(0).map(|()| store)
    }

    fn empty(folder: &Path, state: State, config: EdgeConfig) -> Result<Self> {
        let files = folder.join(state.generation.to_string());
        remove_folder(&files)?;
        fs::create_dir_all(&files)?;
        Ok(Self::new(EdgeShard::new(&files, config)?, folder, state))
    }

    fn new(shard: EdgeShard, folder: &Path, State { catalog, generation, newest_change }: State) -> Self {
        Self {
            wearers: Wearers::of(&shard),
            shard,
            folder: folder.to_owned(),
            catalog,
            generation,
            newest_change: newest_change.into(),
            is_sound: true.into(),
        }
    }

    /// `None` if the index is missing, will not open, or is another catalog's.
    pub fn load(folder: &Path, catalog: &str) -> Option<Self> {
        let state = fs::read(folder.join(STATE_FILE)).ok()?;
        let load = || {
            let state: State = serde_json::from_slice(&state)?;
            ensure!(state.catalog == catalog, "it belongs to another catalog");
            let files = folder.join(state.generation.to_string());
            // Without its log the engine would open, and then ignore every write.
            for part in ["wal", "segments"] {
                ensure!(fs::read_dir(files.join(part))?.next().is_some(), "its {part} folder is empty");
            }
            remove_folder(&files.join("temp_segments"))?;
            trim_log(&files.join("wal"))?;
            let shard = catch_unwind(AssertUnwindSafe(|| EdgeShard::load(&files, None)));
            let store = Self::new(shard.map_err(|_| anyhow!("its files are damaged"))??, folder, state);
            store.remove_other_generations()?;
            Ok(store)
        };
        load().inspect_err(|error| tracing::warn!("the index in {} is unusable: {error:#}", folder.display())).ok()
    }

    /// The state goes first, so that a crash cannot leave half an index that looks whole.
    pub fn remove(folder: &Path) -> Result<()> {
        unless_absent(fs::remove_file(folder.join(STATE_FILE)))?;
        remove_folder(folder)
    }

    pub fn newest_change(&self) -> i64 {
        self.newest_change.load(Ordering::Relaxed)
    }

    /// False once the engine has failed part-way through a change. It still answers searches.
    pub fn is_sound(&self) -> bool {
        self.is_sound.load(Ordering::Relaxed)
    }

    /// After an error or a panic in `change` its files cannot be trusted, in this process or the next.
    fn alter(&self, change: impl FnOnce() -> Result<()>) -> Result<()> {
        let outcome = catch_unwind(AssertUnwindSafe(change));
        if !matches!(outcome, Ok(Ok(()))) {
            self.is_sound.store(false, Ordering::Relaxed);
            unless_absent(fs::remove_file(self.folder.join(STATE_FILE)))?;
        }
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    fn save_state(&self, newest_change: i64) -> Result<()> {
        let state = State { catalog: self.catalog.clone(), generation: self.generation, newest_change };
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(&serde_json::to_vec(&state)?)?;
        file.as_file().sync_all()?;
        file.persist(self.folder.join(STATE_FILE)).map_err(Fault::outage)?;
        File::open(&self.folder)?.sync_all()?;
        self.newest_change.store(newest_change, Ordering::Relaxed);
        Ok(())
    }

    pub fn write(&self, updates: Vec<Update>) -> Result<()> {
        let Some(last) = updates.last() else { return Ok(()) };
        self.save_state(last.change.max(self.newest_change()))?;
        self.alter(|| self.apply(updates))
    }

    pub fn amend(&self, amendments: Vec<Amendment>) -> Result<Vec<Amendment>> {
        let new_indexes = self.new_indexes(amendments.iter().map(|amendment| &amendment.attributes))?;
        self.wearers.expect(amendments.iter().map(|amendment| &amendment.attributes));
        let changes = Vec::from_iter(amendments.iter().map(|amendment| amendment.change));
        let (operations, others) = amend::plan(&self.shard, amendments)?;
        let is_other = |change: &i64| others.binary_search_by_key(change, |other| other.change).is_ok();
        if let Some(last) = changes.into_iter().rfind(|change| !is_other(change)) {
            self.save_state(last.max(self.newest_change()))?;
            self.alter(|| {
                new_indexes.into_iter().chain(operations).try_for_each(|operation| self.shard.update(operation))?;
                self.shard.flush();
                Ok(())
            })?;
        }
        Ok(others)
    }

    fn new_indexes<'a>(&self, attributes: impl Iterator<Item = &'a Attributes>) -> Result<Vec<UpdateOperation>> {
        let indexed = self.shard.info().payload_schema.keys().map(ToString::to_string).collect();
        missing_indexes(&indexed, attributes).iter().map(|(field, kind)| convert::field_index(field, *kind)).collect()
    }

    fn apply(&self, updates: Vec<Update>) -> Result<()> {
        for index in self.new_indexes(updates.iter().filter_map(Update::attributes))? {
            self.shard.update(index)?;
        }
        self.wearers.expect(updates.iter().filter_map(Update::attributes));
        let (kept, gone): (Vec<_>, Vec<_>) = updates.into_iter().partition(|update| update.point.is_some());
        if !gone.is_empty() {
            let ids = gone.iter().map(|update| PointId::Uuid(point_id(&update.id))).collect();
            self.shard.update(UpdateOperation::PointOperation(PointOperations::DeletePoints { ids }))?;
        }
        self.upsert(kept.into_iter().map(convert::point).collect())?;
        self.shard.flush();
        Ok(())
    }

    fn upsert(&self, points: Vec<PointStructPersisted>) -> Result<()> {
        if !points.is_empty() {
            let upsert = PointOperations::UpsertPoints(PointInsertOperations::PointsList(points));
            self.shard.update(UpdateOperation::PointOperation(upsert))?;
        }
        Ok(())
    }

    pub fn optimise(&self) -> Result<()> {
        self.alter(|| {
            if self.shard.optimize()? {
                self.shard.flush();
            }
            Ok(())
        })
    }

    pub fn nearest(&self, search: Search) -> Result<Vec<Uuid>> {
        let uuid = |point: ScoredPoint| if let PointId::Uuid(id) = point.id { Some(id) } else { None };
        Ok(self.query(search, false)?.into_iter().filter_map(uuid).collect())
    }

    pub fn search(&self, search: Search) -> Result<Vec<Hit>> {
        self.query(search, true)?.into_iter().map(convert::hit).collect()
    }

    fn query(&self, Search { style, conditions, limit }: Search, whole: bool) -> Result<Vec<ScoredPoint>> {
        let query = |conditions| Ok(self.shard.query(convert::query(Search { style, conditions, limit }, whole)?)?);
        self.wearers.sparing(conditions, query)
    }

    pub fn has_outgrown_log(&self) -> Result<bool> {
        let log = fs::read_dir(self.shard.path().join("wal"))?;
        let bytes = log.map(|file| Ok(file?.metadata()?.len())).sum::<std::io::Result<u64>>()?;
        Ok(bytes > LOG_BYTES + LOG_BYTES_FOR_EACH_POINT * self.shard.info().points_count as u64)
    }

    /// The same points in the next generation, which becomes the current one once it is whole.
    pub fn copy(&self) -> Result<Self> {
        let newest_change = self.newest_change();
        let state = State { catalog: self.catalog.clone(), generation: self.generation + 1, newest_change };
        let mut copy = Self::empty(&self.folder, state, self.shard.config().clone())?;
        for (field, index) in self.shard.info().payload_schema {
            copy.shard.update(convert::typed_field_index(field, index.data_type))?;
        }
        let mut page = ScrollRequest {
            offset: None,
            limit: Some(1000),
            filter: None,
            with_payload: Some(WithPayloadInterface::Bool(true)),
            with_vector: WithVector::Bool(true),
            order_by: None,
        };
        loop {
            let (records, next) = self.shard.scroll(page.clone())?;
            copy.upsert(records.into_iter().filter_map(convert::copied_point).collect())?;
            page.offset = next;
            if next.is_none() {
                break;
            }
        }
        copy.shard.flush();
        copy.shard.optimize()?;
        copy.shard.flush();
        copy.wearers = Wearers::of(&copy.shard);
        copy.save_state(newest_change).map(|()| copy)
    }

    pub fn remove_other_generations(&self) -> Result<()> {
        for entry in fs::read_dir(&self.folder)? {
            let path = entry?.path();
            if path.is_dir() && path != self.shard.path() {
                remove_folder(&path)?;
            }
        }
        Ok(())
    }
}

/// The engine reads its whole log into memory when it opens, yet needs only where the last closed file ends.
/// The oldest go first, since it refuses a gap.
fn trim_log(log: &Path) -> Result<()> {
    let names = fs::read_dir(log)?.map(|file| Ok(file?.file_name())).collect::<Result<Vec<_>>>()?;
    let starts = names.iter().filter_map(|name| name.to_str()?.strip_prefix("closed-")?.parse().ok());
    let mut starts = BTreeSet::<u64>::from_iter(starts);
    starts.pop_last();
    Ok(starts.into_iter().try_for_each(|start| fs::remove_file(log.join(format!("closed-{start}"))))?)
}

fn remove_folder(folder: &Path) -> Result<()> {
    unless_absent(fs::remove_dir_all(folder))
}

fn unless_absent(removal: std::io::Result<()>) -> Result<()> {
    removal.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error.into()) })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::catalog::ModelNumber;
    use crate::event::{Category, ItemId};
    use crate::index::embedded::Embedded;
    use crate::index::{Bounds, Condition, Field, Index, Point, Search, Update};
    use crate::model::{Distance, Embedding, Shape};

    #[tokio::test]
    async fn an_overgrown_log_is_shed_and_no_point_with_it() {
        let (folder, model) = (tempfile::tempdir().unwrap(), ModelNumber(1));
        let index = Embedded::new(folder.path().to_owned(), "catalog").unwrap();
        index.create(model, Shape { style: 2, detail: 0, distance: Distance::Dot }).await.unwrap();
        let update = |change: i64| {
            let attributes = json!({"price": change, "text": "x".repeat(100_000)}).as_object().unwrap().clone();
            let embedding = Embedding { style: vec![1.0, 0.0], detail: Vec::new() };
            let point = Some(Point { category: Category::new("tops").unwrap(), attributes, embedding });
            Update { change, id: ItemId::new((change % 10).to_string()).unwrap(), source: String::new(), point }
        };
        for first in [1, 11, 21, 31] {
            index.write(model, (first..first + 10).map(update).collect()).await.unwrap();
        }
        index.tidy(model).await.unwrap();
        assert!(!folder.path().join("model-1/0").exists() && folder.path().join("model-1/1").exists());

        drop(index);
        let index = Embedded::new(folder.path().to_owned(), "catalog").unwrap();
        assert_eq!(index.newest_change(model).await.unwrap(), Some(40));
        let latest =
            Condition::Number(Field::attribute(&["price"]).unwrap(), Bounds { gt: Some(30.0), ..Bounds::default() });
        let search = Search { style: vec![1.0, 0.0], conditions: vec![latest], limit: 20 };
        assert_eq!(index.search(model, search).await.unwrap().len(), 10);
    }
}
