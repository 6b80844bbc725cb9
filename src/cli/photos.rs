use clap::{Args, Subcommand};
use serde_json::json;

use super::printable;
use crate::catalog::PhotoFailure;
use crate::config::Settings;
use crate::open::existing_catalog;

/// List or retry the photos whose last attempt failed
#[derive(Args)]
pub struct Photos {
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
    /// List them by item id (the default)
    List,
    /// Fetch them all again now
    Retry,
}

impl Photos {
    pub async fn run(self, settings: &Settings) -> anyhow::Result<()> {
        let catalog = existing_catalog(settings).await?;
        if let Some(Action::Retry) = self.action {
            println!("{} queued", catalog.retry_photos(None).await?);
            return Ok(());
        }
        for failure in catalog.photo_failures(None, self.limit.into()).await? {
            let PhotoFailure { id, cause, reason, .. } = &failure;
            let line =
                if self.json { json!(failure).to_string() } else { printable(&format!("{id}  {cause}: {reason}")) };
            println!("{line}");
        }
        Ok(())
    }
}
