//! Experiments.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::extract::{InPath, InQuery, JsonBody};
use super::{Api, Problem};
use crate::experiment::{Arm, Experiments, Plan, Standing};
use crate::recommend::Placement;

impl Api {
    fn experiments(&self) -> Experiments<'_> {
        Experiments { catalog: &self.catalog, store: &self.store }
    }
}

#[derive(Serialize, ToSchema)]
pub struct ExperimentList {
    /// The newest first.
    experiments: Vec<Standing>,
}

/// List experiments
#[utoipa::path(get, path = "/v1/experiments", responses(
    (status = OK, description = "The experiments and their results", body = ExperimentList),
    (status = "default", description = "An error", body = Problem, content_type = "application/problem+json"),
))]
pub async fn list_experiments(State(api): State<Api>) -> Result<Json<ExperimentList>, Problem> {
    Ok(Json(ExperimentList { experiments: api.experiments().all().await? }))
}

/// Get an experiment
#[utoipa::path(get, path = "/v1/experiments/{name}", params(("name" = String, Path)), responses(
    (status = OK, description = "The experiment and its result", body = Standing),
    (status = "default", description = "An error", body = Problem, content_type = "application/problem+json"),
))]
pub async fn get_experiment(State(api): State<Api>, InPath(name): InPath<String>) -> Result<Json<Standing>, Problem> {
    Ok(Json(api.experiments().get(&name).await?))
}

/// Start an experiment
#[utoipa::path(put, path = "/v1/experiments/{name}", params(("name" = String, Path)), request_body = Plan, responses(
    (status = OK, description = "The experiment", body = Standing),
    (status = "default", description = "An error", body = Problem, content_type = "application/problem+json"),
))]
pub async fn put_experiment(
    State(api): State<Api>,
    InPath(name): InPath<String>,
    JsonBody(plan): JsonBody<Plan>,
) -> Result<Json<Standing>, Problem> {
    Ok(Json(api.experiments().start(&name, plan, &api.recommender).await?))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Choice {
    /// By default, the winner.
    arm: Option<Arm>,
}

/// End an experiment, and give everyone one of its arms
#[utoipa::path(post, path = "/v1/experiments/{name}/keep", params(("name" = String, Path), Choice), responses(
    (status = OK, description = "The experiment", body = Standing),
    (status = "default", description = "An error", body = Problem, content_type = "application/problem+json"),
))]
pub async fn keep_arm(
    State(api): State<Api>,
    InPath(name): InPath<String>,
    InQuery(choice): InQuery<Choice>,
) -> Result<Json<Standing>, Problem> {
    Ok(Json(api.experiments().keep(&name, choice.arm).await?))
}

/// Delete an experiment
///
/// If it is running, everyone gets arm A again.
#[utoipa::path(delete, path = "/v1/experiments/{name}", params(("name" = String, Path)), responses(
    (status = NO_CONTENT, description = "It is gone"),
    (status = "default", description = "An error", body = Problem, content_type = "application/problem+json"),
))]
pub async fn delete_experiment(State(api): State<Api>, InPath(name): InPath<String>) -> Result<StatusCode, Problem> {
    Placement::check_name(&name).map_err(Problem::bad_request)?;
    api.catalog.delete_experiment(&name).await?;
    Ok(StatusCode::NO_CONTENT)
}
