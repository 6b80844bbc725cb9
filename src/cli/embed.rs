use std::path::PathBuf;

use clap::Args;

use super::progress::TerminalProgress;
use crate::config::Settings;
use crate::embed::{Backbone, embed};

/// Write each photo's features to a NumPy file
///
/// One f32 row for each photo, in the order given, from the whole frame.
#[derive(Args)]
#[command(after_help = "Examples:
  goeswith embed --out features.npy photos/*.jpg
  goeswith embed --backbone siglip2 --out features.npy photos/*.jpg")]
pub struct Embed {
    /// The network
    #[arg(long, default_value = "vgg16")]
    backbone: Backbone,
    #[arg(long, value_name = "FILE.npy")]
    out: PathBuf,
    #[arg(required = true, value_name = "PHOTO")]
    photos: Vec<PathBuf>,
}

impl Embed {
    pub async fn run(self, settings: &Settings) -> anyhow::Result<()> {
        let bar = TerminalProgress::default();
        let outcome = embed(settings, self.backbone, &self.photos, &self.out, bar.handle()).await;
        bar.clear();
        outcome
    }
}
