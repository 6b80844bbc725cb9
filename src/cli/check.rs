use std::time::Duration;

use anyhow::{Context, ensure};
use clap::Args;

use crate::catalog::Catalog;
use crate::compute::Compute;
use crate::config::Settings;
use crate::fault::Fault;
use crate::intake::kafka;
use crate::photo::Fetcher;
use crate::vision::{self, Weights};

const PATIENCE: Duration = Duration::from_secs(15);

/// Check the settings and reach each service, changing nothing
#[derive(Args)]
pub struct Check {}

impl Check {
    pub async fn run(self, settings: &Settings) -> anyhow::Result<()> {
        let mut failures = 0;
        let mut report = |part: &str, outcome: anyhow::Result<String>| match outcome {
            Ok(finding) => println!("ok      {part}: {finding}"),
            Err(error) => {
                failures += 1;
                println!("FAILED  {part}: {error:#}");
            }
        };
        report("settings", settings.check_for_serving().map(|()| format!("would listen on {}", settings.http.listen)));
        report("data folder", data_folder(settings));
        report("device", Compute::open(settings.device).map(|compute| compute.name().to_owned()));
        report("weights", weights(settings));
        report(
            "photos",
            Fetcher::new(&settings.photos).map(|_| "the folders, hosts and credentials are valid".to_owned()),
        );
        let catalog = catalog(settings).await;
        let id = catalog.as_ref().ok().cloned();
        let finding = |id: Option<String>| if id.is_some() { "found" } else { "will be created" }.to_owned();
        report("catalog", catalog.map(finding));
        match id {
            Some(id) => report("Qdrant", qdrant(settings, &id.unwrap_or_default()).await),
            None => println!("skipped Qdrant: only the catalog knows which collections are its own"),
        }
        report("Kafka", in_time(topics(settings)).await);
        ensure!(failures == 0, "{failures} of the checks failed");
        Ok(())
    }
}

async fn in_time<T>(check: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let late = || format!("no answer within {} s: check the address and any firewall", PATIENCE.as_secs());
    tokio::time::timeout(PATIENCE, check).await.with_context(late)?
}

/// Its id, if it exists.
async fn catalog(settings: &Settings) -> anyhow::Result<Option<String>> {
    let find = async {
        match Catalog::find(settings).await {
            Err(Fault::Outage(error)) => Err(error.context("check catalog.url, and that the database is up")),
            found => Ok(found?),
        }
    };
    let id = in_time(find).await?;
    Catalog::verify(settings, u64::MAX).await?;
    Ok(id)
}

fn data_folder(settings: &Settings) -> anyhow::Result<String> {
    let folder = std::path::absolute(&settings.data_dir)?;
    let existing = folder.ancestors().find(|path| path.exists()).unwrap_or(&folder);
    tempfile::tempfile_in(existing)
        .with_context(|| format!("cannot write to {}: allow it, or set data_dir", existing.display()))?;
    Ok(folder.display().to_string())
}

fn weights(settings: &Settings) -> anyhow::Result<String> {
    Ok(match &settings.vision.weights {
        Some(path) => Weights::open(path).map(|_| path.display().to_string()).context("vision.weights")?,
        None if vision::is_cached()? => "downloaded".to_owned(),
        None => "will be downloaded at the first start (553 MB), unless vision.weights names a copy".to_owned(),
    })
}

async fn qdrant(settings: &Settings, catalog_id: &str) -> anyhow::Result<String> {
    if settings.qdrant.url.is_none() {
        crate::index::verify_embedded(settings)?;
        return Ok("embedded".to_owned());
    }
    in_time(async { Ok(crate::index::open(settings, catalog_id).await?) }).await?;
    Ok(format!("reached, and no other catalog has the alias {}", settings.qdrant.alias))
}

async fn topics(settings: &Settings) -> anyhow::Result<String> {
    let settings = settings.kafka.clone();
    if settings.brokers.is_none() {
        return Ok("not used, since kafka.brokers is not set".to_owned());
    }
    let reach = move || {
        kafka::Consumer::check(&settings)?;
        let found = kafka::topics(&settings)?;
        let describe = |topic: &str| match found.get(topic) {
            Some(partitions) => format!("{topic} has {partitions} partitions"),
            None => format!("{topic} does not exist yet or is not allowed, and will be waited for"),
        };
        Ok(Vec::from_iter(
            settings.subscriptions().into_iter().chain(settings.dead_letter_topic.as_deref()).map(describe),
        )
        .join("; "))
    };
    tokio::task::spawn_blocking(reach).await?
}
