//! The demo: draws a small shop, imports it into a daemon of its own, trains on it, and keeps serving.

mod draw;
mod shop;

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use axum::response::Html;
use axum::routing::get;
use goeswith_events::{ItemId, ModelNumber};
use tokio::net::TcpListener;

use crate::catalog::{Catalog, Status};
use crate::config::{Settings, TrainingSettings};
use crate::daemon::Daemon;
use crate::inference::download_weights;
use crate::intake::files::Files;
use crate::intake::import::Import;
use crate::intake::report::Reporter;
use crate::progress::Progress;
use crate::recommend::{Match, MatchesRequest, Recommender};
use crate::signal::stop_on_signal;
use crate::trainer::ModelSummary;

const ANY_LOCAL_PORT: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 0);

pub struct Demo {
    /// By default a temporary folder, which is removed at the end.
    pub data_dir: Option<PathBuf>,
    pub listen: Option<SocketAddr>,
}

/// What the demo has just done. They come in this order.
pub enum Step<'a> {
    /// `rule` says what the shop's outfits have in common.
    Drawn {
        folder: &'a Path,
        rule: &'static str,
    },
    Encoded {
        photos: u64,
    },
    Trained(&'a ModelSummary),
    /// The matches of an item that is in no outfit.
    Matched {
        item: &'a str,
        matches: &'a [Match],
    },
    /// `example` is the id of an item to try.
    Serving {
        address: SocketAddr,
        product_page: SocketAddr,
        example: &'a str,
    },
}

impl Demo {
    /// Serves until a signal stops it.
    pub async fn run(
        self,
        configured: Settings,
        progress: &Progress,
        import_reporter: &mut dyn Reporter,
        mut report: impl FnMut(Step<'_>),
    ) -> anyhow::Result<()> {
        let temporary = tempfile::Builder::new().prefix("goeswith-demo-").tempdir()?;
        // On a port of its own, so that the widget calls the storefront from another site, as it would for a shop.
        let site = TcpListener::bind(ANY_LOCAL_PORT).await?;
        let product_page = site.local_addr()?;
        let mut settings = self.settings(configured, temporary.path());
        settings.storefront.listen = Some(ANY_LOCAL_PORT);
        settings.storefront.origins = vec![format!("http://{product_page}")];
        settings.check_for_serving()?;
        let folder = settings.data_dir.join("demo-shop");
        let has_real_catalog = settings.data_dir.join(Catalog::SQLITE_FILE).exists() && !folder.exists();
        ensure!(!has_real_catalog, "{} holds a catalog already: leave out --data-dir", settings.data_dir.display());

        let paths = shop::write(&folder).with_context(|| format!("cannot write to {}", folder.display()))?;
        report(Step::Drawn { folder: &folder, rule: shop::RULE });
        download_weights(&settings.vision).await?;

        let stop = stop_on_signal()?;
        progress.begin("starting");
        let daemon = Daemon::start(&settings, &stop, progress.clone()).await?;
        let address = daemon.address;
        let storefront = daemon.storefront_address.expect("it has been set");
        let catalog = daemon.operations.catalog.clone();
        let recommender = daemon.operations.recommender.clone().expect("the default roles have the API");
        let tour = async {
            let import = Import { files: Files { paths, ..Files::default() }, ..Import::default() };
            let rejected = import.run_on(Some(&catalog), &settings.categories, import_reporter).await?;
            ensure!(rejected == 0, "{rejected} of the demo's own events were rejected");
            report(Step::Encoded { photos: wait_for_photos(&catalog, progress).await? });
            report(Step::Trained(&train(&catalog).await?));
            for item in shop::EXAMPLES {
                report(Step::Matched { item, matches: &matches(&recommender, item).await? });
            }
            report(Step::Serving { address, product_page, example: shop::EXAMPLES[0] });
            serve_product_page(site, storefront).await
        };
        tokio::select! {
            stopped = daemon.wait() => stopped,
            failed = tour => failed,
        }
    }

    /// Made-up items must never reach a real catalog, broker or Qdrant, so little is taken from the `configured` ones.
    fn settings(self, configured: Settings, default_data_dir: &Path) -> Settings {
        let mut settings = Settings {
            data_dir: self.data_dir.unwrap_or_else(|| default_data_dir.to_owned()),
            device: configured.device,
            http: configured.http,
            vision: configured.vision,
            training: TrainingSettings { automatic: false, ..TrainingSettings::default() },
            ..Settings::default()
        };
        settings.http.listen = self.listen.unwrap_or(settings.http.listen);
        settings
    }
}

async fn serve_product_page(site: TcpListener, storefront: SocketAddr) -> anyhow::Result<()> {
    let page = include_str!("page.html").replace("{storefront}", &format!("http://{storefront}"));
    let page = Html(page.replace("{example}", shop::EXAMPLES[0]));
    Ok(axum::serve(site, axum::Router::new().route("/", get(page))).await?)
}

async fn wait_until(catalog: &Catalog, mut is_done: impl FnMut(&Status) -> bool) -> anyhow::Result<Status> {
    let mut watcher = catalog.watch();
    loop {
        let status = catalog.status().await?;
        if is_done(&status) {
            return Ok(status);
        }
        watcher.changed().await;
    }
}

/// Returns how many items are indexed.
async fn wait_for_photos(catalog: &Catalog, progress: &Progress) -> anyhow::Result<u64> {
    let items = catalog.status().await?.items;
    progress.begin("encoding photos");
    progress.add_steps((items.indexed + items.pending) as u64);
    let mut indexed = 0;
    let is_done = |Status { items, .. }: &Status| {
        progress.step((items.indexed as u64).saturating_sub(indexed));
        indexed = items.indexed as u64;
        items.pending == 0
    };
    wait_until(catalog, is_done).await?;
    Ok(indexed)
}

/// Has the daemon train, and returns the new model whether or not it went live.
async fn train(catalog: &Catalog) -> anyhow::Result<ModelSummary> {
    catalog.ask_for_retrain().await?;
    let meta = wait_until(catalog, |status| !status.meta.is_training()).await?.meta;
    let newest = catalog.models(ModelNumber::MAX, 1).await?.pop().context("the catalog has no model")?;
    Ok(ModelSummary::new(newest, &meta)?)
}

async fn matches(recommender: &Recommender, item: &str) -> anyhow::Result<Vec<Match>> {
    let items = vec![ItemId::new(item).map_err(anyhow::Error::msg)?];
    Ok(recommender.matches(MatchesRequest { items, limit: Some(4), ..Default::default() }).await?.matches)
}
