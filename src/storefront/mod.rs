//! The public listener, which shoppers' browsers call. It takes no token, and treats every caller as a stranger.

mod cache;
mod callers;
mod feedback;
mod images;
mod item;
mod page;
mod reply;
mod routes;

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::Context;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use self::cache::Cache;
use self::callers::RateLimit;
use self::page::Pages;
use crate::catalog::Catalog;
use crate::config::Settings;
use crate::feedback::Inbox;
use crate::http::{self, ServerLimits};
use crate::recommend::Recommender;
use crate::retry::retry_until_available;
use crate::workers::{cores, run_on_own_runtime};

/// Below intake, the private API and the indexer, and above encoding and training.
const NICENESS: i32 = 7;

/// A listener that is bound, and not yet served.
pub struct Storefront {
    pub address: SocketAddr,
    listener: std::net::TcpListener,
}

/// What the routes work with.
struct Shared {
    pages: Pages,
    cache: Cache,
    inbox: Inbox,
    large_bodies: Semaphore,
    rate_limit: RateLimit,
    origins: Vec<String>,
    cache_control: axum::http::HeaderValue,
}

impl Storefront {
    pub async fn bind(address: SocketAddr) -> anyhow::Result<Self> {
        let listener = TcpListener::bind(address).await;
        let listener = listener.with_context(|| format!("cannot listen on {address}: change storefront.listen"))?;
        Ok(Self { address: listener.local_addr()?, listener: listener.into_std()? })
    }

    /// Serves until `stop`. It has threads and connections of its own, at a lower priority, so that a flood of it
    /// slows nothing else.
    pub async fn run(
        self,
        settings: Settings,
        recommender: Recommender,
        inbox: Inbox,
        stop: CancellationToken,
    ) -> anyhow::Result<()> {
        let serve = async move || self.serve(&settings, recommender, inbox, stop).await;
        run_on_own_runtime("storefront", NICENESS, cores(), serve).await
    }

    async fn serve(
        self,
        settings: &Settings,
        recommender: Recommender,
        inbox: Inbox,
        stop: CancellationToken,
    ) -> anyhow::Result<()> {
        let open = retry_until_available("storefront", || async {
            let catalog = Catalog::open(settings).await?;
            let pages = Pages::new(settings, &catalog, recommender.clone(), inbox.signer)?;
            Ok((catalog, Cache::new(&pages).await?, pages))
        });
        let Some(opened) = stop.run_until_cancelled(open).await else { return Ok(()) };
        let (catalog, cache, pages) = opened?;
        let own = &settings.storefront;
        let shared = Arc::new(Shared {
            pages,
            cache,
            inbox,
            large_bodies: Semaphore::new(feedback::MAX_LARGE_BODIES),
            rate_limit: RateLimit::new(own.requests_per_second, own.parsed_proxies()?),
            origins: own.parsed_origins()?,
            cache_control: format!("public, max-age={}", own.cache_seconds).try_into()?,
        });
        let limits = ServerLimits {
            max_connections: own.max_connections.get(),
            idle_time: settings.http.idle_time(),
            listeners: 2,
        };
        tokio::select! {
            () = http::serve(TcpListener::from_std(self.listener)?, routes::router(shared.clone()), limits, stop) => {}
            () = shared.cache.follow_catalog(&shared.pages) => {}
        }
        catalog.close().await;
        Ok(())
    }
}
