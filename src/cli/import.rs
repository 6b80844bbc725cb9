use clap::Args;

use super::files::{FileArgs, Printer};
use crate::config::Settings;
use crate::intake::import;

/// Write files into the catalog, whether or not the daemon runs
///
/// Photo paths are relative to the file, and are allowed for these rows only.
#[derive(Args)]
#[command(after_help = "Examples:
  goeswith import items.csv outfits.csv
  goeswith import --dry-run products_export.csv orders_export.csv
  goeswith import --column id=SKU --column 'image=Photo URL' stock.csv
  goeswith import --full --feed shop feed-2027-01-02.xml")]
pub struct Import {
    #[command(flatten)]
    files: FileArgs,
    /// Also remove the items that this feed has listed before, once no feed lists them
    #[arg(long)]
    full: bool,
    /// What to remember these files' items under, for --full [default: each file's path]
    #[arg(long = "feed", value_name = "NAME")]
    name: Option<String>,
    /// With --full, do not ask before removing more than a fifth
    #[arg(long, requires = "full")]
    yes: bool,
}

impl Import {
    pub async fn run(self, settings: &Settings) -> anyhow::Result<()> {
        let Self { files, full, name, yes } = self;
        let dry_run = files.dry_run;
        let import = import::Import { files: files.into(), feed_name: name, full, assume_yes: yes, dry_run };
        let mut printer = Printer::new("imported", dry_run);
        let rejected = import.run(settings, &mut printer).await?;
        printer.fail_if_rejected(rejected)
    }
}
