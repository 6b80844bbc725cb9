//! The flags that `import` and `publish` share.

use std::path::PathBuf;

use clap::Args;
use goeswith_feeds::Shop;
use jiff::Timestamp;
use url::Url;

use super::printer::Printer;
use crate::intake::files::Files;
use crate::intake::import::Import;

#[derive(Args)]
pub struct FileArgs {
    /// Exports of Shopify, WooCommerce, Magento or Wix, Google or Meta feeds, tables, or JSON Lines of events
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Read a column by another name, as in id=SKU or "image=Photo URL". May repeat
    #[arg(long = "column", value_name = "NAME=HEADER", value_parser = column)]
    columns: Vec<(String, String)>,
    /// The storefront's address, which makes the items' links whole
    #[arg(long, value_name = "URL", value_parser = Shop::parse_url)]
    shop_url: Option<Url>,
    /// The currency of prices that name none, such as EUR
    #[arg(long, value_name = "CODE", value_parser = Shop::parse_currency)]
    currency: Option<String>,
    /// The URL below which the photos that are paths are served [default: they are files, relative to the file]
    #[arg(long, value_name = "URL", value_parser = Shop::parse_url)]
    photo_base: Option<Url>,
    /// Also remove the items that this feed has listed before, once no feed lists them
    #[arg(long)]
    full: bool,
    /// What to remember these files' items under, for --full [default: each file's path]
    #[arg(long = "feed", value_name = "NAME")]
    name: Option<String>,
    /// With --full, do not ask before removing more than a fifth
    #[arg(long, requires = "full")]
    yes: bool,
    /// The time of events that have none, such as now or 2027-01-02T10:00:00Z [default: when the file was modified]
    #[arg(long, value_name = "TIME", value_parser = time)]
    as_of: Option<Timestamp>,
    /// Take the files as whole, even if they seem to be cut off
    #[arg(long)]
    whole: bool,
    /// Show what the files hold, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// With --dry-run, print the events as JSON Lines, and all else on standard error
    #[arg(long, requires = "dry_run")]
    json: bool,
}

fn column(text: &str) -> Result<(String, String), &'static str> {
    let (ours, theirs) = text.split_once('=').ok_or("expected a name, = and the file's header, as in id=SKU")?;
    Ok((ours.trim().to_lowercase(), theirs.to_owned()))
}

fn time(text: &str) -> Result<Timestamp, jiff::Error> {
    if text.eq_ignore_ascii_case("now") { Ok(Timestamp::now()) } else { text.parse() }
}

impl FileArgs {
    pub fn printer(&self, verb: &'static str) -> Printer {
        Printer::new(verb, self.dry_run).with_json(self.json)
    }
}

impl From<FileArgs> for Import {
    fn from(flags: FileArgs) -> Self {
        let files = Files {
            paths: flags.files,
            columns: flags.columns,
            as_of: flags.as_of,
            assume_whole: flags.whole,
            shop: Shop { url: flags.shop_url, currency: flags.currency, photo_base: flags.photo_base },
            download_name: None,
        };
        let FileArgs { name, full, yes, dry_run, .. } = flags;
        Self { files, feed_name: name, full, assume_yes: yes, dry_run, ..Self::default() }
    }
}
