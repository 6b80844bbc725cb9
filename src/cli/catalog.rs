use std::path::PathBuf;

use anyhow::Context;
use clap::{Args, Subcommand};

use super::progress::TerminalProgress;
use crate::backup;
use crate::config::Settings;
use crate::progress::Progress;
use crate::signal::stop_on_signal;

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
        let bar = TerminalProgress::default();
        // Ending by a signal would leave the partial copy behind.
        let outcome = stop_on_signal()?.run_until_cancelled(self.action.run(settings, &bar.handle())).await;
        bar.clear();
        println!("{}", outcome.context("stopped before the copy was whole")??);
        Ok(())
    }
}

impl Action {
    /// Returns what to tell the operator.
    async fn run(self, settings: &Settings, progress: &Progress) -> anyhow::Result<String> {
        match self {
            Self::Backup { file } => {
                backup::create(settings, &file, progress).await?;
                Ok(format!("Backed up to {}.", file.display()))
            }
            Self::Restore { file, as_new } => {
                backup::restore(settings, &file, as_new, progress).await?;
                Ok("Restored. The daemon will read Kafka again from the time of the backup, and mend the index.".into())
            }
            Self::Copy { to } => {
                backup::copy(settings, to, progress).await?;
                Ok("Copied. Set catalog.url to it, and start the daemon.".into())
            }
        }
    }
}
