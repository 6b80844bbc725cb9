//! The ways in for events: Kafka, HTTP requests, imported files, scheduled feeds and retried rejects. All of them end in [`store`].

pub mod body;
pub mod destination;
pub mod files;
pub mod import;
pub mod kafka;
mod listing;
pub mod publish;
mod removal;
pub mod report;
pub mod request;
pub mod retry;
pub mod schedule;
pub mod summary;

use std::time::Instant;

use goeswith_events::{Received, Rejected};
use goeswith_feeds::CategoryRules;

use crate::catalog::Catalog;
use crate::fault::Result;
use crate::telemetry::{self, heartbeat};

/// The way by which a batch came in.
#[derive(Clone, Copy)]
pub enum Source {
    Kafka,
    Http,
    Import,
    Retry,
}

impl Source {
    /// The `source` label of the metrics.
    fn label(self) -> &'static str {
        match self {
            Self::Kafka => "kafka",
            Self::Http => "http",
            Self::Import => "import",
            Self::Retry => "retry",
        }
    }
}

/// Applies the category rules to a batch, commits it and counts it. Returns its rejects, each with its index.
///
/// The sender may be told that the batch has arrived only after this. Storing a batch again is harmless.
pub async fn store(
    catalog: &Catalog,
    rules: &CategoryRules,
    source: Source,
    batch: &mut [Received],
) -> Result<Vec<(usize, Rejected)>> {
    let started = Instant::now();
    let _busy = heartbeat::busy("intake");
    rules.apply(batch);
    let rejects = catalog.apply(batch).await?;
    telemetry::stage_done("intake", started);
    match source {
        Source::Kafka | Source::Http => telemetry::events_stored(source.label(), batch.len(), &rejects),
        // The operator who started these is shown their rejects, so they are not logged or counted as news.
        Source::Import | Source::Retry => telemetry::events_stored(source.label(), batch.len() - rejects.len(), &[]),
    }
    Ok(rejects)
}
