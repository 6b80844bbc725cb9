use clap::Args;

use super::files::FileArgs;
use crate::config::Settings;
use crate::intake::publish;

/// Send files to the first of kafka.topics
///
/// What each feed lists is remembered in the catalog, for --full.
#[derive(Args)]
#[command(after_help = "Examples:
  goeswith publish --photo-base https://cdn.example/ items.csv outfits.csv
  goeswith publish products_export.csv orders_export.csv")]
pub struct Publish {
    #[command(flatten)]
    files: FileArgs,
}

impl Publish {
    pub async fn run(self, settings: &Settings) -> anyhow::Result<()> {
        let mut printer = self.files.printer("published");
        let rejected = publish::run(self.files.into(), settings, &mut printer).await?;
        printer.fail_if_rejected(rejected)
    }
}
