//! Notices a catalog that is damaged or lost, before anything is done on the belief that the shop is empty.

use std::fs::File;
use std::path::Path;

use anyhow::anyhow;
use sqlx::Connection;

use super::Catalog;
use super::connect::{Location, connection, lock_file, sqlite_url};
use crate::config::Settings;
use crate::fault::{Fault, Result};

pub(super) fn damaged(how: impl std::fmt::Display) -> Fault {
    Fault::Fatal(anyhow!(
        "the catalog is damaged: {how}. Nothing has been deleted. Stop the daemon, move catalog.sqlite and any \
         catalog.sqlite-wal aside, or empty the database, and run `goeswith catalog restore BACKUP`"
    ))
}

/// SQLite takes a file that is shorter than its header for a new database, and deletes the log beside it.
pub(super) fn refuse_if_emptied(database: &Path) -> Result<()> {
    // Without its lock file, no catalog was ever opened here.
    let Ok(lock) = File::open(lock_file(database)) else { return Ok(()) };
    let is_being_created = lock.try_lock_shared().is_err();
    let length = database.metadata()?.len();
    if !is_being_created && length < 100 {
        return Err(damaged(format!("{} has been cut to {length} bytes", database.display())));
    }
    Ok(())
}

pub(super) fn has_embedded_index(settings: &Settings) -> bool {
    std::fs::read_dir(settings.index_dir()).is_ok_and(|mut entries| entries.next().is_some())
}

pub(super) fn lost(settings: &Settings) -> Fault {
    Fault::Fatal(anyhow!(
        "the catalog is missing or empty, although {} holds its index. Nothing has been deleted. Check catalog.url, \
         or run `goeswith catalog restore BACKUP`. To start an empty shop instead, remove that folder",
        settings.index_dir().display()
    ))
}

impl Catalog {
    /// Reads a SQLite catalog through, unless it is over `most_bytes`, and changes nothing.
    pub async fn verify(settings: &Settings, most_bytes: u64) -> Result<()> {
        let Location::Sqlite(path) = Location::of(settings)? else { return Ok(()) };
        if !path.metadata().is_ok_and(|file| (1..=most_bytes).contains(&file.len())) {
            return Ok(());
        }
        let mut db = connection(&sqlite_url(&path)).await?;
        let finding: String = sqlx::query_scalar("PRAGMA quick_check(1)").fetch_one(&mut db).await?;
        db.close().await?;
        if finding != "ok" {
            return Err(damaged(format!("{} has {:?}", path.display(), finding.lines().last().unwrap_or_default())));
        }
        Ok(())
    }
}
