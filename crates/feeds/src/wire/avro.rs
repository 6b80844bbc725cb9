//! Avro's binary encoding to JSON.

use std::collections::BTreeMap;

use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::schema::{NamesRef, ResolvedSchema};
use apache_avro::types::Value as Avro;
use apache_avro::util::max_allocation_bytes;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{base64, decimal, single_precision};

type AvroSchema = apache_avro::Schema;

/// A few bytes can claim a list of any length.
const MAX_ALLOCATION: usize = 16 << 20;

pub struct Schema {
    /// With the types that it refers to written into it.
    whole: AvroSchema,
}

impl Schema {
    pub fn parse(text: &str, references: &BTreeMap<String, String>) -> Result<Self, String> {
        max_allocation_bytes(MAX_ALLOCATION);
        let parse = || {
            let (mut whole, others) = AvroSchema::parse_str_with_list(text, references.values())?;
            if !others.is_empty() {
                whole.denormalize(&others)?;
            }
            Ok(Self { whole })
        };
        parse().map_err(|error: apache_avro::Error| error.to_string())
    }

    pub fn decode(&self, mut body: &[u8]) -> Result<Value, String> {
        let mut decode = || {
            let resolved = ResolvedSchema::new(&self.whole)?;
            let names = resolved.get_names().clone();
            let reader = GenericDatumReader::builder(&self.whole).resolved_writer_schemata(resolved).build()?;
            Ok((reader.read_value(&mut body)?, names))
        };
        let (value, names) = decode().map_err(|error: apache_avro::Error| error.to_string())?;
        plain(value, &self.whole, &names).ok_or_else(|| "a decimal has too many digits".to_owned())
    }
}

/// Only the `schema` has a decimal's scale.
fn plain(value: Avro, schema: &AvroSchema, names: &NamesRef) -> Option<Value> {
    let time = |since_1970| Timestamp::from_duration(since_1970).ok();
    Some(match (value, schema) {
        (value, AvroSchema::Ref { name }) => plain(value, names.get(name)?, names)?,
        (Avro::Union(branch, value), AvroSchema::Union(union)) => {
            plain(*value, union.variants().get(branch as usize)?, names)?
        }
        (Avro::Record(fields), AvroSchema::Record(record)) => {
            let fields = fields.into_iter().zip(&record.fields);
            fields
                .map(|((name, value), field)| Some((name, plain(value, &field.schema, names)?)))
                .collect::<Option<_>>()?
        }
        (Avro::Array(values), AvroSchema::Array(array)) => {
            values.into_iter().map(|value| plain(value, &array.items, names)).collect::<Option<_>>()?
        }
        (Avro::Map(values), AvroSchema::Map(map)) => {
            let sorted = BTreeMap::from_iter(values).into_iter();
            sorted.map(|(name, value)| Some((name, plain(value, &map.types, names)?))).collect::<Option<_>>()?
        }
        (Avro::Decimal(unscaled), AvroSchema::Decimal(schema)) => {
            decimal::from_bytes(&Vec::try_from(unscaled).ok()?, schema.scale.try_into().ok()?)?
        }
        (Avro::BigDecimal(number), _) => decimal::plain(&number)?,
        (Avro::Bytes(bytes) | Avro::Fixed(_, bytes), _) => base64(&bytes),
        (Avro::Float(number), _) => single_precision(number),
        (Avro::Double(number), _) => number.into(),
        // A database's "infinity" is beyond any date, and must not cost the record.
        (Avro::TimestampMillis(count), _) => json!(time(SignedDuration::from_millis(count))),
        (Avro::TimestampMicros(count), _) => json!(time(SignedDuration::from_micros(count))),
        (Avro::TimestampNanos(count), _) => json!(time(SignedDuration::from_nanos(count))),
        (Avro::Date(days), _) => {
            json!(time(SignedDuration::from_hours(24 * i64::from(days))).map(|day| day.strftime("%F").to_string()))
        }
        (other, _) => other.try_into().ok()?,
    })
}
