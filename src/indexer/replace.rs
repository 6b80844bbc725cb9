//! Builds an index anew beside the one that serves: after a crash, and to be rid of a purged item's bytes.

use std::time::{Duration, Instant};

use tracing::info;

use super::{BATCHES_IN_A_TURN, Follower, Indexer};
use crate::catalog::{Lease, Lineup};
use crate::fault::Result;
use crate::index::Replacement;
use crate::telemetry::pulse;

/// Lets a run of purges share one replacement.
const LEAST_PAUSE: Duration = Duration::from_secs(15);

#[derive(Default)]
pub struct ReplacementState {
    /// Whether the index that serves may have been damaged unnoticed.
    is_unverified: bool,
    /// The last purge of which the index that serves holds nothing.
    last_erased_purge: i64,
    build: Option<Build>,
    not_before: Option<Instant>,
}

struct Build {
    index: Box<dyn Replacement>,
    reached: i64,
    last_purge: i64,
    started: Instant,
}

impl ReplacementState {
    pub fn new(is_unverified: bool, last_erased_purge: i64) -> Self {
        Self { is_unverified, last_erased_purge, ..Self::default() }
    }

    fn is_due(&self, lineup: &Lineup) -> bool {
        let has_paused = self.not_before.is_none_or(|time| Instant::now() >= time);
        has_paused && (self.is_unverified || self.last_erased_purge < lineup.last_purge)
    }
}

impl Indexer {
    /// Takes one turn at a replacement, if one is needed. Returns whether there is more to do.
    pub(super) async fn replace(&self, lease: &Lease, follower: &mut Follower, lineup: &Lineup) -> Result<bool> {
        let Follower { embedder, progress, replacing, .. } = follower;
        let number = embedder.number;
        if replacing.build.is_none() && progress.is_ready() && replacing.is_due(lineup) {
            let Some(index) = self.index.start_replacement(number, embedder.model.shape()).await? else {
                replacing.last_erased_purge = lineup.last_purge;
                return Ok(false);
            };
            info!(model = number.0, "replacing an index");
            let started = Instant::now();
            replacing.build = Some(Build { index, reached: 0, last_purge: lineup.last_purge, started });
        }
        let Some(mut next) = replacing.build.take() else { return Ok(false) };
        let _busy = pulse::busy("indexer");
        for _ in 0..BATCHES_IN_A_TURN {
            let batch = embedder.batch_after(next.reached).await?;
            next.reached = batch.updates.last().map_or(next.reached, |last| last.change);
            next.index.write(batch.updates).await?;
            if !batch.is_full {
                return self.switch_to(next, lease, follower).await.map(|()| false);
            }
        }
        replacing.build = Some(next);
        Ok(true)
    }

    async fn switch_to(&self, next: Build, lease: &Lease, follower: &mut Follower) -> Result<()> {
        let number = follower.embedder.number;
        follower.progress.claimed = follower.progress.claimed.max(next.reached);
        self.catalog.advance_index(lease, number, follower.progress).await?;
        next.index.finish().await?;
        follower.progress.reached = next.reached;
        self.catalog.advance_index(lease, number, follower.progress).await?;
        self.catalog.record_index_erased(lease, number, next.last_purge).await?;

        let not_before = Instant::now() + next.started.elapsed().max(LEAST_PAUSE);
        follower.replacing = ReplacementState {
            last_erased_purge: next.last_purge,
            not_before: Some(not_before),
            ..ReplacementState::default()
        };
        follower.ahead = None;
        Ok(())
    }
}
