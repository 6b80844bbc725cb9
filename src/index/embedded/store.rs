//! One model's index on disk: its state, and the engine's files in the generation that the state names.

use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{anyhow, ensure};
use qdrant_edge::{
    EdgeShard, OperationError, PointId, PointInsertOperations, PointOperations, ScoredPoint, UpdateOperation,
};
use uuid::Uuid;

use super::files::{self, Listing, remove_folder};
use super::state::State;
use super::wearers::Wearers;
use super::{amend, convert};
use crate::event::Attributes;
use crate::fault::{Fault, Result};
use crate::index::point::missing_indexes;
use crate::index::{Amendment, Hit, Search, Update, point_id};
use crate::model::Shape;

/// A smaller index is rebuilt in about two seconds, so after a crash queries wait for that.
const WORTH_SERVING_UNVERIFIED: usize = if cfg!(test) { 5 } else { 20_000 };

#[derive(Clone, Copy, PartialEq)]
enum Status {
    /// Its state on disk is kept up to date.
    Current,
    /// Being built beside the current one.
    Replacement,
    /// Left by a crash, and so without checksums. It serves until it has been replaced.
    Unverified,
    /// A write failed part-way, or someone else has changed its files.
    Damaged,
}

/// What only the one writer touches.
struct WriterState {
    state: State,
    status: Status,
    listing: Listing,
}

pub struct Store {
    shard: EdgeShard,
    wearers: Wearers,
    folder: PathBuf,
    writer: Mutex<WriterState>,
}

impl From<OperationError> for Fault {
    fn from(error: OperationError) -> Self {
        Self::Outage(anyhow!("the embedded index failed: {error}"))
    }
}

impl Store {
    /// An empty generation, which counts only after [`Store::make_current`].
    pub fn create(folder: &Path, catalog: &str, shape: Shape) -> Result<Self> {
        let state = State {
            catalog: catalog.to_owned(),
            generation: Uuid::new_v4(),
            newest_change: 0,
            points: 0,
            checksums: None,
        };
        let shard = EdgeShard::new(&state.files(folder), convert::config(shape))?;
        shard.flush()?;
        Self::new(shard, folder, state, Status::Replacement)
    }

    fn new(shard: EdgeShard, folder: &Path, state: State, status: Status) -> Result<Self> {
        let writer = Mutex::new(WriterState { state, status, listing: Listing::of(shard.path())? });
        Ok(Self { wearers: Wearers::of(&shard), shard, folder: folder.to_owned(), writer })
    }

    fn writer(&self) -> MutexGuard<'_, WriterState> {
        self.writer.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn make_current(&self) -> Result<()> {
        let mut writer = self.writer();
        writer.state.save(&self.folder)?;
        writer.status = Status::Current;
        Ok(())
    }

    /// `None` if there is no index. An error says why the one that is there cannot be used.
    pub fn load(folder: &Path, catalog: &str) -> anyhow::Result<Option<Self>> {
        let Some(mut state) = State::read(folder)? else { return Ok(None) };
        ensure!(state.catalog == catalog, "it belongs to another catalog");
        let files = state.files(folder);
        let checksums = state.checksums.take();
        match &checksums {
            Some(checksums) => files::verify(&files, checksums)?,
            None => ensure!(state.points >= WORTH_SERVING_UNVERIFIED, "it was not closed cleanly"),
        }
        // Should these files crash the engine, the next start must not try them again.
        State::remove(folder)?;
        remove_folder(&files.join("temp_segments"))?;
        let shard = catch_unwind(|| EdgeShard::load(&files, None)).map_err(|_| anyhow!("its files are damaged"))??;
        let store = Self::new(shard, folder, state, Status::Unverified)?;
        store.remove_other_generations()?;
        if checksums.is_some() {
            store.make_current()?;
        }
        Ok(Some(store))
    }

    /// Records the files' checksums, by which the next start can trust them.
    pub fn close(self) -> Result<()> {
        if self.detect_damage() != Status::Current {
            return Ok(());
        }
        self.shard.flush()?;
        drop(self.shard);
        let mut state = self.writer.into_inner().unwrap_or_else(PoisonError::into_inner).state;
        state.checksums = Some(files::checksums(&state.files(&self.folder))?);
        Ok(state.save(&self.folder)?)
    }

    /// The state goes first, so that a crash cannot leave half an index that looks whole.
    pub fn remove(folder: &Path) -> Result<()> {
        State::remove(folder)?;
        Ok(remove_folder(folder)?)
    }

    /// `None` once it is damaged.
    pub fn newest_change(&self) -> Option<i64> {
        (self.detect_damage() != Status::Damaged).then(|| self.writer().state.newest_change)
    }

    pub fn is_unverified(&self) -> bool {
        self.writer().status == Status::Unverified
    }

    /// Looks for changes to the files that the engine did not make.
    fn detect_damage(&self) -> Status {
        let mut writer = self.writer();
        let is_untouched = Listing::of(self.shard.path()).is_ok_and(|listing| listing == writer.listing);
        if !is_untouched && writer.status != Status::Damaged {
            tracing::warn!("the files of the index in {} have been changed or removed", self.folder.display());
            self.mark_damaged(&mut writer);
        }
        writer.status
    }

    fn mark_damaged(&self, writer: &mut WriterState) {
        if std::mem::replace(&mut writer.status, Status::Damaged) == Status::Current {
            // If this fails, the state still has no checksums, so the index is replaced all the same.
            let _ = State::remove(&self.folder);
        }
    }

    /// Makes changes up to number `newest`, and flushes them.
    fn alter(&self, newest: i64, change: impl FnOnce() -> Result<()>) -> Result<()> {
        if self.detect_damage() == Status::Damaged {
            return Err(Fault::Outage(anyhow!("the embedded index is damaged")));
        }
        let mut writer = self.writer();
        writer.state.newest_change = writer.state.newest_change.max(newest);
        writer.state.points = self.shard.info()?.points_count;
        if writer.status == Status::Current {
            writer.state.save(&self.folder)?;
        }
        let write = || {
            change()?;
            self.shard.flush()?;
            Ok(Listing::of(self.shard.path())?)
        };
        let panicked = |_| Err(Fault::Outage(anyhow!("the embedded index failed part-way through a write")));
        let outcome = catch_unwind(AssertUnwindSafe(write)).unwrap_or_else(panicked);
        writer.listing = outcome.inspect_err(|_| self.mark_damaged(&mut writer))?;
        Ok(())
    }

    pub fn write(&self, updates: Vec<Update>) -> Result<()> {
        let Some(last) = updates.last() else { return Ok(()) };
        self.alter(last.change, || self.apply(updates))
    }

    pub fn amend(&self, amendments: Vec<Amendment>) -> Result<Vec<Amendment>> {
        let new_indexes = self.new_indexes(amendments.iter().map(|amendment| &amendment.attributes))?;
        self.wearers.expect(amendments.iter().map(|amendment| &amendment.attributes));
        let changes = Vec::from_iter(amendments.iter().map(|amendment| amendment.change));
        let (operations, others) = amend::plan(&self.shard, amendments)?;
        let is_other = |change: &i64| others.binary_search_by_key(change, |other| other.change).is_ok();
        if let Some(last) = changes.into_iter().rfind(|change| !is_other(change)) {
            let mut operations = new_indexes.into_iter().chain(operations);
            self.alter(last, || Ok(operations.try_for_each(|operation| self.shard.update(operation))?))?;
        }
        Ok(others)
    }

    fn new_indexes<'a>(&self, attributes: impl Iterator<Item = &'a Attributes>) -> Result<Vec<UpdateOperation>> {
        let indexed = self.shard.info()?.payload_schema.keys().map(ToString::to_string).collect();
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
        if !kept.is_empty() {
            let points = PointInsertOperations::PointsList(kept.into_iter().map(convert::point).collect());
            self.shard.update(UpdateOperation::PointOperation(PointOperations::UpsertPoints(points)))?;
        }
        Ok(())
    }

    pub fn optimise(&self) -> Result<()> {
        self.alter(0, || Ok(self.shard.optimize().map(drop)?))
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

#[cfg(test)]
mod tests {
    use crate::catalog::ModelNumber;
    use crate::event::{Category, ItemId};
    use crate::index::embedded::Embedded;
    use crate::index::{Index, Point, Search, Update};
    use crate::model::{Distance, Embedding, Shape};

    const MODEL: ModelNumber = ModelNumber(1);
    const SHAPE: Shape = Shape { style: 2, detail: 0, distance: Distance::Dot };

    fn update(change: i64) -> Update {
        let embedding = Embedding { style: vec![1.0, 0.0], detail: Vec::new() };
        let point = Point { category: Category::new("tops").unwrap(), attributes: Default::default(), embedding };
        Update { change, id: ItemId::new(change.to_string()).unwrap(), source: String::new(), point: Some(point) }
    }

    #[tokio::test]
    async fn a_large_index_that_was_not_closed_serves_until_it_is_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let open = || Embedded::new(folder.path().to_owned(), "catalog");
        let points = async |index: &Embedded| {
            let everything = Search { style: vec![1.0, 0.0], conditions: Vec::new(), limit: 100 };
            index.nearest(MODEL, everything).await.unwrap().len()
        };
        let index = open();
        index.create(MODEL, SHAPE).await.unwrap();
        index.write(MODEL, (1..10).map(update).collect()).await.unwrap();
        index.write(MODEL, vec![update(10)]).await.unwrap();
        drop(index);

        let index = open();
        assert_eq!(index.newest_change(MODEL).await.unwrap(), Some(10));
        assert!(index.is_unverified(MODEL).await.unwrap());
        let replacement = index.start_replacement(MODEL, SHAPE).await.unwrap().unwrap();
        replacement.write((1..13).map(update).collect()).await.unwrap();
        assert_eq!(points(&index).await, 10);
        replacement.finish().await.unwrap();
        assert_eq!(points(&index).await, 12);
        index.close().await.unwrap();

        let index = open();
        assert_eq!(index.newest_change(MODEL).await.unwrap(), Some(12));
        assert!(!index.is_unverified(MODEL).await.unwrap());
    }
}
