//! Lists in settings, which read the same from a TOML file and from an environment variable, which is always text.

use serde::de::{DeserializeOwned, Error, IgnoredAny, IntoDeserializer, Unexpected};
use serde::{Deserialize, Deserializer};

/// Reads a list of strings, or text such as `a,b` or `["a", "b"]`.
pub fn list<'de, D: Deserializer<'de>, T: DeserializeOwned>(field: D) -> Result<Vec<T>, D::Error> {
    let entries = Setting::deserialize(field)?.into_strings::<D::Error>()?;
    entries.into_iter().map(|entry| T::deserialize(entry.into_deserializer())).collect()
}

/// Reads a list of numbers, or anything that [`list`] reads whose entries are numbers.
pub fn numbers<'de, D: Deserializer<'de>>(field: D) -> Result<Vec<f64>, D::Error> {
    let setting = Setting::deserialize(field)?;
    if let Setting::List(entries) = &setting
        && let Some(numbers) = entries.iter().map(Setting::as_number).collect()
    {
        return Ok(numbers);
    }
    let parse = |entry: &String| entry.parse().map_err(|_| Error::custom(format!("got {entry:?}, expected a number")));
    setting.into_strings::<D::Error>()?.iter().map(parse).collect()
}

/// A setting's value, of whatever type it was written as.
#[derive(Deserialize)]
#[serde(untagged)]
enum Setting {
    Text(String),
    List(Vec<Setting>),
    Bool(bool),
    Integer(i64),
    Float(f64),
    Table(IgnoredAny),
}

impl Setting {
    fn into_strings<E: Error>(self) -> Result<Vec<String>, E> {
        match self {
            Self::Text(text) => Ok(split(&text)),
            Self::List(entries) => entries.into_iter().map(Self::into_string).collect(),
            other => Err(E::invalid_type(other.unexpected(), &"a sequence")),
        }
    }

    fn into_string<E: Error>(self) -> Result<String, E> {
        match self {
            Self::Text(text) => Ok(text),
            other => Err(E::invalid_type(other.unexpected(), &"a string")),
        }
    }

    fn as_number(&self) -> Option<f64> {
        match *self {
            Self::Integer(number) => Some(number as f64),
            Self::Float(number) => Some(number),
            _ => None,
        }
    }

    fn unexpected(&self) -> Unexpected<'_> {
        match self {
            Self::Text(text) => Unexpected::Str(text),
            Self::List(_) => Unexpected::Seq,
            Self::Bool(flag) => Unexpected::Bool(*flag),
            Self::Integer(number) => Unexpected::Signed(*number),
            Self::Float(number) => Unexpected::Float(*number),
            Self::Table(_) => Unexpected::Map,
        }
    }
}

fn split(text: &str) -> Vec<String> {
    let inner = text.trim().strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
    let entries = inner.split(',').map(|entry| entry.trim().trim_matches(['"', '\'']));
    entries.filter(|entry| !entry.is_empty()).map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_list_may_be_written_as_text() {
        for written in [json!(["a", "b"]), json!("a,b"), json!(" a, b,"), json!(r#"["a", 'b']"#)] {
            assert_eq!(list::<_, String>(&written).unwrap(), ["a", "b"], "{written}");
        }
        assert_eq!(list::<_, String>(json!(["a,b"])).unwrap(), ["a,b"]);
        for wrong in [json!(1), json!(true), json!(["a", 1]), json!({"a": "b"})] {
            assert!(list::<_, String>(&wrong).is_err(), "{wrong}");
        }
    }

    #[test]
    fn numbers_may_be_written_as_text() {
        for written in [json!([1, 0.5]), json!(["1", "0.5"]), json!("1,0.5"), json!("[1, 0.5]")] {
            assert_eq!(numbers(&written).unwrap(), [1.0, 0.5], "{written}");
        }
        assert_eq!(numbers(json!("1,x")).unwrap_err().to_string(), "got \"x\", expected a number");
    }
}
