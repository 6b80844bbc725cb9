//! What each imported feed lists, and which items `--full` may therefore remove.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Component, Path};

use jiff::Timestamp;

use crate::catalog::Catalog;
use crate::event::{Event, ItemDelete, ItemId, Received};
use crate::fault::{Fault, Result};

/// The name that a file's feed has by default: its whole path, since two folders may each have a `products.csv`.
pub fn feed_at(file: &Path) -> std::io::Result<String> {
    // Links are followed only where they must be, so that `latest/products.csv` stays one feed.
    let goes_up = file.components().any(|part| part == Component::ParentDir);
    Ok(if goes_up { file.canonicalize()? } else { std::path::absolute(file)? }.display().to_string())
}

/// A pipe's path says nothing of what comes through it.
pub fn is_anonymous(feed: &str) -> bool {
    ["/dev/std", "/dev/fd/", "/proc/"].iter().any(|start| feed.starts_with(start))
}

fn exceeds_a_fifth(part: usize, whole: usize) -> bool {
    5 * part > whole
}

/// What one feed lists in this import.
#[derive(Default)]
pub struct Listing {
    pub items: HashSet<ItemId>,
    /// How many items it had before.
    pub previous_count: usize,
    /// The feed of release 0.1 that it carries on.
    former_name: Option<String>,
    /// Whether a row that may list an item was too broken to tell which.
    pub has_gaps: bool,
    /// The time of its oldest event, so that a removal undoes nothing that came later.
    pub time: Option<Timestamp>,
}

/// By the name of their feeds.
pub type Listings = BTreeMap<String, Listing>;

impl Listing {
    pub fn add(&mut self, listed: &[ItemId], events: &[Received]) {
        self.items.extend(listed.iter().cloned());
        self.time = events.iter().flatten().map(|accepted| accepted.time).chain(self.time).min();
    }

    /// Release 0.1 knew a feed by its file's bare name. A file that lists nearly all of such a feed carries it on.
    /// Returns those of that feed's items that it does not list.
    pub async fn find_former_feed(&mut self, catalog: &Catalog, bare_name: &str) -> Result<Vec<ItemId>> {
        let mut unlisted = catalog.feed_items(bare_name).await?;
        let all = unlisted.len();
        unlisted.retain(|id| !self.items.contains(id));
        if all > 0 && !exceeds_a_fifth(unlisted.len(), all) {
            self.previous_count = self.previous_count.max(all);
            self.former_name = Some(bare_name.to_owned());
        }
        Ok(unlisted)
    }

    /// A file that does not carry on the former feed of its name takes over only what it lists.
    pub async fn take_over(&self, catalog: &Catalog, feed: &str, bare_name: &str, unlisted: &[ItemId]) -> Result<()> {
        if self.former_name.is_none() {
            return catalog.take_from_feed(bare_name, &Vec::from_iter(self.items.iter().cloned())).await;
        }
        catalog.add_to_feed(feed, unlisted).await?;
        catalog.forget_feed(bare_name).await.map(drop)
    }
}

/// The items that a feed has listed before and no longer does.
pub struct Dropped<'a> {
    pub feed: &'a str,
    pub listing: &'a Listing,
    pub to_remove: Vec<ItemId>,
    /// Those that stay, under the name of another feed that lists them.
    pub elsewhere: BTreeMap<String, Vec<ItemId>>,
}

impl<'a> Dropped<'a> {
    pub async fn find(feed: &'a str, listings: &'a Listings, catalog: &Catalog) -> Result<Self> {
        let listing = &listings[feed];
        let mut items = catalog.feed_items(feed).await?;
        if let Some(former) = &listing.former_name {
            // Only a dry run has not taken them over.
            items.extend(catalog.feed_items(former).await?);
        }
        items.retain(|id| !listing.items.contains(id));
        let mut in_other_imports = catalog.listings_of(&items).await?;
        in_other_imports
            .retain(|(_, other)| !listings.contains_key(other) && Some(other) != listing.former_name.as_ref());
        let in_other_imports: HashMap<String, String> = in_other_imports.into_iter().collect();

        let mut dropped = Self { feed, listing, to_remove: Vec::new(), elsewhere: BTreeMap::new() };
        for id in items {
            let in_this_import = listings.iter().find(|(_, other)| other.items.contains(&id)).map(|(name, _)| name);
            match in_this_import.or_else(|| in_other_imports.get(id.as_str())) {
                Some(other) => dropped.elsewhere.entry(other.clone()).or_default().push(id),
                None => dropped.to_remove.push(id),
            }
        }
        Ok(dropped)
    }

    pub fn exceeds_a_fifth(&self) -> bool {
        exceeds_a_fifth(self.to_remove.len(), self.listing.previous_count)
    }

    /// Returns how many of the removals lost to a newer event.
    pub async fn remove(&self, catalog: &Catalog) -> Result<usize> {
        let Some(time) = self.listing.time else { return Ok(self.to_remove.len()) };
        let delete = |id: &ItemId| {
            let event = Event::ItemDelete(ItemDelete { id: id.clone(), purge: false, time: None });
            event.accept(time).map(Ok).map_err(|reason| Fault::Fatal(anyhow::anyhow!(reason)))
        };
        let deletes = self.to_remove.iter().map(delete).collect::<Result<Vec<_>>>()?;
        let overruled = catalog.overruled(&deletes).await?.len();
        catalog.apply(&deletes).await?;
        catalog.take_from_feed(self.feed, &Vec::from_iter(self.elsewhere.values().flatten().cloned())).await?;
        Ok(overruled)
    }
}
