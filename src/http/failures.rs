//! Rejected events and failed photos: listing them, and trying again.

use std::sync::Arc;

use axum::extract::State;
use axum::{Extension, Json};
use goeswith_events::ItemId;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::Problem;
use super::extract::InQuery;
use crate::catalog::{Catalog, PhotoFailure, RejectRecord};
use crate::config::Settings;
use crate::intake::retry::{self, Retried};

const PAGE: i64 = 100;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct RejectsPage {
    /// Only rejects with a lower number.
    before: Option<i64>,
}

#[derive(Serialize, ToSchema)]
pub struct Rejects {
    rejects: Vec<RejectRecord>,
}

/// List rejected events
///
/// A hundred at a time, newest first.
#[utoipa::path(get, path = "/v1/rejects", params(RejectsPage), responses(
    (status = OK, description = "The rejects", body = Rejects),
    (status = "default", description = "An error", body = Problem, content_type = "application/problem+json"),
))]
pub async fn list_rejects(
    State(catalog): State<Catalog>,
    InQuery(page): InQuery<RejectsPage>,
) -> Result<Json<Rejects>, Problem> {
    Ok(Json(Rejects { rejects: catalog.rejects(page.before.unwrap_or(i64::MAX), PAGE).await? }))
}

/// Try the rejected events again
///
/// Each event keeps its original time. Those that are now accepted leave the list of rejects.
#[utoipa::path(post, path = "/v1/rejects/retry", responses(
    (status = OK, description = "How many were accepted, and how many are still rejected", body = Retried),
    (status = "default", description = "An error", body = Problem, content_type = "application/problem+json"),
))]
pub async fn retry_rejects(
    State(catalog): State<Catalog>,
    Extension(settings): Extension<Arc<Settings>>,
) -> Result<Json<Retried>, Problem> {
    Ok(Json(retry::rejects(&catalog, &settings).await?))
}

#[derive(Serialize, ToSchema)]
pub struct Count {
    count: u64,
}

/// Forget the rejected events
#[utoipa::path(delete, path = "/v1/rejects", params(RejectsPage), responses(
    (status = OK, description = "How many were forgotten", body = Count),
    (status = "default", description = "An error", body = Problem, content_type = "application/problem+json"),
))]
pub async fn clear_rejects(
    State(catalog): State<Catalog>,
    InQuery(page): InQuery<RejectsPage>,
) -> Result<Json<Count>, Problem> {
    let newest = page.before.unwrap_or(i64::MAX).saturating_sub(1);
    Ok(Json(Count { count: catalog.forget_rejects_up_to(newest).await? }))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct PhotosPage {
    /// Only items whose id sorts after this one.
    after: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct PhotoFailures {
    photos: Vec<PhotoFailure>,
}

/// List the photos whose last attempt failed
///
/// A hundred at a time, by item id.
#[utoipa::path(get, path = "/v1/photos/failed", params(PhotosPage), responses(
    (status = OK, description = "The photos", body = PhotoFailures),
    (status = "default", description = "An error", body = Problem, content_type = "application/problem+json"),
))]
pub async fn list_photos(
    State(catalog): State<Catalog>,
    InQuery(page): InQuery<PhotosPage>,
) -> Result<Json<PhotoFailures>, Problem> {
    let after = page.after.map(ItemId::new).transpose().map_err(Problem::bad_request)?;
    Ok(Json(PhotoFailures { photos: catalog.photo_failures(after.as_ref(), PAGE).await? }))
}

/// Fetch the failed photos again now
#[utoipa::path(post, path = "/v1/photos/retry", responses(
    (status = OK, description = "How many were queued", body = Count),
    (status = "default", description = "An error", body = Problem, content_type = "application/problem+json"),
))]
pub async fn retry_photos(State(catalog): State<Catalog>) -> Result<Json<Count>, Problem> {
    Ok(Json(Count { count: catalog.retry_photos(None).await? }))
}
