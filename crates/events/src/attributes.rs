//! An item's attributes, and those that have a meaning.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{ItemId, currency, filter, markets, number};

pub type Attributes = Map<String, Value>;

pub const MAX_DEPTH: usize = 8;
pub const MAX_VALUES: usize = 2000;

/// Checks the limits, and gives the attributes that have a meaning their proper types.
pub fn normalise(attributes: &mut Attributes) -> Result<(), String> {
    let mut values = 0;
    let has_three_decimals =
        attributes.get("currency").and_then(Value::as_str).is_some_and(currency::has_three_decimals);
    for (name, value) in attributes.iter_mut() {
        measure(value, 1, &mut values)?;
        if !value.is_null() {
            give_type(name, value, has_three_decimals).map_err(|problem| format!("attributes.{name}: {problem}"))?;
        }
    }
    Ok(())
}

fn measure(value: &Value, depth: usize, values: &mut usize) -> Result<(), String> {
    *values += 1;
    if depth > MAX_DEPTH {
        return Err(format!("attributes nest deeper than {MAX_DEPTH} levels"));
    }
    if *values > MAX_VALUES {
        return Err(format!("attributes hold more than {MAX_VALUES} values"));
    }
    match value {
        Value::Object(fields) => fields.values().try_for_each(|inner| measure(inner, depth + 1, values)),
        Value::Array(elements) => elements.iter().try_for_each(|inner| measure(inner, depth + 1, values)),
        _ => Ok(()),
    }
}

fn give_type(name: &str, value: &mut Value, point_is_decimal: bool) -> Result<(), String> {
    match (name, &*value) {
        ("in_stock", Value::Bool(_)) | ("group" | "gender" | "age_group", Value::String(_)) => {}
        ("in_stock", Value::String(text)) => *value = yes_or_no(text)?.into(),
        ("in_stock", other) => *value = yes_or_no(&other.to_string())?.into(),
        ("price", Value::Number(price)) if price.as_f64() >= Some(0.0) => {}
        ("price", Value::String(text)) if number::may_be_base64(text) => {
            let advice = "If it is a decimal in base64, give its mapping scales = { price = 2 }";
            return Err(format!("got {text:?}, expected a number. {advice}"));
        }
        ("price", Value::String(text)) => *value = number::amount(text, point_is_decimal)?.into(),
        ("price", other) => return Err(format!("got {other}, expected a number of 0 or more")),
        ("group", Value::Number(group)) => *value = group.to_string().into(),
        ("group" | "gender" | "age_group", other) => return Err(format!("got {other}, expected text")),
        (markets::ATTRIBUTE, Value::Object(_)) => give_types_in_markets(value)?,
        _ => {}
    }
    Ok(())
}

fn give_types_in_markets(all: &mut Value) -> Result<(), String> {
    let Value::Object(all) = all else { return Ok(()) };
    *all = std::mem::take(all).into_iter().map(|(market, values)| (market.to_ascii_lowercase(), values)).collect();
    for (market, values) in all {
        let point_is_decimal = values["currency"].as_str().is_some_and(currency::has_three_decimals);
        for name in ["in_stock", "price"] {
            if let Some(value) = values.get_mut(name).filter(|value| !value.is_null()) {
                give_type(name, value, point_is_decimal).map_err(|problem| format!("{market}.{name}: {problem}"))?;
            }
        }
    }
    Ok(())
}

/// The other names by which a request may find an item, each with its rank. The lower is the more exact.
pub fn other_names(attributes: &Attributes) -> BTreeMap<String, i64> {
    let mut names = BTreeMap::new();
    for (attribute, rank) in [("variant", 0), ("variants", 0), ("sku", 1), ("handle", 2), ("group", 3)] {
        for value in attributes.get(attribute).map(filter::listed).unwrap_or_default() {
            if let Ok(name) = ItemId::deserialize(value) {
                names.entry(name.to_string()).or_insert(rank);
            }
        }
    }
    names
}

pub fn yes_or_no(text: &str) -> Result<bool, String> {
    match text.trim().to_lowercase().as_str() {
        "true" | "yes" | "y" | "1" => Ok(true),
        "false" | "no" | "n" | "0" => Ok(false),
        _ => Err(format!("got {text:?}, expected true or false")),
    }
}

/// Calls `visit` with the path and value of everything in `fields` that is not itself an object.
pub fn for_each_leaf<'a>(fields: &'a Attributes, visit: &mut impl FnMut(&[&'a str], &'a Value)) {
    fn descend<'a>(fields: &'a Attributes, path: &mut Vec<&'a str>, visit: &mut impl FnMut(&[&'a str], &'a Value)) {
        for (name, value) in fields {
            path.push(name);
            match value {
                Value::Object(inner) => descend(inner, path, visit),
                leaf => visit(path, leaf),
            }
            path.pop();
        }
    }
    descend(fields, &mut Vec::new(), visit);
}

/// The value at a `dotted` path.
pub fn leaf<'a>(fields: &'a Attributes, dotted: &str) -> Option<&'a Value> {
    let mut path = dotted.split('.');
    let top = fields.get(path.next()?)?;
    path.try_fold(top, |value, name| value.get(name))
}

/// Sets the value at `path`, making objects on the way. `null` removes it.
pub fn set_leaf(fields: &mut Attributes, path: &[impl AsRef<str>], value: Value) {
    let Some((name, rest)) = path.split_first() else { return };
    let name = name.as_ref();
    match fields.get_mut(name) {
        _ if rest.is_empty() && value.is_null() => {
            fields.remove(name);
        }
        _ if rest.is_empty() => {
            fields.insert(name.to_owned(), value);
        }
        Some(Value::Object(inner)) => set_leaf(inner, rest, value),
        _ if value.is_null() => {}
        _ => {
            let mut inner = Map::new();
            set_leaf(&mut inner, rest, value);
            fields.insert(name.to_owned(), inner.into());
        }
    }
}

/// The attributes that the default matching rules read, with defaults filled in and one spelling each.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Traits {
    pub in_stock: bool,
    pub gender: String,
    pub age_group: String,
    pub group: Option<String>,
}

impl Traits {
    pub const UNISEX: &str = "unisex";

    pub fn is_known_gender(gender: &str) -> bool {
        usual_gender(&gender.to_lowercase()).is_some()
    }

    pub fn of(attributes: &Attributes) -> Self {
        let text = |name| attributes.get(name).and_then(Value::as_str).map(str::trim).filter(|text| !text.is_empty());
        let gender = text("gender").unwrap_or(Self::UNISEX).to_lowercase();
        let age_group = text("age_group").unwrap_or("adult").to_lowercase();
        Self {
            in_stock: attributes.get("in_stock").and_then(Value::as_bool).unwrap_or(true),
            gender: usual_gender(&gender).map_or(gender, str::to_owned),
            age_group: if age_group == "adults" { "adult".to_owned() } else { age_group },
            group: text("group").map(str::to_owned),
        }
    }
}

fn usual_gender(gender: &str) -> Option<&'static str> {
    match gender {
        "female" | "f" | "woman" | "women" | "womens" | "women's" | "ladies" => Some("female"),
        "male" | "m" | "man" | "men" | "mens" | "men's" => Some("male"),
        Traits::UNISEX => Some(Traits::UNISEX),
        _ => None,
    }
}
