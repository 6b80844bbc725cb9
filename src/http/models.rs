//! Retraining, and the models that it has made.

use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::{Extension, Json};
use goeswith_events::ModelNumber;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::access::Access;
use super::extract::{InPath, InQuery};
use super::{Api, Problem};
use crate::catalog::ActivationOutcome;
use crate::trainer::ModelSummary;

const PAGE: usize = 50;

#[derive(Serialize, ToSchema)]
pub struct Retraining {
    training: bool,
}

/// Retrain now
///
/// If a run is under way, one more is queued.
#[utoipa::path(post, path = "/v1/models", responses(
    (status = ACCEPTED, description = "Accepted", body = Retraining),
    (status = "default", description = "An error", body = Problem, content_type = "application/problem+json"),
))]
pub async fn retrain(State(api): State<Api>) -> Result<(StatusCode, Json<Retraining>), Problem> {
    api.catalog.ask_for_retrain().await?;
    Ok((StatusCode::ACCEPTED, Json(Retraining { training: true })))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Page {
    /// Only models with a lower number.
    before: Option<i64>,
}

#[derive(Serialize, ToSchema)]
pub struct Models {
    active: ModelNumber,
    /// Whether a rollback keeps new models from going live.
    held: bool,
    models: Vec<ModelSummary>,
}

/// List models
///
/// Fifty at a time, newest first, without their curves.
#[utoipa::path(get, path = "/v1/models", params(Page), responses(
    (status = OK, description = "The models", body = Models),
    (status = "default", description = "An error", body = Problem, content_type = "application/problem+json"),
))]
pub async fn list_models(State(api): State<Api>, InQuery(page): InQuery<Page>) -> Result<Json<Models>, Problem> {
    let meta = api.catalog.meta().await?;
    let newest = ModelNumber(page.before.unwrap_or(i64::MAX).saturating_sub(1));
    let mut models = Vec::new();
    for record in api.catalog.models(newest, PAGE).await? {
        let mut summary = ModelSummary::new(record, &meta)?;
        summary.report.curves.clear();
        summary.report.attributes.clear();
        models.push(summary);
    }
    Ok(Json(Models { active: meta.live, held: meta.is_held, models }))
}

fn unavailable(number: ModelNumber) -> Problem {
    Problem::new(StatusCode::NOT_FOUND, format!("Model {number} was never fitted or has been pruned: see /v1/models."))
}

/// Get a model's figures and curves
#[utoipa::path(get, path = "/v1/models/{number}", params(("number" = i64, Path)), responses(
    (status = OK, description = "The model", body = ModelSummary),
    (status = "default", description = "An error", body = Problem, content_type = "application/problem+json"),
))]
pub async fn get_model(
    State(api): State<Api>,
    Extension(access): Extension<Access>,
    InPath(number): InPath<ModelNumber>,
) -> Result<Json<ModelSummary>, Problem> {
    let record = api.catalog.model(number).await?.ok_or_else(|| unavailable(number))?;
    let mut summary = ModelSummary::new(record, &api.catalog.meta().await?)?;
    if access != Access::Write {
        // They may name attributes that replies do not show.
        summary.report.attributes.clear();
    }
    Ok(Json(summary))
}

/// Export a model as safetensors
#[utoipa::path(get, path = "/v1/models/{number}/export", params(("number" = i64, Path)), responses(
    (status = OK, description = "The file", content_type = "application/octet-stream"),
    (status = "default", description = "An error", body = Problem, content_type = "application/problem+json"),
))]
pub async fn export(State(api): State<Api>, InPath(number): InPath<ModelNumber>) -> Result<impl IntoResponse, Problem> {
    let file = api.catalog.model_file(number).await?.ok_or_else(|| unavailable(number))?;
    Ok(([(CONTENT_TYPE, "application/octet-stream")], file))
}

#[derive(Serialize, ToSchema)]
pub struct Hold {
    /// Whether new models are kept from going live.
    held: bool,
}

/// Activate a model
///
/// The model goes live once its index is up to date, even if it failed validation. After a rollback to an older model,
/// new models do not go live until `POST /v1/models/release`.
#[utoipa::path(post, path = "/v1/models/{number}/activate", params(("number" = i64, Path)), responses(
    (status = ACCEPTED, description = "Accepted", body = Hold),
    (status = "default", description = "An error", body = Problem, content_type = "application/problem+json"),
))]
pub async fn activate(
    State(api): State<Api>,
    InPath(number): InPath<ModelNumber>,
) -> Result<(StatusCode, Json<Hold>), Problem> {
    match api.catalog.activate(number).await? {
        ActivationOutcome::Made { is_held } => Ok((StatusCode::ACCEPTED, Json(Hold { held: is_held }))),
        ActivationOutcome::Unavailable => Err(unavailable(number)),
    }
}

/// Release a rollback
///
/// Models that are trained from now on may go live again.
#[utoipa::path(post, path = "/v1/models/release", responses(
    (status = OK, description = "Released", body = Hold),
    (status = "default", description = "An error", body = Problem, content_type = "application/problem+json"),
))]
pub async fn release(State(api): State<Api>) -> Result<Json<Hold>, Problem> {
    api.catalog.release_hold().await?;
    Ok(Json(Hold { held: false }))
}
