//! The route that takes events.

use std::sync::Arc;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::{Extension, Json};
use goeswith_events::{Attributes, Event};
use jiff::Timestamp;
use utoipa::openapi::schema::{AnyOfBuilder, ArrayBuilder, ObjectBuilder, SchemaType};
use utoipa::openapi::{Ref, RefOr, Schema};
use utoipa::{PartialSchema, ToSchema};

use super::Problem;
use super::extract::Body;
use crate::catalog::Catalog;
use crate::config::Settings;
use crate::intake::request::{self, Receipt, RequestError};

const MAX_KEY_BYTES: usize = 255;

/// An event or an array of them. Anything else is listed in the reply as rejected, and does not fail the request.
struct Submitted;

impl PartialSchema for Submitted {
    fn schema() -> RefOr<Schema> {
        let anything =
            ObjectBuilder::new().schema_type(SchemaType::AnyValue).description(Some("Listed in the reply as rejected"));
        let event = || Ref::from_schema_name(Event::name());
        AnyOfBuilder::new().item(event()).item(ArrayBuilder::new().items(event())).item(anything).into()
    }
}

impl ToSchema for Submitted {
    fn schemas(all: &mut Vec<(String, RefOr<Schema>)>) {
        all.push((Event::name().into(), Event::schema()));
        Event::schemas(all);
    }
}

/// Send events
///
/// One event, an array, or JSON Lines. The reply comes once they are durable.
#[utoipa::path(post, path = "/v1/events",
    params(("Idempotency-Key" = Option<String>, Header, max_length = 255,
            description = "For 24 hours, the same request with the same key changes nothing and gets the same receipt")),
    request_body(content((Submitted = "application/json"), (String = "application/x-ndjson"))),
    responses(
        (status = OK, description = "What was stored", body = Receipt),
        (status = "default", description = "An error", body = Problem, content_type = "application/problem+json"),
    )
)]
pub async fn post_events(
    State(catalog): State<Catalog>,
    Extension(settings): Extension<Arc<Settings>>,
    headers: HeaderMap,
    Body(body): Body,
) -> Result<Json<Receipt>, Problem> {
    match request::store(&catalog, &settings.categories, body, idempotency_key(&headers)?).await {
        Ok(receipt) => Ok(Json(receipt)),
        Err(RequestError::Unreadable(detail)) => Err(Problem::bad_request(detail)),
        Err(reused @ RequestError::KeyReused) => {
            Err(Problem::new(StatusCode::UNPROCESSABLE_ENTITY, reused.to_string()))
        }
        Err(RequestError::Fault(fault)) => Err(fault.into()),
    }
}

/// For a `PUT` or a `DELETE`, which counts from now even if its body is an earlier reply with that reply's `time`.
pub async fn store_one(catalog: &Catalog, kind: &str, id: &str, mut fields: Attributes) -> Result<(), Problem> {
    fields.remove("time");
    fields.extend([("type".to_owned(), kind.into()), ("id".to_owned(), id.into())]);
    let accepted = Event::from_fields(fields).and_then(|event| event.accept(Timestamp::now()));
    catalog.apply(&[Ok(accepted.map_err(Problem::bad_request)?)]).await?;
    Ok(())
}

fn idempotency_key(headers: &HeaderMap) -> Result<Option<&str>, Problem> {
    let Some(header) = headers.get("idempotency-key") else { return Ok(None) };
    // Clients send it with quotes or without.
    let key = header.to_str().unwrap_or_default().trim_matches('"');
    if !(1..=MAX_KEY_BYTES).contains(&key.len()) {
        return Err(Problem::bad_request(format!("Idempotency-Key: expected 1 to {MAX_KEY_BYTES} ASCII characters")));
    }
    Ok(Some(key))
}
