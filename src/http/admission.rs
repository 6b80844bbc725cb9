//! Reads each request's body and gives it its turn. Each kind of request has limits of its own, so that a flood of
//! one kind leaves the others alone, and a request counts for nothing until its bytes have come.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, BodyDataStream, HttpBody};
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::middleware::Next;
use axum::response::Response;
use futures::StreamExt;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;

use super::Problem;
use super::access::Access;
use super::server::IdleSince;
use crate::gate::{Full, Gate};

const MAX_UPLOAD_BYTES: usize = 16 << 20;
const MAX_QUERY_BYTES: usize = 1 << 20;
/// The limit on connections bounds bodies up to this size, so they are never refused for want of memory.
pub const SMALL_BODY_BYTES: usize = 64 << 10;
const BODY_BUDGET_BYTES: usize = 128 << 20;
/// A larger body may take only from the first three quarters of the budget, which leaves some for ordinary photos.
const MEDIUM_BODY_BYTES: usize = 4 << 20;
/// For a body to arrive, and again for its answer.
const DEADLINE: Duration = Duration::from_secs(60);
const LONGEST_SILENCE: Duration = Duration::from_secs(10);

/// The limits for the routes of one token.
struct Limits {
    /// For bodies, in bytes.
    body_budget: Semaphore,
    small: Gate,
    large: Gate,
}

pub struct Admission {
    reads: Limits,
    writes: Limits,
    /// Both of these count every item.
    status: Gate,
    metrics: Gate,
}

impl Default for Admission {
    fn default() -> Self {
        let limits = |at_once| Limits {
            body_budget: Semaphore::new(BODY_BUDGET_BYTES),
            small: Gate::new(512, 0),
            large: Gate::new(at_once, 128),
        };
        Self { reads: limits(1), writes: limits(4), status: Gate::new(2, 128), metrics: Gate::new(4, 128) }
    }
}

pub async fn admit(State(admission): State<Arc<Admission>>, request: Request, next: Next) -> Result<Response, Problem> {
    let limits = match Access::needed_for(&request) {
        Access::None => return Ok(next.run(request).await),
        Access::Read => &admission.reads,
        Access::Write => &admission.writes,
    };
    let (head, body) = request.into_parts();
    let idle = head.extensions.get::<IdleSince>().expect("the server adds it").clone();
    let path = head.uri.path();
    let limit = if matches!(path, "/v1/events" | "/v1/photos/matches") { MAX_UPLOAD_BYTES } else { MAX_QUERY_BYTES };
    let (body, _budgeted) = read(body, limit, &limits.body_budget, &idle).await?;
    let gate = match path {
        "/v1/status" => &admission.status,
        "/metrics" => &admission.metrics,
        // Photos queue by the work of decoding them.
        "/v1/photos/matches" => &limits.small,
        _ if body.len() > SMALL_BODY_BYTES => &limits.large,
        _ => &limits.small,
    };
    let answer = async {
        let _turn = gate.enter().await?;
        Ok(next.run(Request::from_parts(head, body.into())).await)
    };
    idle.mark_busy();
    let answered = timeout(DEADLINE, answer).await;
    idle.mark_idle();
    answered
        .map_err(|_| Problem::new(StatusCode::SERVICE_UNAVAILABLE, "The request took over a minute: send it again."))?
}

/// The body, and its part of the budget.
async fn read<'a>(
    body: Body,
    limit: usize,
    body_budget: &'a Semaphore,
    idle: &IdleSince,
) -> Result<(Vec<u8>, SemaphorePermit<'a>), Problem> {
    let declared = body.size_hint().lower();
    let mut chunks = body.into_data_stream();
    let too_large = || {
        let detail = format!("The body is over this route's limit of {} MiB: send it in parts.", limit >> 20);
        Problem::new(StatusCode::PAYLOAD_TOO_LARGE, detail)
    };
    let too_slow = |_| Problem::new(StatusCode::REQUEST_TIMEOUT, "The body stopped, or took over a minute to arrive.");
    let take = |bytes: usize| body_budget.try_acquire_many(bytes as u32).map_err(|_| Full);
    let read_all = async {
        if declared > limit as u64 {
            return Err(too_large());
        }
        let mut bytes = Vec::new();
        let mut taken = take(0)?;
        while let Some(chunk) = timeout(LONGEST_SILENCE, chunks.next()).await.map_err(too_slow)? {
            let chunk = chunk.map_err(|error| Problem::bad_request(error.to_string()))?;
            let length = bytes.len() + chunk.len();
            if length > limit {
                return Err(too_large());
            }
            if length > MEDIUM_BODY_BYTES && body_budget.available_permits() < BODY_BUDGET_BYTES / 4 {
                return Err(Full.into());
            }
            taken.merge(take(length.saturating_sub(SMALL_BODY_BYTES + taken.num_permits()))?);
            bytes.extend_from_slice(&chunk);
            idle.mark_idle();
        }
        Ok((bytes, taken))
    };
    let outcome = timeout(DEADLINE, read_all).await.map_err(too_slow).flatten();
    if outcome.as_ref().is_err_and(|problem| problem.status() != StatusCode::REQUEST_TIMEOUT) {
        tokio::spawn(discard(chunks));
    }
    outcome
}

/// Many clients read no reply until they have sent their whole body.
async fn discard(mut chunks: BodyDataStream) {
    let _ = timeout(LONGEST_SILENCE, async { while let Some(Ok(_)) = chunks.next().await {} }).await;
}
