//! Takes feedback in without waiting for any database.

use std::sync::{Arc, Mutex, PoisonError};

use serde::Serialize;
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::event::{Feedback, Sender};
use crate::telemetry;
use crate::trace::Signer;

pub const MAX_BODY_BYTES: usize = 256 << 10;
const MAX_EVENTS: usize = 500;
/// Of the bodies whose events wait to be written.
const MAX_WAITING_BYTES: usize = 32 << 20;

#[derive(Clone)]
pub struct Inbox {
    pub signer: Signer,
    waiting: Arc<Mutex<Waiting>>,
}

#[derive(Default)]
struct Waiting {
    events: Vec<Feedback>,
    bytes: usize,
    is_closed: bool,
}

#[derive(Serialize, ToSchema)]
#[schema(as = FeedbackReceipt)]
pub struct Receipt {
    /// A repeat is among them, though it will not count.
    pub accepted: usize,
    rejected: Vec<RejectedFeedback>,
}

#[derive(Serialize, ToSchema)]
struct RejectedFeedback {
    index: usize,
    reason: String,
}

/// Why nothing of a body was taken.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("The body is not JSON: {0}.")]
    Unreadable(#[from] serde_json::Error),
    #[error("Send at most {MAX_EVENTS} events and {MAX_BODY_BYTES} bytes at a time.")]
    TooLarge,
    #[error("Feedback cannot be stored just now: send it again.")]
    Full,
}

impl Inbox {
    pub fn new(signer: Signer) -> Self {
        Self { signer, waiting: Arc::default() }
    }

    /// The `body` is one event or an array of them.
    pub fn receive(&self, body: &[u8], sender: Sender) -> Result<Receipt, Refusal> {
        if body.len() > MAX_BODY_BYTES {
            return Err(Refusal::TooLarge);
        }
        let is_array = body.trim_ascii_start().starts_with(b"[");
        let sent: Vec<&RawValue> =
            if is_array { serde_json::from_slice(body)? } else { vec![serde_json::from_slice(body)?] };
        if sent.len() > MAX_EVENTS {
            return Err(Refusal::TooLarge);
        }
        let mut events = Vec::new();
        let mut rejected = Vec::new();
        for (index, json) in sent.into_iter().enumerate() {
            match Feedback::read(json, sender, &self.signer) {
                Ok(event) => events.push(event),
                Err(reason) => rejected.push(RejectedFeedback { index, reason }),
            }
        }
        telemetry::feedback_not_counted("invalid", rejected.len());
        let receipt = Receipt { accepted: events.len(), rejected };
        if events.is_empty() {
            return Ok(receipt);
        }
        let mut waiting = self.waiting.lock().unwrap_or_else(PoisonError::into_inner);
        if waiting.is_closed || waiting.bytes > MAX_WAITING_BYTES {
            telemetry::feedback_not_counted("full", events.len());
            return Err(Refusal::Full);
        }
        waiting.bytes += body.len();
        waiting.events.append(&mut events);
        Ok(receipt)
    }

    /// With `is_last`, it takes no more after that.
    pub(super) fn take(&self, is_last: bool) -> Vec<Feedback> {
        let mut waiting = self.waiting.lock().unwrap_or_else(PoisonError::into_inner);
        std::mem::replace(&mut *waiting, Waiting { is_closed: is_last, ..Waiting::default() }).events
    }
}
