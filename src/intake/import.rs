//! Brings files into the catalog, whether or not the daemon runs, or sends them to Kafka.

use std::path::Path;
use std::time::Duration;

use anyhow::ensure;
use goeswith_feeds::CategoryRules;

use super::destination::Destination;
use super::files::{Batch, Files, OpenFiles};
use super::listing::{Listing, Listings, default_feed_name, is_pipe};
use super::removal;
use super::report::{Notice, Reporter};
use crate::catalog::Catalog;
use crate::config::Settings;
use crate::open::open_catalog;

/// Erasing waits for readers, such as a backup.
const ERASE_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Import {
    pub files: Files,
    pub destination: Destination,
    /// The feed that the files belong to. By default each is a feed of its own, named by its path.
    pub feed_name: Option<String>,
    /// Whether the files list all of their feeds' items, so that the others are to be removed.
    pub full: bool,
    /// The only feeds whose listing keeps an item from being removed. By default, all.
    pub keeping_feeds: Option<Vec<String>>,
    /// Whether to remove more than a fifth of a feed without asking.
    pub assume_yes: bool,
    pub dry_run: bool,
}

impl Import {
    /// The configured catalog, which only a dry run will not create.
    pub(super) async fn open_catalog(&self, settings: &Settings) -> anyhow::Result<Option<Catalog>> {
        if self.dry_run && Catalog::find(settings).await?.is_none() {
            return Ok(None);
        }
        Ok(Some(open_catalog(settings).await?))
    }

    /// Returns the number of rejects.
    pub async fn run(&self, settings: &Settings, reporter: &mut dyn Reporter) -> anyhow::Result<usize> {
        let Some(catalog) = self.open_catalog(settings).await? else {
            return self.run_on(None, &settings.categories, reporter).await;
        };
        let outcome = self.run_on(Some(&catalog), &settings.categories, reporter).await;
        if !self.dry_run {
            let erased = tokio::time::timeout(ERASE_TIMEOUT, catalog.erase_purged()).await;
            if !matches!(erased, Ok(Ok(()))) {
                reporter.report(Notice::EraseDeferred);
            }
        }
        catalog.close().await;
        outcome
    }

    /// As [`Self::run`], for a catalog that is open already. Without one, the files are only read.
    pub async fn run_on(
        &self,
        catalog: Option<&Catalog>,
        rules: &CategoryRules,
        reporter: &mut dyn Reporter,
    ) -> anyhow::Result<usize> {
        let mut files = self.files.open(rules)?;
        let mut listings = self.load_feeds(catalog, &mut files).await?;
        let handle = async |mut batch: Batch<'_>| {
            let feed = self.feed_of(batch.file)?;
            listings.get_mut(&feed).expect("every file has a listing").add(&batch);
            if let Some(catalog) = catalog
                && !self.dry_run
                && !is_pipe(&feed)
            {
                catalog.add_to_feed(&feed, &batch.listed).await?;
            }
            for accepted in batch.events.iter_mut().flatten() {
                accepted.imported = self.files.download_name.is_none();
            }
            Ok(self.destination.deliver(catalog, rules, batch.events, self.dry_run).await?)
        };
        let rejected = files.read(catalog, reporter, handle).await?;
        let lists_items = |listing: &Listing| listing.has_unreadable_rows || !listing.items.is_empty();
        ensure!(!self.full || listings.values().any(lists_items), "the files list no item, so nothing is removed");
        if let Some(catalog) = catalog {
            self.save_feeds(catalog, &mut listings).await?;
        }
        if self.full
            && let Some(catalog) = catalog
        {
            listings.retain(|_, listing| lists_items(listing));
            self.remove_unlisted(catalog, rules, &listings, reporter).await?;
        }
        Ok(rejected)
    }

    fn feed_of(&self, file: &Path) -> anyhow::Result<String> {
        if let Some(name) = &self.feed_name {
            return Ok(name.clone());
        }
        let feed = default_feed_name(file)?;
        ensure!(!self.full || !is_pipe(&feed), "--full: {feed} could be any feed, so name it with --feed");
        Ok(feed)
    }

    /// Starts a listing for each feed, and tells each file how its feed ended at the last import.
    async fn load_feeds(&self, catalog: Option<&Catalog>, open: &mut OpenFiles<'_>) -> anyhow::Result<Listings> {
        let mut listings = Listings::new();
        for (path, file) in &mut open.files {
            let feed = self.feed_of(path)?;
            let listing = listings.entry(feed.clone()).or_default();
            if let Some(catalog) = catalog {
                file.truncation.previous_last_row = catalog.feed_last_row(&feed).await?;
                if self.full {
                    listing.previous_count = self.destination.items_of(catalog, &feed).await?.len();
                }
            }
            file.truncation.removes_items = self.full;
            listing.truncation_checks.push(file.truncation.clone());
        }
        Ok(listings)
    }

    /// Records what the next import of these feeds is compared with.
    async fn save_feeds(&self, catalog: &Catalog, listings: &mut Listings) -> anyhow::Result<()> {
        for (feed, listing) in listings {
            if is_pipe(feed) {
                continue;
            }
            if self.feed_name.is_none() && matches!(self.destination, Destination::Catalog) {
                listing.migrate_legacy_feed(catalog, feed, self.dry_run).await?;
            }
            if !self.dry_run {
                catalog.save_feed(feed, listing.last_row()).await?;
            }
        }
        Ok(())
    }

    async fn remove_unlisted(
        &self,
        catalog: &Catalog,
        rules: &CategoryRules,
        listings: &Listings,
        reporter: &mut dyn Reporter,
    ) -> anyhow::Result<()> {
        let plans = removal::plan(catalog, self, listings, reporter).await?;
        if self.dry_run {
            for plan in &plans {
                plan.preview(reporter);
            }
            return Ok(());
        }
        if !self.assume_yes {
            for plan in &plans {
                plan.confirm_if_large(reporter)?;
            }
        }
        for plan in &plans {
            plan.execute(catalog, &self.destination, rules, reporter).await?;
        }
        Ok(())
    }
}
