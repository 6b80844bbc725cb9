//! Ids and other short names, checked once where they are made.

use std::borrow::{Borrow, Cow};
use std::fmt;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use utoipa::openapi::schema::{ObjectBuilder, SchemaType, Type};
use utoipa::openapi::{RefOr, Schema};

const MAX_NAME_CHARS: usize = 256;

fn check(what: &str, name: &str) -> Result<(), String> {
    if name.trim().is_empty() {
        Err(format!("the {what} is empty"))
    } else if name.chars().nth(MAX_NAME_CHARS).is_some() {
        Err(format!("the {what} is longer than {MAX_NAME_CHARS} characters"))
    } else if name.contains(char::is_control) {
        Err(format!("the {what} {name:?} holds a control character"))
    } else {
        Ok(())
    }
}

/// Shops' databases often number their products, so a whole number counts as its digits.
fn text_or_digits<'de, D: Deserializer<'de>>(field: D) -> Result<String, D::Error> {
    match Value::deserialize(field)? {
        Value::String(text) => Ok(text),
        Value::Number(number) if !number.is_f64() => Ok(number.to_string()),
        other => Err(D::Error::custom(format!("got {other}, expected text"))),
    }
}

macro_rules! name {
    ($name:ident, $what:literal) => {
        #[doc = concat!("The shop's own ", $what, ".")]
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
        pub struct $name(String);

        impl $name {
            pub fn new(name: impl Into<String>) -> Result<Self, String> {
                let name = name.into();
                check($what, &name).map(|()| Self(name))
            }

            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
                self.0.fmt(out)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(field: D) -> Result<Self, D::Error> {
                Self::new(text_or_digits(field)?).map_err(D::Error::custom)
            }
        }

        impl utoipa::PartialSchema for $name {
            fn schema() -> RefOr<Schema> {
                ObjectBuilder::new()
                    .schema_type(SchemaType::from_iter([Type::String, Type::Integer]))
                    .min_length(Some(1))
                    .max_length(Some(MAX_NAME_CHARS))
                    .description(Some(concat!("The shop's own ", $what, ". A whole number counts as its digits.")))
                    .into()
            }
        }

        impl utoipa::ToSchema for $name {
            fn name() -> Cow<'static, str> {
                stringify!($name).into()
            }
        }
    };
}

name!(ItemId, "item id");
name!(OutfitId, "outfit id");
name!(CurationId, "curation id");
name!(VisitorId, "visitor id");
name!(Category, "category");
name!(ImageVersion, "image version");
