//! Accepts connections, and closes those whose clients keep it waiting.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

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

/// Room for the longest URL that hyper takes.
const MAX_HEAD_BYTES: usize = 80 << 10;

pub struct ServerLimits {
    pub max_connections: usize,
    pub idle_time: Duration,
    /// How many listeners the process has, which share its file descriptors.
    pub listeners: usize,
}

/// The address that a request's connection comes from.
#[derive(Clone, Copy)]
pub struct Peer(pub IpAddr);

/// The time at which a connection began to wait for its client, or `None` while the daemon works on its request.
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
    /// Returns whether there is room for another connection. At the limit, it closes the connection that has been idle
    /// longest, because refusing the new one would let idle connections lock everyone out.
    fn make_room(&mut self, max_connections: usize) -> bool {
        while let Some(ended) = self.tasks.try_join_next_with_id() {
            let id = match ended {
                Ok((id, _)) => id,
                Err(error) => error.id(),
            };
            self.open.remove(&id);
        }
        if self.open.len() < max_connections {
            return true;
        }
        let idle = self.open.iter().filter_map(|(&id, (idle, _))| Some((idle.since()?, id)));
        let Some((_, longest_idle)) = idle.min_by_key(|&(since, _)| since) else { return false };
        let (_, task) = self.open.remove(&longest_idle).expect("it was just found");
        task.abort();
        true
    }
}

/// Serves until `stop` is cancelled, and then finishes the requests in flight.
pub async fn serve(mut listener: TcpListener, router: Router, limits: ServerLimits, stop: CancellationToken) {
    // The other half of the file descriptors is for the index, the catalog and photos.
    let max_connections = limits.max_connections.min(raise_open_file_limit() / 2 / limits.listeners);
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(limits.idle_time).max_buf_size(MAX_HEAD_BYTES);
    // `with_state` builds the handlers' services now. Without it, they would be built for each request.
    let routes = TowerToHyperService::new(router.with_state::<()>(()));
    let mut connections = Connections::default();
    let graceful = GracefulShutdown::new();

    while let Some((stream, peer)) = stop.run_until_cancelled(Listener::accept(&mut listener)).await {
        if !connections.make_room(max_connections) {
            continue;
        }
        // These fail only if the client has gone already.
        let _ = stream.set_nodelay(true);
        #[cfg(target_os = "linux")]
        let _ = socket2::SockRef::from(&stream).set_tcp_user_timeout(Some(limits.idle_time));

        let idle = IdleSince(Arc::new(Mutex::new(Some(Instant::now()))));
        let routes = routes.clone();
        let for_requests = idle.clone();
        let service = service_fn(move |mut request: hyper::Request<_>| {
            request.extensions_mut().insert(for_requests.clone());
            request.extensions_mut().insert(Peer(peer.ip()));
            routes.call(request)
        });
        let task = connections.tasks.spawn(graceful.watch(http.serve_connection(TokioIo::new(stream), service)));
        connections.open.insert(task.id(), (idle, task));
    }
    drop(listener);
    graceful.shutdown().await;
}

/// Raises the limit on open files as far as this process may, and returns it.
fn raise_open_file_limit() -> usize {
    let maximum = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    getrlimit(Resource::Nofile).current.map_or(usize::MAX, |files| files as usize)
}
