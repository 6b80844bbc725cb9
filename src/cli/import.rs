use std::collections::BTreeMap;
use std::io::{IsTerminal, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::ensure;
use clap::Args;

use super::feed::{Batch, Delivery, Feed, TO_WIN};
use super::printable;
use crate::catalog::Catalog;
use crate::config::Settings;
use crate::event::Accepted;
use crate::intake::files::Ending;
use crate::intake::listing::{Dropped, Listing, Listings, feed_at, is_anonymous};
use crate::trainer;

/// Erasing waits for readers, such as a backup.
const ERASE_PATIENCE: Duration = Duration::from_secs(30);

/// Write files into the catalog, whether or not the daemon runs
///
/// Photo paths are relative to the file, and are allowed for these rows only.
#[derive(Args, Default)]
#[command(after_help = "Examples:
  goeswith import items.csv outfits.csv
  goeswith import --dry-run products_export.csv orders_export.csv
  goeswith import --column id=SKU --column 'image=Photo URL' stock.csv
  goeswith import --full --feed shop feed-2027-01-02.xml")]
pub struct Import {
    #[command(flatten)]
    pub(super) feed: Feed,
    /// Also remove the items that this feed has listed before, once no feed lists them
    #[arg(long)]
    pub(super) full: bool,
    /// What to remember these files' items under, for --full [default: each file's path]
    #[arg(long = "feed", value_name = "NAME")]
    pub(super) name: Option<String>,
    /// With --full, do not ask before removing more than a fifth
    #[arg(long, requires = "full")]
    pub(super) yes: bool,
}

impl Import {
    pub async fn run(self, settings: &Settings) -> anyhow::Result<()> {
        if self.feed.dry_run && Catalog::find(settings).await?.is_none() {
            return self.import(settings, None).await;
        }
        let catalog = trainer::open_catalog(settings).await?;
        let outcome = self.import(settings, Some(&catalog)).await;
        if !self.feed.dry_run
            && !matches!(tokio::time::timeout(ERASE_PATIENCE, catalog.erase_purged()).await, Ok(Ok(())))
        {
            eprintln!("The bytes of purged items are left for the daemon to erase.");
        }
        catalog.close().await;
        outcome
    }

    fn feed_of(&self, file: &Path) -> anyhow::Result<String> {
        if let Some(name) = &self.name {
            return Ok(name.clone());
        }
        let feed = feed_at(file)?;
        ensure!(!self.full || !is_anonymous(&feed), "--full: {feed} could be any feed, so name it with --feed");
        Ok(feed)
    }

    pub(super) async fn import(&self, settings: &Settings, catalog: Option<&Catalog>) -> anyhow::Result<()> {
        let mut opened = self.feed.open(settings)?;
        let mut listings = Listings::new();
        let mut endings = BTreeMap::<String, Vec<Ending>>::new();
        for (file, opened) in &mut opened {
            let feed = self.feed_of(file)?;
            let mut listing = Listing::default();
            if let Some(catalog) = catalog {
                opened.ending.previous_last_row = catalog.feed_ending(&feed).await?;
                listing.previous_count = if self.full { catalog.feed_items(&feed).await?.len() } else { 0 };
            }
            opened.ending.removes_items = self.full;
            if !is_anonymous(&feed) {
                endings.entry(feed.clone()).or_default().push(opened.ending.clone());
            }
            listings.insert(feed, listing);
        }
        let deliver = async |batch: Batch<'_>| {
            let feed = self.feed_of(batch.file)?;
            let listing = listings.get_mut(&feed).expect("every file has one");
            if batch.has_gaps || !batch.listed.is_empty() {
                listing.add(&batch.listed, &batch.events);
                listing.has_gaps |= batch.has_gaps;
            }
            self.store(batch, &feed, catalog).await
        };
        let rejected = self.feed.read(opened, settings, catalog, "imported", deliver).await?;
        if let Some(catalog) = catalog {
            self.save_feeds(catalog, &mut listings, endings).await?;
        }
        if self.full {
            listings.retain(|_, listing| listing.has_gaps || !listing.items.is_empty());
            ensure!(!listings.is_empty(), "--full: the files list no item, so nothing is removed");
            if let Some(catalog) = catalog {
                self.remove_unlisted(catalog, &listings).await?;
            }
        }
        self.feed.require_none(rejected, "imported")
    }

    async fn store(&self, mut batch: Batch<'_>, feed: &str, catalog: Option<&Catalog>) -> anyhow::Result<Delivery> {
        let Some(catalog) = catalog else { return Ok(Delivery { rejects: batch.rejects(), ..Delivery::default() }) };
        let folder = batch.folder;
        batch.relocate_photos(|path| folder.join(path).to_string_lossy().into_owned());
        batch.events.iter_mut().flatten().for_each(|accepted| accepted.imported = true);
        let describe = |Accepted { origin, event, .. }: &Accepted| format!("{origin}: {}", event.id());
        let overruled = catalog.overruled(&batch.events).await?.into_iter().map(describe).collect();
        if self.feed.dry_run {
            return Ok(Delivery { rejects: batch.rejects(), overruled });
        }
        if !is_anonymous(feed) {
            catalog.add_to_feed(feed, &batch.listed).await?;
        }
        let rejects = catalog.apply(&batch.events).await?.into_iter().map(|(_, reject)| reject).collect();
        Ok(Delivery { rejects, overruled })
    }

    /// Records what the next import of these feeds is compared with.
    async fn save_feeds(
        &self,
        catalog: &Catalog,
        listings: &mut Listings,
        endings: BTreeMap<String, Vec<Ending>>,
    ) -> anyhow::Result<()> {
        for (feed, endings) in endings {
            let listing = listings.get_mut(&feed).expect("every file has one");
            let bare_name = Path::new(&feed).file_name().unwrap_or_default().to_string_lossy();
            let is_new = self.name.is_none() && !catalog.has_feed_ending(&feed).await?;
            if is_new
                && !catalog.has_feed_ending(&bare_name).await?
                && !catalog.feed_items(&bare_name).await?.is_empty()
            {
                let unlisted = listing.find_former_feed(catalog, &bare_name).await?;
                if !self.feed.dry_run {
                    listing.take_over(catalog, &feed, &bare_name, &unlisted).await?;
                }
            }
            // A feed in parts is expected to end in a line break only if all of them do.
            let last_rows: Option<Vec<_>> = endings.iter().map(|ending| ending.last_row.get()).collect();
            if !self.feed.dry_run {
                catalog.save_feed_ending(&feed, last_rows.and_then(|mut rows| rows.pop()).map(String::as_str)).await?;
            }
        }
        Ok(())
    }

    /// Every feed's removals are checked before any is made, since each relies on what the others list.
    async fn remove_unlisted(&self, catalog: &Catalog, listings: &Listings) -> anyhow::Result<()> {
        let mut others = Vec::from_iter(catalog.feeds().await?.into_iter().map(|(feed, _)| feed));
        others.retain(|other| !listings.contains_key(other));
        let mut removals = Vec::new();
        for (feed, listing) in listings {
            if listing.previous_count > 0 {
                let is_readable = !listing.has_gaps && listing.time.is_some();
                ensure!(
                    is_readable,
                    "{feed}: nothing is removed while a row is too broken to tell which item it lists"
                );
                removals.push(Dropped::find(feed, listings, catalog).await?);
            } else if !others.is_empty() {
                let way_out = format!("If it follows one of {others:?}, name that with --feed");
                eprintln!("{feed} is a new feed, so nothing is removed. {way_out}.");
            }
        }
        for dropped in removals.iter().filter(|dropped| dropped.exceeds_a_fifth() && !self.yes && !self.feed.dry_run) {
            let Dropped { feed, listing, to_remove, .. } = dropped;
            let question =
                format!("{feed} no longer lists {} of its {} items", to_remove.len(), listing.previous_count);
            ensure!(confirm(&question)?, "{question}, and none was removed: add --yes if that is right");
        }
        for dropped in removals {
            self.remove(catalog, &dropped).await?;
        }
        Ok(())
    }

    async fn remove(&self, catalog: &Catalog, dropped: &Dropped<'_>) -> anyhow::Result<()> {
        let feed = dropped.feed;
        for (other, items) in &dropped.elsewhere {
            let way_out = "If that is no longer imported, drop it with `goeswith feeds forget`";
            println!("{feed}: {} no longer listed, but kept since {other} lists them. {way_out}", items.len());
        }
        if self.feed.dry_run {
            dropped.to_remove.iter().for_each(|id| println!("{:36} would be removed", printable(id.as_str())));
            return Ok(());
        }
        let overruled = dropped.remove(catalog).await?;
        println!("{feed}: {} removed", dropped.to_remove.len() - overruled);
        if overruled > 0 {
            println!("{feed}: {overruled} more are no longer listed, but have newer events. {TO_WIN}");
        }
        Ok(())
    }
}

fn confirm(question: &str) -> std::io::Result<bool> {
    let mut answer = String::new();
    if std::io::stdin().is_terminal() {
        eprint!("{question}. Remove them? [y/N] ");
        std::io::stderr().flush()?;
        std::io::stdin().read_line(&mut answer)?;
    }
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
