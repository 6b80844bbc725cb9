//! What Debezium's default settings put in a record, in place of the database's own values.

use serde_json::Value;

const UNAVAILABLE: &str = "__debezium_unavailable_value";
const UNAVAILABLE_IN_BASE64: &str = "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==";
/// The version 3 UUID of its bytes.
const UNAVAILABLE_AS_UUID: &str = "b68a35a7-17ad-35b3-af2a-ae46edb4545a";

pub const DELETION_WITHOUT_ID: &str = "the deletion does not say which item it is about. Unless the id is the table's \
    primary key, Debezium leaves it out: on PostgreSQL, run ALTER TABLE … REPLICA IDENTITY FULL";

/// Whether `value` stands for a large one that an update did not change, and that PostgreSQL therefore left out.
pub fn is_unavailable(value: &Value) -> bool {
    match value {
        // An hstore column comes as JSON in a string.
        Value::String(text) => {
            [UNAVAILABLE, UNAVAILABLE_IN_BASE64, UNAVAILABLE_AS_UUID].contains(&text.as_str())
                || text.strip_prefix("{\"").is_some_and(|rest| rest.starts_with(UNAVAILABLE))
        }
        Value::Array(one) if one.len() == 1 => is_unavailable(&one[0]),
        Value::Array(numbers) => {
            numbers.iter().map(Value::as_f64).eq(UNAVAILABLE.bytes().map(|byte| Some(byte.into())))
        }
        Value::Object(fields) => fields.contains_key(UNAVAILABLE),
        _ => false,
    }
}
