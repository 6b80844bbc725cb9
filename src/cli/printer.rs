//! The output that `import`, `publish` and `feeds fetch` share.

use std::io::{self, IsTerminal, Write};

use anyhow::ensure;
use goeswith_events::attributes::Traits;
use goeswith_events::{Event, ItemId, ItemUpsert};

use super::printable;
use crate::intake::report::{FileSummary, Notice, Reporter};
use crate::intake::summary::{Summary, TO_BE_GUESSED};

const HOW_TO_OVERRULE: &str =
    "To make the file win, add --as-of now, and leave out any time that an event gives itself";
/// For each file, the most rows that are shown of those that lose to newer events.
const MAX_OVERRULED_SHOWN: usize = 20;

/// Prints results on standard output, and problems on standard error.
pub struct Printer {
    /// What happens to a good event, such as "imported".
    verb: &'static str,
    dry_run: bool,
    /// Whether standard output is for the events alone.
    json: bool,
    overruled_in_file: usize,
    /// Counted only in a dry run.
    summary: Summary,
}

impl Printer {
    pub fn new(verb: &'static str, dry_run: bool) -> Self {
        Self { verb, dry_run, overruled_in_file: 0, json: false, summary: Summary::default() }
    }

    pub fn with_json(self, json: bool) -> Self {
        Self { json, ..self }
    }

    fn print(&self, text: &str) {
        if self.json { eprintln!("{}", printable(text)) } else { println!("{}", printable(text)) }
    }

    pub fn fail_if_rejected(&self, rejected: usize) -> anyhow::Result<()> {
        let rest = if self.dry_run { String::new() } else { format!(" and the rest {}", self.verb) };
        ensure!(rejected == 0, "{rejected} rejected{rest}: mend those and run it again");
        Ok(())
    }

    fn preview(&mut self, event: &Event) {
        if self.json {
            println!("{}", serde_json::json!(event))
        } else {
            self.print(&describe(event))
        }
        self.summary.add(event);
    }

    fn print_summary(&self, summary: &FileSummary) {
        let FileSummary { name, format, rejected, overruled, .. } = summary;
        let would_be = if self.dry_run { "would be " } else { "" };
        self.print(&format!("{name}: {} {would_be}{}, {rejected} rejected ({format})", summary.accepted(), self.verb));
        if *overruled > 0 {
            self.print(&format!(
                "{name}: {overruled} more lose to newer events, in whole or in part. {HOW_TO_OVERRULE}"
            ));
        }
    }
}

impl Reporter for Printer {
    fn report(&mut self, notice: Notice<'_>) {
        match notice {
            Notice::Note(note) => eprintln!("{}", printable(note)),
            Notice::Read(event) if self.dry_run => self.preview(event),
            Notice::Read(_) => {}
            Notice::LeftOut { what, count, .. } if self.dry_run => self.summary.add_left_out(what, count),
            Notice::LeftOut { file, what, count } => eprintln!("{}: left out {what}: {count}", printable(file)),
            Notice::Rejected(reject) => {
                eprintln!("{}: {}", printable(&reject.origin), printable(&reject.reason));
                self.summary.add_reject(reject);
            }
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
            Notice::AllFilesDone if self.dry_run => self.summary.to_string().lines().for_each(|line| self.print(line)),
            Notice::AllFilesDone => {}
            Notice::NewFeed { feed, others } => {
                let advice = format!("If it follows one of {others:?}, name that with --feed");
                eprintln!("{feed} is a new feed, so nothing is removed. {advice}.");
            }
            Notice::KeptByOtherFeed { feed, other, count } => {
                let advice = "If that is no longer imported, drop it with `goeswith feeds forget`";
                self.print(&format!("{feed}: {count} no longer listed, but kept since {other} lists them. {advice}"));
            }
            Notice::WouldRemove(id) => self.print(&format!("{:36} would be removed", id.as_str())),
            Notice::Removed { feed, removed, overruled } => {
                self.print(&format!("{feed}: {removed} removed"));
                if overruled > 0 {
                    self.print(&format!(
                        "{feed}: {overruled} more are no longer listed, but have newer events. {HOW_TO_OVERRULE}"
                    ));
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
    item.category.as_ref().map_or(TO_BE_GUESSED, |category| category.as_str())
}
