//! Status, metrics and health.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use goeswith_events::ModelNumber;
use goeswith_model::training::report::Report;
use metrics_exporter_prometheus::PrometheusHandle;
use serde::Serialize;
use utoipa::ToSchema;

use super::Problem;
use crate::catalog::{Catalog, ItemCounts};
use crate::device::DeviceMonitor;
use crate::fault::Fault;
use crate::recommend::Recommender;
use crate::telemetry;
use crate::telemetry::heartbeat::{self, LoopState};

/// Well inside Prometheus's default of ten seconds for a scrape.
const CATALOG_TIMEOUT: Duration = Duration::from_secs(5);

/// What the routes for status, metrics and health work with.
#[derive(Clone)]
pub struct Operations {
    pub catalog: Catalog,
    /// `None` unless the process has the `api` role.
    pub recommender: Option<Recommender>,
    pub metrics: PrometheusHandle,
    pub device: DeviceMonitor,
    /// The names of the scheduled feeds.
    pub feeds: Arc<[String]>,
}

#[derive(Serialize, ToSchema)]
pub struct Status {
    items: ItemCounts,
    outfits: i64,
    rejected: i64,
    /// Photos that have yet to be encoded.
    photo_backlog: i64,
    /// Items whose latest change or deletion has not reached the live index yet.
    index_lag: i64,
    model: ModelStatus,
    /// Where this process encodes and trains: `cpu`, or `cuda:N` and the card's name.
    device: String,
    /// The state of each background loop in this process.
    loops: BTreeMap<&'static str, LoopState>,
}

#[derive(Serialize, ToSchema)]
struct ModelStatus {
    active: ModelNumber,
    /// True from when a retrain is accepted until its model is live or refused.
    training: bool,
}

/// Get the counts of items and of waiting work
#[utoipa::path(get, path = "/v1/status", responses(
    (status = OK, description = "The status", body = Status),
    (status = "default", description = "An error", body = Problem, content_type = "application/problem+json"),
))]
pub async fn status(State(process): State<Operations>) -> Result<Json<Status>, Problem> {
    let crate::catalog::Status { items, outfits, rejected, photo_backlog, index_lag, meta } =
        process.catalog.status().await?;
    let model = ModelStatus { active: meta.live, training: meta.is_training() };
    Ok(Json(Status {
        items,
        outfits,
        rejected,
        photo_backlog,
        index_lag,
        model,
        loops: heartbeat::states(),
        device: process.device.name().to_owned(),
    }))
}

/// Prometheus metrics
#[utoipa::path(get, path = "/metrics", responses((status = OK, description = "The text format", body = String)))]
pub async fn metrics(State(process): State<Operations>) -> impl IntoResponse {
    // The other metrics are served even if the catalog is down, which is when they matter most.
    let updated = tokio::time::timeout(CATALOG_TIMEOUT, update_catalog_gauges(&process)).await;
    telemetry::health_measured(matches!(updated, Ok(Ok(()))));
    ([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], process.metrics.render())
}

async fn update_catalog_gauges(Operations { catalog, feeds, .. }: &Operations) -> Result<(), Fault> {
    for name in feeds.iter() {
        let state = catalog.feed_state(name).await?;
        telemetry::feed_measured(name, state.problem.is_some(), state.succeeded);
    }
    let status = catalog.status().await?;
    let ItemCounts { indexed, pending, inactive, failed } = status.items;
    let items = [("indexed", indexed), ("pending", pending), ("inactive", inactive), ("failed", failed)];
    telemetry::catalog_measured(&items, [status.outfits, status.rejected, status.photo_backlog, status.index_lag]);
    if let Some(model) = catalog.model(status.meta.live).await? {
        let validation = serde_json::from_value::<Report>(model.report)?.validation;
        let figures = validation.as_ref();
        let named = [
            ("auc", figures.map(|figures| figures.auc)),
            ("recall_at_10", figures.and_then(|figures| figures.recall.get(&10).copied())),
            ("coverage", figures.map(|figures| figures.coverage)),
        ];
        telemetry::model_measured(model.number.0, model.created, &named);
    }
    Ok(())
}

/// Liveness
///
/// The process exits if any loop dies, so an answer means that all are running. It fails once the GPU is lost or a
/// loop is stuck, but never because a service is down.
#[utoipa::path(get, path = "/health/live", responses(
    (status = OK, description = "Alive", body = String),
    (status = "default", description = "It needs a restart", body = Problem, content_type = "application/problem+json"),
))]
pub async fn live(State(process): State<Operations>) -> Result<&'static str, Problem> {
    if process.device.is_lost() {
        return Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, "The GPU is lost: restart the daemon."));
    }
    if let Some((part, _)) = heartbeat::states().into_iter().find(|(_, state)| *state == LoopState::Stuck) {
        return Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, format!("The {part} is stuck: restart the daemon.")));
    }
    Ok("live\n")
}

/// Readiness
///
/// A process with the `api` role is ready if it can answer a query, even while Kafka is down. Any other process is
/// ready if the catalog answers and every loop is working.
#[utoipa::path(get, path = "/health/ready", responses(
    (status = OK, description = "Ready", body = String),
    (status = "default", description = "Not ready", body = Problem, content_type = "application/problem+json"),
))]
pub async fn ready(State(process): State<Operations>) -> Result<&'static str, Problem> {
    if let Some(recommender) = &process.recommender {
        recommender.probe().await?;
        return Ok("ready\n");
    }
    if let Some((part, state)) = heartbeat::states().into_iter().find(|(_, state)| *state != LoopState::Working) {
        let detail = format!("The {part} is {state}: the log says more.");
        return Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, detail));
    }
    process.catalog.meta().await?;
    Ok("ready\n")
}
