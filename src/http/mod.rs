//! The HTTP API.

mod access;
mod admission;
mod console;
mod curation;
mod events;
mod experiments;
mod extract;
mod failures;
mod feedback;
mod items;
mod matches;
mod models;
mod operations;
mod outfits;
mod placements;
mod problem;
mod query_string;
mod server;
mod traced;

use std::sync::Arc;
use std::time::Instant;

use axum::extract::{DefaultBodyLimit, MatchedPath, Request};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::Response;
use axum::routing::get;
use axum::{Extension, Router, middleware};
use bytes::Bytes;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{Info, OpenApi, Paths};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use self::access::Access;
pub use self::operations::Operations;
pub use self::problem::Problem;
pub use self::server::{IdleSince, Peer, ServerLimits, serve};
use crate::catalog::Catalog;
use crate::catalog::feedback::FeedbackStore;
use crate::config::{Role, Settings};
use crate::feedback::Inbox;
use crate::recommend::Recommender;
use crate::telemetry;

/// What the routes of the `api` role work with.
#[derive(Clone)]
pub struct Api {
    pub catalog: Catalog,
    pub recommender: Recommender,
    pub store: FeedbackStore,
    pub inbox: Inbox,
    pub storefront_url: Option<Arc<str>>,
}

impl Api {
    fn recommender_for(self, access: Access) -> Recommender {
        if access == Access::Write { self.recommender } else { self.recommender.for_shoppers() }
    }
}

fn api_routes() -> OpenApiRouter<Api> {
    OpenApiRouter::new()
        .routes(routes!(matches::post_matches))
        .routes(routes!(matches::get_matches))
        .routes(routes!(matches::post_similar))
        .routes(routes!(matches::post_scores))
        .routes(routes!(matches::photo_matches))
        .routes(routes!(matches::post_looks))
        .routes(routes!(items::list_items))
        .routes(routes!(items::get_item))
        .routes(routes!(items::get_photo))
        .routes(routes!(items::list_categories))
        .routes(routes!(items::list_kinds))
        .routes(routes!(outfits::list_outfits))
        .routes(routes!(outfits::get_outfit, outfits::put_outfit, outfits::delete_outfit))
        .routes(routes!(curation::list_rules))
        .routes(routes!(curation::get_rule, curation::put_rule, curation::delete_rule))
        .routes(routes!(placements::list_placements))
        .routes(routes!(placements::get_placement, placements::put_placement, placements::delete_placement))
        .routes(routes!(feedback::post_feedback))
        .routes(routes!(feedback::get_report))
        .routes(routes!(feedback::erase_visitor))
        .routes(routes!(experiments::list_experiments))
        .routes(routes!(experiments::get_experiment, experiments::put_experiment, experiments::delete_experiment))
        .routes(routes!(experiments::keep_arm))
        .routes(routes!(models::retrain, models::list_models))
        .routes(routes!(models::get_model))
        .routes(routes!(models::export))
        .routes(routes!(models::activate))
        .routes(routes!(models::release))
}

fn intake_routes() -> OpenApiRouter<Catalog> {
    OpenApiRouter::new()
        .routes(routes!(events::post_events))
        .routes(routes!(failures::list_rejects, failures::clear_rejects))
        .routes(routes!(failures::retry_rejects))
        .routes(routes!(failures::list_photos))
        .routes(routes!(failures::retry_photos))
}

/// The routes that every process has, whatever its roles.
fn operations_routes() -> OpenApiRouter<Operations> {
    OpenApiRouter::new()
        .routes(routes!(operations::status))
        .routes(routes!(operations::metrics))
        .routes(routes!(operations::live))
        .routes(routes!(operations::ready))
}

pub fn openapi() -> OpenApi {
    let mut document = OpenApi::new(Info::new("goeswith", env!("CARGO_PKG_VERSION")), Paths::new());
    for part in [intake_routes().into_openapi(), api_routes().into_openapi(), operations_routes().into_openapi()] {
        document.merge(part);
    }
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("token", bearer);
    // The empty requirement makes the token optional, as it is for a daemon that has none.
    document.security = Some(vec![SecurityRequirement::default(), SecurityRequirement::new("token", [""; 0])]);
    document
}

pub fn router(settings: &Settings, operations: Operations, api: Option<Api>) -> Router {
    let mut routes = Router::new();
    if settings.has_role(Role::Api) || settings.has_role(Role::Intake) {
        let intake = Router::from(intake_routes()).layer(Extension(Arc::new(settings.clone())));
        routes = routes.merge(intake.with_state(operations.catalog.clone()));
    }
    if let Some(api) = api {
        routes = routes.merge(console::routes()).merge(Router::from(api_routes()).with_state(api));
    }
    let document = Bytes::from(serde_json::to_vec(&openapi()).expect("it is JSON"));
    routes
        .merge(Router::from(operations_routes()).with_state(operations))
        .route("/openapi.json", get(async || ([(CONTENT_TYPE, "application/json")], document)))
        .fallback(async || {
            Problem::new(StatusCode::NOT_FOUND, "This process has no such route: see /openapi.json and its roles.")
        })
        .method_not_allowed_fallback(async || {
            Problem::new(StatusCode::METHOD_NOT_ALLOWED, "This route takes another method: see /openapi.json.")
        })
        .layer(DefaultBodyLimit::disable())
        .layer(middleware::from_fn_with_state(Arc::default(), admission::admit))
        .layer(middleware::from_fn_with_state(access::Tokens::new(&settings.http), access::guard))
        .layer(middleware::from_fn(record_metrics))
}

async fn record_metrics(request: Request, next: middleware::Next) -> Response {
    let started = Instant::now();
    let route = request.extensions().get::<MatchedPath>().map_or("other", MatchedPath::as_str).to_owned();
    let response = next.run(request).await;
    telemetry::request_done(route, response.status().as_u16(), started);
    response
}
