use std::time::{Duration, Instant};

use clap::Args;
use indicatif::HumanDuration;
use serde_json::json;

use crate::catalog::{self, ItemCounts};
use crate::check::existing_catalog;
use crate::config::Settings;

/// Long enough to see a few batches end on a slow CPU.
const SAMPLE_TIME: Duration = Duration::from_secs(5);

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
        let mut status = catalog.status().await?;
        let mut rate = 0.0;
        if status.items.pending > 0 {
            let started = Instant::now();
            let before = status.items.pending;
            tokio::time::sleep(SAMPLE_TIME).await;
            status = catalog.status().await?;
            rate = (before - status.items.pending) as f64 / started.elapsed().as_secs_f64();
        }
        let catalog::Status { items, outfits, rejected, photo_backlog, index_lag, meta } = status;
        let seconds_left =
            if items.pending == 0 { Some(0.0) } else { (rate > 0.0).then(|| items.pending as f64 / rate) };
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
