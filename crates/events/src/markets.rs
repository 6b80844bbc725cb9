//! Markets: `attributes.markets.de` may hold an item's stock, price, currency, link and title for the market `de`.
//! Names are stored in lower case, and the functions here take them so.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::{Attributes, Condition, Field};

pub const ATTRIBUTE: &str = "markets";
const FIELDS: [&str; 5] = ["in_stock", "price", "currency", "url", "title"];
/// Those that a search can filter by.
const FILTERED: [&str; 3] = ["in_stock", "price", "currency"];
const MAX_NAME_BYTES: usize = 64;

pub fn check_name(name: &str) -> Result<(), String> {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    if is_plain && (1..=MAX_NAME_BYTES).contains(&name.len()) {
        return Ok(());
    }
    Err(format!("market: expected up to {MAX_NAME_BYTES} letters, digits, - and _"))
}

/// The fields that a search can filter by and that an item has for some market, as `de.price`.
pub fn fields_of(attributes: &Attributes) -> impl Iterator<Item = String> {
    let markets = attributes.get(ATTRIBUTE).and_then(Value::as_object).into_iter().flatten();
    markets.filter(|(name, _)| check_name(name).is_ok()).flat_map(|(name, values)| {
        FILTERED.into_iter().filter(|field| !values[field].is_null()).map(move |field| format!("{name}.{field}"))
    })
}

/// Gives an item the values of the `market` in place of its own.
pub fn lay_over(attributes: &mut Attributes, market: &str) {
    let Some(values) = attributes.get(ATTRIBUTE).and_then(|markets| markets.get(market)).cloned() else { return };
    for field in FIELDS.into_iter().filter(|field| !values[field].is_null()) {
        // The item's own price is not in that currency.
        if field != "currency" || !values["price"].is_null() {
            attributes.insert(field.to_owned(), values[field].clone());
        }
    }
}

/// The `condition` for an index, in which nothing has been laid over.
///
/// `in_use` has the [`fields_of`] all items. Any other field has no payload index, and would be slow to filter by.
pub fn rewrite(condition: Condition, market: &str, in_use: &BTreeSet<String>) -> Condition {
    let mut in_market = match condition {
        Condition::Any(all) => return Condition::Any(all.into_iter().map(|it| rewrite(it, market, in_use)).collect()),
        Condition::Not(inner) => return !rewrite(*inner, market, in_use),
        ref other => other.clone(),
    };
    let (Condition::Text(field, _)
    | Condition::Flag(field, _)
    | Condition::Number(field, _)
    | Condition::Missing(field)) = &mut in_market
    else {
        return condition;
    };
    let name = match &*field {
        Field::InStock => "in_stock",
        Field::Attribute(path) if path.len() == 1 => &path[0],
        _ => return condition,
    };
    if !in_use.contains(&format!("{market}.{name}")) {
        return condition;
    }
    *field = Field::Attribute([ATTRIBUTE, market, name].map(str::to_owned).into());
    let by_own_value = Condition::all([Condition::Missing(field.clone()), condition]);
    if matches!(in_market, Condition::Missing(_)) {
        by_own_value
    } else {
        Condition::Any(vec![in_market, by_own_value])
    }
}
