//! One model's index on disk.
//!
//! Its folder holds a state file and one or two generations. A generation is a subfolder with a complete set of the
//! engine's files. The state file names the one in service, and the other is its replacement being built.

use std::collections::HashMap;
use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{anyhow, ensure};
use goeswith_events::{Hit, Search, Shape, point_id};
use qdrant_edge::{
    EdgeShard, OperationError, PointId, PointInsertOperations, PointOperations, RetrieveRequest, ScoredPoint,
    UpdateOperation, WithVector,
};
use serde_json::Value;
use uuid::Uuid;

use super::files::{self, Listing, remove_folder};
use super::state::State;
use super::trait_values::TraitValues;
use super::{convert, payload_updates};
use crate::payload::{Payload, SOURCE, missing_indexes};
use crate::{Error, Result, Update, VectorSource};

/// A search may have to wait for one operation, so an upsert is kept to this many points.
const POINTS_IN_AN_UPSERT: usize = 1000;
/// A smaller index is rebuilt in about two seconds, so after a crash queries wait for that.
const MIN_POINTS_TO_SERVE_UNVERIFIED: usize = if cfg!(test) { 5 } else { 20_000 };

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
    /// The payloads that were read to tell their vectors' sources, which the next write need not read again.
    recent_payloads: HashMap<Uuid, Payload>,
}

pub struct Store {
    shard: EdgeShard,
    trait_values: TraitValues,
    folder: PathBuf,
    writer: Mutex<WriterState>,
}

impl From<OperationError> for Error {
    fn from(error: OperationError) -> Self {
        Self::transient(format!("the embedded index failed: {error}"))
    }
}

impl Store {
    /// An empty generation, which is in service only after [`Store::make_current`].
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
        let writer = Mutex::new(WriterState {
            state,
            status,
            listing: Listing::of(shard.path())?,
            recent_payloads: HashMap::new(),
        });
        Ok(Self { trait_values: TraitValues::read(&shard), shard, folder: folder.to_owned(), writer })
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
            None => ensure!(state.points >= MIN_POINTS_TO_SERVE_UNVERIFIED, "it was not closed cleanly"),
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

    /// Runs `change` and flushes. `newest` is the highest change number that it writes, or 0 if it writes none.
    fn commit(&self, newest: i64, change: impl FnOnce() -> Result<()>) -> Result<()> {
        if self.detect_damage() == Status::Damaged {
            return Err(Error::transient("the embedded index is damaged"));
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
        let outcome = match catch_unwind(AssertUnwindSafe(write)) {
            Ok(outcome) => outcome,
            Err(_panic) => Err(Error::transient("the embedded index failed part-way through a write")),
        };
        writer.listing = outcome.inspect_err(|_| self.mark_damaged(&mut writer))?;
        Ok(())
    }

    /// Writes all the `updates` with one flush.
    pub fn write(&self, updates: Vec<Update>) -> Result<()> {
        let Some(newest) = updates.last().map(|update| update.change) else { return Ok(()) };
        self.trait_values.record(&updates);
        let recent_payloads = std::mem::take(&mut self.writer().recent_payloads);
        let operations = self.operations(updates, recent_payloads)?;
        self.commit(newest, || {
            for operation in operations {
                self.shard.update(operation)?;
            }
            Ok(())
        })
    }

    /// What the engine must do for `updates`: add payload indexes, delete points, change payloads and upsert points.
    fn operations(&self, updates: Vec<Update>, known: HashMap<Uuid, Payload>) -> Result<Vec<UpdateOperation>> {
        let mut operations = Vec::new();
        let indexed = self.shard.info()?.payload_schema.keys().map(ToString::to_string).collect();
        for (path, kind) in missing_indexes(&indexed, &updates) {
            operations.push(convert::field_index(&path, kind)?);
        }

        let mut removed = Vec::new();
        let mut payloads_only = Vec::new();
        let mut whole_points = Vec::new();
        for update in updates {
            if update.is_removal() {
                removed.push(PointId::Uuid(point_id(&update.id)));
            } else if update.keeps_vectors() {
                payloads_only.push(update);
            } else {
                whole_points.push(convert::point(update));
            }
        }
        if !removed.is_empty() {
            operations.push(UpdateOperation::PointOperation(PointOperations::DeletePoints { ids: removed }));
        }
        operations.extend(payload_updates::operations(&self.shard, payloads_only, known)?);
        let mut whole_points = whole_points.into_iter().peekable();
        while whole_points.peek().is_some() {
            let points = PointInsertOperations::PointsList(whole_points.by_ref().take(POINTS_IN_AN_UPSERT).collect());
            operations.push(UpdateOperation::PointOperation(PointOperations::UpsertPoints(points)));
        }
        Ok(operations)
    }

    pub fn vector_sources(&self, ids: &[Uuid]) -> Result<HashMap<Uuid, VectorSource>> {
        let payloads = payload_updates::stored_payloads(&self.shard, ids)?;
        let mut sources = HashMap::new();
        for (&id, payload) in &payloads {
            if let Some(Value::String(source)) = payload.get(SOURCE) {
                sources.insert(id, VectorSource(source.clone()));
            }
        }
        self.writer().recent_payloads = payloads;
        Ok(sources)
    }

    pub fn optimise(&self) -> Result<()> {
        self.commit(0, || Ok(self.shard.optimize().map(drop)?))
    }

    pub fn nearest(&self, search: Search) -> Result<Vec<Uuid>> {
        Ok(self.query(search, false)?.into_iter().filter_map(|point| convert::uuid(point.id)).collect())
    }

    pub fn search(&self, search: Search) -> Result<Vec<Hit>> {
        self.query(search, true)?.into_iter().map(|point| convert::hit(point.payload, point.vector)).collect()
    }

    fn query(&self, search: Search, with_contents: bool) -> Result<Vec<ScoredPoint>> {
        let Search { style, conditions, limit } = search;
        self.trait_values.with_needed_conditions(conditions, |conditions| {
            let query = convert::query(Search { style, conditions, limit }, with_contents)?;
            Ok(self.shard.query(query)?)
        })
    }

    pub fn points(&self, ids: &[Uuid]) -> Result<Vec<Hit>> {
        let mut request = RetrieveRequest::new(convert::point_ids(ids));
        request.with_vector = Some(WithVector::Bool(true));
        let mut hits = Vec::new();
        for record in self.shard.retrieve(request)? {
            // A point that is being written may lack its payload or its vectors for a moment.
            if record.payload.as_ref().is_some_and(|payload| !payload.0.is_empty()) {
                hits.push(convert::hit(record.payload, record.vector)?);
            }
        }
        hits.retain(|hit| !hit.point.embedding.style.is_empty());
        Ok(hits)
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
    use goeswith_events::{Category, Distance, Embedding, ItemId, ModelNumber, Search, Shape};

    use crate::embedded::Embedded;
    use crate::{Content, Index, Update, VectorSource};

    const MODEL: ModelNumber = ModelNumber(1);
    const SHAPE: Shape = Shape { style: 2, detail: 0, distance: Distance::Dot };

    fn update(change: i64) -> Update {
        let category = Category::new("tops").unwrap();
        let content = Content {
            source: VectorSource::new(&category, "photo", ""),
            kind: None,
            category,
            attributes: Default::default(),
            embedding: Some(Embedding { style: vec![1.0, 0.0], detail: Vec::new() }),
        };
        Update { change, id: ItemId::new(change.to_string()).unwrap(), content: Some(content) }
    }

    #[tokio::test]
    async fn a_large_index_that_was_not_closed_serves_until_it_is_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let open = || Embedded::new(folder.path(), "catalog");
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
