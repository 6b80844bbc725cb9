//! Keeps the catalog level with the feeds in the settings. One process at a time does it.

mod download;
mod refresh;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;
use tracing::{debug, info, warn};

pub use self::refresh::{Overrides, ScheduledFeed};
use super::report::{Notice, Reporter};
use crate::catalog::Catalog;
use crate::config::Settings;
use crate::fault::Result;
use crate::retry::restart_on_fault;

const JOB: &str = "feeds";
/// A feed that has failed is fetched again after this, if its interval is longer.
const RETRY_AFTER: Duration = Duration::from_mins(15);
/// A fetch by hand changes when the next is due.
const LONGEST_SLEEP: Duration = Duration::from_mins(1);

pub struct Scheduler {
    feeds: Vec<Arc<ScheduledFeed>>,
    catalog: Catalog,
    holder: Arc<str>,
}

impl Scheduler {
    pub fn new(settings: &Settings, catalog: &Catalog, holder: &Arc<str>) -> anyhow::Result<Self> {
        let feeds = settings.feeds.keys().map(|name| ScheduledFeed::new(name, settings).map(Arc::new));
        Ok(Self { feeds: feeds.collect::<anyhow::Result<_>>()?, catalog: catalog.clone(), holder: holder.clone() })
    }

    pub async fn run(self) -> Result<()> {
        let follow_all = |_| futures::future::try_join_all(self.feeds.iter().map(|feed| self.follow(feed)));
        restart_on_fault(JOB, || self.catalog.with_lease(JOB, &self.holder, follow_all)).await.map(drop)
    }

    async fn follow(&self, feed: &Arc<ScheduledFeed>) -> Result<()> {
        loop {
            let state = self.catalog.feed_state(&feed.name).await?;
            let interval = feed.settings.interval();
            let interval = if state.problem.is_some() { interval.min(RETRY_AFTER) } else { interval };
            let attempted = state.attempted.filter(|_| state.settings == feed.fingerprint);
            let waited = attempted.and_then(|time| Duration::try_from(Timestamp::now().duration_since(time)).ok());
            match waited.and_then(|waited| interval.checked_sub(waited)) {
                Some(left) => tokio::time::sleep(left.min(LONGEST_SLEEP)).await,
                None => self.refresh(feed.clone(), interval).await?,
            }
        }
    }

    /// Parsing a feed would hold up other tasks, so it has a thread of its own. That stops when this is dropped.
    async fn refresh(&self, feed: Arc<ScheduledFeed>, interval: Duration) -> Result<()> {
        let stop = CancellationToken::new();
        let _stop_on_drop = stop.clone().drop_guard();
        let catalog = self.catalog.clone();
        let name = feed.name.clone();
        let refresh = move || {
            let mut log = Log::default();
            Handle::current().block_on(stop.run_until_cancelled(feed.refresh(&catalog, Overrides::default(), &mut log)))
        };
        if let Some(Err(error)) = tokio::task::spawn_blocking(refresh).await? {
            let advice = format!("`goeswith feeds fetch {name}` tries it by hand");
            warn!(feed = name, "the feed has failed, and nothing is removed: {error:#}. {advice}");
            // The catalog may have been unable to record the attempt.
            tokio::time::sleep(interval.min(LONGEST_SLEEP)).await;
        }
        Ok(())
    }
}

/// Writes an import to the log, and agrees to no large removal.
#[derive(Default)]
struct Log {
    has_shown_reject: bool,
}

impl Reporter for Log {
    fn report(&mut self, notice: Notice<'_>) {
        match notice {
            Notice::Note(note) => debug!("{note:?}"),
            Notice::Rejected(reject) if !self.has_shown_reject => {
                self.has_shown_reject = true;
                warn!(origin = reject.origin, reason = reject.reason, "the first row of the feed that is rejected");
            }
            Notice::FileDone(file) => {
                info!(file = file.name, events = file.accepted(), rejected = file.rejected, "imported a feed");
            }
            Notice::Removed { feed, removed: removed @ 1.., .. } => {
                info!(feed, removed, "removed what is no longer listed")
            }
            _ => {}
        }
    }

    fn confirm_removal(&mut self, _: &str) -> io::Result<bool> {
        Ok(false)
    }
}
