//! Confluent's wire format: a zero byte, a schema's id, and a value in Avro, Protobuf or JSON.
//!
//! Each record is read with the schema that it was written with, so a topic's schemas may change freely.

mod avro;
pub mod decimal;
mod protobuf;

use std::collections::BTreeMap;

use serde_json::Value;

/// A key or a value in the wire format.
pub struct Framed<'a> {
    pub schema_id: u32,
    pub body: &'a [u8],
}

impl<'a> Framed<'a> {
    pub fn of(bytes: &'a [u8]) -> Option<Self> {
        let (id, body) = bytes.strip_prefix(&[0])?.split_first_chunk()?;
        Some(Self { schema_id: u32::from_be_bytes(*id), body })
    }
}

/// A schema as a registry has it.
pub struct SchemaText {
    /// `AVRO`, `PROTOBUF` or `JSON`.
    pub language: String,
    pub text: String,
    /// The texts of all that it refers to, by the names that it uses.
    pub references: BTreeMap<String, String>,
}

pub struct Schema(Language);

enum Language {
    Avro(Box<avro::Schema>),
    Protobuf(protobuf::Schema),
    Json,
}

impl Schema {
    pub fn parse(SchemaText { language, text, references }: SchemaText) -> Result<Self, String> {
        Ok(Self(match language.as_str() {
            "AVRO" => Language::Avro(avro::Schema::parse(&text, &references)?.into()),
            "PROTOBUF" => Language::Protobuf(protobuf::Schema::parse(text, references)?),
            "JSON" => Language::Json,
            other => return Err(format!("got {other}, expected AVRO, PROTOBUF or JSON")),
        }))
    }

    /// Whether a record has every field of the schema, even those that its writer did not set.
    pub fn fills_in_fields(&self) -> bool {
        !matches!(self.0, Language::Json)
    }

    /// Reads the `body` of a [`Framed`]. Unions, decimals and timestamps become plain values, and bytes base64.
    pub fn decode(&self, body: &[u8]) -> Result<Value, String> {
        match &self.0 {
            Language::Avro(schema) => schema.decode(body),
            Language::Protobuf(schema) => schema.decode(body),
            Language::Json => serde_json::from_slice(body).map_err(|error| error.to_string()),
        }
    }
}

fn base64(bytes: &[u8]) -> Value {
    use base64::Engine;
    base64::prelude::BASE64_STANDARD.encode(bytes).into()
}

/// By way of its shortest spelling, so that 79.9 does not become 79.90000152587891.
fn single_precision(number: f32) -> Value {
    number.to_string().parse::<f64>().ok().into()
}
