//! `POST /shop/feedback`.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody, to_bytes};
use axum::extract::State;
use axum::http::StatusCode;
use axum::{Extension, Json};

use super::Shared;
use super::callers::Caller;
use crate::feedback::{MAX_BODY_BYTES, Receipt, Refusal, Sender};
use crate::http::Problem;

/// The widget's bodies are smaller. Only so many larger ones are read at once, which bounds the memory.
const SMALL_BODY_BYTES: u64 = 16 << 10;
pub const MAX_LARGE_BODIES: usize = 64;
const TIME_TO_SEND: Duration = Duration::from_secs(10);

pub async fn receive(
    State(shared): State<Arc<Shared>>,
    Extension(caller): Extension<Caller>,
    body: Body,
) -> Result<(StatusCode, Json<Receipt>), Problem> {
    if body.size_hint().lower() > MAX_BODY_BYTES as u64 {
        return Err(Refusal::TooLarge.into());
    }
    let is_large = body.size_hint().upper().is_none_or(|bytes| bytes > SMALL_BODY_BYTES);
    let _permit = is_large.then(|| shared.large_bodies.try_acquire()).transpose().map_err(|_| Refusal::Full)?;
    let read = tokio::time::timeout(TIME_TO_SEND, to_bytes(body, MAX_BODY_BYTES)).await;
    let body = read.map_err(|_| Problem::new(StatusCode::REQUEST_TIMEOUT, "The body came too slowly."))?;
    let receipt = shared.inbox.receive(&body.map_err(|_| Refusal::TooLarge)?, Sender::Stranger)?;
    // Each event counts as a request, and one has been counted already.
    shared.rate_limit.allows(caller, receipt.accepted.saturating_sub(1) as u64);
    Ok((StatusCode::ACCEPTED, Json(receipt)))
}
