//! Prices, which add up only within one currency.

use serde_json::Value;

use goeswith_events::{Condition, Field, Hit};

/// Prices are summed as floats.
pub const HALF_A_CENT: f64 = 0.005;

pub fn price(hit: &Hit) -> Option<f64> {
    hit.point.attributes.get("price")?.as_f64()
}

fn currency(hit: &Hit) -> Option<&Value> {
    hit.point.attributes.get("currency")
}

/// Naming none counts as a currency of its own, since it could be any.
pub fn share_a_currency<'a>(hits: impl IntoIterator<Item = &'a Hit>) -> bool {
    let mut currencies = hits.into_iter().map(currency);
    let first = currencies.next().flatten();
    currencies.all(|other| match (first, other) {
        (Some(Value::String(first)), Some(Value::String(other))) => first.trim().eq_ignore_ascii_case(other.trim()),
        _ => first == other,
    })
}

/// The given items that say what currency a total is in.
pub fn with_price_or_currency(given: &[Hit]) -> impl Iterator<Item = &Hit> {
    given.iter().filter(|hit| price(hit).is_some() || currency(hit).is_some())
}

/// So that pieces in other currencies do not crowd out the candidates that can be added.
pub fn in_currency_of(hit: &Hit) -> Option<Condition> {
    let field = Field::attribute(&["currency"])?;
    let Some(code) = currency(hit) else { return Some(Condition::Missing(field)) };
    let code = code.as_str()?;
    Some(Condition::Text(field, vec![code.to_owned(), code.trim().to_uppercase(), code.trim().to_lowercase()]))
}
