//! The feedback store. It has a lock of its own, and on SQLite a file of its own, so that intake never waits for it.

mod totals;
mod visitors;

use std::path::{Path, PathBuf};

use sqlx::{Any, AnyPool, Connection, Executor, Transaction};

pub use self::totals::{PageViews, TotalKey};
pub use self::visitors::{RawEvent, VisitorKey, keyed_hash, visitor_key};
use super::connect::{Location, POSTGRES_SESSION, connection, lock_for_migration, migrate, pool_options};
use super::copy::{Table, copy_tables};
use super::migrations::migrator;
use super::{Dialect, sqlite_url};
use crate::config::Settings;
use crate::fault::Result;

/// As for the catalog's, the SQL of a released script must never change.
const MIGRATIONS: [(&str, &str); 1] = [("feedback", include_str!("1_feedback.sql"))];

const TABLES: [Table; 8] = [
    ("feedback_meta", 1, ""),
    ("feedback_events", 500, ""),
    ("feedback_orders", 100, ""),
    ("feedback_totals", 100, ""),
    ("feedback_pages", 100, ""),
    ("feedback_shown", 100, ""),
    ("feedback_participants", 100, ""),
    ("feedback_arms", 100, ""),
];

/// Its pages are small, since each event lands on another.
const SQLITE_SESSION: &str = "PRAGMA busy_timeout = 30000; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
    PRAGMA secure_delete = ON; PRAGMA cache_size = -32000; PRAGMA wal_autocheckpoint = 20000;
    PRAGMA journal_size_limit = 134217728";

#[derive(Clone)]
pub struct FeedbackStore {
    pool: AnyPool,
    dialect: Dialect,
}

/// A write transaction, which keeps all other writers out.
pub struct FeedbackWrite {
    db: Transaction<'static, Any>,
    dialect: Dialect,
    raw_events: i64,
}

impl FeedbackStore {
    /// Of the catalog that the settings name, which must exist.
    pub async fn open(settings: &Settings) -> Result<Self> {
        match Location::of(settings)? {
            Location::Postgres(url) => Self::connect(url, Dialect::Postgres, POSTGRES_SESSION).await,
            Location::Sqlite(catalog) => Self::open_file(&sqlite_file(catalog).await?).await,
        }
    }

    /// It may be a catalog's file, as a backup is.
    pub async fn open_file(path: &Path) -> Result<Self> {
        let (path, _lock) = lock_for_migration(path).await?;
        Self::connect(&sqlite_url(&path), Dialect::Sqlite, SQLITE_SESSION).await
    }

    async fn connect(url: &str, dialect: Dialect, session: &'static str) -> Result<Self> {
        // SQLite drops a connection's page cache when another connection writes.
        let connections = if dialect == Dialect::Sqlite { 1 } else { 2 };
        let pool = pool_options(dialect, [session, ""]).max_connections(connections).connect(url).await?;
        let mut migrator = migrator(&MIGRATIONS, dialect);
        migrator.dangerous_set_table_name("feedback_migrations");
        migrate(migrator, &pool).await?;
        Ok(Self { pool, dialect })
    }

    pub async fn close(&self) {
        self.pool.close().await;
    }

    pub async fn write(&self) -> Result<FeedbackWrite> {
        let mut db = self.pool.begin().await?;
        let lock = sqlx::query_scalar("UPDATE feedback_meta SET events = events RETURNING events");
        let raw_events = lock.fetch_one(&mut *db).await?;
        Ok(FeedbackWrite { db, dialect: self.dialect, raw_events })
    }

    /// A `target` that has feedback keeps it: it has outlived a lost catalog, and is newer than the backup.
    pub async fn copy_to(&self, target: &Self, on_rows: impl FnMut(usize)) -> Result<()> {
        let mut write = target.write().await?;
        if write.db.fetch_optional("SELECT 1 FROM feedback_totals LIMIT 1").await?.is_none() {
            copy_tables(&TABLES, (&self.pool, self.dialect), (&mut write.db, target.dialect), on_rows).await?;
        }
        Ok(write.db.commit().await?)
    }
}

impl FeedbackWrite {
    pub async fn commit(mut self) -> Result<()> {
        sqlx::query("UPDATE feedback_meta SET events = $1").bind(self.raw_events).execute(&mut *self.db).await?;
        Ok(self.db.commit().await?)
    }
}

/// A file beside the `catalog`, unless that is a backup, which holds the feedback itself.
async fn sqlite_file(catalog: PathBuf) -> Result<PathBuf> {
    let mut db = connection(&sqlite_url(&catalog)).await?;
    let is_inside = db.fetch_optional("SELECT 1 FROM sqlite_master WHERE name = 'feedback_meta'").await?.is_some();
    db.close().await?;
    Ok(if is_inside { catalog } else { catalog.with_extension("feedback.sqlite") })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_table_is_copied() {
        let scripts = MIGRATIONS.map(|(_, script)| script).concat();
        let created = scripts.split("CREATE TABLE ").skip(1).filter_map(|rest| rest.split(' ').next());
        assert_eq!(Vec::from_iter(created), TABLES.map(|(table, ..)| table));
    }
}
