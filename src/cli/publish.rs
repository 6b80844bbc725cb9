use clap::Args;
use url::Url;

use super::files::{FileArgs, Printer};
use crate::config::Settings;
use crate::intake::publish;

/// Send files to the first of kafka.topics
///
/// An order export needs its product file in the same command.
#[derive(Args)]
#[command(after_help = "Examples:
  goeswith publish --photo-base https://cdn.example/ items.csv outfits.csv
  goeswith publish products_export.csv orders_export.csv")]
pub struct Publish {
    /// The URL at which the file's folder is served [default: send absolute paths, for photos.folders]
    #[arg(long, value_name = "URL")]
    photo_base: Option<Url>,
    #[command(flatten)]
    files: FileArgs,
}

impl Publish {
    pub async fn run(self, settings: &Settings) -> anyhow::Result<()> {
        let dry_run = self.files.dry_run;
        let publish = publish::Publish { files: self.files.into(), photo_base: self.photo_base, dry_run };
        let mut printer = Printer::new("published", dry_run);
        let rejected = publish.run(settings, &mut printer).await?;
        printer.fail_if_rejected(rejected)
    }
}
