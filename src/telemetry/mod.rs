//! Logs and metrics. Whatever has both a log line and a counter gets them here, together.

pub mod heartbeat;
mod names;

use std::io::IsTerminal;
use std::time::Instant;

use metrics::{counter, gauge, histogram};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use tracing::{info, warn};
use tracing_subscriber::EnvFilter;

use crate::config::{LogFormat, LogSettings};
use goeswith_events::{ItemId, Rejected};

pub fn start_logging(settings: &LogSettings) -> anyhow::Result<()> {
    let filter = EnvFilter::try_new(format!("warn,sqlx=error,qdrant_edge=error,goeswith={:?}", settings.level))?;
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).with_target(false);
    // Reporting that the log cannot be written would panic, and a full disk is to be waited out.
    let logs = logs.log_internal_errors(false);
    match settings.format {
        LogFormat::Text => logs.with_ansi(std::io::stderr().is_terminal()).init(),
        LogFormat::Json => logs.json().flatten_event(true).init(),
    }
    Ok(())
}

/// Starts recording metrics. The handle renders them, and needs `run_upkeep` now and then.
pub fn start_metrics() -> anyhow::Result<PrometheusHandle> {
    let seconds = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 15.0, 60.0, 300.0, 1800.0];
    let handle = PrometheusBuilder::new().set_buckets(&seconds)?.install_recorder()?;
    names::describe();
    // A counter that first appears at 1 shows Prometheus no increase.
    for outcome in ["accepted", "refused"] {
        counter!(names::TRAININGS, "outcome" => outcome).absolute(0);
    }
    events_stored("kafka", 0, &[]);
    events_stored("http", 0, &[]);
    photos_stored(0, 0);
    points_written(0, &[]);
    counter!(names::OUTAGES, "part" => "intake").absolute(0);
    counter!(names::STOREFRONT_REQUESTS, "outcome" => "failed").absolute(0);
    counter!(names::FEEDBACK_NOT_COUNTED, "cause" => "full").absolute(0);
    Ok(handle)
}

pub fn device_chosen(device: &str) {
    gauge!(names::DEVICE, "device" => device.to_owned()).set(1);
    info!(device, "chose the device");
}

pub fn outage(part: &'static str, fault: &dyn std::fmt::Display) {
    counter!(names::OUTAGES, "part" => part).increment(1);
    heartbeat::failed(part);
    warn!(part, "waiting out a fault: {fault}");
}

/// Counts a committed batch. One log line stands for all its rejects, so a bad topic cannot flood the log.
pub fn events_stored(source: &'static str, events: usize, rejects: &[(usize, Rejected)]) {
    counter!(names::EVENTS, "source" => source, "outcome" => "accepted").increment((events - rejects.len()) as u64);
    counter!(names::EVENTS, "source" => source, "outcome" => "rejected").increment(rejects.len() as u64);
    if let Some((_, first)) = rejects.first() {
        warn!(count = rejects.len(), origin = first.origin, reason = first.reason, "rejected events");
    }
}

pub fn photos_stored(encoded: usize, reused: usize) {
    counter!(names::PHOTOS, "outcome" => "encoded").increment(encoded as u64);
    counter!(names::PHOTOS, "outcome" => "reused").increment(reused as u64);
}

pub fn photo_failed(item: &ItemId, cause: &'static str, reason: &str) {
    counter!(names::PHOTO_FAILURES, "cause" => cause).increment(1);
    warn!(item = item.as_str(), cause, reason, "no photo");
}

pub fn kafka_measured(is_connected: bool, lag: i64) {
    gauge!(names::KAFKA_CONNECTED).set(u8::from(is_connected));
    gauge!(names::KAFKA_LAG).set(lag as f64);
}

/// `arrivals` has the times at which the events behind them were stored, if they are searchable now.
pub fn points_written(count: usize, arrivals: &[jiff::Timestamp]) {
    let now = jiff::Timestamp::now();
    let searchable = histogram!(names::SEARCHABLE_SECONDS);
    arrivals.iter().for_each(|&arrival| searchable.record(now.duration_since(arrival).as_secs_f64().max(0.0)));
    counter!(names::POINTS).increment(count as u64);
}

pub fn stage_done(stage: &'static str, started: Instant) {
    histogram!(names::STAGE_SECONDS, "stage" => stage).record(started.elapsed());
}

pub fn request_done(route: String, status: u16, started: Instant) {
    histogram!(names::REQUEST_SECONDS, "route" => route, "status" => status.to_string()).record(started.elapsed());
}

pub fn storefront_answered(status: axum::http::StatusCode) {
    let outcome = match status.as_u16() {
        429 => "limited",
        400..500 => "refused",
        500.. => "failed",
        _ => "answered",
    };
    counter!(names::STOREFRONT_REQUESTS, "outcome" => outcome).increment(1);
}

/// The `measure` is a type of event, or a currency. A counter cannot take a negative `amount` back.
pub fn feedback_counted(placement: &str, (split, value): (&'static str, String), measure: &str, amount: i64) {
    let is_revenue = measure.starts_with(|letter: char| letter.is_ascii_uppercase());
    let mut labels =
        vec![("placement", placement.to_owned()), (if is_revenue { "currency" } else { "type" }, measure.to_owned())];
    let is_split = split != "placement";
    if is_split {
        labels.extend([("split", split.to_owned()), ("value", value)]);
    }
    let name = match (is_revenue, is_split) {
        (false, false) => names::FEEDBACK,
        (false, true) => names::FEEDBACK_BY_SPLIT,
        (true, false) => names::REVENUE,
        (true, true) => names::REVENUE_BY_SPLIT,
    };
    counter!(name, &labels).increment(amount.max(0) as u64);
}

pub fn feedback_not_counted(cause: &'static str, events: usize) {
    if events > 0 {
        counter!(names::FEEDBACK_NOT_COUNTED, "cause" => cause).increment(events as u64);
    }
}

pub fn training_done(model: i64, refusal: Option<&str>) {
    counter!(names::TRAININGS, "outcome" => if refusal.is_some() { "refused" } else { "accepted" }).increment(1);
    match refusal {
        Some(reason) => warn!(model, reason, "a model was refused"),
        None => info!(model, "a model was trained"),
    }
}

/// Sets the gauges that mirror the catalog.
pub fn catalog_measured(items: &[(&'static str, i64)], [outfits, rejects, photo_backlog, index_lag]: [i64; 4]) {
    for &(state, count) in items {
        gauge!(names::ITEMS, "state" => state).set(count as f64);
    }
    gauge!(names::OUTFITS).set(outfits as f64);
    gauge!(names::REJECTS).set(rejects as f64);
    gauge!(names::PHOTO_BACKLOG).set(photo_backlog as f64);
    gauge!(names::INDEX_LAG).set(index_lag as f64);
}

/// A figure that the model lacks is NaN, so that the last model's does not linger.
pub fn model_measured(number: i64, created: jiff::Timestamp, figures: &[(&'static str, Option<f64>)]) {
    gauge!(names::LIVE_MODEL).set(number as f64);
    gauge!(names::MODEL_AGE).set(jiff::Timestamp::now().duration_since(created).as_secs_f64());
    for &(figure, value) in figures {
        gauge!(names::MODEL_VALIDATION, "figure" => figure).set(value.unwrap_or(f64::NAN));
    }
}

pub fn feed_measured(name: &str, is_failing: bool, succeeded: Option<jiff::Timestamp>) {
    gauge!(names::FEED_FAILING, "feed" => name.to_owned()).set(u8::from(is_failing));
    let age = succeeded.map_or(f64::NAN, |time| jiff::Timestamp::now().duration_since(time).as_secs_f64());
    gauge!(names::FEED_AGE, "feed" => name.to_owned()).set(age);
}

pub fn health_measured(is_catalog_up: bool) {
    gauge!(names::CATALOG_UP).set(u8::from(is_catalog_up));
    for (part, state) in heartbeat::states() {
        gauge!(names::LOOP_WORKING, "loop" => part).set(u8::from(state == heartbeat::LoopState::Working));
    }
}
