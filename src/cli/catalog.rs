use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use clap::{Args, Subcommand};

use super::{existing_catalog, progress_bar};
use crate::catalog::{Catalog, sqlite_url};
use crate::config::{CatalogSettings, Settings};
use crate::daemon::stop_on_signal;
use crate::fault::Fault;
use crate::scratch::Scratch;

/// Back up, restore or move the catalog
#[derive(Args)]
#[command(after_help = "Examples:
  goeswith catalog backup monday.sqlite
  goeswith catalog copy --to postgres://goeswith@db/shop")]
pub struct CatalogCommand {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Write the catalog as it is now to a SQLite file, whether or not the daemon runs
    Backup { file: PathBuf },
    /// Fill the configured catalog, which must be empty, from a backup
    Restore {
        file: PathBuf,
        /// Make it another catalog, such as staging, which can never touch the first one's Qdrant collections
        #[arg(long)]
        as_new: bool,
    },
    /// Copy the catalog to an empty database, as from SQLite to PostgreSQL
    Copy {
        /// postgres://… or sqlite://…
        #[arg(long, value_name = "URL", env = "GOESWITH_COPY_TO", hide_env_values = true)]
        to: String,
    },
}

impl CatalogCommand {
    pub async fn run(self, settings: &Settings) -> anyhow::Result<()> {
        // Ending by a signal would leave the partial copy behind.
        stop_on_signal()?.run_until_cancelled(self.act(settings)).await.context("stopped before the copy was whole")?
    }

    async fn act(self, settings: &Settings) -> anyhow::Result<()> {
        let at = |url: String| Settings { catalog: CatalogSettings { url: Some(url.into()) }, ..settings.clone() };
        match self.action {
            Action::Backup { file } => {
                ensure!(!file.exists(), "{} exists: give a new name", file.display());
                // The name appears only once the backup is whole.
                let scratch = Scratch::beside(&file).with_context(|| format!("cannot write {}", file.display()))?;
                let partial = scratch.path().join(Catalog::SQLITE_FILE);
                copy(settings, &at(sqlite_url(&partial)), true).await?;
                keep(&partial, &file).with_context(|| format!("cannot write {}", file.display()))?;
                println!("Backed up to {}.", file.display());
            }
            Action::Restore { file, as_new } => {
                ensure!(file.is_file(), "there is no file {}", file.display());
                // Opening a catalog writes to it, and may migrate it.
                std::fs::create_dir_all(&settings.data_dir)?;
                let scratch = Scratch::within(&settings.data_dir)?;
                let opened = scratch.path().join(Catalog::SQLITE_FILE);
                copy_file(&file, &opened)
                    .await
                    .with_context(|| format!("cannot copy {} to {}", file.display(), settings.data_dir.display()))?;
                let backup = Settings { data_dir: scratch.path().to_owned(), ..Settings::default() };
                let checked = Catalog::verify(&backup, u64::MAX).await.and(Catalog::find(&backup).await);
                let is_whole = match checked {
                    Err(Fault::Fatal(_)) => false,
                    found => found?.is_some(),
                };
                ensure!(is_whole, "{} is damaged, or is not a backup: try another", file.display());
                copy(&backup, settings, !as_new).await?;
                println!("Restored. The daemon will read Kafka again from the time of the backup, and mend the index.");
            }
            Action::Copy { to } => {
                copy(settings, &at(to), true).await?;
                println!("Copied. Set catalog.url to it, and start the daemon.");
            }
        }
        Ok(())
    }
}

async fn copy(from: &Settings, to: &Settings, is_twin: bool) -> anyhow::Result<()> {
    let (source, target) = (existing_catalog(from).await?, Catalog::open_to_fill(to).await?);
    let progress = progress_bar("copying rows", 0);
    let copied = source.copy_to(&target, is_twin, |rows| progress.inc(rows as u64)).await;
    tokio::join!(source.close(), target.close());
    Ok(copied?)
}

/// Not `fs::copy`, which would pass on that a backup is read-only.
async fn copy_file(from: &Path, to: &Path) -> std::io::Result<u64> {
    let (mut from, mut to) = (File::open(from)?, File::create(to)?);
    tokio::task::spawn_blocking(move || std::io::copy(&mut from, &mut to)).await?
}

fn keep(partial: &Path, file: &Path) -> anyhow::Result<()> {
    // SQLite folds its log into the file as the last connection closes, unless the disk is full.
    ensure!(!partial.with_extension("sqlite-wal").metadata().is_ok_and(|log| log.len() > 0), "is the disk full?");
    std::fs::rename(partial, file)?;
    Ok(File::open(std::path::absolute(file)?.with_file_name(""))?.sync_all()?)
}
