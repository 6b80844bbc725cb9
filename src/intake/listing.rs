//! Feeds, and what each lists. A feed is a file that is imported again and again, under one name.

use std::collections::{BTreeMap, HashSet};
use std::path::{Component, Path};

use goeswith_events::ItemId;
use goeswith_feeds::TruncationCheck;
use jiff::Timestamp;

use super::files::Batch;
use crate::catalog::Catalog;
use crate::fault::Result;

/// A feed's default name is its file's whole path, since two folders may each have a `products.csv`.
pub fn default_feed_name(file: &Path) -> std::io::Result<String> {
    // Links are followed only where they must be, so that `latest/products.csv` stays one feed.
    let goes_up = file.components().any(|part| part == Component::ParentDir);
    let path = if goes_up { file.canonicalize()? } else { std::path::absolute(file)? };
    Ok(path.display().to_string())
}

/// A pipe's path says nothing of what comes through it, so nothing is remembered under it.
pub fn is_pipe(feed: &str) -> bool {
    ["/dev/std", "/dev/fd/", "/proc/"].iter().any(|start| feed.starts_with(start))
}

pub fn exceeds_a_fifth(part: usize, whole: usize) -> bool {
    5 * part > whole
}

/// What one feed lists in this import.
#[derive(Default)]
pub struct Listing {
    pub items: HashSet<ItemId>,
    /// How many items it had before.
    pub previous_count: usize,
    /// The name that release 0.1 knew this feed by.
    pub legacy_name: Option<String>,
    /// Whether a row that may list an item was too broken to tell which.
    pub has_unreadable_rows: bool,
    /// The time of its oldest event, so that a removal undoes nothing that came later.
    pub time: Option<Timestamp>,
    /// One for each of its files.
    pub truncation_checks: Vec<TruncationCheck>,
}

/// By the name of their feeds.
pub type Listings = BTreeMap<String, Listing>;

impl Listing {
    pub fn add(&mut self, batch: &Batch) {
        if batch.listed.is_empty() && !batch.has_unreadable_rows {
            return;
        }
        self.items.extend(batch.listed.iter().cloned());
        self.time = batch.events.iter().flatten().map(|accepted| accepted.time).chain(self.time).min();
        self.has_unreadable_rows |= batch.has_unreadable_rows;
    }

    /// The hash of the last row, for the next import to compare.
    ///
    /// `None` unless each of the feed's files ended in a line break.
    pub fn last_row(&self) -> Option<&str> {
        let mut last_row = None;
        for check in &self.truncation_checks {
            last_row = Some(check.last_row.get()?.as_str());
        }
        last_row
    }

    /// Release 0.1 named a feed by its file name alone. This moves the items of such a feed over to `feed`.
    ///
    /// A file that lists at least four fifths of them is the same feed, and takes over all. Any other takes only those
    /// that it lists.
    pub async fn migrate_legacy_feed(&mut self, catalog: &Catalog, feed: &str, dry_run: bool) -> Result<()> {
        let legacy_name = Path::new(feed).file_name().unwrap_or_default().to_string_lossy();
        if catalog.is_feed_saved(feed).await? || catalog.is_feed_saved(&legacy_name).await? {
            return Ok(());
        }
        let mut unlisted = catalog.feed_items(&legacy_name).await?;
        let legacy_count = unlisted.len();
        if legacy_count == 0 {
            return Ok(());
        }
        unlisted.retain(|id| !self.items.contains(id));
        let is_same_feed = !exceeds_a_fifth(unlisted.len(), legacy_count);
        if is_same_feed {
            self.previous_count = self.previous_count.max(legacy_count);
            self.legacy_name = Some(legacy_name.to_string());
        }
        if dry_run {
            return Ok(());
        }
        if !is_same_feed {
            catalog.remove_from_feed(&legacy_name, &Vec::from_iter(self.items.iter().cloned())).await?;
            return catalog.forget_gone_items(&legacy_name).await;
        }
        catalog.add_to_feed(feed, &unlisted).await?;
        catalog.forget_feed(&legacy_name).await?;
        Ok(())
    }
}
