//! Feedback, reports, and erasing a visitor.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use goeswith_events::{ItemId, VisitorId};
use serde::Deserialize;
use utoipa::IntoParams;

use super::extract::{Body, InPath, InQuery};
use super::{Api, Problem};
use crate::fault::Fault;
use crate::feedback::report::{MAX_DAYS, Report, ReportQuery};
use crate::feedback::{self, Receipt, Sender};
use crate::recommend::Placement;

/// Send feedback
///
/// One event or an array, as for `/shop/feedback`. Each has a `type`, a `trace` and a `visitor`, and may have a `time`.
/// The types are `loaded`, `shown`, and with an `item`, `clicked` and `added`.
#[utoipa::path(post, path = "/v1/feedback", request_body = Object, responses(
    (status = ACCEPTED, description = "What was taken", body = Receipt),
    (status = "default", description = "An error", body = Problem, content_type = "application/problem+json"),
))]
pub async fn post_feedback(State(api): State<Api>, Body(body): Body) -> Result<(StatusCode, Json<Receipt>), Problem> {
    Ok((StatusCode::ACCEPTED, Json(api.inbox.receive(&body, Sender::Shop)?)))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ReportParameters {
    /// In UTC. Today is the last.
    #[param(minimum = 1, maximum = 731, default = 7)]
    days: Option<u16>,
    /// By default, all.
    placement: Option<String>,
    /// `json` or `csv`.
    format: Option<String>,
    /// The last reply's `next`.
    #[param(value_type = Option<String>)]
    after: Option<ItemId>,
}

/// Report what the recommendations earn
#[utoipa::path(get, path = "/v1/reports", params(ReportParameters), responses(
    (status = OK, description = "The report", body = Report),
    (status = "default", description = "An error", body = Problem, content_type = "application/problem+json"),
))]
pub async fn get_report(
    State(api): State<Api>,
    InQuery(given): InQuery<ReportParameters>,
) -> Result<Response, Problem> {
    let days = given.days.unwrap_or(7);
    if !(1..=MAX_DAYS).contains(&days) {
        return Err(Problem::bad_request(format!("days: got {days}, expected 1 to {MAX_DAYS}")));
    }
    let placement = given.placement.filter(|name| !name.is_empty());
    placement.as_deref().map(Placement::check_name).transpose().map_err(Problem::bad_request)?;
    let report = Report::read(&api.catalog, &api.store, &ReportQuery { days, placement, after: given.after }).await?;
    match given.format.as_deref() {
        None | Some("json") => Ok(Json(report).into_response()),
        Some("csv") => {
            Ok(([(CONTENT_TYPE, "text/csv; charset=utf-8")], report.to_csv().map_err(Fault::Fatal)?).into_response())
        }
        Some(other) => Err(Problem::bad_request(format!("format: got {other:?}, expected json or csv"))),
    }
}

/// Erase a visitor
///
/// Their events and places in experiments go, and their orders no longer name them. The totals stay.
#[utoipa::path(delete, path = "/v1/visitors/{id}", params(("id" = String, Path)), responses(
    (status = NO_CONTENT, description = "They are gone"),
    (status = "default", description = "An error", body = Problem, content_type = "application/problem+json"),
))]
pub async fn erase_visitor(State(api): State<Api>, InPath(id): InPath<String>) -> Result<StatusCode, Problem> {
    let visitor = VisitorId::new(id).map_err(Problem::bad_request)?;
    feedback::erase_visitor(&api.catalog, &api.store, &visitor).await?;
    Ok(StatusCode::NO_CONTENT)
}
