//! The flags and the output that `import` and `publish` share.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::ensure;
use clap::Args;
use goeswith_events::attributes::Traits;
use goeswith_events::{Event, ItemId, ItemUpsert};
use jiff::Timestamp;

use super::printable;
use crate::intake::files::Files;
use crate::intake::report::{FileSummary, Notice, Reporter};

const HOW_TO_OVERRULE: &str =
    "To make the file win, add --as-of now, and leave out any time that an event gives itself";
/// For each file, the most rows that are shown of those that lose to newer events.
const MAX_OVERRULED_SHOWN: usize = 20;

#[derive(Args)]
pub struct FileArgs {
    /// Tables of items or outfits, Shopify product or order exports, Google Merchant feeds, or JSON Lines of events
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Read a column by another name, as in id=SKU or "image=Photo URL". May repeat
    #[arg(long = "column", value_name = "NAME=HEADER", value_parser = column)]
    columns: Vec<(String, String)>,
    /// The time of events that have none, such as now or 2027-01-02T10:00:00Z [default: when the file was modified]
    #[arg(long, value_name = "TIME", value_parser = time)]
    as_of: Option<Timestamp>,
    /// Take the files as whole, even if they seem to be cut off
    #[arg(long)]
    whole: bool,
    /// Show what the files hold, and change nothing
    #[arg(long)]
    pub dry_run: bool,
}

fn column(text: &str) -> Result<(String, String), &'static str> {
    let (ours, theirs) = text.split_once('=').ok_or("expected a name, = and the file's header, as in id=SKU")?;
    Ok((ours.trim().to_lowercase(), theirs.to_owned()))
}

fn time(text: &str) -> Result<Timestamp, jiff::Error> {
    if text.eq_ignore_ascii_case("now") { Ok(Timestamp::now()) } else { text.parse() }
}

impl From<FileArgs> for Files {
    fn from(flags: FileArgs) -> Self {
        Self { paths: flags.files, columns: flags.columns, as_of: flags.as_of, assume_whole: flags.whole }
    }
}

/// Prints results on standard output, and problems on standard error.
pub struct Printer {
    /// What happens to a good event, such as "imported".
    verb: &'static str,
    dry_run: bool,
    overruled_in_file: usize,
    /// Counted only in a dry run.
    items_by_category: BTreeMap<String, usize>,
}

impl Printer {
    pub fn new(verb: &'static str, dry_run: bool) -> Self {
        Self { verb, dry_run, overruled_in_file: 0, items_by_category: BTreeMap::new() }
    }

    pub fn fail_if_rejected(&self, rejected: usize) -> anyhow::Result<()> {
        let rest = if self.dry_run { String::new() } else { format!(" and the rest {}", self.verb) };
        ensure!(rejected == 0, "{rejected} rejected{rest}: mend those and run it again");
        Ok(())
    }

    fn preview(&mut self, event: &Event) {
        println!("{}", printable(&describe(event)));
        if let Event::ItemUpsert(item) = event {
            *self.items_by_category.entry(category_or_placeholder(item).to_owned()).or_default() += 1;
        }
    }

    fn print_summary(&self, summary: &FileSummary) {
        let FileSummary { path, format, rejected, overruled, .. } = summary;
        let name = path.display();
        let would_be = if self.dry_run { "would be " } else { "" };
        println!("{name}: {} {would_be}{}, {rejected} rejected ({format})", summary.accepted(), self.verb);
        if *overruled > 0 {
            println!("{name}: {overruled} more lose to newer events, in whole or in part. {HOW_TO_OVERRULE}");
        }
    }
}

impl Reporter for Printer {
    fn report(&mut self, notice: Notice<'_>) {
        match notice {
            Notice::Note(note) => eprintln!("{}", printable(note)),
            Notice::Read(event) if self.dry_run => self.preview(event),
            Notice::Read(_) => {}
            Notice::Rejected(reject) => eprintln!("{}: {}", reject.origin, printable(&reject.reason)),
            Notice::Overruled(accepted) => {
                self.overruled_in_file += 1;
                if self.overruled_in_file <= MAX_OVERRULED_SHOWN {
                    eprintln!("{}: {} loses to a newer event", printable(&accepted.origin), accepted.event.id());
                }
            }
            Notice::FileDone(summary) => {
                self.overruled_in_file = 0;
                self.print_summary(summary);
            }
            Notice::AllFilesDone => {
                for (category, count) in &self.items_by_category {
                    println!("{count:8}  {category}");
                }
            }
            Notice::NewFeed { feed, others } => {
                let advice = format!("If it follows one of {others:?}, name that with --feed");
                eprintln!("{feed} is a new feed, so nothing is removed. {advice}.");
            }
            Notice::KeptByOtherFeed { feed, other, count } => {
                let advice = "If that is no longer imported, drop it with `goeswith feeds forget`";
                println!("{feed}: {count} no longer listed, but kept since {other} lists them. {advice}");
            }
            Notice::WouldRemove(id) => println!("{:36} would be removed", printable(id.as_str())),
            Notice::Removed { feed, removed, overruled } => {
                println!("{feed}: {removed} removed");
                if overruled > 0 {
                    println!("{feed}: {overruled} more are no longer listed, but have newer events. {HOW_TO_OVERRULE}");
                }
            }
            Notice::EraseDeferred => eprintln!("The bytes of purged items are left for the daemon to erase."),
        }
    }

    fn confirm_removal(&mut self, question: &str) -> io::Result<bool> {
        if !io::stdin().is_terminal() {
            return Ok(false);
        }
        eprint!("{question}. Remove them? [y/N] ");
        io::stderr().flush()?;
        let mut answer = String::new();
        io::stdin().read_line(&mut answer)?;
        Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
    }
}

fn describe(event: &Event) -> String {
    match event {
        Event::ItemUpsert(item @ ItemUpsert { id, active, attributes, keep, .. }) => {
            let attributes = attributes.clone().unwrap_or_default();
            let Traits { in_stock, gender, age_group, .. } = Traits::of(&attributes);
            let state = if *active == Some(false) {
                "inactive"
            } else if keep.iter().any(|name| name == "in_stock") {
                "stock as it was"
            } else if in_stock {
                "in stock"
            } else {
                "sold out"
            };
            let price = attributes.get("price").and_then(|price| price.as_f64()).map(|price| format!("{price:.2}"));
            let price = price.unwrap_or_default();
            let [id, category] = [id.as_str(), category_or_placeholder(item)];
            format!("{id:36} {category:14} {gender:7} {age_group:7} {state:15} {price:>9}")
        }
        Event::OutfitUpsert(outfit) => {
            format!("{:36} {}", outfit.id.as_str(), Vec::from_iter(outfit.items.iter().map(ItemId::as_str)).join(" + "))
        }
        other => serde_json::json!(other).to_string(),
    }
}

fn category_or_placeholder(item: &ItemUpsert) -> &str {
    item.category.as_ref().map_or("(to be guessed)", |category| category.as_str())
}
