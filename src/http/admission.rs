//! Limits on requests: the size of a body, the time that it may take, and how many requests run at once.
//!
//! Each kind of request has its own limits, so that a flood of one kind does not affect the others. A body is read
//! first, and only then does its request take a place in a queue, so a stalled client holds no place.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, BodyDataStream, HttpBody};
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::middleware::Next;
use axum::response::Response;
use futures::StreamExt;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::error::Elapsed;
use tokio::time::timeout;

use super::Problem;
use super::access::Access;
use super::server::IdleSince;
use crate::limit::{ConcurrencyLimit, Overloaded};

const MAX_UPLOAD_BYTES: usize = 16 << 20;
const MAX_QUERY_BYTES: usize = 1 << 20;
/// The memory for all bodies on one token's routes.
const BODY_BUDGET_BYTES: usize = 128 << 20;
/// This much of each body does not count against the budget. The limit on connections bounds the total.
pub const SMALL_BODY_BYTES: usize = 64 << 10;
/// A larger body may use only the first three quarters of the budget, which leaves the rest for ordinary photos.
const MEDIUM_BODY_BYTES: usize = 4 << 20;
/// The time for a body to arrive, and then the time for its answer.
const DEADLINE: Duration = Duration::from_secs(60);
/// The longest wait for the next part of a body.
const CHUNK_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_SMALL_REQUESTS: usize = 512;
const QUEUE_LENGTH: usize = 128;

/// The limits for the routes of one token.
struct Limits {
    /// One permit for each byte.
    body_budget: Semaphore,
    small_requests: ConcurrencyLimit,
    large_requests: ConcurrencyLimit,
}

impl Limits {
    fn new(max_large_requests: usize) -> Self {
        Self {
            body_budget: Semaphore::new(BODY_BUDGET_BYTES),
            small_requests: ConcurrencyLimit::new(MAX_SMALL_REQUESTS, 0),
            large_requests: ConcurrencyLimit::new(max_large_requests, QUEUE_LENGTH),
        }
    }
}

pub struct Admission {
    reads: Limits,
    writes: Limits,
    // These two routes count every item in the catalog, so few of them run at once.
    status: ConcurrencyLimit,
    metrics: ConcurrencyLimit,
}

impl Default for Admission {
    fn default() -> Self {
        Self {
            reads: Limits::new(1),
            writes: Limits::new(4),
            status: ConcurrencyLimit::new(2, QUEUE_LENGTH),
            metrics: ConcurrencyLimit::new(4, QUEUE_LENGTH),
        }
    }
}

/// The middleware that applies the limits.
pub async fn admit(State(admission): State<Arc<Admission>>, request: Request, next: Next) -> Result<Response, Problem> {
    let limits = match Access::needed_for(&request) {
        Access::None => return Ok(next.run(request).await),
        Access::Read => &admission.reads,
        Access::Write => &admission.writes,
    };
    let (head, body) = request.into_parts();
    let idle = head.extensions.get::<IdleSince>().expect("the server adds it").clone();
    let path = head.uri.path();
    let max_bytes = match path {
        "/v1/events" | "/v1/photos/matches" => MAX_UPLOAD_BYTES,
        _ => MAX_QUERY_BYTES,
    };
    let (body, _budget_share) = read_body(body, max_bytes, &limits.body_budget, &idle).await?;
    let concurrency = match path {
        "/v1/status" => &admission.status,
        "/metrics" => &admission.metrics,
        // Photos are queued later, by the cost of decoding them.
        "/v1/photos/matches" => &limits.small_requests,
        _ if body.len() > SMALL_BODY_BYTES => &limits.large_requests,
        _ => &limits.small_requests,
    };
    let answer = async {
        let _permit = concurrency.acquire().await?;
        Ok(next.run(Request::from_parts(head, body.into())).await)
    };
    idle.mark_busy();
    let answered = timeout(DEADLINE, answer).await;
    idle.mark_idle();
    answered
        .map_err(|_| Problem::new(StatusCode::SERVICE_UNAVAILABLE, "The request took over a minute: send it again."))?
}

/// Returns the body, and its share of `budget`.
async fn read_body<'a>(
    body: Body,
    max_bytes: usize,
    budget: &'a Semaphore,
    idle: &IdleSince,
) -> Result<(Vec<u8>, SemaphorePermit<'a>), Problem> {
    let declared_bytes = body.size_hint().lower();
    let mut chunks = body.into_data_stream();
    let result = if declared_bytes > max_bytes as u64 {
        Err(too_large(max_bytes))
    } else {
        timeout(DEADLINE, collect_chunks(&mut chunks, max_bytes, budget, idle)).await.map_err(too_slow)?
    };
    if let Err(problem) = &result
        && problem.status() != StatusCode::REQUEST_TIMEOUT
    {
        tokio::spawn(discard(chunks));
    }
    result
}

/// Takes from `budget` as the bytes arrive, so that a client cannot reserve memory just by declaring a length.
async fn collect_chunks<'a>(
    chunks: &mut BodyDataStream,
    max_bytes: usize,
    budget: &'a Semaphore,
    idle: &IdleSince,
) -> Result<(Vec<u8>, SemaphorePermit<'a>), Problem> {
    let mut body = Vec::new();
    let mut share = reserve(budget, 0)?;
    while let Some(chunk) = timeout(CHUNK_TIMEOUT, chunks.next()).await.map_err(too_slow)? {
        let chunk = chunk.map_err(|error| Problem::bad_request(error.to_string()))?;
        let length = body.len() + chunk.len();
        if length > max_bytes {
            return Err(too_large(max_bytes));
        }
        if length > MEDIUM_BODY_BYTES && budget.available_permits() < BODY_BUDGET_BYTES / 4 {
            return Err(Overloaded.into());
        }
        let uncounted = length.saturating_sub(SMALL_BODY_BYTES + share.num_permits());
        share.merge(reserve(budget, uncounted)?);
        body.extend_from_slice(&chunk);
        idle.mark_idle();
    }
    Ok((body, share))
}

fn reserve(budget: &Semaphore, bytes: usize) -> Result<SemaphorePermit<'_>, Overloaded> {
    budget.try_acquire_many(bytes as u32).map_err(|_| Overloaded)
}

/// Reads the rest of a refused body, because many clients read no reply until they have sent all of it.
async fn discard(mut chunks: BodyDataStream) {
    let _ = timeout(CHUNK_TIMEOUT, async { while let Some(Ok(_)) = chunks.next().await {} }).await;
}

fn too_large(max_bytes: usize) -> Problem {
    let detail = format!("The body is over this route's limit of {} MiB: send it in parts.", max_bytes >> 20);
    Problem::new(StatusCode::PAYLOAD_TOO_LARGE, detail)
}

fn too_slow(_: Elapsed) -> Problem {
    Problem::new(StatusCode::REQUEST_TIMEOUT, "The body stopped, or took over a minute to arrive.")
}
