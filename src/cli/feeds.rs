use std::collections::BTreeMap;

use anyhow::ensure;
use clap::{Args, Subcommand};

use super::printable;
use super::printer::Printer;
use crate::config::Settings;
use crate::intake::schedule::{Overrides, ScheduledFeed};
use crate::open::{existing_catalog, open_catalog};

/// List the feeds, fetch a scheduled one now, or forget one
#[derive(Args)]
pub struct Feeds {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// List them, each with its number of items (the default)
    List,
    /// Forget what a feed lists, so that it no longer keeps `import --full` from removing items. It removes none itself
    Forget { name: String },
    /// Fetch and import one of the feeds in the settings now
    Fetch {
        name: String,
        /// Do not ask before removing more than a fifth
        #[arg(long)]
        yes: bool,
        /// Take the feed as whole, even if it seems to be cut off
        #[arg(long)]
        whole: bool,
        /// Show what the feed holds, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
}

impl Feeds {
    pub async fn run(self, settings: &Settings) -> anyhow::Result<()> {
        match self.action.unwrap_or(Action::List) {
            Action::List => list(settings).await?,
            Action::Fetch { name, yes, whole, dry_run } => {
                let feed = ScheduledFeed::new(&name, settings)?;
                let overrides = Overrides { even_if_unchanged: true, assume_yes: yes, assume_whole: whole, dry_run };
                let mut printer = Printer::new("imported", dry_run);
                let rejected = feed.refresh(&open_catalog(settings).await?, overrides, &mut printer).await?;
                printer.fail_if_rejected(rejected)?;
            }
            Action::Forget { name } => {
                let items = existing_catalog(settings).await?.forget_feed(&name).await?;
                ensure!(items > 0, "no feed is named {name:?}: `goeswith feeds` lists them");
                println!("Forgot that it lists {items} items.");
            }
        }
        Ok(())
    }
}

async fn list(settings: &Settings) -> anyhow::Result<()> {
    let catalog = existing_catalog(settings).await?;
    let mut feeds = BTreeMap::from_iter(settings.feeds.keys().map(|name| (name.clone(), 0)));
    feeds.extend(catalog.feeds().await?);
    for (name, items) in feeds {
        let state = catalog.feed_state(&name).await?;
        let fetched = state.succeeded.map(|time| format!("  (fetched {time:.0})")).unwrap_or_default();
        let problem = state.problem.map(|problem| format!("  FAILING: {problem}")).unwrap_or_default();
        println!("{items:8}  {}", printable(&format!("{name}{fetched}{problem}")));
    }
    Ok(())
}
