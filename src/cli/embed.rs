use std::path::PathBuf;

use clap::Args;

use super::progress::TerminalProgress;
use crate::config::Settings;
use crate::embed::embed;

/// Write each photo's fc7 features to a NumPy file
///
/// One f32 row for each photo, in the order given: after ReLU, from the whole frame.
#[derive(Args)]
#[command(after_help = "Examples:
  goeswith embed --out features.npy photos/*.jpg")]
pub struct Embed {
    #[arg(long, value_name = "FILE.npy")]
    out: PathBuf,
    #[arg(required = true, value_name = "PHOTO")]
    photos: Vec<PathBuf>,
}

impl Embed {
    pub async fn run(self, settings: &Settings) -> anyhow::Result<()> {
        let bar = TerminalProgress::default();
        let outcome = embed(settings, &self.photos, &self.out, bar.handle()).await;
        bar.clear();
        outcome
    }
}
