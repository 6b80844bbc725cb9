//! Backs up, restores and moves the catalog. A backup is a catalog too, in one SQLite file.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, ensure};

use crate::catalog::feedback::FeedbackStore;
use crate::catalog::{Catalog, sqlite_url};
use crate::config::{CatalogSettings, Settings};
use crate::fault::Fault;
use crate::open::existing_catalog;
use crate::progress::Progress;
use crate::scratch::Scratch;

/// Writes the catalog as it is now to a new `file`, which appears only once it is whole.
pub async fn create(settings: &Settings, file: &Path, progress: &Progress) -> anyhow::Result<()> {
    ensure!(!file.exists(), "{} exists: give a new name", file.display());
    let cannot_write = || format!("cannot write {}", file.display());
    let scratch = Scratch::beside(file).with_context(cannot_write)?;
    let partial = scratch.path().join(Catalog::SQLITE_FILE);
    // The feedback then goes into this file too, and not into one beside it.
    let target = with_catalog(settings, sqlite_url(&partial));
    Catalog::open_as_copy_target(&target).await?.close().await;
    FeedbackStore::open_file(&partial).await?.close().await;
    copy_rows(settings, &target, true, progress).await?;
    move_into_place(&partial, file).with_context(cannot_write)
}

/// Fills the configured catalog, which must be empty, from the backup in `file`.
///
/// With `as_new` it keeps an id of its own, and so can never touch the original's Qdrant collections.
pub async fn restore(settings: &Settings, file: &Path, as_new: bool, progress: &Progress) -> anyhow::Result<()> {
    ensure!(file.is_file(), "there is no file {}", file.display());
    // Opening a catalog writes to it, and may migrate it, so only a copy of the backup is opened.
    std::fs::create_dir_all(&settings.data_dir)?;
    let scratch = Scratch::within(&settings.data_dir)?;
    copy_file(file, &scratch.path().join(Catalog::SQLITE_FILE))
        .await
        .with_context(|| format!("cannot copy {} to {}", file.display(), settings.data_dir.display()))?;
    let backup = Settings { data_dir: scratch.path().to_owned(), ..Settings::default() };
    ensure!(is_intact(&backup).await?, "{} is damaged, or is not a backup: try another", file.display());
    copy_rows(&backup, settings, !as_new, progress).await
}

/// Copies the catalog to the empty database at `url`, which can then take its place.
pub async fn copy(settings: &Settings, url: String, progress: &Progress) -> anyhow::Result<()> {
    copy_rows(settings, &with_catalog(settings, url), true, progress).await
}

fn with_catalog(settings: &Settings, url: String) -> Settings {
    Settings { catalog: CatalogSettings { url: Some(url.into()) }, ..settings.clone() }
}

async fn copy_rows(from: &Settings, to: &Settings, copies_id: bool, progress: &Progress) -> anyhow::Result<()> {
    let source = existing_catalog(from).await?;
    let target = Catalog::open_as_copy_target(to).await?;
    progress.begin("copying rows");
    let copied = source.copy_to(&target, copies_id, |rows| progress.step(rows as u64)).await;
    tokio::join!(source.close(), target.close());
    copied?;
    let source = FeedbackStore::open(from).await?;
    let target = FeedbackStore::open(to).await?;
    let copied = source.copy_to(&target, |rows| progress.step(rows as u64)).await;
    tokio::join!(source.close(), target.close());
    Ok(copied?)
}

async fn is_intact(backup: &Settings) -> Result<bool, Fault> {
    let verified = Catalog::verify(backup, u64::MAX).await;
    match verified.and(Catalog::find(backup).await) {
        Ok(id) => Ok(id.is_some()),
        Err(Fault::Fatal(_)) => Ok(false),
        Err(fault) => Err(fault),
    }
}

/// Not `fs::copy`, which would make the copy of a read-only backup read-only too.
async fn copy_file(from: &Path, to: &Path) -> std::io::Result<u64> {
    let mut from = File::open(from)?;
    let mut to = File::create(to)?;
    tokio::task::spawn_blocking(move || std::io::copy(&mut from, &mut to)).await?
}

fn move_into_place(partial: &Path, file: &Path) -> anyhow::Result<()> {
    // SQLite folds its log into the file as the last connection closes, unless the disk is full.
    let has_log = partial.with_extension("sqlite-wal").metadata().is_ok_and(|log| log.len() > 0);
    ensure!(!has_log, "is the disk full?");
    std::fs::rename(partial, file)?;
    let folder = std::path::absolute(file)?.with_file_name("");
    Ok(File::open(folder)?.sync_all()?)
}
