//! Sends the events in files to Kafka.

use anyhow::Context;

use super::destination::Destination;
use super::import::Import;
use super::kafka::Producer;
use super::report::{Notice, Reporter};
use crate::config::{KafkaSettings, Settings};

/// Runs the `import` with Kafka as its destination, and returns the number of rejects.
pub async fn run(import: Import, settings: &Settings, reporter: &mut dyn Reporter) -> anyhow::Result<usize> {
    let producer = if import.dry_run { None } else { Some(producer(&settings.kafka)?.into()) };
    let import = Import { destination: Destination::Kafka(producer), ..import };
    let catalog = match import.open_catalog(settings).await {
        Ok(catalog) => catalog,
        Err(error) if import.full => return Err(error.context("--full needs a catalog, to know what the feed listed")),
        Err(error) => {
            reporter.report(Notice::Note(&format!("A later --full will not know of these items: {error:#}")));
            None
        }
    };
    let outcome = import.run_on(catalog.as_ref(), &settings.categories, reporter).await;
    if let Some(catalog) = catalog {
        catalog.close().await;
    }
    outcome
}

/// For the first topic that has no mapping. One that has is the shop's own, in its own format.
fn producer(settings: &KafkaSettings) -> anyhow::Result<Producer> {
    let topic = settings.topics.iter().find(|topic| settings.mapping(topic).is_none());
    let topic = topic.context("kafka.topics has none for goeswith's own events")?;
    Ok(Producer::new(settings, topic)?)
}
