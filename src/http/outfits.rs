//! The shop's outfits.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use goeswith_events::{Attributes, ItemId, OutfitId, OutfitUpsert, Source};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::{IntoParams, ToSchema};

use super::events::store_one;
use super::extract::{InPath, InQuery, JsonBody};
use super::{Api, Problem};
use crate::catalog::OutfitQuery;

const PAGE: usize = 100;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct OutfitsPage {
    /// Only the curated outfits that have this item.
    #[param(value_type = Option<String>)]
    item: Option<ItemId>,
    /// By default `curated`.
    #[param(value_type = Option<String>)]
    source: Option<Source>,
    /// The last reply's `next`.
    after: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Outfits {
    outfits: Vec<OutfitUpsert>,
    /// Pass it as `after` to get the next page. It is `null` on the last.
    next: Option<OutfitId>,
}

/// List outfits
///
/// A hundred at a time, in order of id.
#[utoipa::path(get, path = "/v1/outfits", params(OutfitsPage), responses(
    (status = OK, description = "The outfits", body = Outfits),
    (status = "default", description = "An error", body = Problem, content_type = "application/problem+json"),
))]
pub async fn list_outfits(
    State(api): State<Api>,
    InQuery(page): InQuery<OutfitsPage>,
) -> Result<Json<Outfits>, Problem> {
    let item = api.catalog.ids_for(page.item.as_slice(), false).await?.pop();
    let after = page.after.as_deref().unwrap_or_default();
    let query = match (page.source.unwrap_or_default(), &item) {
        (Source::Curated, item) => OutfitQuery::Curated { item: item.as_ref(), after },
        (Source::Order, None) => OutfitQuery::Orders { after },
        (Source::Order, Some(_)) => return Err(Problem::bad_request("Orders cannot be listed by item: leave it out.")),
    };
    let mut outfits = api.catalog.find_outfits(query, PAGE as i64 + 1).await?;
    let next = (outfits.len() > PAGE).then(|| outfits[PAGE - 1].id.clone());
    outfits.truncate(PAGE);
    Ok(Json(Outfits { outfits, next }))
}

/// Get an outfit
#[utoipa::path(get, path = "/v1/outfits/{id}", params(("id" = String, Path)), responses(
    (status = OK, description = "The outfit", body = OutfitUpsert),
    (status = "default", description = "An error", body = Problem, content_type = "application/problem+json"),
))]
pub async fn get_outfit(State(api): State<Api>, InPath(id): InPath<String>) -> Result<Json<OutfitUpsert>, Problem> {
    let mut found =
        api.catalog.find_outfits(OutfitQuery::One(&OutfitId::new(&id).map_err(Problem::bad_request)?), 1).await?;
    found.pop().map(Json).ok_or_else(|| Problem::not_found("outfit", &id, "/v1/outfits"))
}

/// Create or change an outfit
///
/// The body has the fields of an `outfit.upsert` event, and needs no `type` or `id`.
#[utoipa::path(put, path = "/v1/outfits/{id}", params(("id" = String, Path)), request_body = Object, responses(
    (status = OK, description = "The outfit", body = OutfitUpsert),
    (status = "default", description = "An error", body = Problem, content_type = "application/problem+json"),
))]
pub async fn put_outfit(
    State(api): State<Api>,
    InPath(id): InPath<String>,
    JsonBody(mut fields): JsonBody<Attributes>,
) -> Result<Json<OutfitUpsert>, Problem> {
    if let Some(items) = fields.get_mut("items")
        && let Ok(names) = Vec::<ItemId>::deserialize(&*items)
    {
        *items = json!(api.catalog.ids_for(&names, false).await?);
    }
    store_one(&api.catalog, "outfit.upsert", &id, fields).await?;
    get_outfit(State(api), InPath(id)).await
}

/// Delete an outfit
#[utoipa::path(delete, path = "/v1/outfits/{id}", params(("id" = String, Path)), responses(
    (status = NO_CONTENT, description = "It is gone"),
    (status = "default", description = "An error", body = Problem, content_type = "application/problem+json"),
))]
pub async fn delete_outfit(State(api): State<Api>, InPath(id): InPath<String>) -> Result<StatusCode, Problem> {
    store_one(&api.catalog, "outfit.delete", &id, Attributes::new()).await?;
    Ok(StatusCode::NO_CONTENT)
}
