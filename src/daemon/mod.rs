//! Start-up, supervision and shutdown.

mod holder;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use futures::FutureExt;
use futures::future::OptionFuture;
use goeswith_index::Index;
use goeswith_vision::Compute;
use metrics_exporter_prometheus::PrometheusHandle;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use self::holder::Holder;
use crate::catalog::Catalog;
use crate::catalog::feedback::FeedbackStore;
use crate::config::{Role, Settings};
use crate::device::DeviceMonitor;
use crate::encoder::Encoder;
use crate::fault::{Fault, Result};
use crate::feedback::{Inbox, Recorder};
use crate::http::{self, Api, Operations, ServerLimits};
use crate::indexer::Indexer;
use crate::inference::Inference;
use crate::intake::kafka::Consumer;
use crate::intake::schedule::Scheduler;
use crate::open::open_catalog;
use crate::progress::Progress;
use crate::recommend::Recommender;
use crate::retry::retry_until_available;
use crate::storefront::Storefront;
use crate::telemetry::heartbeat;
use crate::trace::Signer;
use crate::trainer::Trainer;
use crate::{scratch, telemetry};

/// How long requests in flight, and then the last writes, may take once the daemon is stopping.
const GRACE: Duration = Duration::from_secs(8);

/// Reading a larger SQLite catalog through would hold up every start, so that is left to `goeswith check`.
const MOST_BYTES_VERIFIED: u64 = 1 << 30;

pub struct Daemon {
    pub address: SocketAddr,
    pub storefront_address: Option<SocketAddr>,
    pub operations: Operations,
    index: Option<Arc<dyn Index>>,
    holder: Holder,
    loops: JoinSet<anyhow::Result<()>>,
    stop: CancellationToken,
}

impl Daemon {
    /// Starts the loops of its roles, first waiting for the catalog and Qdrant if they are down. `training`
    /// shows the trainer's progress.
    pub async fn start(settings: &Settings, stop: &CancellationToken, training: Progress) -> anyhow::Result<Self> {
        settings.check_for_serving()?;
        // A limit on file size then fails the write, as a full disk does, and no longer kills the process.
        drop(signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?);
        let needs_index = settings.has_role(Role::Indexer) || settings.has_role(Role::Api);
        let holder = Holder::lock(&settings.data_dir, needs_index && settings.qdrant.url.is_none())?;
        scratch::remove_abandoned_in_data_dir(&settings.data_dir);
        let listen = settings.http.listen;
        let listener = TcpListener::bind(listen)
            .await
            .with_context(|| format!("cannot listen on {listen}: choose another address with --listen"))?;
        let storefront = settings.storefront.listen.filter(|_| settings.has_role(Role::Api)).map(Storefront::bind);
        let storefront = OptionFuture::from(storefront).await.transpose()?;
        let storefront_address = storefront.as_ref().map(|storefront| storefront.address);
        let metrics = telemetry::start_metrics()?;
        let compute = Compute::open(settings.device)?;
        let device = DeviceMonitor::new(&compute);
        telemetry::device_chosen(compute.name());
        let catalog = retry_until_available("catalog", || async {
            Catalog::verify(settings, MOST_BYTES_VERIFIED).await?;
            let catalog = open_catalog(settings).await?;
            // Whatever is held in our name was held by a process that has died.
            catalog.release(&holder.name).await?;
            Ok(catalog)
        });
        let catalog = catalog.await?;
        let mut index = None;
        if needs_index {
            let open = async || Ok(goeswith_index::open(&settings.qdrant, &settings.index_dir(), catalog.id()).await?);
            index = Some(retry_until_available("qdrant", open).await?);
        }
        let inference = Inference::new(&catalog, &settings.vision, &compute);
        let signer = Signer(retry_until_available("catalog", || catalog.signing_key()).await?);
        let mut recommender = None;
        if settings.has_role(Role::Api)
            && let Some(index) = &index
        {
            recommender = Some(Recommender::new(&catalog, index.clone(), &inference, settings)?);
        }
        let operations = Operations {
            catalog: catalog.clone(),
            recommender,
            metrics: metrics.clone(),
            device: device.clone(),
            feeds: settings.feeds.keys().cloned().collect(),
        };

        let address = listener.local_addr()?;
        let name = holder.name.clone();
        let mut daemon = Self {
            address,
            storefront_address,
            operations,
            index: index.clone(),
            holder,
            loops: JoinSet::new(),
            stop: stop.child_token(),
        };
        if settings.has_role(Role::Encoder) {
            heartbeat::starting("encoder");
            daemon.supervise("encoder", Encoder::new(settings, &catalog, &inference, &name)?.run());
        }
        if settings.has_role(Role::Indexer)
            && let Some(index) = index
        {
            heartbeat::started("indexer");
            daemon.supervise("indexer", Indexer::new(&catalog, &name, index, &inference)?.run());
        }
        if settings.has_role(Role::Trainer) {
            heartbeat::started("trainer");
            daemon.supervise("trainer", Trainer::new(settings, &catalog, &inference, &name, training)?.run());
        }
        if settings.has_role(Role::Intake) && !settings.feeds.is_empty() {
            daemon.supervise("feeds", Scheduler::new(settings, &catalog, &name)?.run());
        }
        daemon.supervise("eraser", erase_purged(catalog.clone()));
        daemon.supervise("device", device.run());
        daemon.supervise("metrics", drain_histograms(metrics));
        if settings.has_role(Role::Intake) && settings.kafka.brokers.is_some() {
            heartbeat::starting("intake");
            let consumer = Consumer::new(settings)?;
            let stop = daemon.stop.clone();
            daemon.loops.spawn(async move {
                let outcome = until_stopped("intake", &stop, consumer.run(&catalog)).await;
                consumer.close().await;
                outcome
            });
        }
        let inbox = Inbox::new(signer);
        if settings.has_role(Role::Api) || settings.has_role(Role::Intake) {
            daemon.loops.spawn(Recorder::run(settings.clone(), inbox.clone(), daemon.stop.clone()));
        }
        let mut api = None;
        if let Some(recommender) = daemon.operations.recommender.clone() {
            if let Some(storefront) = storefront {
                info!("the storefront is at http://{}", storefront.address);
                daemon.loops.spawn(storefront.run(
                    settings.clone(),
                    recommender.clone(),
                    inbox.clone(),
                    daemon.stop.clone(),
                ));
            }
            let store = retry_until_available("catalog", || FeedbackStore::open(settings)).await?;
            let url = settings.storefront.url.clone().or(storefront_address.map(|it| format!("http://{it}")));
            let catalog = daemon.operations.catalog.clone();
            api = Some(Api { catalog, recommender, store, inbox, storefront_url: url.map(Into::into) });
        }
        let router = http::router(settings, daemon.operations.clone(), api);
        let limits = ServerLimits {
            max_connections: settings.http.max_connections.get(),
            idle_time: settings.http.idle_time(),
            listeners: 1 + usize::from(storefront_address.is_some()),
        };
        daemon.loops.spawn(http::serve(listener, router, limits, daemon.stop.clone()).map(Ok));
        info!("listening on http://{}", daemon.address);
        Ok(daemon)
    }

    fn supervise(&mut self, name: &'static str, work: impl Future<Output = Result<()>> + Send + 'static) {
        let stop = self.stop.clone();
        self.loops.spawn(async move { until_stopped(name, &stop, work).await });
    }

    /// Runs until it is told to stop, or with an error until a loop dies.
    pub async fn wait(mut self) -> anyhow::Result<()> {
        let outcome = tokio::select! {
            Some(ended) = self.loops.join_next() => ended.context("a loop panicked").flatten(),
            () = self.stop.cancelled() => Ok(()),
        };
        info!("stopping");
        self.stop.cancel();
        let _ = timeout(GRACE, async { while self.loops.join_next().await.is_some() {} }).await;
        self.loops.shutdown().await;
        let release = async {
            self.operations.catalog.release(&self.holder.name).await?;
            self.operations.catalog.close().await;
            Ok::<_, Fault>(())
        };
        let close_index = OptionFuture::from(self.index.as_ref().map(|index| index.close()));
        let (released, closed) = tokio::join!(timeout(GRACE, release), timeout(2 * GRACE, close_index));
        if !matches!(released, Ok(Ok(()))) {
            warn!("the catalog did not answer, so this process's leases are left to expire");
        }
        if !matches!(closed, Ok(None | Some(Ok(())))) {
            warn!("the index could not be closed, so the next start will rebuild it");
        }
        outcome
    }
}

/// Every loop may be dropped at any point, since each of its steps is a transaction or can be repeated.
async fn until_stopped(
    name: &str,
    stop: &CancellationToken,
    work: impl Future<Output = Result<()>>,
) -> anyhow::Result<()> {
    match stop.run_until_cancelled(work).await {
        None => Ok(()),
        Some(Ok(())) => Err(anyhow!("the {name} stopped by itself")),
        Some(Err(fault)) => Err(anyhow!("the {name} failed: {fault}")),
    }
}

/// The pause lets a run of purges share one pass, and leaves writers most of the time.
async fn erase_purged(catalog: Catalog) -> Result<()> {
    loop {
        let started = Instant::now();
        retry_until_available("eraser", || catalog.erase_purged()).await?;
        tokio::time::sleep(Duration::from_secs(10).max(4 * started.elapsed())).await;
    }
}

/// Without this, samples would pile up for as long as nobody scrapes.
async fn drain_histograms(metrics: PrometheusHandle) -> Result<()> {
    loop {
        tokio::time::sleep(Duration::from_secs(5)).await;
        metrics.run_upkeep();
    }
}
