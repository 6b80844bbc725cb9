use std::path::PathBuf;

use clap::Args;

use super::progress::TerminalProgress;
use crate::config::Settings;
use crate::export::{self, Summary};

/// Write every item's matches to a file, whether or not the daemon runs
///
/// It first encodes the photos that are waiting, and trains if that is due.
#[derive(Args)]
#[command(after_help = "Examples:
  goeswith export --out matches.csv
  goeswith export --limit 4 --out matches.jsonl")]
pub struct Export {
    /// A name that ends in .csv, for a row for each match, or in .jsonl, for a line for each item
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// The matches for each item, across categories
    #[arg(long, default_value = "10", value_parser = clap::value_parser!(u16).range(1..=500))]
    limit: u16,
}

impl Export {
    pub async fn run(self, settings: &Settings) -> anyhow::Result<()> {
        let bar = TerminalProgress::default();
        let summary = export::run(settings, &self.out, self.limit, &bar.handle()).await;
        bar.clear();
        let Summary { written, skipped } = summary?;
        println!("{}: the matches of {written} items", self.out.display());
        if skipped > 0 {
            eprintln!("Items left out for want of a photo: {skipped}. `goeswith photos` says why.");
        }
        Ok(())
    }
}
