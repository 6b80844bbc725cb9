//! Debezium's envelope, and what its default settings put in a record in place of the database's own values.

use serde_json::Value;

use super::RecordError;

const UNAVAILABLE: &str = "__debezium_unavailable_value";
const UNAVAILABLE_IN_BASE64: &str = "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==";
/// The version 3 UUID of its bytes.
const UNAVAILABLE_AS_UUID: &str = "b68a35a7-17ad-35b3-af2a-ae46edb4545a";

pub const DELETION_WITHOUT_ID: &str = "the deletion does not say which item it is about. Unless the id is the table's \
    primary key, Debezium leaves it out: on PostgreSQL, run ALTER TABLE … REPLICA IDENTITY FULL";

/// What a record says has happened.
#[derive(Default)]
pub struct Change {
    /// What the mapping's pointers start at. `null` for a tombstone.
    pub row: Value,
    pub is_deletion: bool,
    pub time: Option<Value>,
}

/// Takes the row out of its envelope.
pub fn change(mut envelope: Value) -> Result<Change, RecordError> {
    let side = match envelope["op"].as_str() {
        Some("c" | "u" | "r") => "after",
        Some("d") => "before",
        Some(other) => return Err(RecordError::Invalid(format!("op: got {other:?}, expected c, u, r or d"))),
        None => return Err(RecordError::WrongFormat("the record has no op, so it is not Debezium's".to_owned())),
    };
    let time = envelope.pointer_mut("/source/ts_ms").map(Value::take);
    let row = envelope[side].take();
    // Only a tombstone has `null` for its row.
    let row = if row.is_null() { Value::Object(Default::default()) } else { row };
    Ok(Change { row, is_deletion: side == "before", time })
}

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
