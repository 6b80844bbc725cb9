use anyhow::ensure;
use clap::{Args, Subcommand};

use super::printable;
use crate::config::Settings;
use crate::open::existing_catalog;

/// List the feeds that have been imported, or forget one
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
}

impl Feeds {
    pub async fn run(self, settings: &Settings) -> anyhow::Result<()> {
        let catalog = existing_catalog(settings).await?;
        match self.action.unwrap_or(Action::List) {
            Action::List => {
                for (name, items) in catalog.feeds().await? {
                    println!("{items:8}  {}", printable(&name));
                }
            }
            Action::Forget { name } => {
                let items = catalog.forget_feed(&name).await?;
                ensure!(items > 0, "no feed is named {name:?}: `goeswith feeds` lists them");
                println!("Forgot that it lists {items} items.");
            }
        }
        Ok(())
    }
}
