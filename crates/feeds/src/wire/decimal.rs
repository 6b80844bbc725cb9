//! Decimals as Avro and Kafka Connect write them: a whole number in bytes, and how many of its digits follow the point.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bigdecimal::BigDecimal;
use bigdecimal::num_bigint::BigInt;
use goeswith_events::number;
use serde_json::Value;

/// No database column has more digits on either side of the point.
const MAX_DIGITS: u64 = 1000;

/// `None` if it has too many digits.
pub fn from_bytes(unscaled: &[u8], scale: i64) -> Option<Value> {
    plain(&BigDecimal::new(BigInt::from_signed_bytes_be(unscaled), scale))
}

pub fn from_base64(unscaled: &str, scale: i64) -> Option<Value> {
    from_bytes(&BASE64_STANDARD.decode(unscaled).ok()?, scale)
}

/// A number, or text where a number would lose digits.
pub fn plain(decimal: &BigDecimal) -> Option<Value> {
    let (unscaled, scale) = decimal.as_bigint_and_scale();
    if unscaled.bits() > 4 * MAX_DIGITS || scale.unsigned_abs() > MAX_DIGITS {
        return None;
    }
    let text = decimal.normalized().to_plain_string();
    Some(number::plain(&text).map_or_else(|| text.into(), Value::Number))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn bytes_and_a_scale_make_a_plain_value() {
        for (text, scale, expected) in [
            ("HzY=", 2, Some(json!(79.9))),
            ("AIJ4", 2, Some(json!(334))),
            ("/w==", 1, Some(json!(-0.1))),
            ("AA==", 3, Some(json!(0))),
            ("AQ==", -20, Some(json!("100000000000000000000"))),
            ("AQ==", i64::MIN, None),
            ("79.90", 2, None),
        ] {
            assert_eq!(from_base64(text, scale), expected, "{text}");
        }
    }
}
