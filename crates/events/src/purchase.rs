//! What an order says beside its items: who bought them, and for how much.

use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::{OutfitUpsert, Source, VisitorId, currency};

const MAX_AMOUNT: f64 = 1e12;

/// A template writes an empty text for a shopper who has no id.
pub fn unless_blank<'de, D: Deserializer<'de>>(field: D) -> Result<Option<VisitorId>, D::Error> {
    match Value::deserialize(field)? {
        Value::String(text) if text.trim().is_empty() => Ok(None),
        value => Option::deserialize(value).map_err(D::Error::custom),
    }
}

impl OutfitUpsert {
    /// Whether it is of use even if it has only one item.
    pub(crate) fn is_purchase(&self) -> bool {
        self.visitor.is_some() || !self.amounts.is_empty()
    }

    pub(crate) fn check_purchase(&mut self) -> Result<(), String> {
        if self.is_purchase() && self.source != Source::Order {
            return Err(r#"only an order has a visitor or amounts: add "source": "order""#.to_owned());
        }
        for (item, amount) in &self.amounts {
            if !self.items.contains(item) {
                return Err(format!("amounts: {:?} is not among the items", item.as_str()));
            }
            if !(0.0..=MAX_AMOUNT).contains(amount) {
                return Err(format!("amounts: got {amount}, expected 0 to {MAX_AMOUNT}"));
            }
        }
        self.currency = self.currency.take().map(|code| code.trim().to_ascii_uppercase());
        match &self.currency {
            Some(code) if !currency::is_code(code) => {
                Err(format!("currency: got {code:?}, expected a code such as EUR"))
            }
            None if !self.amounts.is_empty() => Err("amounts need a currency, such as EUR".to_owned()),
            _ => Ok(()),
        }
    }
}
