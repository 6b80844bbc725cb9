//! Writes every item's matches to a file, whether or not the daemon runs.

mod prepare;
mod writer;

use std::path::Path;

use anyhow::Context;
use futures::{StreamExt, stream};
use goeswith_events::ItemId;

use self::writer::{FileFormat, MatchWriter};
use crate::catalog::Catalog;
use crate::config::Settings;
use crate::open::existing_catalog;
use crate::progress::Progress;
use crate::recommend::{MatchesRequest, QueryError, Recommender};
use crate::scratch::Scratch;
use crate::signal::stop_on_signal;

const PAGE_SIZE: i64 = 1000;
const CONCURRENT_QUERIES: usize = 8;

/// How many items an export wrote, and how many it left out for want of a photo.
#[derive(Default)]
pub struct Summary {
    pub written: u64,
    pub skipped: u64,
}

/// Encodes the photos that are waiting, trains if that is due, and writes up to `limit` matches for each item.
///
/// The name `out` chooses the format, and appears only once the file is whole.
pub async fn run(settings: &Settings, out: &Path, limit: u16, progress: &Progress) -> anyhow::Result<Summary> {
    let format = FileFormat::of(out)?;
    let cannot_write = || format!("cannot write {}", out.display());
    let scratch = Scratch::beside(out).with_context(cannot_write)?;
    let partial = scratch.path().join("matches");
    let catalog = existing_catalog(settings).await?;
    let holder = uuid::Uuid::new_v4().to_string();
    let private = private_index_settings(settings, scratch.path());
    let index = goeswith_index::open(&private.qdrant, &private.index_dir(), catalog.id()).await?;
    let stop = stop_on_signal()?;

    let export = async {
        let recommender = prepare::recommender(settings, &catalog, &holder, index.clone(), progress).await?;
        write_all(&catalog, &recommender, limit, MatchWriter::create(&partial, format)?, progress).await
    };
    let export_and_drop_index = async {
        let outcome = stop.run_until_cancelled(export).await;
        index.retain(&[]).await?;
        Ok(outcome)
    };
    let outcome = if cfg!(feature = "embedded") {
        export_and_drop_index.await
    } else {
        // On a server every export uses the same collections, so they take turns.
        catalog.with_lease("export", &holder, |_| export_and_drop_index).await
    };
    catalog.release(&holder).await?;
    let summary = outcome?.context("stopped, and nothing was written")??;
    std::fs::rename(partial, out).with_context(cannot_write)?;
    Ok(summary)
}

/// The settings for an index that only the export uses: in the `scratch` folder, or else on the server.
fn private_index_settings(settings: &Settings, scratch: &Path) -> Settings {
    let mut private = Settings { data_dir: scratch.to_owned(), ..Settings::default() };
    if !cfg!(feature = "embedded") {
        private.qdrant = settings.qdrant.clone();
        private.qdrant.alias += "-export";
    }
    private
}

async fn write_all(
    catalog: &Catalog,
    recommender: &Recommender,
    limit: u16,
    mut writer: MatchWriter,
    progress: &Progress,
) -> anyhow::Result<Summary> {
    let items = catalog.status().await?.items;
    progress.begin("finding matches");
    progress.add_steps((items.indexed + items.pending + items.inactive + items.failed) as u64);
    let query = |id: ItemId| {
        let request = MatchesRequest { items: vec![id.clone()], limit: Some(limit.into()), ..Default::default() };
        let recommender = recommender.clone();
        tokio::spawn(async move { (id, recommender.matches(request).await) })
    };
    let mut summary = Summary::default();
    let mut after = None;
    loop {
        let page = catalog.items_after(after.as_ref(), None, PAGE_SIZE).await?;
        let Some(last) = page.last() else { break };
        after = Some(last.id.clone());
        progress.step(page.len() as u64);
        let active = page.into_iter().filter(|item| item.active).map(|item| item.id);
        let mut replies = stream::iter(active.map(query)).buffered(CONCURRENT_QUERIES);
        while let Some(joined) = replies.next().await {
            let (id, reply) = joined?;
            if let Err(QueryError::Unusable(_)) = reply {
                summary.skipped += 1;
                continue;
            }
            writer.write(&id, &reply?.matches)?;
            summary.written += 1;
        }
    }
    writer.finish()?;
    Ok(summary)
}
