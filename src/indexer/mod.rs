//! The indexer loop: keeps the live model's index current, and builds the next model's beside it.

mod batch;
mod replace;
mod writer;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::anyhow;
use goeswith_events::ModelNumber;
use goeswith_index::{Index, Update};
use tracing::info;

use self::batch::BatchBuilder;
use self::replace::ReplacementState;
use self::writer::IndexWriter;
use crate::catalog::{Catalog, CatalogMeta, IndexProgress, Lease};
use crate::fault::{Fault, Result};
use crate::inference::Inference;
use crate::retry::restart_on_fault;
use crate::telemetry::{self, heartbeat};
use crate::workers::Workers;

/// How often an index and the alias are compared with what the catalog expects of them.
const CHECK_INTERVAL: Duration = Duration::from_secs(10);
/// An index is optimised once changes pause, or after this many if they never do.
const MAX_UNOPTIMISED_CHANGES: usize = 100_000;
const NICENESS: i32 = 2;

pub struct Indexer {
    catalog: Catalog,
    holder: String,
    index: Arc<dyn Index>,
    inference: Inference,
    workers: Arc<Workers>,
}

/// What the loop knows of one model's index.
struct IndexState {
    batches: BatchBuilder,
    writer: IndexWriter,
    /// As recorded in the catalog.
    progress: IndexProgress,
    /// Whether there has been a moment, since the loop started, when no change was waiting.
    ///
    /// A crash can leave a point whose payload does not match its vectors. Its change is then still waiting, so until
    /// this is true every point is written with new vectors.
    has_caught_up: bool,
    next_check: Instant,
    unoptimised_changes: usize,
    replacement: ReplacementState,
}

impl Indexer {
    pub fn new(catalog: &Catalog, holder: &str, index: Arc<dyn Index>, inference: &Inference) -> Result<Self> {
        let workers = Arc::new(Workers::new("indexer", NICENESS)?);
        Ok(Self { catalog: catalog.clone(), holder: holder.to_owned(), index, inference: inference.clone(), workers })
    }

    /// Runs until a fatal fault. After any other it starts over from what the catalog says.
    pub async fn run(self) -> Result<()> {
        let job = || self.catalog.with_lease("indexer", &self.holder, |lease| self.follow_changes(lease));
        restart_on_fault("indexer", job).await
    }

    /// Gives each model's index a turn, again and again, and sleeps while all are current.
    async fn follow_changes(&self, lease: Lease) -> Result<()> {
        let mut watcher = self.catalog.watch();
        let mut states = HashMap::<ModelNumber, IndexState>::new();
        let mut last_followed = Vec::new();
        let mut last_previous = None;
        loop {
            let busy = heartbeat::busy("indexer");
            let meta = self.catalog.meta().await?;
            drop(busy);
            let followed = meta.followed();
            states.retain(|number, _| followed.contains(number));
            let mut has_more_work = false;
            for &number in &followed {
                let mut state = match states.remove(&number) {
                    Some(state) if Instant::now() < state.next_check => state,
                    earlier => self.check(&lease, number, &meta, earlier).await?,
                };
                has_more_work |= self.take_turn(&lease, &mut state, &meta).await?;
                states.insert(number, state);
            }
            if followed != last_followed || meta.previous != last_previous {
                let in_use = self.catalog.forget_unused_indexes(&lease).await?;
                self.index.retain(&in_use).await?;
                last_followed = followed;
                last_previous = meta.previous;
            }
            heartbeat::recovered("indexer");
            if !has_more_work {
                watcher.changed().await;
            }
        }
    }

    /// Writes one batch, works on any replacement, and puts the model live if that is due.
    /// Returns whether there may be more to do.
    async fn take_turn(&self, lease: &Lease, state: &mut IndexState, meta: &CatalogMeta) -> Result<bool> {
        let number = state.batches.number;
        let is_behind = state.progress.reached < meta.change;
        if is_behind {
            self.advance(lease, state, number == meta.live).await?;
        } else {
            state.has_caught_up = true;
        }
        let is_replacing = self.advance_replacement(lease, state, meta).await?;
        if Some(number) == meta.next && state.progress.is_ready() && self.catalog.promote(lease, number).await? {
            self.index.publish(number).await?;
            info!(model = number.0, "a model went live");
        }
        Ok(is_behind || is_replacing)
    }

    /// Makes sure that `number` has the index that the catalog describes, or else gives it an empty one.
    async fn check(
        &self,
        lease: &Lease,
        number: ModelNumber,
        meta: &CatalogMeta,
        mut earlier: Option<IndexState>,
    ) -> Result<IndexState> {
        let model = match &earlier {
            Some(earlier) => earlier.batches.model.clone(),
            None => self.inference.model_on_device(number).await?,
        };
        let progress = match self.verified_progress(number).await? {
            Some(progress) => progress,
            None => {
                info!(model = number.0, "building an index");
                earlier = None;
                self.catalog.forget_index(lease, number).await?;
                self.index.create(number, model.shape()).await?;
                self.catalog.start_index(lease, number).await?
            }
        };
        if number == meta.live && progress.is_ready() {
            self.index.publish(number).await?;
        }

        let batches = BatchBuilder {
            catalog: self.catalog.clone(),
            inference: self.inference.clone(),
            workers: self.workers.clone(),
            number,
            model,
        };
        let writer = IndexWriter::new(batches.clone(), progress.reached);
        let next_check = Instant::now() + CHECK_INTERVAL;
        let mut state = match earlier {
            Some(earlier) => IndexState { writer, progress, next_check, ..earlier },
            None => {
                let is_unverified = self.index.is_unverified(number).await?;
                let replacement = ReplacementState::new(is_unverified, self.catalog.last_erased_purge(number).await?);
                let has_caught_up = false;
                IndexState { batches, writer, progress, has_caught_up, next_check, unoptimised_changes: 0, replacement }
            }
        };
        if state.unoptimised_changes > 0 && progress.reached >= meta.change {
            self.optimise(&mut state).await?;
        }
        Ok(state)
    }

    /// The progress that the catalog has recorded for `number`'s index, if the index bears it out.
    async fn verified_progress(&self, number: ModelNumber) -> Result<Option<IndexProgress>> {
        let Some(newest) = self.index.newest_change(number).await? else { return Ok(None) };
        let Some(progress) = self.catalog.index_progress(number).await? else { return Ok(None) };
        if !progress.describes(newest) {
            return Ok(None);
        }
        // The newest change alone would not show a collection that was emptied and has been written to since.
        if let Some(written) = self.index.items_written(number).await?
            && written < self.catalog.items_changed_up_to(progress.reached).await?
        {
            return Ok(None);
        }
        Ok(Some(progress))
    }

    /// Writes one batch of changes. They are claimed before they are written, and reached only once they are durable.
    async fn advance(&self, lease: &Lease, state: &mut IndexState, is_live: bool) -> Result<()> {
        let started = Instant::now();
        let busy = heartbeat::busy("indexer");
        let number = state.batches.number;
        let was_ready = state.progress.is_ready();

        let may_keep_vectors = state.has_caught_up && self.index.can_keep_vectors();
        let keep_vectors_of = may_keep_vectors.then_some(&*self.index);
        let IndexState { writer, progress, .. } = state;
        let written = writer
            .write_batch(keep_vectors_of, move |updates| self.claim_and_write(lease, number, progress, updates))
            .await?;
        if written.arrivals.is_empty() && self.catalog.changes(state.writer.reached(), 1).await?.is_empty() {
            return Err(Fault::Fatal(anyhow!("the catalog is corrupt: no item has the latest change number")));
        }
        state.has_caught_up |= written.has_caught_up;
        state.progress.reached = state.writer.reached();
        self.catalog.advance_index(lease, number, state.progress).await?;
        drop(busy);

        let arrivals = written.arrivals;
        telemetry::points_written(arrivals.len(), if is_live && was_ready { &arrivals } else { &[] });
        telemetry::stage_done("index", started);
        state.unoptimised_changes += arrivals.len();
        if !was_ready && state.progress.is_ready() {
            // A check sets the alias, if this is the live model.
            state.next_check = started;
        }
        if state.progress.is_ready() && state.unoptimised_changes >= MAX_UNOPTIMISED_CHANGES {
            self.optimise(state).await?;
        }
        Ok(())
    }

    async fn claim_and_write(
        &self,
        lease: &Lease,
        number: ModelNumber,
        progress: &mut IndexProgress,
        updates: Vec<Update>,
    ) -> Result<()> {
        let Some(newest) = updates.last() else { return Ok(()) };
        progress.claimed = progress.claimed.max(newest.change);
        self.catalog.advance_index(lease, number, *progress).await?;
        Ok(self.index.write(number, updates).await?)
    }

    async fn optimise(&self, state: &mut IndexState) -> Result<()> {
        state.unoptimised_changes = 0;
        Ok(self.index.optimise(state.batches.number).await?)
    }
}

/// Builds model `number`'s index from the items as they are now, in an `index` that the catalog does not track.
///
/// Returns a change number: the index is right about every item whose latest change is no later than that.
pub async fn fill(catalog: &Catalog, inference: &Inference, index: &dyn Index, number: ModelNumber) -> Result<i64> {
    let model = inference.model_on_device(number).await?;
    let end = catalog.meta().await?.change;
    index.create(number, model.shape()).await?;
    let workers = Arc::new(Workers::new("indexer", 0)?);
    let batches = BatchBuilder { catalog: catalog.clone(), inference: inference.clone(), workers, number, model };
    let mut writer = IndexWriter::new(batches, 0);
    while writer.reached() < end {
        let write = |updates| async move { Ok(index.write(number, updates).await?) };
        if writer.write_batch(None, write).await?.has_caught_up {
            break;
        }
    }
    index.optimise(number).await?;
    Ok(writer.reached())
}
