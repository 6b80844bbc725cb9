//! Opens a catalog and brings its tables up to date.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, anyhow};
use sqlx::any::AnyPoolOptions;
use sqlx::migrate::{MigrateError, Migrator};
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AnyConnection, AnyPool, AssertSqlSafe, Connection, Executor};

use super::migrations::{MIGRATIONS, migrator};
use super::{Catalog, Dialect, damage, pooler};
use crate::config::Settings;
use crate::fault::{Fault, Result};

/// Room for the pages of a batch of scattered rows, and a checkpoint after several such batches.
const SQLITE_WRITER: &str = "PRAGMA cache_size = -32000; PRAGMA wal_autocheckpoint = 6000";

/// A frozen process must not hold a lock for ever.
pub(super) const POSTGRES_SESSION: &str = "SET idle_in_transaction_session_timeout = '30s'";

pub(super) enum Location<'a> {
    Sqlite(PathBuf),
    Postgres(&'a str),
}

impl<'a> Location<'a> {
    pub(super) fn of(settings: &'a Settings) -> Result<Self> {
        let Some(url) = settings.catalog.url.as_ref().map(|url| url.expose()) else {
            return Ok(Self::Sqlite(settings.data_dir.join(Catalog::SQLITE_FILE)));
        };
        match url.split_once(':') {
            Some(("postgres" | "postgresql", _)) => Ok(Self::Postgres(url)),
            Some(("sqlite", _)) => Ok(Self::Sqlite(url.parse::<SqliteConnectOptions>()?.get_filename().to_owned())),
            _ => Err(Fault::Fatal(anyhow!("catalog.url: expected postgres://… or sqlite://…"))),
        }
    }
}

pub fn sqlite_url(path: &Path) -> String {
    let escaped: String = url::form_urlencoded::byte_serialize(path.as_os_str().as_encoded_bytes()).collect();
    format!("sqlite:{}?mode=rwc", escaped.replace('+', "%20"))
}

pub(super) fn lock_file(database: &Path) -> PathBuf {
    database.with_added_extension("lock")
}

pub(super) async fn connection(url: &str) -> Result<AnyConnection> {
    crate::tls::install();
    sqlx::any::install_default_drivers();
    Ok(AnyConnection::connect(url).await?)
}

impl Catalog {
    pub const SQLITE_FILE: &str = "catalog.sqlite";

    /// Opens `catalog.url`, or else the SQLite file in the data folder. Either may be new.
    pub async fn open(settings: &Settings) -> Result<Self> {
        Self::find(settings).await?;
        Self::open_as_copy_target(settings).await
    }

    /// The same, for a restore or a copy, which may take the place of a catalog that is lost.
    pub async fn open_as_copy_target(settings: &Settings) -> Result<Self> {
        match Location::of(settings)? {
            Location::Postgres(url) => {
                pooler::require_own_sessions(url).await?;
                Self::connect(url, Dialect::Postgres).await
            }
            Location::Sqlite(path) => Self::open_sqlite(&path).await,
        }
    }

    /// The id of the catalog that the settings name, if there is one yet. It creates and migrates nothing.
    ///
    /// It fails if there are signs that there has been one.
    pub async fn find(settings: &Settings) -> Result<Option<String>> {
        // Looked at first, since another process may be making both.
        let has_index = damage::has_embedded_index(settings);
        let id = match Location::of(settings)? {
            Location::Postgres(url) => {
                pooler::require_own_sessions(url).await?;
                stored_id(url, "SELECT 1 WHERE to_regclass('meta') IS NOT NULL").await?
            }
            Location::Sqlite(path) if !path.exists() => None,
            Location::Sqlite(path) => {
                damage::refuse_if_emptied(&path)?;
                stored_id(&sqlite_url(&path), "SELECT 1 FROM sqlite_master WHERE name = 'meta'").await?
            }
        };
        if id.is_none() && has_index {
            return Err(damage::lost(settings));
        }
        Ok(id)
    }

    async fn open_sqlite(path: &Path) -> Result<Self> {
        let (path, _lock) = lock_for_migration(path).await?;
        Self::connect(&sqlite_url(&path), Dialect::Sqlite).await
    }

    async fn connect(url: &str, dialect: Dialect) -> Result<Self> {
        let session = match dialect {
            Dialect::Sqlite => {
                "PRAGMA busy_timeout = 30000; PRAGMA page_size = 16384; PRAGMA journal_mode = WAL;
                 PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 134217728; PRAGMA secure_delete = ON"
            }
            Dialect::Postgres => POSTGRES_SESSION,
        };
        let pool = pool_options(dialect, [session, ""]).connect(url).await?;
        // SQLite drops a connection's page cache when another connection writes, so all writes use one connection.
        let writer = match dialect {
            Dialect::Sqlite => pool_options(dialect, [session, SQLITE_WRITER]).max_connections(1).connect_lazy(url)?,
            Dialect::Postgres => pool.clone(),
        };
        migrate(migrator(&MIGRATIONS, dialect), &pool).await?;
        let insert_id = sqlx::query("INSERT INTO meta (singleton, catalog_id) VALUES (1, $1) ON CONFLICT DO NOTHING");
        insert_id.bind(uuid::Uuid::new_v4().to_string()).execute(&pool).await?;
        let id: String = sqlx::query_scalar("SELECT catalog_id FROM meta").fetch_one(&pool).await?;
        Ok(Self { pool, writer, dialect, id: id.into(), write_lock: Default::default(), commits: Default::default() })
    }
}

/// Each new connection first runs the `session`'s statements.
pub(super) fn pool_options(dialect: Dialect, session: [&'static str; 2]) -> AnyPoolOptions {
    crate::tls::install();
    sqlx::any::install_default_drivers();
    AnyPoolOptions::new()
        .acquire_timeout(Duration::from_secs(5))
        .test_before_acquire(dialect == Dialect::Postgres)
        .after_connect(move |db, _| {
            Box::pin(async move { db.execute(AssertSqlSafe(session.join(";"))).await.map(drop) })
        })
}

pub(super) async fn migrate(migrator: Migrator, pool: &AnyPool) -> Result<()> {
    migrator.run(pool).await.map_err(|error| match error {
        MigrateError::Execute(error) | MigrateError::ExecuteMigration(error, _) => error.into(),
        MigrateError::VersionMissing(_) => {
            Fault::Fatal(anyhow!("the catalog was written by a newer goeswith: upgrade"))
        }
        other => Fault::fatal(other),
    })
}

/// A restore that was cut short leaves tables but no model, which is no catalog yet.
async fn stored_id(url: &str, has_tables: &'static str) -> Result<Option<String>> {
    let mut db = connection(url).await?;
    let select = sqlx::query_scalar("SELECT catalog_id FROM meta WHERE live_model IS NOT NULL");
    let id = match db.fetch_optional(has_tables).await? {
        Some(_) => select.fetch_optional(&mut db).await?,
        None => None,
    };
    db.close().await?;
    Ok(id)
}

/// sqlx locks migrations on PostgreSQL only, and `serve` and `import` may well start together.
pub(super) async fn lock_for_migration(database: &Path) -> Result<(PathBuf, File)> {
    let path = database.to_owned();
    let lock = move || {
        let path = std::path::absolute(path)?;
        path.parent().map(std::fs::create_dir_all).transpose()?;
        let lock = File::create(lock_file(&path))?;
        lock.lock().map(|()| (path, lock))
    };
    let locked = tokio::task::spawn_blocking(lock).await?;
    locked.with_context(|| format!("cannot create {}", database.display())).map_err(Fault::Fatal)
}
