//! Errors as `application/problem+json` (RFC 9457).

use axum::Json;
use axum::http::StatusCode;
use axum::http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::response::{AppendHeaders, IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

use crate::experiment::ExperimentError;
use crate::fault::Fault;
use crate::feedback::Refusal;
use crate::limit::Overloaded;
use crate::recommend::{QueryError, Skipped, Unusable};

#[derive(Debug, Serialize, ToSchema)]
pub struct Problem {
    title: &'static str,
    status: u16,
    /// What went wrong, and what to do about it.
    detail: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    skipped: Vec<Skipped>,
}

impl Problem {
    pub fn new(status: StatusCode, detail: impl Into<String>) -> Self {
        let title = status.canonical_reason().unwrap_or_default();
        Self { title, status: status.as_u16(), detail: detail.into(), skipped: Vec::new() }
    }

    pub fn status(&self) -> StatusCode {
        StatusCode::from_u16(self.status).expect("made from a status code")
    }

    pub fn not_found(what: &str, name: &str, list: &str) -> Self {
        Self::new(StatusCode::NOT_FOUND, format!("There is no {what} {name:?}: see {list}."))
    }

    pub fn bad_request(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, detail)
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = self.status();
        let extra_header = match status {
            StatusCode::SERVICE_UNAVAILABLE | StatusCode::TOO_MANY_REQUESTS => Some((RETRY_AFTER, "2")),
            StatusCode::UNAUTHORIZED => Some((WWW_AUTHENTICATE, "Bearer")),
            _ => None,
        };
        (status, [(CONTENT_TYPE, "application/problem+json")], AppendHeaders(extra_header), Json(self)).into_response()
    }
}

/// The cause goes to the log only, since it may name the operator's hosts and paths.
impl From<Fault> for Problem {
    fn from(fault: Fault) -> Self {
        tracing::warn!("a request failed: {fault}");
        match fault {
            Fault::Fatal(_) => {
                Self::new(StatusCode::INTERNAL_SERVER_ERROR, "The request failed: the daemon's log says why.")
            }
            _ => Self::new(
                StatusCode::SERVICE_UNAVAILABLE,
                "The catalog or the index is unavailable: send the request again.",
            ),
        }
    }
}

impl From<Overloaded> for Problem {
    fn from(error: Overloaded) -> Self {
        Self::new(StatusCode::TOO_MANY_REQUESTS, error.to_string())
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        let status = match refusal {
            Refusal::Unreadable(_) => StatusCode::BAD_REQUEST,
            Refusal::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Refusal::Full => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self::new(status, refusal.to_string())
    }
}

impl From<ExperimentError> for Problem {
    fn from(error: ExperimentError) -> Self {
        match error {
            ExperimentError::Unknown => {
                Self::new(StatusCode::NOT_FOUND, "There is no such experiment: see /v1/experiments.")
            }
            ExperimentError::Conflict(detail) => Self::new(StatusCode::CONFLICT, detail),
            ExperimentError::Query(error) => error.into(),
            ExperimentError::Fault(fault) => fault.into(),
        }
    }
}

impl From<QueryError> for Problem {
    fn from(error: QueryError) -> Self {
        match error {
            QueryError::Invalid(detail) => Self::bad_request(detail),
            QueryError::NotReady => {
                Self::new(StatusCode::SERVICE_UNAVAILABLE, "The index is being built: try again shortly.")
            }
            QueryError::Overloaded(error) => error.into(),
            QueryError::Fault(fault) => fault.into(),
            QueryError::Unusable(skipped) => {
                let Skipped { id, state, reason } = &skipped[0];
                let (status, remedy) = match state {
                    Unusable::Unknown => (StatusCode::NOT_FOUND, "Check the id, or send an item.upsert"),
                    Unusable::Pending => (StatusCode::CONFLICT, "Try again shortly"),
                    Unusable::Failed => (StatusCode::CONFLICT, "Mend the photo and send the item again"),
                };
                let problem =
                    Self::new(status, format!("The item {:?} cannot be used: {reason}. {remedy}.", id.as_str()));
                Self { skipped, ..problem }
            }
        }
    }
}
