use std::time::Duration;

use clap::Args;
use indicatif::HumanDuration;
use serde_json::json;

use crate::catalog::{self, ItemCounts};
use crate::config::Settings;
use crate::open::existing_catalog;
use crate::status::{Estimate, estimate};

/// Show how far the work has come, and the time left
#[derive(Args)]
pub struct Status {
    /// Print JSON instead of text
    #[arg(long)]
    json: bool,
}

impl Status {
    pub async fn run(self, settings: &Settings) -> anyhow::Result<()> {
        let catalog = existing_catalog(settings).await?;
        let Estimate { status, items_per_second: rate, seconds_left } = estimate(&catalog).await?;
        let catalog::Status { items, outfits, rejected, photo_backlog, index_lag, meta } = status;
        if self.json {
            let model = json!({"active": meta.live, "training": meta.is_training()});
            let status = json!({"items": items, "outfits": outfits, "rejected": rejected, "photo_backlog": photo_backlog,
                                "index_lag": index_lag, "model": model, "seconds_left": seconds_left});
            println!("{status:#}");
            return Ok(());
        }
        let ItemCounts { indexed, pending, inactive, failed } = items;
        println!("Items:    {indexed} indexed, {pending} pending, {inactive} inactive, {failed} failed");
        println!("Outfits:  {outfits}\nRejects:  {rejected}");
        println!("Model:    {}{}", meta.live, if meta.is_training() { ", and the next is on its way" } else { "" });
        match seconds_left {
            _ if pending == 0 => println!("Progress: up to date"),
            Some(seconds) => println!(
                "Progress: {rate:.0} items a second, about {} left",
                HumanDuration(Duration::from_secs_f64(seconds))
            ),
            None => println!(
                "Progress: the backlog is not shrinking. Is the daemon running? `goeswith photos` lists failing photos"
            ),
        }
        Ok(())
    }
}
