//! A request for matches, from a query string.

use serde_json::{Map, Value, json};

use crate::event::attributes::set_leaf;
use crate::index::Bounds;
use crate::recommend::MatchesRequest;

pub fn matches_request(parameters: &[(String, String)], items: Value) -> Result<MatchesRequest, String> {
    let (mut request, mut filter) = (Map::new(), Map::new());
    let [mut categories, mut exclude, mut same] = [const { Vec::new() }; 3];
    for (name, text) in parameters {
        let listed = text.split(',').map(str::trim).filter(|name| !name.is_empty());
        match name.as_str() {
            "categories" => categories.extend(listed),
            "category" => categories.push(text),
            "exclude" => exclude.push(text.as_str()),
            "same" => same.extend(listed),
            "items" => return Err("items: for a basket, use POST /v1/matches".to_owned()),
            _ if text.trim().is_empty() => return Err(format!("{name} is empty: give it a value, or leave it out")),
            "filter" => {
                let whole: Map<_, _> = serde_json::from_str(text).map_err(|error| format!("filter: {error}"))?;
                whole.into_iter().try_for_each(|(path, wanted)| add_to_filter(&mut filter, &path, wanted))?;
            }
            _ if let Some(path) = name.strip_prefix("filter.") => match path.rsplit_once('.') {
                Some((path, bound)) if Bounds::NAMES.contains(&bound) => {
                    let number = text.trim().parse().ok().and_then(serde_json::Number::from_f64);
                    let number = number.ok_or_else(|| format!("{name}: got {text:?}, expected a number"))?;
                    add_to_filter(&mut filter, path, json!({bound: number}))?;
                }
                _ => add_to_filter(&mut filter, path, json_or_text(text))?,
            },
            _ => set_leaf(&mut request, &Vec::from_iter(name.splitn(2, '.')), json_or_text(text)),
        }
    }
    request.extend(
        [
            ("items", items),
            ("categories", json!(categories)),
            ("exclude", json!(exclude)),
            ("same", json!(same)),
            ("filter", filter.into()),
        ]
        .map(|(name, value)| (name.to_owned(), value)),
    );
    serde_path_to_error::deserialize(Value::Object(request)).map_err(|error| error.to_string())
}

/// A code such as `1e5` or `1.50` stays as it is written.
fn json_or_text(text: &str) -> Value {
    match serde_json::from_str(text) {
        Ok(Value::Number(number)) if number.to_string() != text => text.into(),
        Ok(Value::Null) | Err(_) => text.into(),
        Ok(value) => value,
    }
}

/// An attribute that is named again gets another bound, or another value that it may have.
fn add_to_filter(filter: &mut Map<String, Value>, path: &str, wanted: Value) -> Result<(), String> {
    let as_list = |value| if let Value::Array(values) = value { values } else { vec![value] };
    let both = match (filter.remove(path), wanted) {
        (None, wanted) => wanted,
        (Some(Value::Object(bounds)), Value::Object(more)) => {
            if let Some(bound) = more.keys().find(|&bound| bounds.contains_key(bound)) {
                return Err(format!("filter.{path}.{bound} is given twice"));
            }
            bounds.into_iter().chain(more).collect()
        }
        (Some(Value::Object(_)), _) | (_, Value::Object(_)) => {
            return Err(format!("filter.{path}: give it values or bounds, and not both"));
        }
        (Some(earlier), wanted) => {
            let mut values = as_list(earlier);
            values.extend(as_list(wanted));
            values.into()
        }
    };
    filter.insert(path.to_owned(), both);
    Ok(())
}
