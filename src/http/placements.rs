//! Placements.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::Serialize;
use utoipa::ToSchema;

use super::extract::{InPath, JsonBody};
use super::{Api, Problem};
use crate::recommend::Placement;

#[derive(Serialize, ToSchema)]
pub struct Placements {
    placements: Vec<NamedPlacement>,
    /// Where pages find the storefront. `null` if this process knows of none.
    storefront: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct NamedPlacement {
    name: String,
    #[serde(flatten)]
    placement: Placement,
}

/// List placements
#[utoipa::path(get, path = "/v1/placements", responses(
    (status = OK, description = "The placements", body = Placements),
    (status = "default", description = "An error", body = Problem, content_type = "application/problem+json"),
))]
pub async fn list_placements(State(api): State<Api>) -> Result<Json<Placements>, Problem> {
    let all = api.catalog.placements().await?.into_iter();
    let placements = all.map(|(name, placement)| NamedPlacement { name, placement }).collect();
    Ok(Json(Placements { placements, storefront: api.storefront_url.as_deref().map(str::to_owned) }))
}

/// Get a placement
#[utoipa::path(get, path = "/v1/placements/{name}", params(("name" = String, Path)), responses(
    (status = OK, description = "The placement", body = Placement),
    (status = "default", description = "An error", body = Problem, content_type = "application/problem+json"),
))]
pub async fn get_placement(State(api): State<Api>, InPath(name): InPath<String>) -> Result<Json<Placement>, Problem> {
    let mut all: BTreeMap<_, Placement> = api.catalog.placements().await?;
    all.remove(&name).map(Json).ok_or_else(|| Problem::not_found("placement", &name, "/v1/placements"))
}

/// Create or change a placement
#[utoipa::path(put, path = "/v1/placements/{name}", params(("name" = String, Path)), request_body = Placement, responses(
    (status = OK, description = "The placement", body = Placement),
    (status = "default", description = "An error", body = Problem, content_type = "application/problem+json"),
))]
pub async fn put_placement(
    State(api): State<Api>,
    InPath(name): InPath<String>,
    JsonBody(mut placement): JsonBody<Placement>,
) -> Result<Json<Placement>, Problem> {
    Placement::check_name(&name).map_err(Problem::bad_request)?;
    // So that an entry of the list can be sent back.
    placement.settings.remove("name");
    api.recommender.check_placement(&placement).await?;
    refuse_if_in_experiment(&api, &name).await?;
    api.catalog.save_placement(&name, &placement).await?;
    Ok(Json(placement))
}

/// Delete a placement
#[utoipa::path(delete, path = "/v1/placements/{name}", params(("name" = String, Path)), responses(
    (status = NO_CONTENT, description = "It is gone"),
    (status = "default", description = "An error", body = Problem, content_type = "application/problem+json"),
))]
pub async fn delete_placement(State(api): State<Api>, InPath(name): InPath<String>) -> Result<StatusCode, Problem> {
    Placement::check_name(&name).map_err(Problem::bad_request)?;
    refuse_if_in_experiment(&api, &name).await?;
    api.catalog.delete_placement(&name).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// A change would mix two versions of arm A.
async fn refuse_if_in_experiment(api: &Api, placement: &str) -> Result<(), Problem> {
    let Some(name) = api.catalog.experiment_on(placement).await? else { return Ok(()) };
    Err(Problem::new(StatusCode::CONFLICT, format!("The experiment {name:?} runs on it: end or delete that first.")))
}
