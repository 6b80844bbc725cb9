use anyhow::{Context, bail};
use clap::Args;

use super::models;
use super::progress::TerminalProgress;
use crate::config::Settings;
use crate::open::existing_catalog;
use crate::signal::stop_on_signal;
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
        let bar = TerminalProgress::started();
        let trained = Trainer::standalone(settings, &catalog, bar.handle())?.train_until(&stop_on_signal()?).await;
        bar.clear();
        let number = trained?.context("stopped, and nothing was stored")?;
        let model = models::show(&catalog, number, self.json).await?;
        if let Some(reason) = model.reason {
            bail!("model {number} was refused: {reason}");
        }
        Ok(())
    }
}
