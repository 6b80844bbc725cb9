//! Reads a request for matches from a query string, such as `categories=shoes,bags&filter.price.lte=100`.

use goeswith_events::{Attributes, Bounds, Category, ItemId, ModelNumber};
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};
use url::form_urlencoded;

use crate::recommend::{MatchesRequest, QueryOptions, Rules};

/// The parameters, after [`expand_shorthands`].
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Parameters {
    categories: Vec<Category>,
    #[serde(deserialize_with = "last_value")]
    limit: Option<usize>,
    #[serde(deserialize_with = "last_value")]
    filter: Attributes,
    exclude: Vec<ItemId>,
    same: Vec<String>,
    text: Option<String>,
    market: Option<String>,
    #[serde(deserialize_with = "last_value")]
    rules: Rules,
    #[serde(rename = "rules.in_stock", deserialize_with = "last_value")]
    in_stock: Option<bool>,
    #[serde(rename = "rules.gender", deserialize_with = "last_value")]
    gender: Option<bool>,
    #[serde(rename = "rules.age_group", deserialize_with = "last_value")]
    age_group: Option<bool>,
    #[serde(rename = "rules.group", deserialize_with = "last_value")]
    group: Option<bool>,
    #[serde(deserialize_with = "last_value")]
    model: Option<ModelNumber>,
}

/// `pairs` are the query string's names and values. The request's `items` are left for the caller to fill.
pub fn matches_request(pairs: &[(String, String)]) -> Result<MatchesRequest, String> {
    let query = expand_shorthands(pairs)?;
    let deserializer = serde_html_form::Deserializer::from_bytes(query.as_bytes());
    let parameters: Parameters = serde_path_to_error::deserialize(deserializer).map_err(|error| error.to_string())?;
    let Parameters { categories, limit, filter, exclude, same, rules, text, market, model, .. } = parameters;
    let rules = Rules {
        in_stock: parameters.in_stock.unwrap_or(rules.in_stock),
        gender: parameters.gender.unwrap_or(rules.gender),
        age_group: parameters.age_group.unwrap_or(rules.age_group),
        group: parameters.group.unwrap_or(rules.group),
    };
    let options = QueryOptions { filter, exclude, same, rules, text, market, model };
    Ok(MatchesRequest { items: Vec::new(), categories, limit, options })
}

/// Rewrites the query string so that a list is a repeated parameter, and the filter is one JSON object.
fn expand_shorthands(pairs: &[(String, String)]) -> Result<String, String> {
    let mut query = form_urlencoded::Serializer::new(String::new());
    let mut filter = Attributes::new();
    for (name, text) in pairs {
        match name.as_str() {
            "categories" | "same" => {
                let entries = text.split(',').map(str::trim).filter(|entry| !entry.is_empty());
                query.extend_pairs(entries.map(|entry| (name, entry)));
            }
            "category" => {
                query.append_pair("categories", text);
            }
            "items" => return Err("items: for a basket, use POST /v1/matches".to_owned()),
            // An empty id gets its message from `ItemId`.
            _ if name != "exclude" && text.trim().is_empty() => {
                return Err(format!("{name} is empty: give it a value, or leave it out"));
            }
            "filter" => {
                let conditions: Attributes = serde_json::from_str(text).map_err(|error| format!("filter: {error}"))?;
                for (path, condition) in conditions {
                    add_to_filter(&mut filter, &path, condition)?;
                }
            }
            _ if let Some(path) = name.strip_prefix("filter.") => {
                let (path, condition) = parse_condition(path, text)?;
                add_to_filter(&mut filter, path, condition)?;
            }
            _ => {
                query.append_pair(name, text);
            }
        }
    }
    query.append_pair("filter", &Value::Object(filter).to_string());
    Ok(query.finish())
}

/// Reads a parameter that has one value, spelt as in JSON. If it is repeated, the last value counts.
fn last_value<'de, T: DeserializeOwned, D: Deserializer<'de>>(parameter: D) -> Result<T, D::Error> {
    let text = Vec::<String>::deserialize(parameter)?.pop().unwrap_or_default();
    T::deserialize(json_or_text(&text)).map_err(D::Error::custom)
}

/// Reads `text` as JSON if it can. A code such as `1e5` or `1.50`, which would be respelt as a number, stays text.
fn json_or_text(text: &str) -> Value {
    match serde_json::from_str(text) {
        Ok(Value::Number(number)) if number.to_string() != text => text.into(),
        Ok(Value::Null) | Err(_) => text.into(),
        Ok(value) => value,
    }
}

/// Turns `color` and `red` into `("color", "red")`, or `price.lte` and `100` into `("price", {"lte": 100})`.
fn parse_condition<'a>(path: &'a str, text: &str) -> Result<(&'a str, Value), String> {
    if let Some((attribute, bound)) = path.rsplit_once('.')
        && Bounds::NAMES.contains(&bound)
    {
        let number = text.trim().parse().ok().and_then(serde_json::Number::from_f64);
        let number = number.ok_or_else(|| format!("filter.{path}: got {text:?}, expected a number"))?;
        return Ok((attribute, json!({bound: number})));
    }
    Ok((path, json_or_text(text)))
}

/// If the filter has a condition on `path` already, the new one adds another bound or another allowed value.
fn add_to_filter(filter: &mut Attributes, path: &str, condition: Value) -> Result<(), String> {
    let combined = match (filter.remove(path), condition) {
        (None, condition) => condition,
        (Some(Value::Object(bounds)), Value::Object(more)) => {
            if let Some(bound) = more.keys().find(|&bound| bounds.contains_key(bound)) {
                return Err(format!("filter.{path}.{bound} is given twice"));
            }
            bounds.into_iter().chain(more).collect()
        }
        (Some(Value::Object(_)), _) | (_, Value::Object(_)) => {
            return Err(format!("filter.{path}: give it values or bounds, and not both"));
        }
        (Some(earlier), condition) => into_list(earlier).into_iter().chain(into_list(condition)).collect(),
    };
    filter.insert(path.to_owned(), combined);
    Ok(())
}

fn into_list(value: Value) -> Vec<Value> {
    match value {
        Value::Array(values) => values,
        single => vec![single],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(query: &str) -> Result<MatchesRequest, String> {
        matches_request(&Vec::from_iter(form_urlencoded::parse(query.as_bytes()).into_owned()))
    }

    #[test]
    fn lists_keep_their_order_and_the_last_single_value_counts() {
        let request = parse("category=a,b&categories=c,+d,&category=e&limit=x&limit=5&exclude=007&model=2").unwrap();
        assert_eq!(json!(request.categories), json!(["a,b", "c", "d", "e"]));
        assert_eq!(request.limit, Some(5));
        assert_eq!(json!(request.options.exclude), json!(["007"]));
        assert_eq!(request.options.model, Some(ModelNumber(2)));
    }

    #[test]
    fn rules_and_filters_come_as_json_or_one_part_at_a_time() {
        let rules = parse(r#"rules={"gender":false}&rules.group=false"#).unwrap().options.rules;
        assert_eq!([rules.in_stock, rules.gender, rules.age_group, rules.group], [true, false, true, false]);

        let request = parse(r#"filter={"size":38}&filter.size=1.50&filter.price.gt=1&filter.price.lt=9"#).unwrap();
        assert_eq!(json!(request.options.filter), json!({"size": [38, "1.50"], "price": {"gt": 1.0, "lt": 9.0}}));
    }

    #[test]
    fn a_bad_parameter_is_named() {
        for (query, expected) in [
            ("limit=ten", "limit: invalid type: string \"ten\""),
            ("limit=", "limit is empty"),
            ("rules.gender=on", "rules.gender: invalid type"),
            ("exclude=a&exclude=", "exclude[1]: the item id is empty"),
            ("limt=5", "unknown field `limt`"),
            ("items=a", "POST /v1/matches"),
        ] {
            let error = parse(query).unwrap_err();
            assert!(error.contains(expected), "{query}: {error}");
        }
    }
}
