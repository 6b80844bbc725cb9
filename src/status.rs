//! How far the work has come, and how fast it is going.

use std::time::{Duration, Instant};

use crate::catalog::{Catalog, Status};
use crate::fault::Result;

/// Long enough to see a few batches end on a slow CPU.
const SAMPLE_TIME: Duration = Duration::from_secs(5);

pub struct Estimate {
    pub status: Status,
    pub items_per_second: f64,
    /// `None` if the backlog is not shrinking.
    pub seconds_left: Option<f64>,
}

/// It watches the catalog for a few seconds if any item is pending.
pub async fn estimate(catalog: &Catalog) -> Result<Estimate> {
    let before = catalog.status().await?;
    if before.items.pending == 0 {
        return Ok(Estimate { status: before, items_per_second: 0.0, seconds_left: Some(0.0) });
    }
    let started = Instant::now();
    tokio::time::sleep(SAMPLE_TIME).await;
    let status = catalog.status().await?;
    let items_per_second = (before.items.pending - status.items.pending) as f64 / started.elapsed().as_secs_f64();
    let seconds_left = (items_per_second > 0.0).then(|| status.items.pending as f64 / items_per_second);
    Ok(Estimate { status, items_per_second, seconds_left })
}
