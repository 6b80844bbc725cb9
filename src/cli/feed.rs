//! What `import` and `publish` share: reading files in batches, and saying what was wrong in them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use clap::Args;
use jiff::Timestamp;

use super::printable;
use crate::catalog::{Catalog, MAX_BATCH};
use crate::config::Settings;
use crate::event::attributes::Traits;
use crate::event::{Accepted, Event, ItemId, ItemUpsert, Received, Rejected};
use crate::intake::files::{self, Entry, Format, Opened, Options, Products};

#[derive(Args, Default)]
pub struct Feed {
    /// Tables of items or outfits, Shopify product or order exports, Google Merchant feeds, or JSON Lines of events
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// Read a column by another name, as in id=SKU or "image=Photo URL". May repeat
    #[arg(long = "column", value_name = "NAME=HEADER", value_parser = column)]
    pub columns: Vec<(String, String)>,
    /// The time of events that have none, such as now or 2027-01-02T10:00:00Z [default: when the file was modified]
    #[arg(long, value_name = "TIME", value_parser = time)]
    pub as_of: Option<Timestamp>,
    /// Take the files as whole, even if they seem to be cut off
    #[arg(long)]
    pub whole: bool,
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

pub const TO_WIN: &str = "To make the file win, add --as-of now, and leave out any time that an event gives itself";
/// The most rows that are shown of those that lose to newer events, for each file.
const OVERRULED_SHOWN: usize = 20;

/// What did not go in of one batch.
#[derive(Default)]
pub struct Delivery {
    pub rejects: Vec<Rejected>,
    /// The origin and id of each event that lost to a newer one.
    pub overruled: Vec<String>,
}

/// A part of one file.
pub struct Batch<'a> {
    pub file: &'a Path,
    pub folder: &'a Path,
    pub events: Vec<Received>,
    /// The items that it lists, in bad rows too.
    pub listed: Vec<ItemId>,
    /// Whether a row that may list an item was too broken to tell which.
    pub has_gaps: bool,
}

impl Feed {
    /// Hands every batch to `deliver`, and returns how many events were rejected.
    ///
    /// An order may name the items of the other files, and those of the `catalog`.
    pub async fn read(
        &self,
        opened: Vec<(&Path, Opened)>,
        settings: &Settings,
        catalog: Option<&Catalog>,
        verb: &str,
        mut deliver: impl AsyncFnMut(Batch) -> anyhow::Result<Delivery>,
    ) -> anyhow::Result<usize> {
        let (has_orders, mut products) =
            (opened.iter().any(|(_, file)| file.format == Format::Orders), Products::default());
        if let Some(catalog) = catalog.filter(|_| has_orders) {
            catalog.for_each_described(|id, attributes| products.add(id, attributes)).await?;
        }
        let (mut all_rejected, mut categories) = (0, BTreeMap::<String, usize>::new());
        for (file, opened) in opened {
            let (format, name) = (opened.format, || file.display().to_string());
            let folder = std::path::absolute(file)?.parent().context("a file has a folder")?.canonicalize()?;
            let mut entries = opened.entries(&products).with_context(name)?;
            let (batches, mut read) = tokio::sync::mpsc::channel(2);
            tokio::task::spawn_blocking(move || {
                let next = || Some(Vec::from_iter(entries.by_ref().take(MAX_BATCH))).filter(|batch| !batch.is_empty());
                std::iter::from_fn(next).try_for_each(|batch| batches.blocking_send(batch)).is_ok()
            });
            let (mut all, mut rejected, mut overruled) = (0_usize, 0, 0);
            while let Some(entries) = read.recv().await {
                let mut batch =
                    Batch { file, folder: &folder, events: Vec::new(), listed: Vec::new(), has_gaps: false };
                let is_readable = entries.into_iter().try_for_each(|entry| entry.map(|entry| batch.add(entry, format)));
                settings.categories.apply(&mut batch.events);
                for Accepted { event, .. } in batch.events.iter().flatten() {
                    if self.dry_run {
                        println!("{}", printable(&describe(event)));
                    }
                    if let Event::ItemUpsert(ItemUpsert { id, category, attributes, .. }) = event {
                        *categories.entry(category.to_string()).or_default() += 1;
                        if has_orders {
                            products.add(id, attributes.as_ref().unwrap_or(&Default::default()));
                        }
                    }
                }
                all += batch.events.len();
                let delivery = deliver(batch).await?;
                for reject in delivery.rejects {
                    rejected += 1;
                    eprintln!("{}: {}", reject.origin, printable(&reject.reason));
                }
                for row in delivery.overruled {
                    overruled += 1;
                    if overruled <= OVERRULED_SHOWN {
                        eprintln!("{} loses to a newer event", printable(&row));
                    }
                }
                is_readable.with_context(name)?;
            }
            let accepted = all.saturating_sub(rejected + overruled);
            let verb = if self.dry_run { format!("would be {verb}") } else { verb.to_owned() };
            println!("{}: {accepted} {verb}, {rejected} rejected ({})", name(), format.name());
            if overruled > 0 {
                println!("{}: {overruled} more lose to newer events, in whole or in part. {TO_WIN}", name());
            }
            all_rejected += rejected;
        }
        if self.dry_run {
            categories.iter().for_each(|(category, count)| println!("{count:8}  {category}"));
        }
        Ok(all_rejected)
    }

    /// All are opened first, so that a mistyped name stops the command before it has done anything.
    pub fn open(&self, settings: &Settings) -> anyhow::Result<Vec<(&Path, Opened)>> {
        let options = Options { as_of: self.as_of, columns: self.columns.clone(), rules: settings.categories.clone() };
        let open = |path: &PathBuf| files::open(path, &options).with_context(|| path.display().to_string());
        let mut opened =
            self.files.iter().map(|path| Ok((path.as_path(), open(path)?))).collect::<anyhow::Result<Vec<_>>>()?;
        for (ours, theirs) in &self.columns {
            ensure!(opened.iter().any(|(_, file)| file.has_renamed(ours)), "--column: no file has a column {theirs:?}");
        }
        opened.iter_mut().for_each(|(_, file)| file.ending.is_trusted = self.whole);
        opened.sort_by_key(|(_, file)| file.format == Format::Orders);
        Ok(opened)
    }

    pub fn require_none(&self, rejected: usize, verb: &str) -> anyhow::Result<()> {
        let rest = if self.dry_run { String::new() } else { format!(" and the rest {verb}") };
        ensure!(rejected == 0, "{rejected} rejected{rest}: mend those and run it again");
        Ok(())
    }
}

impl Batch<'_> {
    fn add(&mut self, entry: Entry, format: Format) {
        match entry {
            Entry::Note(note) => eprintln!("{}", printable(&note)),
            Entry::Event(received, listed) => {
                let may_list = !matches!(format, Format::Outfits | Format::Orders);
                self.has_gaps |= may_list && received.is_err() && listed.is_none();
                self.listed.extend(listed.and_then(|id| ItemId::new(id).ok()));
                self.events.push(received);
            }
        }
    }

    /// Rewrites each photo that is a path rather than a URL.
    pub fn relocate_photos(&mut self, mut relocate: impl FnMut(&str) -> String) {
        let events = self.events.iter_mut().flatten().map(|Accepted { event, .. }| event);
        for image in events.filter_map(|event| event.image_mut()).filter(|image| !image.contains("://")) {
            // Tables made on Windows have its separators.
            *image = relocate(&image.replace('\\', "/"));
        }
    }

    pub fn rejects(self) -> Vec<Rejected> {
        self.events.into_iter().filter_map(Result::err).collect()
    }
}

fn describe(event: &Event) -> String {
    match event {
        Event::ItemUpsert(ItemUpsert { id, category, active, attributes, keep, .. }) => {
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
            let (id, category, price) = (id.as_str(), category.as_str(), price.unwrap_or_default());
            format!("{id:36} {category:14} {gender:7} {age_group:7} {state:15} {price:>9}")
        }
        Event::OutfitUpsert(outfit) => {
            format!("{:36} {}", outfit.id.as_str(), Vec::from_iter(outfit.items.iter().map(ItemId::as_str)).join(" + "))
        }
        other => serde_json::json!(other).to_string(),
    }
}
