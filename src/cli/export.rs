use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use clap::Args;
use futures::{StreamExt, stream};
use serde_json::json;

use super::{existing_catalog, progress_bar};
use crate::catalog::{Catalog, Library};
use crate::compute::Compute;
use crate::config::Settings;
use crate::daemon::stop_on_signal;
use crate::encoder::Encoder;
use crate::event::ItemId;
use crate::index::Index;
use crate::recommend::{Match, MatchesRequest, QueryError, Recommender};
use crate::scratch::Scratch;
use crate::trainer::Trainer;
use crate::{index, indexer};

const ITEMS_AT_ONCE: i64 = 1000;
const QUERIES_AT_ONCE: usize = 8;

/// Write every item's matches to a file, whether or not the daemon runs
///
/// It first encodes the photos that are waiting, and trains if that is due.
#[derive(Args)]
#[command(after_help = "Examples:
  goeswith export --out matches.csv
  goeswith export --limit 4 --out matches.jsonl")]
pub struct Export {
    /// A name that ends in .csv, for a row for each match, or in .jsonl, for a line for each item
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// The matches for each item, across categories
    #[arg(long, default_value = "10", value_parser = clap::value_parser!(u16).range(1..=500))]
    limit: u16,
}

impl Export {
    pub async fn run(self, settings: &Settings) -> anyhow::Result<()> {
        let is_csv = match self.out.extension().map(|end| end.to_ascii_lowercase()) {
            Some(end) if end == "csv" || end == "jsonl" => end == "csv",
            _ => bail!("--out: expected a name that ends in .csv or .jsonl"),
        };
        // The name appears only once the file is whole.
        let scratch = Scratch::beside(&self.out).with_context(|| format!("cannot write {}", self.out.display()))?;
        let (catalog, holder) = (existing_catalog(settings).await?, uuid::Uuid::new_v4().to_string());
        let partial = scratch.path().join("matches");
        let index = index::open(&own_index(settings, scratch.path()), catalog.id()).await?;
        let stop = stop_on_signal()?;
        let work = async {
            let recommender = prepare(settings, &catalog, &holder, index.clone()).await?;
            self.write(&catalog, &recommender, BufWriter::new(std::fs::File::create(&partial)?), is_csv).await
        };
        let export = async {
            let outcome = stop.run_until_cancelled(work).await;
            index.retain(&[]).await.map(|()| outcome)
        };
        let outcome = if cfg!(feature = "embedded") {
            export.await
        } else {
            // On a server every export uses the same collections, so they take turns.
            catalog.with_lease("export", &holder, |_| export).await
        };
        catalog.release(&holder).await?;
        let (written, skipped) = outcome?.context("stopped, and nothing was written")??;
        std::fs::rename(partial, &self.out).with_context(|| format!("cannot write {}", self.out.display()))?;
        println!("{}: the matches of {written} items", self.out.display());
        if skipped > 0 {
            eprintln!("Items left out for want of a photo: {skipped}. `goeswith photos` says why.");
        }
        Ok(())
    }

    /// Returns how many items were written, and how many have no photo.
    async fn write(
        &self,
        catalog: &Catalog,
        recommender: &Recommender,
        mut out: impl Write,
        is_csv: bool,
    ) -> anyhow::Result<(u64, u64)> {
        let items = catalog.status().await?.items;
        let progress =
            progress_bar("finding matches", (items.indexed + items.pending + items.inactive + items.failed) as u64);
        if is_csv {
            out.write_all(b"item,rank,match,category,score\n")?;
        }
        let (mut after, mut written, mut skipped) = (None, 0, 0);
        loop {
            let page = catalog.items_after(after.as_ref(), None, ITEMS_AT_ONCE).await?;
            let Some(last) = page.last() else { return Ok(out.flush().map(|()| (written, skipped))?) };
            after = Some(last.id.clone());
            progress.inc(page.len() as u64);
            let ask = |id: ItemId| {
                let request =
                    MatchesRequest { items: vec![id.clone()], limit: Some(self.limit.into()), ..Default::default() };
                let recommender = recommender.clone();
                tokio::spawn(async move { (id, recommender.matches(request).await) })
            };
            let shown = page.into_iter().filter(|item| item.active);
            let mut replies = stream::iter(shown.map(|item| ask(item.id))).buffered(QUERIES_AT_ONCE);
            while let Some(reply) = replies.next().await {
                match reply? {
                    (_, Err(QueryError::Unusable(_))) => skipped += 1,
                    (id, reply) if is_csv => written += write_rows(&mut out, &id, &reply?.matches).map(|()| 1)?,
                    (id, reply) => {
                        written += writeln!(out, "{}", json!({"item": id, "matches": reply?.matches})).map(|()| 1)?
                    }
                }
            }
        }
    }
}

/// The settings for an index of this command's own: in the `scratch` folder, or else on the server.
fn own_index(settings: &Settings, scratch: &Path) -> Settings {
    let mut own = Settings { data_dir: scratch.to_owned(), ..Settings::default() };
    if !cfg!(feature = "embedded") {
        own.qdrant = settings.qdrant.clone();
        own.qdrant.alias += "-export";
    }
    own
}

/// Brings the catalog up to date, and fills the `index` from it.
async fn prepare(
    settings: &Settings,
    catalog: &Catalog,
    holder: &str,
    index: Arc<dyn Index>,
) -> anyhow::Result<Recommender> {
    let compute = Compute::open(settings.device)?;
    let (library, progress) = (Library::new(catalog, &settings.vision, &compute), progress_bar("encoding photos", 0));
    let drained = async {
        while catalog.has_photo_backlog().await? {
            let (started, left) = (Instant::now(), catalog.status().await?.photo_backlog as u64);
            progress.set_length(progress.length().unwrap_or(0).max(left));
            progress.set_position(progress.length().unwrap_or(0) - left);
            // Counting reads every item, so it gets a small share of the time.
            tokio::time::sleep(Duration::from_millis(250).max(50 * started.elapsed())).await;
        }
        anyhow::Ok(())
    };
    if catalog.has_photo_backlog().await? {
        tokio::select! {
            failed = Encoder::new(settings, catalog, &library, holder)?.run() => failed?,
            drained = drained => drained?,
        }
    }
    let trainer = Trainer::new(settings, &compute, catalog, holder, progress.clone())?;
    if settings.training.automatic && trainer.reason_to_train().await?.is_some() {
        trainer.train_now().await?;
    }
    progress.set_message("indexing");
    let lineup = catalog.lineup().await?;
    let model = lineup.next.unwrap_or(lineup.live);
    indexer::fill(catalog, &library, &*index, model).await?;
    Ok(Recommender::new(catalog, index, &library, &settings.http.attributes)?.pinned_to(model))
}

fn write_rows(out: &mut impl Write, item: &ItemId, matches: &[Match]) -> anyhow::Result<()> {
    let mut table = csv::Writer::from_writer(Vec::new());
    for (rank, Match { id, category, score, .. }) in (1..).zip(matches) {
        let [item, id, category] = [item.as_str(), id.as_str(), category.as_str()].map(as_text);
        table.write_record([item, format!("{rank}"), id, category, format!("{score:.4}")])?;
    }
    Ok(out.write_all(&table.into_inner()?)?)
}

/// A spreadsheet runs a cell that begins like a formula, unless an apostrophe comes first. One that splits
/// at semicolons would see a new cell after each.
fn as_text(cell: &str) -> String {
    let defuse = |part: &str| {
        let is_formula = part.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@']);
        if is_formula { format!("'{part}") } else { part.to_owned() }
    };
    Vec::from_iter(cell.split(';').map(defuse)).join(";")
}
