//! The catalog database, on SQLite or PostgreSQL: the only state that matters, and all the SQL.

mod browse;
mod categories;
mod connect;
mod copy;
mod damage;
mod erase;
mod events;
mod failures;
mod features;
mod feeds;
mod indexes;
mod item_row;
mod items;
mod leases;
mod migrations;
mod models;
mod outfits;
mod photos;
mod pooler;
mod positions;
mod rejects;
mod requests;
mod sql;
mod status;

use std::sync::Arc;
use std::time::Duration;

use sqlx::{Any, AnyPool, Transaction};
use tokio::sync::{Mutex, MutexGuard, watch};

pub use connect::sqlite_url;
pub use events::MAX_BATCH;
pub use failures::PhotoFailure;
pub use indexes::{Change, IndexProgress};
pub use items::{EncodedItem, ItemRecord, ItemState};
pub use leases::{LEASE_TIME, Lease};
pub use models::{CatalogMeta, Choice, ModelRecord, ModelState, NewModel};
pub use photos::{Claim, Encoded, PhotoOutcome};
pub use positions::Position;
pub use rejects::RejectRecord;
pub use requests::FirstRequest;
pub use status::{ItemCounts, Status};

use goeswith_events::ModelNumber;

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
        let change = sqlx::query_scalar("UPDATE meta SET change = change RETURNING change").fetch_one(&mut *db).await?;
        Ok(Write { catalog: self, db, change, changes_training_data: false, _lock })
    }
}

impl Write<'_> {
    fn next_change(&mut self) -> i64 {
        self.change += 1;
        self.change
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

fn corrupt(problem: impl std::fmt::Display) -> Fault {
    damage::damaged(problem)
}

impl From<sqlx::Error> for Fault {
    fn from(error: sqlx::Error) -> Self {
        use sqlx::Error::{Database, Io, PoolTimedOut, Protocol, Tls};
        if let Database(refusal) = &error {
            let code = refusal.code().unwrap_or_default();
            if is_damage(&code) {
                return damage::damaged(refusal.message());
            }
            // A prepared statement is missing, or is there already.
            if code == "26000" || code == "42P05" || refusal.message().contains("unsupported startup parameter") {
                return pooler::refusal();
            }
        }
        let may_pass = match &error {
            Io(_) | Tls(_) | Protocol(_) | PoolTimedOut => true,
            Database(refusal) => refusal.code().is_some_and(|code| is_transient(&code)),
            _ => false,
        };
        let error = anyhow::anyhow!("the catalog failed: {error}");
        if may_pass { Self::Outage(error) } else { Self::Fatal(error) }
    }
}

/// The primary code within one of SQLite's extended ones. PostgreSQL's have five characters.
fn sqlite_code(code: &str) -> Option<u32> {
    code.parse().ok().filter(|_| code.len() < 5).map(|extended: u32| extended & 0xFF)
}

fn is_damage(code: &str) -> bool {
    // SQLite: corrupt, not a database. PostgreSQL: data corrupted, index corrupted.
    matches!(sqlite_code(code), Some(11 | 26)) || matches!(code, "XX001" | "XX002")
}

fn is_transient(code: &str) -> bool {
    match sqlite_code(code) {
        // Busy, locked, out of memory, I/O, full, cannot open, lock protocol.
        Some(primary) => matches!(primary, 5 | 6 | 7 | 10 | 13 | 14 | 15),
        // PostgreSQL's classes: connection, transaction state, rollback, resources, locks, shutdown, I/O.
        None => ["08", "25", "40", "53", "55", "57", "58"].iter().any(|class| code.starts_with(class)),
    }
}
