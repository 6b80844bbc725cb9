//! Turns the keys and values that are in Confluent's wire format into JSON.

use std::borrow::Cow;

use goeswith_feeds::Framed;
use serde_json::Value;

use super::registry::Registry;
use crate::fault::Result;

const NO_REGISTRY: &str = "the record is in Confluent's wire format: set kafka.schema_registry.url";

/// JSON, or why the record cannot be read. Bytes that are not in the wire format are left as they are.
pub type Decoded<'a> = Result<Cow<'a, [u8]>, String>;

/// With `is_event`, the value is one of goeswith's own events. The fields that it does not use are then dropped, since
/// Avro and Protobuf cannot leave them out.
pub async fn value<'a>(registry: Option<&Registry>, bytes: &'a [u8], is_event: bool) -> Result<Decoded<'a>> {
    let Some(Framed { schema_id, body }) = Framed::of(bytes) else { return Ok(Ok(bytes.into())) };
    let Some(registry) = registry else { return Ok(Err(NO_REGISTRY.to_owned())) };
    Ok(registry.schema(schema_id).await?.and_then(|schema| {
        let mut value =
            schema.decode(body).map_err(|why| format!("the record does not fit schema {schema_id}: {why}"))?;
        if is_event
            && schema.fills_in_fields()
            && let Value::Object(fields) = &mut value
        {
            fields.retain(|_, field| !is_unused(field));
            // In a patch, a null would remove the attribute.
            if let Some(Value::Object(attributes)) = fields.get_mut("attributes") {
                attributes.retain(|_, attribute| !attribute.is_null());
            }
        }
        Ok(value.to_string().into_bytes().into())
    }))
}

fn is_unused(field: &Value) -> bool {
    field.is_null() || field == "" || field.as_array().is_some_and(Vec::is_empty)
}

/// A key that is text comes as that text. One that only looks like the wire format, as a binary number does, stays.
pub async fn key<'a>(registry: Option<&Registry>, bytes: &'a [u8]) -> Result<Cow<'a, [u8]>> {
    Ok(match value(registry, bytes, false).await? {
        Ok(Cow::Owned(json)) => serde_json::from_slice::<String>(&json).map_or(json, String::into_bytes).into(),
        _ => bytes.into(),
    })
}
