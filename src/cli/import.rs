use clap::Args;

use super::files::FileArgs;
use crate::config::Settings;
use crate::intake::import;

/// Write files into the catalog, whether or not the daemon runs
///
/// Photo paths are relative to the file, and are allowed for these rows only.
#[derive(Args)]
#[command(after_help = "Examples:
  goeswith import items.csv outfits.csv
  goeswith import --dry-run products_export.csv orders_export.csv
  goeswith import --shop-url https://shop.example --currency EUR export.csv
  goeswith import --column id=SKU --column 'image=Photo URL' stock.csv
  goeswith import --full --feed shop feed-2027-01-02.xml")]
pub struct Import {
    #[command(flatten)]
    files: FileArgs,
}

impl Import {
    pub async fn run(self, settings: &Settings) -> anyhow::Result<()> {
        let mut printer = self.files.printer("imported");
        let rejected = import::Import::from(self.files).run(settings, &mut printer).await?;
        printer.fail_if_rejected(rejected)
    }
}
