//! What Kafka Connect's JSON converter does to a record: it may wrap it with its schema, and writes decimals in base64.

use serde_json::Value;

use crate::wire::decimal;

const DECIMAL: &str = "org.apache.kafka.connect.data.Decimal";

/// Makes the decimals of a record that has its schema plain numbers, and returns whether it has one.
pub fn decode_decimals(record: &mut Value) -> bool {
    let Some(fields) = record.as_object_mut().filter(|fields| fields.len() == 2) else { return false };
    let mut schema = None;
    let mut payload = None;
    for (name, value) in fields {
        match name.as_str() {
            "schema" if value.is_null() || value.get("type").is_some() => schema = Some(&*value),
            "payload" => payload = Some(value),
            _ => {}
        }
    }
    let (Some(schema), Some(payload)) = (schema, payload) else { return false };
    decode(payload, schema);
    true
}

fn decode(value: &mut Value, schema: &Value) {
    match value {
        Value::String(text) if schema["name"] == DECIMAL => {
            let scale = schema["parameters"]["scale"].as_str().and_then(|scale| scale.parse().ok());
            if let Some(number) = scale.and_then(|scale| decimal::from_base64(text, scale)) {
                *value = number;
            }
        }
        Value::Object(fields) => {
            for field in schema["fields"].as_array().into_iter().flatten() {
                if let Some(value) = field["field"].as_str().and_then(|name| fields.get_mut(name)) {
                    decode(value, field);
                }
            }
        }
        Value::Array(values) => values.iter_mut().for_each(|value| decode(value, &schema["items"])),
        _ => {}
    }
}

/// A decimal that has no schema beside it: base64 with a `scale` from the settings, or Debezium's own form for a column
/// that has no fixed scale.
pub fn decimal_without_schema(value: &Value, scale: Option<u8>) -> Option<Value> {
    match value {
        Value::String(text) => decimal::from_base64(text, scale?.into()),
        Value::Object(fields) if fields.len() == 2 => {
            decimal::from_base64(value["value"].as_str()?, value["scale"].as_i64()?)
        }
        _ => None,
    }
}
