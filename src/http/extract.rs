//! Wrappers for axum's extractors, which refuse a bad request with a [`Problem`].

use axum::extract::{FromRequest, FromRequestParts, Path, Query, Request};
use axum::http::request::Parts;
use bytes::Bytes;
use serde::de::DeserializeOwned;

use super::Problem;
use super::admission::SMALL_BODY_BYTES;
use crate::fault::Fault;

pub struct Body(pub Bytes);

/// A body that is read as JSON whatever its content type, because `curl -d` calls it a form.
pub struct JsonBody<T>(pub T);

pub struct InPath<T>(pub T);

pub struct InQuery<T>(pub T);

impl<S: Send + Sync> FromRequest<S> for Body {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        Bytes::from_request(request, state)
            .await
            .map(Self)
            .map_err(|rejection| Problem::bad_request(rejection.body_text()))
    }
}

impl<S: Send + Sync, T: DeserializeOwned + Send + 'static> FromRequest<S> for JsonBody<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        let Body(body) = Body::from_request(request, state).await?;
        let is_small = body.len() <= SMALL_BODY_BYTES;
        let parse =
            move || axum::Json::from_bytes(&body).map_err(|rejection| Problem::bad_request(rejection.body_text()));
        // Parsing a large body would hold up other requests on this thread.
        let axum::Json(value) =
            if is_small { parse()? } else { tokio::task::spawn_blocking(parse).await.map_err(Fault::from)?? };
        Ok(Self(value))
    }
}

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for InPath<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let path = Path::from_request_parts(parts, state).await;
        path.map(|Path(value)| Self(value)).map_err(|rejection| Problem::bad_request(rejection.body_text()))
    }
}

impl<S: Send + Sync, T: DeserializeOwned> FromRequestParts<S> for InQuery<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let query = Query::try_from_uri(&parts.uri);
        query.map(|Query(value)| Self(value)).map_err(|rejection| Problem::bad_request(rejection.body_text()))
    }
}
