use clap::{Args, Subcommand};
use serde_json::json;

use super::printable;
use crate::catalog::RejectRecord;
use crate::config::Settings;
use crate::intake::retry::{self, Retried};
use crate::open::existing_catalog;

/// List, retry or forget rejected events
#[derive(Args)]
pub struct Rejects {
    #[command(subcommand)]
    action: Option<Action>,
    /// The most to list
    #[arg(long, global = true, default_value_t = 100)]
    limit: u32,
    /// List them as JSON Lines
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Action {
    /// List them, newest first (the default)
    List,
    /// Try each again, at the time that it came with
    Retry,
    /// Forget them all
    Clear,
}

impl Rejects {
    pub async fn run(self, settings: &Settings) -> anyhow::Result<()> {
        let catalog = existing_catalog(settings).await?;
        match self.action.unwrap_or(Action::List) {
            Action::List => {
                for reject in catalog.rejects(i64::MAX, self.limit.into()).await? {
                    let RejectRecord { received, origin, reason, .. } = &reject;
                    let line = if self.json {
                        json!(reject).to_string()
                    } else {
                        printable(&format!("{received:.0}  {origin}: {reason}"))
                    };
                    println!("{line}");
                }
            }
            Action::Retry => {
                let Retried { accepted, still_rejected } = retry::rejects(&catalog, settings).await?;
                println!("{accepted} accepted, {still_rejected} still rejected");
            }
            Action::Clear => println!("{} forgotten", catalog.forget_rejects_up_to(i64::MAX).await?),
        }
        Ok(())
    }
}
