//! Checks the settings and reaches each service, changing nothing.

use std::time::Duration;

use anyhow::Context;
use goeswith_vision::Compute;

use crate::catalog::Catalog;
use crate::config::{KafkaSettings, Settings};
use crate::fault::Fault;
use crate::inference::describe_weights;
use crate::intake::kafka;
use crate::photo::Fetcher;

const TIMEOUT: Duration = Duration::from_secs(15);

/// The result of checking one part.
pub enum Outcome {
    /// With what was found.
    Passed(String),
    Failed(anyhow::Error),
    /// With the reason.
    Skipped(&'static str),
}

impl From<anyhow::Result<String>> for Outcome {
    fn from(result: anyhow::Result<String>) -> Self {
        result.map_or_else(Self::Failed, Self::Passed)
    }
}

/// Calls `report` with each part's name and outcome, as soon as that is known.
pub async fn run(settings: &Settings, mut report: impl FnMut(&'static str, Outcome)) {
    report("settings", serving(settings).into());
    report("data folder", data_folder(settings).into());
    report("device", device(settings).into());
    report("weights", describe_weights(&settings.vision).into());
    report("photos", photos(settings).into());
    match catalog_id(settings).await {
        Ok(id) => {
            report("catalog", Outcome::Passed(if id.is_some() { "found" } else { "will be created" }.to_owned()));
            report("Qdrant", qdrant(settings, &id.unwrap_or_default()).await.into());
        }
        Err(error) => {
            report("catalog", Outcome::Failed(error));
            report("Qdrant", Outcome::Skipped("only the catalog knows which collections are its own"));
        }
    }
    report("Kafka", with_timeout(kafka(&settings.kafka)).await.into());
    if settings.kafka.schema_registry.url.is_some() {
        report("schema registry", with_timeout(registry(&settings.kafka)).await.into());
    }
}

async fn with_timeout<T>(check: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let late = || format!("no answer within {} s: check the address and any firewall", TIMEOUT.as_secs());
    tokio::time::timeout(TIMEOUT, check).await.with_context(late)?
}

fn serving(settings: &Settings) -> anyhow::Result<String> {
    settings.check_for_serving()?;
    Ok(format!("would listen on {}", settings.http.listen))
}

fn data_folder(settings: &Settings) -> anyhow::Result<String> {
    let folder = std::path::absolute(&settings.data_dir)?;
    let existing = folder.ancestors().find(|path| path.exists()).unwrap_or(&folder);
    tempfile::tempfile_in(existing)
        .with_context(|| format!("cannot write to {}: allow it, or set data_dir", existing.display()))?;
    Ok(folder.display().to_string())
}

fn device(settings: &Settings) -> anyhow::Result<String> {
    Ok(Compute::open(settings.device)?.name().to_owned())
}

fn photos(settings: &Settings) -> anyhow::Result<String> {
    Fetcher::new(&settings.photos)?;
    Ok("the folders, hosts and credentials are valid".to_owned())
}

/// `None` if there is no catalog yet.
async fn catalog_id(settings: &Settings) -> anyhow::Result<Option<String>> {
    let find = async {
        match Catalog::find(settings).await {
            Err(Fault::Outage(error)) => Err(error.context("check catalog.url, and that the database is up")),
            found => Ok(found?),
        }
    };
    let id = with_timeout(find).await?;
    Catalog::verify(settings, u64::MAX).await?;
    Ok(id)
}

async fn qdrant(settings: &Settings, catalog_id: &str) -> anyhow::Result<String> {
    let folder = settings.index_dir();
    if settings.qdrant.url.is_none() {
        goeswith_index::verify_embedded(&folder)?;
        return Ok("embedded".to_owned());
    }
    with_timeout(async { Ok(goeswith_index::open(&settings.qdrant, &folder, catalog_id).await?) }).await?;
    Ok(format!("reached, and no other catalog has the alias {}", settings.qdrant.alias))
}

async fn kafka(settings: &KafkaSettings) -> anyhow::Result<String> {
    if settings.brokers.is_none() {
        return Ok("not used, since kafka.brokers is not set".to_owned());
    }
    let settings = settings.clone();
    tokio::task::spawn_blocking(move || describe_topics(&settings)).await?
}

async fn registry(settings: &KafkaSettings) -> anyhow::Result<String> {
    kafka::Registry::new(&settings.schema_registry)?.context("it has no URL")?.check().await?;
    Ok("reached".to_owned())
}

fn describe_topics(settings: &KafkaSettings) -> anyhow::Result<String> {
    kafka::Consumer::check(settings)?;
    let found = kafka::topics(settings)?;
    let describe = |topic: &str| match found.get(topic) {
        Some(partitions) => format!("{topic} has {partitions} partitions"),
        None => format!("{topic} does not exist yet or is not allowed, and will be waited for"),
    };
    let topics = settings.subscriptions().into_iter().chain(settings.dead_letter_topic.as_deref());
    Ok(Vec::from_iter(topics.map(describe)).join("; "))
}
