//! The indexer loop: keeps the live model's index current, and builds the next model's beside it.

mod batch;
mod replace;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::anyhow;
use jiff::Timestamp;
use tracing::info;

use self::batch::{Batch, Embedder};
use self::replace::ReplacementState;
use crate::catalog::{Catalog, IndexProgress, Lease, Library, Lineup, ModelNumber};
use crate::fault::{Fault, Result, restart};
use crate::index::Index;
use crate::telemetry::{self, pulse};
use crate::workers::Workers;

/// A flush costs as much as a thousand amendments.
const AMENDMENTS_AT_ONCE: usize = 8000;
/// Of whole points, before the cursor moves and another model's index has its turn.
const BATCHES_IN_A_TURN: usize = 8;
/// How often an index and the alias are compared with what the catalog expects of them.
const CHECK_INTERVAL: Duration = Duration::from_secs(10);
/// An index is tidied once changes pause, or after this many if they never do.
const CHANGES_BETWEEN_TIDYING: usize = 100_000;
const NICENESS: i32 = 2;

pub struct Indexer {
    catalog: Catalog,
    holder: String,
    index: Arc<dyn Index>,
    library: Library,
    workers: Arc<Workers>,
}

/// One model's index, following the catalog's change numbers.
struct Follower {
    embedder: Embedder,
    progress: IndexProgress,
    /// The batch that comes next, if it has been made already.
    ahead: Option<Batch>,
    /// From then on, no point is left from a write that a crash cut short.
    has_caught_up: bool,
    checked: Instant,
    untidy: usize,
    replacing: ReplacementState,
}

impl Indexer {
    pub fn new(catalog: &Catalog, holder: &str, index: Arc<dyn Index>, library: &Library) -> Result<Self> {
        let workers = Arc::new(Workers::new("indexer", NICENESS)?);
        Ok(Self { catalog: catalog.clone(), holder: holder.to_owned(), index, library: library.clone(), workers })
    }

    /// Runs until a fatal fault. After any other it starts over from what the catalog says.
    pub async fn run(self) -> Result<()> {
        restart("indexer", || self.catalog.with_lease("indexer", &self.holder, |lease| self.follow(lease))).await
    }

    async fn follow(&self, lease: Lease) -> Result<()> {
        let mut watcher = self.catalog.watch();
        let mut followers = HashMap::<ModelNumber, Follower>::new();
        let mut kept = (Vec::new(), None);
        loop {
            let busy = pulse::busy("indexer");
            let lineup = self.catalog.lineup().await?;
            drop(busy);
            let followed = lineup.followed();
            followers.retain(|number, _| followed.contains(number));
            let mut is_behind = false;
            for &number in &followed {
                let mut follower = match followers.remove(&number) {
                    Some(follower) if follower.checked.elapsed() < CHECK_INTERVAL => follower,
                    stale => self.check(&lease, number, &lineup, stale).await?,
                };
                if follower.progress.reached >= lineup.change {
                    (follower.has_caught_up, follower.ahead) = (true, None);
                } else {
                    self.advance(&lease, &mut follower, number == lineup.live).await?;
                    is_behind = true;
                }
                is_behind |= self.replace(&lease, &mut follower, &lineup).await?;
                if Some(number) == lineup.next
                    && follower.progress.is_ready()
                    && self.catalog.promote(&lease, number).await?
                {
                    self.index.publish(number).await?;
                    info!(model = number.0, "a model went live");
                }
                followers.insert(number, follower);
            }
            if followed != kept.0 || lineup.previous != kept.1 {
                self.index.retain(&self.catalog.forget_unused_indexes(&lease).await?).await?;
                kept = (followed, lineup.previous);
            }
            pulse::recovered("indexer");
            if !is_behind {
                watcher.changed().await;
            }
        }
    }

    /// Makes sure that `number` has the index that the catalog describes, or else starts it anew.
    async fn check(
        &self,
        lease: &Lease,
        number: ModelNumber,
        lineup: &Lineup,
        mut known: Option<Follower>,
    ) -> Result<Follower> {
        let model = match &known {
            Some(known) => known.embedder.model.clone(),
            None => self.library.model_on_device(number).await?,
        };
        let (newest, recorded) = (self.index.newest_change(number).await?, self.catalog.index_progress(number).await?);
        let progress = match (recorded, newest) {
            (Some(progress), Some(newest))
                if progress.describes(newest) && !self.has_lost_points(number, progress).await? =>
            {
                progress
            }
            _ => {
                info!(model = number.0, "building an index");
                known = None;
                self.catalog.forget_index(lease, number).await?;
                self.index.create(number, model.shape()).await?;
                self.catalog.start_index(lease, number).await?
            }
        };
        if number == lineup.live && progress.is_ready() {
            self.index.publish(number).await?;
        }
        let (catalog, library, workers) = (self.catalog.clone(), self.library.clone(), self.workers.clone());
        let replacing = match &mut known {
            Some(known) => std::mem::take(&mut known.replacing),
            None => {
                ReplacementState::new(self.index.is_unverified(number).await?, self.catalog.index_erased(number).await?)
            }
        };
        let mut follower = Follower {
            embedder: Embedder { catalog, library, workers, number, model },
            progress,
            ahead: None,
            has_caught_up: known.as_ref().is_some_and(|known| known.has_caught_up),
            checked: Instant::now(),
            untidy: known.map_or(0, |known| known.untidy),
            replacing,
        };
        if follower.untidy > 0 && progress.reached >= lineup.change {
            self.tidy(&mut follower).await?;
        }
        Ok(follower)
    }

    /// The newest change alone would not show a collection that was emptied and has been written to since.
    async fn has_lost_points(&self, number: ModelNumber, progress: IndexProgress) -> Result<bool> {
        let Some(known) = self.index.known_items(number).await? else { return Ok(false) };
        Ok(known < self.catalog.items_changed_up_to(progress.reached).await?)
    }

    /// Takes in one batch of changes. The cursor moves only once the points are durable.
    async fn advance(&self, lease: &Lease, follower: &mut Follower, is_live: bool) -> Result<()> {
        let (started, busy, was_ready) = (Instant::now(), pulse::busy("indexer"), follower.progress.is_ready());
        let arrivals = if follower.has_caught_up && self.index.amends() {
            self.amend(lease, follower).await?
        } else {
            self.rewrite(lease, follower).await?
        };
        self.catalog.advance_index(lease, follower.embedder.number, follower.progress).await?;
        drop(busy);
        telemetry::points_written(arrivals.len(), if is_live && was_ready { &arrivals } else { &[] });
        telemetry::stage_done("index", started);

        follower.untidy += arrivals.len();
        if !was_ready && follower.progress.is_ready() {
            // Has the alias set without delay, if this is the live model.
            follower.checked = started.checked_sub(CHECK_INTERVAL).unwrap_or(started);
        }
        if follower.progress.is_ready() && follower.untidy >= CHANGES_BETWEEN_TIDYING {
            self.tidy(follower).await?;
        }
        Ok(())
    }

    /// Writes whole points, and meanwhile makes the next ones.
    async fn rewrite(&self, lease: &Lease, follower: &mut Follower) -> Result<Vec<Timestamp>> {
        let Follower { embedder, progress, ahead, .. } = follower;
        let Batch { updates, arrivals, is_full } = match ahead.take().filter(|batch| !batch.updates.is_empty()) {
            Some(batch) => batch,
            None => embedder.batch_after(progress.reached).await?,
        };
        let last = updates.last().ok_or_else(no_changes)?.change;
        progress.claimed = progress.claimed.max(last);
        let write = async {
            self.catalog.advance_index(lease, embedder.number, *progress).await?;
            self.index.write(embedder.number, updates).await
        };
        let next = async { if is_full { embedder.batch_after(last).await.map(Some) } else { Ok(None) } };
        ((), *ahead) = tokio::try_join!(write, next)?;
        (progress.reached, follower.has_caught_up) = (last, follower.has_caught_up || !is_full);
        Ok(arrivals)
    }

    /// Reads features only for the points whose vectors change, which a new price or stock does not do.
    async fn amend(&self, lease: &Lease, follower: &mut Follower) -> Result<Vec<Timestamp>> {
        let (embedder, progress) = (&follower.embedder, &mut follower.progress);
        let mut outlines = self.catalog.outlines(progress.reached, AMENDMENTS_AT_ONCE).await?;
        progress.claimed = progress.claimed.max(outlines.last().ok_or_else(no_changes)?.number);
        self.catalog.advance_index(lease, embedder.number, *progress).await?;

        let amendments = Vec::from_iter(outlines.iter_mut().filter_map(batch::amendment));
        let mut amended = BTreeSet::from_iter(amendments.iter().map(|amendment| amendment.change));
        for other in self.index.amend(embedder.number, amendments).await? {
            amended.remove(&other.change);
        }
        let mut last = amended.last().copied().unwrap_or(progress.reached);
        let others = Vec::from_iter(outlines.iter().filter(|outline| !amended.contains(&outline.number)));
        let (others, left_over) = others.split_at(others.len().min(BATCHES_IN_A_TURN * embedder.at_once()));
        for others in others.chunks(embedder.at_once()) {
            let updates = embedder.embed(self.catalog.fill_in(others).await?).await?.updates;
            last = updates.last().map_or(last, |update| last.max(update.change));
            self.index.write(embedder.number, updates).await?;
        }
        progress.reached = left_over.first().map_or(last, |next| last.min(next.number - 1));
        Ok(outlines
            .iter()
            .filter(|outline| outline.number <= progress.reached)
            .map(|outline| outline.received)
            .collect())
    }

    async fn tidy(&self, follower: &mut Follower) -> Result<()> {
        follower.untidy = 0;
        self.index.tidy(follower.embedder.number).await
    }
}

fn no_changes() -> Fault {
    Fault::Fatal(anyhow!("the catalog is corrupt: no item has the latest change number"))
}

/// Gives `number` an index in one that the catalog does not track, with the items as they are now.
pub async fn fill(catalog: &Catalog, library: &Library, index: &dyn Index, number: ModelNumber) -> Result<()> {
    let (model, workers) = (library.model_on_device(number).await?, Arc::new(Workers::new("indexer", 0)?));
    let embedder = Embedder { catalog: catalog.clone(), library: library.clone(), workers, number, model };
    let end = catalog.lineup().await?.change;
    index.create(number, embedder.model.shape()).await?;
    let mut batch = embedder.batch_after(0).await?;
    while let Some(last) = batch.updates.last().map(|update| update.change) {
        let next = async { if last < end { embedder.batch_after(last).await } else { Ok(Batch::default()) } };
        ((), batch) = tokio::try_join!(index.write(number, batch.updates), next)?;
    }
    index.tidy(number).await
}
