//! The `/shop/` routes.

use std::sync::{Arc, LazyLock};

use axum::extract::rejection::PathRejection;
use axum::extract::{Path, Request, State};
use axum::http::header::{
    ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS, ACCESS_CONTROL_ALLOW_ORIGIN, ACCESS_CONTROL_MAX_AGE,
    CACHE_CONTROL, CONNECTION, ORIGIN, VARY, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Router};
use goeswith_events::{ItemId, markets};

use super::Shared;
use super::cache::{Key, PageKey};
use super::callers::Caller;
use super::reply::Reply;
use crate::http::{IdleSince, Peer, Problem};
use crate::telemetry;

/// Of a longer cart, the first items count.
const MAX_CART: usize = 20;
/// What a page and a photo that are not cached count for, in requests.
const COST_OF_PAGE: u64 = 10;
const COST_OF_PHOTO: u64 = 2;
const WIDGET_LIFETIME: HeaderValue = HeaderValue::from_static("public, max-age=3600");

static WIDGET: LazyLock<Reply> =
    LazyLock::new(|| Reply::new("text/javascript; charset=utf-8", include_str!("widget.js")));

pub fn router(shared: Arc<Shared>) -> Router {
    Router::new()
        .route("/shop/widget.js", get(async |headers: HeaderMap| WIDGET.respond(&headers, WIDGET_LIFETIME)))
        .route("/shop/feedback", post(super::feedback::receive))
        .route("/shop/photos/{id}", get(photo))
        .route("/shop/{placement}", get(page))
        .fallback(async || not_found())
        .layer(middleware::from_fn_with_state(shared.clone(), admit))
        .with_state(shared)
}

fn not_found() -> Problem {
    Problem::new(StatusCode::NOT_FOUND, "There is no such placement.")
}

fn too_many_requests() -> Problem {
    Problem::new(StatusCode::TOO_MANY_REQUESTS, "Too many requests come from this address.")
}

/// Limits the caller's rate, and answers for CORS.
async fn admit(State(shared): State<Arc<Shared>>, mut request: Request, next: Next) -> Response {
    let Peer(peer) = *request.extensions().get().expect("the server adds it");
    let idle = request.extensions().get::<IdleSince>().expect("the server adds it").clone();
    let caller = shared.rate_limit.caller(peer, request.headers());
    let allows_all = shared.origins.iter().any(|allowed| allowed == "*");
    let own_origin =
        request.headers().get(ORIGIN).filter(|&origin| shared.origins.iter().any(|allowed| allowed == origin));
    let allowed_origin = if allows_all { Some(HeaderValue::from_static("*")) } else { own_origin.cloned() };

    let has_body = !request.method().is_safe();
    let mut response = if !shared.rate_limit.allows(caller, 1) {
        too_many_requests().into_response()
    } else if request.method() == Method::OPTIONS {
        let allowed = [(ACCESS_CONTROL_ALLOW_METHODS, "GET, POST"), (ACCESS_CONTROL_ALLOW_HEADERS, "content-type")];
        (StatusCode::NO_CONTENT, allowed, [(ACCESS_CONTROL_MAX_AGE, "86400")]).into_response()
    } else {
        request.extensions_mut().insert(caller);
        // A request with a body may still be waiting for its client.
        if !has_body {
            idle.mark_busy();
        }
        next.run(request).await
    };
    idle.mark_idle();
    telemetry::storefront_answered(response.status());
    // The rest of a refused body is not read, so the connection cannot be used again.
    if has_body && !response.status().is_success() {
        response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    }
    let headers = response.headers_mut();
    headers.extend(allowed_origin.map(|origin| (ACCESS_CONTROL_ALLOW_ORIGIN, origin)));
    headers
        .insert(VARY, HeaderValue::from_static(if allows_all { "Accept-Encoding" } else { "Origin, Accept-Encoding" }));
    headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.entry(CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    response
}

/// Any other parameter is ignored.
fn page_key(placement: String, query: &str) -> Result<PageKey, String> {
    let mut key = PageKey { placement, items: Vec::new(), market: None };
    for (name, value) in url::form_urlencoded::parse(query.as_bytes()) {
        if name == "item" {
            key.items
                .extend(ItemId::new(value).ok().filter(|id| key.items.len() < MAX_CART && !key.items.contains(id)));
        } else if name == "market" && !value.is_empty() {
            markets::check_name(&value)?;
            key.market = Some(value.into_owned());
        }
    }
    if key.items.is_empty() {
        return Err("item: expected an item's id, handle, SKU or variant id".to_owned());
    }
    Ok(key)
}

async fn page(
    State(shared): State<Arc<Shared>>,
    Extension(caller): Extension<Caller>,
    name: Result<Path<String>, PathRejection>,
    request: Request,
) -> Result<Response, Problem> {
    let Path(name) = name.map_err(|_| not_found())?;
    let placement = shared.cache.placement(&name).ok_or_else(not_found)?;
    let key = page_key(name, request.uri().query().unwrap_or_default()).map_err(Problem::bad_request)?;
    // Read again, since the placement may have changed while this waited for its turn.
    let make = || {
        Box::pin(async { shared.pages.page(&key, &shared.cache.placement(&key.placement).unwrap_or(placement)).await })
    };
    let headers = request.into_parts().0.headers;
    cached(&shared, Key::Page(key.clone()), (caller, COST_OF_PAGE), &headers, make).await
}

async fn photo(
    State(shared): State<Arc<Shared>>,
    Extension(caller): Extension<Caller>,
    id: Result<Path<String>, PathRejection>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let id = id.ok().and_then(|Path(id)| ItemId::new(id).ok()).ok_or_else(not_found)?;
    cached(&shared, Key::Photo(id.clone()), (caller, COST_OF_PHOTO), &headers, || shared.pages.photo(&id)).await
}

async fn cached<F: Future<Output = Result<Reply, Problem>>>(
    shared: &Shared,
    key: Key,
    (caller, cost): (Caller, u64),
    headers: &HeaderMap,
    make: impl FnOnce() -> F,
) -> Result<Response, Problem> {
    let reply = match shared.cache.get(&key).await {
        Some(reply) => reply,
        // One request has been counted already.
        None if shared.rate_limit.allows(caller, cost - 1) => Box::pin(shared.cache.get_or_make(key, make())).await?,
        None => return Err(too_many_requests()),
    };
    Ok(reply.respond(headers, shared.cache_control.clone()))
}
