//! Matches, looks and scores.

use axum::extract::State;
use axum::{Extension, Json};
use goeswith_events::{Category, ItemId};

use super::access::Access;
use super::extract::{Body, InPath, InQuery, JsonBody};
use super::query_string::matches_request;
use super::traced::{TraceParameters, TracedLooks, TracedMatches, TracedPhotoMatches, Tracer};
use super::{Api, Problem};
use crate::recommend::{LooksRequest, MatchesRequest, Scores, ScoresRequest};

/// Find what goes with some items
#[utoipa::path(post, path = "/v1/matches", params(TraceParameters), request_body = MatchesRequest, responses(
    (status = OK, description = "The matches", body = TracedMatches),
    (status = "default", description = "An error", body = Problem, content_type = "application/problem+json"),
))]
pub async fn post_matches(
    State(api): State<Api>,
    Extension(access): Extension<Access>,
    InQuery(parameters): InQuery<TraceParameters>,
    JsonBody(request): JsonBody<MatchesRequest>,
) -> Result<Json<TracedMatches>, Problem> {
    access.allow_preview(request.options.model)?;
    let tracer = Tracer::new(api.inbox.signer, parameters, &request.items)?;
    Ok(Json(tracer.matches(api.recommender_for(access).matches(request).await?)))
}

/// Find what could take an item's place
///
/// Without `categories`, the items are of its own kind, and then of its role. A score is how alike the two are.
#[utoipa::path(post, path = "/v1/similar", params(TraceParameters), request_body = MatchesRequest, responses(
    (status = OK, description = "The similar items", body = TracedMatches),
    (status = "default", description = "An error", body = Problem, content_type = "application/problem+json"),
))]
pub async fn post_similar(
    State(api): State<Api>,
    Extension(access): Extension<Access>,
    InQuery(parameters): InQuery<TraceParameters>,
    JsonBody(request): JsonBody<MatchesRequest>,
) -> Result<Json<TracedMatches>, Problem> {
    access.allow_preview(request.options.model)?;
    let tracer = Tracer::new(api.inbox.signer, parameters, &request.items)?;
    Ok(Json(tracer.matches(api.recommender_for(access).similar(request).await?)))
}

/// Find what goes with one item
///
/// The same as `POST /v1/matches`, for a browser or a cache.
#[utoipa::path(get, path = "/v1/items/{id}/matches",
    params(
        ("id" = String, Path),
        ("categories" = Option<String>, Query, description = "Separated by commas"),
        ("category" = Option<Vec<String>>, Query, description = "One category, whose name may contain commas. May repeat"),
        ("limit" = Option<u32>, Query, minimum = 1, maximum = 500),
        ("filter" = Option<String>, Query, description = "The filter as JSON. Or one part at a time, as filter.color=red or filter.price.lte=100"),
        ("exclude" = Option<Vec<String>>, Query, description = "An item to leave out. May repeat"),
        ("same" = Option<String>, Query, description = "Attributes that a match must share, separated by commas"),
        TraceParameters,
        ("market" = Option<String>, Query),
        ("rules.in_stock" = Option<bool>, Query),
        ("rules.gender" = Option<bool>, Query),
        ("rules.age_group" = Option<bool>, Query),
        ("rules.group" = Option<bool>, Query),
    ),
    responses(
        (status = OK, description = "The matches", body = TracedMatches),
        (status = "default", description = "An error", body = Problem, content_type = "application/problem+json"),
    )
)]
pub async fn get_matches(
    State(api): State<Api>,
    Extension(access): Extension<Access>,
    InPath(id): InPath<String>,
    InQuery(mut pairs): InQuery<Vec<(String, String)>>,
) -> Result<Json<TracedMatches>, Problem> {
    let parameters = TraceParameters { placement: take(&mut pairs, "placement") };
    let mut request = matches_request(&pairs).map_err(Problem::bad_request)?;
    let id = ItemId::new(id).map_err(|reason| Problem::bad_request(format!("items[0]: {reason}")))?;
    request.items.push(id);
    access.allow_preview(request.options.model)?;
    let tracer = Tracer::new(api.inbox.signer, parameters, &request.items)?;
    Ok(Json(tracer.matches(api.recommender_for(access).matches(request).await?)))
}

/// Find what goes with a photo
///
/// The body is the photo's file, which is not kept. The route also takes all parameters of `GET /v1/items/{id}/matches`.
#[utoipa::path(post, path = "/v1/photos/matches",
    request_body(content = String, content_type = "application/octet-stream"),
    params(
        ("of" = Option<String>, Query, description = "The photo's own category. By default, the category of the items that look most like it"),
        ("categories" = Option<String>, Query, description = "Separated by commas"),
        ("limit" = Option<u32>, Query, minimum = 1, maximum = 500),
        ("filter" = Option<String>, Query, description = "The filter as JSON"),
    ),
    responses(
        (status = OK, description = "The matches", body = TracedPhotoMatches),
        (status = "default", description = "An error", body = Problem, content_type = "application/problem+json"),
    )
)]
pub async fn photo_matches(
    State(api): State<Api>,
    Extension(access): Extension<Access>,
    InQuery(mut parameters): InQuery<Vec<(String, String)>>,
    Body(photo): Body,
) -> Result<Json<TracedPhotoMatches>, Problem> {
    let of = take(&mut parameters, "of");
    let placement = take(&mut parameters, "placement");
    let request = matches_request(&parameters).map_err(Problem::bad_request)?;
    access.allow_preview(request.options.model)?;
    let category = of.map(Category::new).transpose().map_err(Problem::bad_request)?;
    let tracer = Tracer::new(api.inbox.signer, TraceParameters { placement }, &[])?;
    let reply = api.recommender_for(access).photo_matches(photo, category, request).await?;
    Ok(Json(TracedPhotoMatches { trace: tracer.sign(&reply.found), reply }))
}

/// Complete an outfit
#[utoipa::path(post, path = "/v1/looks", params(TraceParameters), request_body = LooksRequest, responses(
    (status = OK, description = "The looks", body = TracedLooks),
    (status = "default", description = "An error", body = Problem, content_type = "application/problem+json"),
))]
pub async fn post_looks(
    State(api): State<Api>,
    Extension(access): Extension<Access>,
    InQuery(parameters): InQuery<TraceParameters>,
    JsonBody(request): JsonBody<LooksRequest>,
) -> Result<Json<TracedLooks>, Problem> {
    access.allow_preview(request.options.model)?;
    let tracer = Tracer::new(api.inbox.signer, parameters, &request.items)?;
    Ok(Json(tracer.looks(api.recommender_for(access).looks(request).await?)))
}

/// Score pairs
///
/// The score that matches are ranked by.
#[utoipa::path(post, path = "/v1/scores", request_body = ScoresRequest, responses(
    (status = OK, description = "A score for each pair", body = Scores),
    (status = "default", description = "An error", body = Problem, content_type = "application/problem+json"),
))]
pub async fn post_scores(
    State(api): State<Api>,
    Extension(access): Extension<Access>,
    JsonBody(request): JsonBody<ScoresRequest>,
) -> Result<Json<Scores>, Problem> {
    access.allow_preview(request.model)?;
    Ok(Json(api.recommender_for(access).scores(request).await?))
}

/// Removes the parameter, and gives its last value.
fn take(parameters: &mut Vec<(String, String)>, wanted: &str) -> Option<String> {
    parameters.extract_if(.., |(name, _)| name == wanted).last().map(|(_, value)| value)
}
