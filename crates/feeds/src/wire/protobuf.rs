//! Protobuf's binary encoding to JSON, with the fields named as in the schema.

use std::collections::BTreeMap;

use ::base64::prelude::{BASE64_STANDARD, Engine};
use prost_reflect::prost::Message;
use prost_reflect::prost::encoding::decode_varint;
use prost_reflect::prost_types::FileDescriptorProto;
use prost_reflect::{
    DynamicMessage, FileDescriptor, Kind, MapKey, MessageDescriptor, ReflectMessage, SerializeOptions,
};
use protox::Compiler;
use protox::file::{File, FileResolver, GoogleFileResolver};
use serde_json::{Map, Value};

use super::{base64, decimal, single_precision};

type Proto = prost_reflect::Value;

const MAIN_FILE: &str = "the schema";

/// A registry has these built in, so that a schema imports them without a reference.
const BUILT_IN: [(&str, &str); 6] = [
    (
        "confluent/meta.proto",
        r#"package confluent; import "google/protobuf/descriptor.proto";
           message Meta { string doc = 1; map<string, string> params = 2; repeated string tags = 3; }
           extend google.protobuf.FileOptions { Meta file_meta = 1088; }
           extend google.protobuf.MessageOptions { Meta message_meta = 1088; }
           extend google.protobuf.FieldOptions { Meta field_meta = 1088; }
           extend google.protobuf.EnumOptions { Meta enum_meta = 1088; }
           extend google.protobuf.EnumValueOptions { Meta enum_value_meta = 1088; }"#,
    ),
    (
        "confluent/type/decimal.proto",
        "package confluent.type; message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }",
    ),
    ("google/type/decimal.proto", "package google.type; message Decimal { string value = 1; }"),
    ("google/type/date.proto", "package google.type; message Date { int32 year = 1; int32 month = 2; int32 day = 3; }"),
    (
        "google/type/money.proto",
        "package google.type; message Money { string currency_code = 1; int64 units = 2; int32 nanos = 3; }",
    ),
    (
        "google/type/timeofday.proto",
        "package google.type; message TimeOfDay { int32 hours = 1; int32 minutes = 2; int32 seconds = 3; int32 nanos = 4; }",
    ),
];

pub struct Schema {
    file: FileDescriptor,
    /// Whether the registry's schema lists a message for each map's entries, which the indexes then count.
    lists_map_entries: bool,
}

/// By their names.
struct Sources(BTreeMap<String, String>);

impl FileResolver for Sources {
    fn open_file(&self, name: &str) -> Result<File, protox::Error> {
        match self.0.get(name) {
            Some(text) if !name.starts_with("google/protobuf/") => match compiled(text) {
                Some(file) => {
                    Ok(File::from_file_descriptor_proto(FileDescriptorProto { name: Some(name.into()), ..file }))
                }
                None => File::from_source(name, text),
            },
            _ => GoogleFileResolver::new().open_file(name),
        }
    }
}

/// Clients other than Java's register a schema in its compiled form, in base64. Some registries give it back so.
fn compiled(text: &str) -> Option<FileDescriptorProto> {
    FileDescriptorProto::decode(BASE64_STANDARD.decode(text).ok()?.as_slice()).ok()
}

impl Schema {
    pub fn parse(text: String, mut sources: BTreeMap<String, String>) -> Result<Self, String> {
        let lists_map_entries = text.contains("map_entry") || compiled(&text).is_some();
        sources.insert(MAIN_FILE.to_owned(), text);
        for (name, text) in BUILT_IN {
            sources.entry(name.to_owned()).or_insert_with(|| format!("syntax = \"proto3\"; {text}"));
        }
        let mut compiler = Compiler::with_file_resolver(Sources(sources));
        compiler.open_file(MAIN_FILE).map_err(|error| error.to_string())?;
        let file = compiler.descriptor_pool().get_file_by_name(MAIN_FILE).expect("it has just been compiled");
        Ok(Self { file, lists_map_entries })
    }

    pub fn decode(&self, mut body: &[u8]) -> Result<Value, String> {
        let descriptor = self.message_type(&mut body).ok_or("its indexes name no message of the schema")?;
        let message = DynamicMessage::decode(descriptor, body).map_err(|error| error.to_string())?;
        plain_message(&message).ok_or_else(|| "a decimal or a time is out of range".to_owned())
    }

    /// Takes the path to the message's type off the `body`: its length, then an index at each level of nesting.
    fn message_type(&self, body: &mut &[u8]) -> Option<MessageDescriptor> {
        // They are zigzag numbers, and never negative.
        let mut next = || decode_varint(body).ok().filter(|zigzag| zigzag % 2 == 0).map(|zigzag| (zigzag / 2) as usize);
        let length = next()?;
        let mut found = self.file.messages().nth(if length == 0 { 0 } else { next()? })?;
        for _ in 1..length {
            let child =
                found.child_messages().filter(|child| self.lists_map_entries || !child.is_map_entry()).nth(next()?)?;
            found = child;
        }
        Some(found)
    }
}

/// A field that cannot tell "not set" from 0 is given as 0, since a quantity of 0 is not sent.
fn plain_message(message: &DynamicMessage) -> Option<Value> {
    let descriptor = message.descriptor();
    if descriptor.package_name() == "google.protobuf" {
        let options = SerializeOptions::new().stringify_64_bit_integers(false);
        return message.serialize_with_options(serde_json::value::Serializer, &options).ok();
    }
    let mut fields = Map::new();
    for field in descriptor.fields().filter(|field| !field.supports_presence() || message.has_field(field)) {
        fields.insert(field.name().to_owned(), plain(&message.get_field(&field), &field.kind())?);
    }
    let whole = |name: &str| fields.get(name)?.as_i64();
    Some(match descriptor.full_name() {
        "confluent.type.Decimal" => decimal::from_base64(fields.get("value")?.as_str()?, whole("scale")?)?,
        "google.type.Decimal" => decimal::plain(&fields.get("value")?.as_str()?.parse().ok()?)?,
        "google.type.Date" => format!("{:04}-{:02}-{:02}", whole("year")?, whole("month")?, whole("day")?).into(),
        "google.type.Money" => {
            let nanos = i128::from(whole("units")?) * 1_000_000_000 + i128::from(whole("nanos")?);
            fields.insert("amount".to_owned(), decimal::from_bytes(&nanos.to_be_bytes(), 9)?);
            fields.into()
        }
        _ => fields.into(),
    })
}

fn plain(value: &Proto, kind: &Kind) -> Option<Value> {
    Some(match value {
        Proto::Bool(flag) => (*flag).into(),
        Proto::I32(number) => (*number).into(),
        Proto::I64(number) => (*number).into(),
        Proto::U32(number) => (*number).into(),
        Proto::U64(number) => (*number).into(),
        Proto::F32(number) => single_precision(*number),
        Proto::F64(number) => (*number).into(),
        Proto::String(text) => text.as_str().into(),
        Proto::Bytes(bytes) => base64(bytes),
        Proto::EnumNumber(number) => match kind.as_enum()?.get_value(*number) {
            Some(known) => known.name().into(),
            None => (*number).into(),
        },
        Proto::Message(message) => plain_message(message)?,
        Proto::List(values) => values.iter().map(|value| plain(value, kind)).collect::<Option<_>>()?,
        Proto::Map(entries) => {
            let kind = kind.as_message()?.map_entry_value_field().kind();
            let entry = |(key, value): (&MapKey, &Proto)| {
                let key = plain(&key.clone().into(), &kind)?;
                Some((key.as_str().map_or_else(|| key.to_string(), str::to_owned), plain(value, &kind)?))
            };
            entries.iter().map(entry).collect::<Option<BTreeMap<_, _>>>()?.into_iter().collect()
        }
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_schema_in_text_may_import_what_registries_have_built_in() {
        let text = r#"syntax = "proto3";
            import "confluent/meta.proto"; import "confluent/type/decimal.proto"; import "google/type/money.proto";
            message Product {
                confluent.type.Decimal cost = 1 [(confluent.field_meta) = { params: [{ key: "scale", value: "2" }] }];
                google.type.Money price = 2;
                int32 quantity = 3;
                optional int32 reserved_for = 4;
            }"#;
        let schema = Schema::parse(text.to_owned(), BTreeMap::new()).unwrap();
        let record = b"\0\x0a\x06\x0a\x02\x1f\x36\x18\x02\x12\x0d\x0a\x03EUR\x10\x05\x18\x80\xca\xb5\xee\x01";
        let price = json!({"currency_code": "EUR", "units": 5, "nanos": 500_000_000, "amount": 5.5});
        assert_eq!(schema.decode(record), Ok(json!({"cost": 79.9, "price": price, "quantity": 0})));
        assert!(schema.decode(b"\x02\x02").unwrap_err().contains("no message"));

        let compiled = BASE64_STANDARD.encode(schema.file.file_descriptor_proto().encode_to_vec());
        assert_eq!(Schema::parse(compiled, BTreeMap::new()).unwrap().decode(record), schema.decode(record));
    }

    #[test]
    fn indexes_count_a_maps_entries_only_where_the_schema_lists_them() {
        let listed = "repeated TagsEntry tags = 1;
                      message TagsEntry { option map_entry = true; string key = 1; string value = 2; }";
        for (map, index) in [(listed, 1), ("map<string, string> tags = 1;", 0)] {
            let text = format!(r#"syntax = "proto3"; message Outer {{ {map} message Inner {{ int32 n = 1; }} }}"#);
            let schema = Schema::parse(text, BTreeMap::new()).unwrap();
            assert_eq!(schema.decode(&[4, 0, 2 * index, 8, 7]), Ok(json!({"n": 7})));
        }
    }
}
