//! Builds an index anew beside the one that serves.
//!
//! That is needed after a crash, which may have damaged the files unnoticed, and after a purge, since the files still
//! hold the bytes of an item that was deleted from them.

use std::time::{Duration, Instant};

use goeswith_index::Replacement;
use tracing::info;

use super::writer::IndexWriter;
use super::{IndexState, Indexer};
use crate::catalog::{CatalogMeta, Lease};
use crate::fault::Result;
use crate::telemetry::heartbeat;

/// After this many batches, the indexes that serve have their turn.
const BATCHES_IN_A_TURN: usize = 8;
/// The shortest time between two replacements, so that a run of purges shares one.
const MIN_PAUSE: Duration = Duration::from_secs(15);

/// Whether one model's index needs a replacement, and how far that has come.
pub struct ReplacementState {
    /// Whether the index that serves may have been damaged unnoticed.
    is_unverified: bool,
    /// The last purge of which the index that serves holds nothing.
    last_erased_purge: i64,
    build: Option<Build>,
    not_before: Option<Instant>,
}

/// A replacement that is being written.
struct Build {
    index: Box<dyn Replacement>,
    writer: IndexWriter,
    /// The last purge before the build started.
    last_purge: i64,
    started: Instant,
}

impl ReplacementState {
    pub fn new(is_unverified: bool, last_erased_purge: i64) -> Self {
        Self { is_unverified, last_erased_purge, build: None, not_before: None }
    }

    fn should_start(&self, meta: &CatalogMeta) -> bool {
        let is_needed = self.is_unverified || self.last_erased_purge < meta.last_purge;
        let has_paused = self.not_before.is_none_or(|time| Instant::now() >= time);
        is_needed && has_paused && self.build.is_none()
    }
}

impl Indexer {
    /// Takes one turn at a replacement, if one is needed. Returns whether there is more to do.
    pub(super) async fn advance_replacement(
        &self,
        lease: &Lease,
        state: &mut IndexState,
        meta: &CatalogMeta,
    ) -> Result<bool> {
        if state.progress.is_ready() && state.replacement.should_start(meta) {
            self.start_replacement(state, meta).await?;
        }
        let Some(mut build) = state.replacement.build.take() else { return Ok(false) };
        let _busy = heartbeat::busy("indexer");
        for _ in 0..BATCHES_IN_A_TURN {
            let index = &*build.index;
            let write = |updates| async move { Ok(index.write(updates).await?) };
            if build.writer.write_batch(None, write).await?.has_caught_up {
                self.finish_replacement(lease, state, build).await?;
                return Ok(false);
            }
        }
        state.replacement.build = Some(build);
        Ok(true)
    }

    async fn start_replacement(&self, state: &mut IndexState, meta: &CatalogMeta) -> Result<()> {
        let number = state.batches.number;
        let Some(index) = self.index.start_replacement(number, state.batches.model.shape()).await? else {
            // A server's files are its own business.
            state.replacement.last_erased_purge = meta.last_purge;
            return Ok(());
        };
        info!(model = number.0, "replacing an index");
        let writer = IndexWriter::new(state.batches.clone(), 0);
        state.replacement.build = Some(Build { index, writer, last_purge: meta.last_purge, started: Instant::now() });
        Ok(())
    }

    /// Puts `build` into service. As for any write, its changes are claimed before and reached after.
    async fn finish_replacement(&self, lease: &Lease, state: &mut IndexState, build: Build) -> Result<()> {
        let number = state.batches.number;
        let reached = build.writer.reached();
        state.progress.claimed = state.progress.claimed.max(reached);
        self.catalog.advance_index(lease, number, state.progress).await?;
        build.index.finish().await?;
        state.progress.reached = reached;
        state.writer = build.writer;
        self.catalog.advance_index(lease, number, state.progress).await?;
        self.catalog.record_erased_purge(lease, number, build.last_purge).await?;

        state.replacement = ReplacementState::new(false, build.last_purge);
        state.replacement.not_before = Some(Instant::now() + build.started.elapsed().max(MIN_PAUSE));
        Ok(())
    }
}
