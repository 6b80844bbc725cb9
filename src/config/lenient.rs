//! Settings that read the same from a TOML file and from a variable, which is always text.

use std::collections::BTreeMap;

use figment::providers::Env;
use figment::value::{Dict, Map, Value};
use figment::{Figment, Metadata, Profile, Provider};
use goeswith_events::Secret;
pub use goeswith_events::lenient::list;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

/// Variables as they were typed. [`Env`] would turn a password such as `0123` into a number.
pub struct Verbatim(pub Env);

impl Provider for Verbatim {
    fn metadata(&self) -> Metadata {
        let variable = |_: &Profile, keys: &[&str]| format!("GOESWITH_{}", keys.join("__").to_uppercase());
        Metadata::named("the environment").interpolater(variable)
    }

    fn data(&self) -> figment::Result<Map<Profile, Dict>> {
        let set = self.0.iter().filter(|(_, value)| !value.is_empty());
        let merged = set.fold(Figment::new(), |all, (key, value)| all.merge((key.as_str(), value)));
        // Through JSON, to shed the tags that would make an error name the wrong source.
        let plain = serde_json::to_value(merged.extract::<Dict>()?).map_err(figment::Error::custom)?;
        Ok(Profile::Default.collect(Value::serialize(plain)?.into_dict().unwrap_or_default()))
    }
}

/// librdkafka's dotted names, whether quoted or written as nested keys, with every value as text.
pub fn properties<'de, D: Deserializer<'de>>(field: D) -> Result<BTreeMap<String, Secret>, D::Error> {
    let mut properties = BTreeMap::new();
    goeswith_events::attributes::for_each_leaf(&Deserialize::deserialize(field)?, &mut |path, value| {
        properties
            .insert(path.join("."), Secret::from(value.as_str().map_or_else(|| value.to_string(), str::to_owned)));
    });
    Ok(properties)
}
