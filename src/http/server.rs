//! Accepts connections, and closes those whose clients keep it waiting.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use axum::Router;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::TcpListener;
use tokio::task::{self, AbortHandle, JoinSet};
use tokio_util::sync::CancellationToken;

use crate::config::HttpSettings;

/// Room for the longest URL that hyper takes.
const MAX_HEAD_BYTES: usize = 80 << 10;

/// Since when a connection has waited for its client. `None` while the daemon works on a request.
#[derive(Clone)]
pub struct IdleSince(Arc<Mutex<Option<Instant>>>);

impl IdleSince {
    fn since(&self) -> Option<Instant> {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn mark_idle(&self) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(Instant::now());
    }

    pub fn mark_busy(&self) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = None;
    }
}

#[derive(Default)]
struct Connections {
    tasks: JoinSet<hyper::Result<()>>,
    open: HashMap<task::Id, (IdleSince, AbortHandle)>,
}

impl Connections {
    /// Refusing the new one instead would let idle connections lock everyone out.
    fn make_room(&mut self, most: usize) -> bool {
        while let Some(ended) = self.tasks.try_join_next_with_id() {
            self.open.remove(&ended.map_or_else(|error| error.id(), |(id, _)| id));
        }
        if self.open.len() >= most {
            let waiting = self.open.iter().filter_map(|(&id, (waiting, _))| Some((waiting.since()?, id)));
            let Some((_, longest)) = waiting.min_by_key(|&(since, _)| since) else { return false };
            self.open.remove(&longest).expect("just seen").1.abort();
        }
        true
    }
}

/// Until `stop`, and then until the requests in flight are answered.
pub async fn serve(mut listener: TcpListener, router: Router, settings: HttpSettings, stop: CancellationToken) {
    // The other half is for the index, the catalog and photos.
    let most = settings.max_connections.get().min(allow_open_files() / 2);
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(settings.idle_time()).max_buf_size(MAX_HEAD_BYTES);
    // Giving it its state turns its handlers into services once, and not for each request.
    let routes = TowerToHyperService::new(router.with_state::<()>(()));
    let mut connections = Connections::default();
    let graceful = GracefulShutdown::new();

    while let Some((stream, _)) = stop.run_until_cancelled(Listener::accept(&mut listener)).await {
        if !connections.make_room(most) {
            continue;
        }
        // These fail only if the client has gone already.
        let _ = stream.set_nodelay(true);
        #[cfg(target_os = "linux")]
        let _ = socket2::SockRef::from(&stream).set_tcp_user_timeout(Some(settings.idle_time()));

        let waiting = IdleSince(Arc::new(Mutex::new(Some(Instant::now()))));
        let routes = routes.clone();
        let for_requests = waiting.clone();
        let service = service_fn(move |mut request: hyper::Request<_>| {
            request.extensions_mut().insert(for_requests.clone());
            routes.call(request)
        });
        let task = connections.tasks.spawn(graceful.watch(http.serve_connection(TokioIo::new(stream), service)));
        connections.open.insert(task.id(), (waiting, task));
    }
    drop(listener);
    graceful.shutdown().await;
}

/// Raises the limit on open files as far as this process may, and returns it.
fn allow_open_files() -> usize {
    let maximum = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    getrlimit(Resource::Nofile).current.map_or(usize::MAX, |files| files as usize)
}
