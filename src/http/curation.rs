//! Pins, blocks and boosts.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use goeswith_events::attributes::other_names;
use goeswith_events::{Attributes, CurationId, CurationUpsert, ItemId};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::events::store_one;
use super::extract::{InPath, InQuery, JsonBody};
use super::{Api, Problem};

const PAGE: usize = 100;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct RulesPage {
    /// Only the rules that have this item, by any of its names, in `items`, `pin` or `block`.
    #[param(value_type = Option<String>)]
    item: Option<ItemId>,
    /// The last reply's `next`.
    after: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct CurationRules {
    curation: Vec<CurationUpsert>,
    /// Pass it as `after` to get the next page. It is `null` on the last.
    next: Option<CurationId>,
}

/// List the curation
///
/// A hundred rules at a time, in order of id.
#[utoipa::path(get, path = "/v1/curation", params(RulesPage), responses(
    (status = OK, description = "The rules", body = CurationRules),
    (status = "default", description = "An error", body = Problem, content_type = "application/problem+json"),
))]
pub async fn list_rules(
    State(api): State<Api>,
    InQuery(page): InQuery<RulesPage>,
) -> Result<Json<CurationRules>, Problem> {
    let limit = if page.item.is_some() { i64::MAX } else { PAGE as i64 + 1 };
    let mut curation = api.catalog.curation(&page.after.unwrap_or_default(), limit).await?;
    if let Some(item) = &page.item {
        let others = api.catalog.item(item).await?.map(|record| other_names(&record.attributes)).unwrap_or_default();
        curation.retain(|rule| rule.names().any(|name| name == item || others.contains_key(name.as_str())));
    }
    let next = (curation.len() > PAGE).then(|| curation[PAGE - 1].id.clone());
    curation.truncate(PAGE);
    Ok(Json(CurationRules { curation, next }))
}

/// Get a rule
#[utoipa::path(get, path = "/v1/curation/{id}", params(("id" = String, Path)), responses(
    (status = OK, description = "The rule", body = CurationUpsert),
    (status = "default", description = "An error", body = Problem, content_type = "application/problem+json"),
))]
pub async fn get_rule(State(api): State<Api>, InPath(id): InPath<String>) -> Result<Json<CurationUpsert>, Problem> {
    let rule = api.catalog.curation_rule(&CurationId::new(&id).map_err(Problem::bad_request)?).await?;
    rule.map(Json).ok_or_else(|| Problem::not_found("rule", &id, "/v1/curation"))
}

/// Pin, block or boost
///
/// The body has the fields of a `curation.upsert` event, and needs no `type` or `id`.
#[utoipa::path(put, path = "/v1/curation/{id}", params(("id" = String, Path)), request_body = Object, responses(
    (status = OK, description = "The rule", body = CurationUpsert),
    (status = "default", description = "An error", body = Problem, content_type = "application/problem+json"),
))]
pub async fn put_rule(
    State(api): State<Api>,
    InPath(id): InPath<String>,
    JsonBody(fields): JsonBody<Attributes>,
) -> Result<Json<CurationUpsert>, Problem> {
    store_one(&api.catalog, "curation.upsert", &id, fields).await?;
    get_rule(State(api), InPath(id)).await
}

/// Delete a rule
#[utoipa::path(delete, path = "/v1/curation/{id}", params(("id" = String, Path)), responses(
    (status = NO_CONTENT, description = "It is gone"),
    (status = "default", description = "An error", body = Problem, content_type = "application/problem+json"),
))]
pub async fn delete_rule(State(api): State<Api>, InPath(id): InPath<String>) -> Result<StatusCode, Problem> {
    store_one(&api.catalog, "curation.delete", &id, Attributes::new()).await?;
    Ok(StatusCode::NO_CONTENT)
}
