use anyhow::{Context, bail};
use clap::Args;
use goeswith_vision::Compute;

use super::models;
use super::progress::TerminalProgress;
use crate::check::existing_catalog;
use crate::config::Settings;
use crate::daemon::stop_on_signal;
use crate::inference::Inference;
use crate::trainer::Trainer;

/// Train a model now, in this process
///
/// If it passes the gate, the daemon builds its index and makes it live.
#[derive(Args)]
pub struct Train {
    /// Print the model's report as JSON
    #[arg(long)]
    json: bool,
}

impl Train {
    pub async fn run(self, settings: &Settings) -> anyhow::Result<()> {
        let catalog = existing_catalog(settings).await?;
        let holder = uuid::Uuid::new_v4().to_string();
        let bar = TerminalProgress::started();
        let inference = Inference::new(&catalog, &settings.vision, &Compute::open(settings.device)?);
        let trainer = Trainer::new(settings, &catalog, &inference, &holder, bar.handle())?;
        let trained = stop_on_signal()?.run_until_cancelled(trainer.train_now()).await;
        bar.clear();
        catalog.release(&holder).await?;
        let number = trained.context("stopped, and nothing was stored")??;
        let model = models::show(&catalog, number, self.json).await?;
        if let Some(reason) = model.reason {
            bail!("model {number} was refused: {reason}");
        }
        Ok(())
    }
}
