//! What a full import removes: the items that a feed has listed before, and that no feed lists now.

use std::collections::{BTreeMap, HashMap};

use anyhow::{anyhow, bail, ensure};
use goeswith_events::{Event, ItemDelete, ItemId};
use goeswith_feeds::CategoryRules;
use jiff::Timestamp;

use super::destination::Destination;
use super::import::Import;
use super::listing::{Listings, exceeds_a_fifth};
use super::report::{Notice, Reporter};
use crate::catalog::Catalog;
use crate::fault::{Fault, Result};

/// The removals for one feed.
pub struct RemovalPlan<'a> {
    feed: &'a str,
    previous_count: usize,
    /// The time that the deletions are given.
    time: Timestamp,
    to_remove: Vec<ItemId>,
    /// The items that it no longer lists but that stay, by the name of another feed that lists them.
    kept_by: BTreeMap<String, Vec<ItemId>>,
}

/// Plans for every feed before anything is removed, since each plan relies on what the other feeds list.
pub async fn plan<'a>(
    catalog: &Catalog,
    import: &Import,
    listings: &'a Listings,
    reporter: &mut dyn Reporter,
) -> anyhow::Result<Vec<RemovalPlan<'a>>> {
    let mut others = Vec::from_iter(catalog.feeds().await?.into_iter().map(|(feed, _)| feed));
    others.retain(|other| !listings.contains_key(other));
    let mut plans = Vec::new();
    for (feed, listing) in listings {
        if listing.previous_count == 0 {
            if !others.is_empty() {
                reporter.report(Notice::NewFeed { feed, others: &others });
            }
            continue;
        }
        match listing.time {
            Some(time) if !listing.has_unreadable_rows => {
                plans.push(RemovalPlan::new(catalog, import, feed, time, listings).await?);
            }
            _ => bail!("{feed}: nothing is removed while a row is too broken to tell which item it lists"),
        }
    }
    Ok(plans)
}

impl<'a> RemovalPlan<'a> {
    async fn new(
        catalog: &Catalog,
        import: &Import,
        feed: &'a str,
        time: Timestamp,
        listings: &Listings,
    ) -> Result<Self> {
        let listing = &listings[feed];
        let mut unlisted = import.destination.items_of(catalog, feed).await?;
        if let Some(legacy_name) = &listing.legacy_name {
            // A dry run has left them under that name.
            unlisted.extend(catalog.feed_items(legacy_name).await?);
        }
        unlisted.retain(|id| !listing.items.contains(id));

        let mut in_other_imports = HashMap::new();
        for (item, other) in catalog.listings_of(&unlisted).await? {
            let may_keep = import.keeping_feeds.as_ref().is_none_or(|feeds| feeds.contains(&other));
            if may_keep && !listings.contains_key(&other) && Some(&other) != listing.legacy_name.as_ref() {
                in_other_imports.insert(item, other);
            }
        }
        let mut to_remove = Vec::new();
        let mut kept_by = BTreeMap::<String, Vec<ItemId>>::new();
        for id in unlisted {
            let in_this_import = listings.iter().find(|(_, other)| other.items.contains(&id)).map(|(name, _)| name);
            match in_this_import.or(in_other_imports.get(id.as_str())) {
                Some(other) => kept_by.entry(other.clone()).or_default().push(id),
                None => to_remove.push(id),
            }
        }
        Ok(Self { feed, previous_count: listing.previous_count, time, to_remove, kept_by })
    }

    /// Fails if the plan removes more than a fifth of the feed, unless the operator agrees.
    pub fn confirm_if_large(&self, reporter: &mut dyn Reporter) -> anyhow::Result<()> {
        let Self { feed, previous_count, to_remove, .. } = self;
        if !exceeds_a_fifth(to_remove.len(), *previous_count) {
            return Ok(());
        }
        let question = format!("{feed} no longer lists {} of its {previous_count} items", to_remove.len());
        ensure!(reporter.confirm_removal(&question)?, "{question}, and none was removed: add --yes if that is right");
        Ok(())
    }

    /// Reports what [`Self::execute`] would do.
    pub fn preview(&self, reporter: &mut dyn Reporter) {
        self.report_kept(reporter);
        for id in &self.to_remove {
            reporter.report(Notice::WouldRemove(id));
        }
    }

    pub async fn execute(
        &self,
        catalog: &Catalog,
        destination: &Destination,
        rules: &CategoryRules,
        reporter: &mut dyn Reporter,
    ) -> Result<()> {
        self.report_kept(reporter);
        let mut deletes = Vec::new();
        for id in &self.to_remove {
            let delete = Event::ItemDelete(ItemDelete { id: id.clone(), purge: false, time: None });
            deletes.push(Ok(delete.accept(self.time).map_err(|reason| Fault::Fatal(anyhow!(reason)))?));
        }
        let overruled = destination.deliver(Some(catalog), rules, deletes, false).await?.overruled.len();
        destination.forget(catalog, self.feed, &self.to_remove).await?;
        catalog.remove_from_feed(self.feed, &Vec::from_iter(self.kept_by.values().flatten().cloned())).await?;
        reporter.report(Notice::Removed { feed: self.feed, removed: self.to_remove.len() - overruled, overruled });
        Ok(())
    }

    fn report_kept(&self, reporter: &mut dyn Reporter) {
        for (other, items) in &self.kept_by {
            reporter.report(Notice::KeptByOtherFeed { feed: self.feed, other, count: items.len() });
        }
    }
}
