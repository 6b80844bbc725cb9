//! The catalog database, on SQLite or PostgreSQL: the only state that matters, and all the SQL.

mod browse;
mod categories;
mod classification;
mod connect;
mod copy;
mod curation;
mod damage;
mod erase;
mod errors;
mod events;
mod experiments;
mod failures;
mod features;
pub mod feedback;
mod feeds;
mod indexes;
mod item_row;
mod items;
mod leases;
mod lookups;
mod migrations;
mod models;
mod outfits;
mod photos;
mod placements;
mod pooler;
mod positions;
mod purchases;
mod rejects;
mod requests;
mod schedules;
mod sql;
mod status;

use std::sync::Arc;
use std::time::Duration;

use sqlx::{Any, AnyPool, Transaction};
use tokio::sync::{Mutex, MutexGuard, watch};

pub use classification::{Classified, Unclassified};
pub use connect::sqlite_url;
pub use events::MAX_BATCH;
pub use failures::PhotoFailure;
pub use features::title_hash;
pub use indexes::{Change, IndexProgress, IndexedItem};
pub use items::{EncodedItem, ItemRecord, ItemState};
pub use leases::{LEASE_TIME, Lease};
pub use lookups::NamedItem;
pub use models::{ActivationOutcome, CatalogMeta, ModelRecord, ModelState, NewModel};
pub use outfits::OutfitQuery;
pub use photos::{Claim, Encoded, PhotoOutcome};
pub use positions::Position;
pub use purchases::QueuedPurchase;
pub use rejects::RejectRecord;
pub use requests::FirstRequest;
pub use schedules::{FeedState, FeedVersion};
pub use status::{ItemCounts, Status};

use self::damage::damaged;
use self::sql::Dialect;
use crate::fault::{Fault, Result};

/// How often a loop looks for what other processes have written.
const POLL_INTERVAL: Duration = Duration::from_millis(500);

/// A cheaply cloned handle to the database.
#[derive(Clone)]
pub struct Catalog {
    pool: AnyPool,
    writer: AnyPool,
    dialect: Dialect,
    id: Arc<str>,
    /// Queues this process's writers fairly; SQLite alone would have them sleep and poll.
    write_lock: Arc<Mutex<()>>,
    commits: watch::Sender<()>,
}

/// Tells a loop when the catalog may have changed.
pub struct Watcher(watch::Receiver<()>);

impl Watcher {
    /// Returns at once after a commit in this process, and otherwise when it is time to poll.
    pub async fn changed(&mut self) {
        let _ = tokio::time::timeout(POLL_INTERVAL, self.0.changed()).await;
    }
}

/// A write transaction. It holds the change counter's row, which puts all writers in one order.
struct Write<'a> {
    catalog: &'a Catalog,
    db: Transaction<'static, Any>,
    change: i64,
    changes_training_data: bool,
    _lock: MutexGuard<'a, ()>,
}

impl Catalog {
    /// Tells this catalog's indexes from another's.
    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn watch(&self) -> Watcher {
        Watcher(self.commits.subscribe())
    }

    pub async fn close(&self) {
        self.writer.close().await;
        self.pool.close().await;
    }

    async fn write(&self) -> Result<Write<'_>> {
        let _lock = self.write_lock.lock().await;
        let mut db = self.writer.begin().await?;
        // This update changes nothing. It locks the row and reads the counter.
        let change = sqlx::query_scalar("UPDATE meta SET change = change RETURNING change").fetch_one(&mut *db).await?;
        Ok(Write { catalog: self, db, change, changes_training_data: false, _lock })
    }
}

impl Write<'_> {
    fn next_change(&mut self) -> i64 {
        self.change += 1;
        self.change
    }

    async fn bump_curation_version(&mut self) -> Result<()> {
        sqlx::query("UPDATE meta SET curation_version = curation_version + 1").execute(&mut *self.db).await?;
        Ok(())
    }

    async fn commit(mut self) -> Result<()> {
        let counters = sqlx::query("UPDATE meta SET change = $1, training_data_version = training_data_version + $2");
        counters.bind(self.change).bind(i64::from(self.changes_training_data)).execute(&mut *self.db).await?;
        self.db.commit().await?;
        self.catalog.commits.send_replace(());
        Ok(())
    }
}

fn now() -> i64 {
    jiff::Timestamp::now().as_microsecond()
}

fn after(delay: Duration) -> i64 {
    now() + delay.as_micros() as i64
}

fn timestamp(microseconds: i64) -> Result<jiff::Timestamp> {
    jiff::Timestamp::from_microsecond(microseconds).map_err(Fault::fatal)
}
