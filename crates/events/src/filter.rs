//! A request's `filter`, as conditions on points.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::Value;

use crate::attributes::{Traits, yes_or_no};
use crate::{Attributes, Bounds, Condition, Field, Kind, number};

const MAX_FIELDS: usize = 32;
/// Each of an attribute's values gets a copy of it.
const MAX_PATH_BYTES: usize = 256;
const MAX_VALUES: usize = 1000;

pub fn conditions(filter: &Attributes) -> Result<Vec<Condition>, String> {
    each_condition(filter, condition)
}

/// For curation, whose filters may also name `category` and `kind`.
pub fn conditions_with_classes(filter: &Attributes) -> Result<Vec<Condition>, String> {
    each_condition(filter, |path, wanted| {
        let field = match path {
            "category" => Field::Category,
            "kind" => Field::Kind,
            _ => return condition(path, wanted),
        };
        let name = |value: &Value| match field {
            Field::Kind => Kind::deserialize(value).map(|kind| kind.name().to_owned()),
            _ => String::deserialize(value),
        };
        let names =
            listed(wanted).iter().map(name).collect::<Result<Vec<_>, _>>().map_err(|error| error.to_string())?;
        if names.is_empty() { Err("expected at least one".to_owned()) } else { Ok(Condition::Text(field, names)) }
    })
}

fn each_condition(
    filter: &Attributes,
    condition: fn(&str, &Value) -> Result<Condition, String>,
) -> Result<Vec<Condition>, String> {
    if filter.len() > MAX_FIELDS {
        return Err(format!("filter: got {} attributes, and the limit is {MAX_FIELDS}", filter.len()));
    }
    if let Some(path) = filter.keys().find(|path| path.len() > MAX_PATH_BYTES) {
        return Err(format!("filter: got a name of {} bytes, and the limit is {MAX_PATH_BYTES}", path.len()));
    }
    let read =
        |(path, wanted): (&String, _)| condition(path, wanted).map_err(|problem| format!("filter.{path}: {problem}"));
    filter.iter().map(read).collect()
}

pub fn condition(path: &str, wanted: &Value) -> Result<Condition, String> {
    let field = match path {
        "in_stock" => return any_stock(wanted),
        "gender" => return any_trait(Field::Gender, path, wanted, |traits| traits.gender),
        "age_group" => return any_trait(Field::AgeGroup, path, wanted, |traits| traits.age_group),
        "id" | "category" => return Err("this is not an attribute: choose categories with `categories`".to_owned()),
        _ if let Some((attribute, bound)) = path.rsplit_once('.')
            && Bounds::NAMES.contains(&bound) =>
        {
            return Err(format!("write a bound as {{\"{attribute}\": {{\"{bound}\": 100}}}}"));
        }
        _ if path.starts_with("price.") => return Err("expected gt, gte, lt or lte after price".to_owned()),
        _ => Field::attribute(&Vec::from_iter(path.split('.'))).ok_or("expected a dotted path such as size.eu")?,
    };
    let is_word = |value: &Value| value.as_str().is_some_and(|text| number::plain(text).is_none());
    match wanted {
        _ if path == "price" && listed(wanted).iter().any(is_word) => Err("expected a number such as 79.9".to_owned()),
        Value::Object(_) => match serde_json::from_value(wanted.clone()) {
            Ok(bounds) if bounds != Bounds::default() => Ok(Condition::Number(field, bounds)),
            _ => {
                Err("expected numbers under gt, gte, lt or lte; name a nested attribute by its dotted path".to_owned())
            }
        },
        Value::Array(values) if (1..=MAX_VALUES).contains(&values.len()) => any_of(&field, values),
        Value::Array(values) => Err(format!("got {} values, expected 1 to {MAX_VALUES}", values.len())),
        value => any_of(&field, std::slice::from_ref(value)),
    }
}

pub fn listed(wanted: &Value) -> &[Value] {
    wanted.as_array().map_or(std::slice::from_ref(wanted), Vec::as_slice)
}

/// An item that says nothing of it is in stock.
fn any_stock(wanted: &Value) -> Result<Condition, String> {
    let read = |value: &Value| yes_or_no(&value.as_str().map_or_else(|| value.to_string(), str::to_owned));
    let states = listed(wanted).iter().map(read).collect::<Result<BTreeSet<bool>, _>>()?;
    if states.is_empty() {
        return Err("expected true or false".to_owned());
    }
    Ok(Condition::Any(states.into_iter().map(|state| Condition::Flag(Field::InStock, state)).collect()))
}

/// Goes by the spelling and the default that the rules use.
fn any_trait(field: Field, name: &str, wanted: &Value, read: fn(Traits) -> String) -> Result<Condition, String> {
    let values = listed(wanted);
    if !(1..=MAX_VALUES).contains(&values.len()) || !values.iter().all(Value::is_string) {
        return Err(format!("expected text, or a list of 1 to {MAX_VALUES} texts"));
    }
    let spell = |value: &Value| read(Traits::of(&Attributes::from_iter([(name.to_owned(), value.clone())])));
    Ok(Condition::Text(field, values.iter().map(spell).collect()))
}

/// `38` and `"38"` count as the same, since tables and query strings cannot tell them apart.
fn any_of(field: &Field, values: &[Value]) -> Result<Condition, String> {
    let mut texts = Vec::new();
    let mut others = Vec::new();
    for value in values {
        let text = match value {
            Value::String(text) => text.clone(),
            Value::Number(_) | Value::Bool(_) => value.to_string(),
            _ => return Err(format!("got {value}, expected text, a number, true or false")),
        };
        if let Some(exact) = value.as_f64().or_else(|| number::plain(&text)?.as_f64()) {
            others.push(Condition::Number(
                field.clone(),
                Bounds { gte: Some(exact), lte: Some(exact), ..Bounds::default() },
            ));
        }
        others.extend(text.parse().map(|flag| Condition::Flag(field.clone(), flag)));
        texts.push(text);
    }
    let texts = Condition::Text(field.clone(), texts);
    Ok(if others.is_empty() { texts } else { Condition::Any(std::iter::once(texts).chain(others).collect()) })
}
