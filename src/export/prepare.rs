//! Does once what the daemon's loops do all the time: encode, train, index.

use std::sync::Arc;
use std::time::{Duration, Instant};

use goeswith_index::Index;
use goeswith_vision::Compute;

use crate::catalog::Catalog;
use crate::config::Settings;
use crate::encoder::Encoder;
use crate::indexer;
use crate::inference::Inference;
use crate::progress::Progress;
use crate::recommend::Recommender;
use crate::trainer::Trainer;

/// Brings the catalog up to date, fills the `index` from it, and returns a recommender over that.
pub async fn recommender(
    settings: &Settings,
    catalog: &Catalog,
    holder: &str,
    index: Arc<dyn Index>,
    progress: &Progress,
) -> anyhow::Result<Recommender> {
    let compute = Compute::open(settings.device)?;
    let inference = Inference::new(catalog, &settings.vision, &compute);

    progress.begin("encoding photos");
    if inference.is_backfilling().await? {
        tokio::select! {
            failed = Encoder::new(settings, catalog, &inference, holder)?.run() => failed?,
            done = wait_for_empty_backlog(catalog, &inference, progress) => done?,
        }
    }

    let trainer = Trainer::new(settings, catalog, &inference, holder, progress.clone())?;
    if settings.training.automatic && trainer.reason_to_train().await?.is_some() {
        trainer.train_now().await?;
    }

    progress.begin("indexing");
    let meta = catalog.meta().await?;
    let model = meta.next_or_live();
    let reached = indexer::fill(catalog, &inference, &*index, model).await?;
    Ok(Recommender::new(catalog, index, &inference, settings)?.pinned_to(model, reached))
}

async fn wait_for_empty_backlog(catalog: &Catalog, inference: &Inference, progress: &Progress) -> anyhow::Result<()> {
    let mut previous = 0_u64;
    loop {
        if !inference.is_backfilling().await? {
            // The encoder would queue these next, too late for the export.
            catalog.guess_again_if_due().await?;
            if !inference.is_backfilling().await? {
                return Ok(());
            }
        }
        let started = Instant::now();
        let backlog = catalog.status().await?.photo_backlog as u64;
        progress.add_steps(backlog.saturating_sub(previous));
        progress.step(previous.saturating_sub(backlog));
        previous = backlog;
        // Counting reads every item, so it gets a small share of the time.
        tokio::time::sleep(Duration::from_millis(250).max(50 * started.elapsed())).await;
    }
}
