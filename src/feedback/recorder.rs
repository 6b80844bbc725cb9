//! The loop that writes feedback in batches, and removes what is too old.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use goeswith_events::ItemId;
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use super::{DAY, Inbox, day_of, now};
use crate::catalog::Catalog;
use crate::catalog::feedback::FeedbackStore;
use crate::config::{FeedbackSettings, Settings};
use crate::experiment::{Experiment, Experiments};
use crate::fault::Result;
use crate::retry::retry_until_available;
use crate::workers::run_on_own_runtime;

/// The lowest, since nobody waits for it.
const NICENESS: i32 = 19;
pub(super) const PAUSE: Duration = Duration::from_millis(500);
const EVENTS_AT_ONCE: usize = 5000;
const EXPIRY_INTERVAL: Duration = Duration::from_mins(1);

pub struct Recorder {
    pub(super) catalog: Catalog,
    pub(super) store: FeedbackStore,
    pub(super) settings: FeedbackSettings,
    /// A day, and the items that the store is known to have as shown on it.
    pub(super) shown_today: Mutex<(i64, HashSet<ItemId>)>,
}

impl Recorder {
    /// It has connections of its own.
    pub async fn open(settings: &Settings) -> Result<Self> {
        let catalog = Catalog::open(settings).await?;
        Ok(Self {
            store: FeedbackStore::open(settings).await?,
            catalog,
            settings: settings.feedback,
            shown_today: Mutex::default(),
        })
    }

    /// Runs until `stop`, and then writes all that the inbox has accepted.
    pub async fn run(settings: Settings, inbox: Inbox, stop: CancellationToken) -> anyhow::Result<()> {
        run_on_own_runtime("feedback", NICENESS, 1, async move || {
            let recorder = retry_until_available("feedback", || Self::open(&settings)).await?;
            let mut expired = None::<Instant>;
            loop {
                let is_last = stop.is_cancelled();
                let has_purchases = recorder.write(&inbox, is_last).await?;
                if is_last {
                    break;
                }
                if expired.is_none_or(|time| time.elapsed() > EXPIRY_INTERVAL) {
                    let may_have_more = retry_until_available("feedback", || recorder.expire()).await?;
                    expired = (!may_have_more).then(Instant::now);
                }
                if expired.is_some() && !has_purchases {
                    stop.run_until_cancelled(tokio::time::sleep(PAUSE)).await;
                }
            }
            recorder.close().await;
            Ok(())
        })
        .await
    }

    /// Writes what the `inbox` has, and a batch of purchases. Returns whether more purchases may be waiting.
    pub async fn write(&self, inbox: &Inbox, is_last: bool) -> Result<bool> {
        for events in inbox.take(is_last).chunks(EVENTS_AT_ONCE) {
            retry_until_available("feedback", || self.write_events(events)).await?;
        }
        if is_last { Ok(false) } else { retry_until_available("feedback", || self.write_purchases()).await }
    }

    /// For a command, which may run while no daemon does.
    pub async fn credit_waiting_purchases(settings: &Settings) -> Result<()> {
        let recorder = Self::open(settings).await?;
        while recorder.write_purchases().await? {}
        recorder.close().await;
        Ok(())
    }

    /// Removes some of what is too old. Returns whether there may be more.
    pub async fn expire(&self) -> Result<bool> {
        Experiments { catalog: &self.catalog, store: &self.store }.end_overdue().await?;
        let mut write = self.store.write().await?;
        // Read under the lock, so that it has every experiment that has participants.
        let running = self.running_experiments().await?;
        let may_have_more = write.expire(self.oldest_kept(), self.settings.max_raw_events.get().into()).await?
            || write.expire_participants(&running).await?;
        if !may_have_more {
            write.expire_items(day_of(now()) - i64::from(super::report::MAX_DAYS)).await?;
        }
        write.commit().await?;
        Ok(may_have_more)
    }

    async fn close(&self) {
        tokio::join!(self.store.close(), self.catalog.close());
    }

    pub(super) fn oldest_kept(&self) -> i64 {
        now() - i64::from(self.settings.raw_days.get()) * DAY
    }

    pub(super) async fn running_experiments(&self) -> Result<Vec<i64>> {
        let all = self.catalog.experiments::<Experiment>().await?;
        Ok(all.into_values().filter(Experiment::is_running).map(|experiment| experiment.id).collect())
    }
}
