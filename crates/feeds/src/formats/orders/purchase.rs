//! The columns of an order that credit it to a click: its visitor, its time and its amounts.

use std::collections::BTreeMap;

use goeswith_events::{ItemId, VisitorId};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::Shop;
use crate::table::Cells;

/// Shopify writes a cart's attributes in one cell, each on a line of its own.
const CART_ATTRIBUTE: &str = "goeswith_visitor:";
const TIME: &[&str] = &["created_at", "ordered", "time"];

/// Shopify fills the order's own columns only in its first row.
#[derive(Default)]
pub struct Purchase<'a> {
    visitor: Option<String>,
    currency: Option<String>,
    ordered: Option<Timestamp>,
    amounts: BTreeMap<&'a ItemId, f64>,
    /// The first line with a cell that cannot be read. It matters only if the order has a visitor.
    fault: Option<(u64, String)>,
}

impl<'a> Purchase<'a> {
    pub fn has_visitor(&self) -> bool {
        self.visitor.is_some()
    }

    pub fn read_line(&mut self, cells: &Cells, item: Option<&'a ItemId>, line: u64) {
        if self.visitor.is_none() {
            self.visitor = visitor(cells).map(str::to_owned);
        }
        if self.currency.is_none() {
            self.currency = cells.text(&["currency"]);
        }
        if let Err(reason) = self.read_time_and_amount(cells, item) {
            self.fault.get_or_insert((line, reason));
        }
    }

    fn read_time_and_amount(&mut self, cells: &Cells, item: Option<&'a ItemId>) -> Result<(), String> {
        if let Some(text) = cells.get(TIME) {
            // Shopify has a space before the offset, which RFC 3339 does not.
            let time = text.parse().or_else(|_| Timestamp::strptime("%F %T %z", text));
            let expected = "expected a time with its zone, such as 2027-02-01T09:00:00+01:00";
            self.ordered = Some(time.map_err(|_| format!("the order's time: got {text:?}, {expected}"))?);
        }
        if let (Some(item), Some(amount)) = (item, amount(cells)?) {
            *self.amounts.entry(item).or_default() += amount;
        }
        Ok(())
    }

    /// Adds nothing to an order with no visitor, whose amounts are of no use here.
    pub fn add_to(self, outfit: &mut Value, shop: &Shop) -> Result<(), (u64, String)> {
        let Some(visitor) = self.visitor else { return Ok(()) };
        if let Some(fault) = self.fault {
            return Err(fault);
        }
        outfit["visitor"] = json!(visitor);
        outfit["amounts"] = json!(self.amounts);
        outfit["currency"] = json!(self.currency.or_else(|| shop.currency.clone()));
        outfit["ordered"] = json!(self.ordered);
        Ok(())
    }
}

fn visitor(cells: &Cells) -> Option<&str> {
    let attributes = cells.get(&["note_attributes"]).unwrap_or_default();
    let of_cart = attributes.split_once(CART_ATTRIBUTE).and_then(|(_, rest)| rest.lines().next()).map(str::trim);
    // A shopper can write anything there.
    cells.get(&["visitor"]).or(of_cart.filter(|&id| VisitorId::new(id).is_ok()))
}

fn amount(cells: &Cells) -> Result<Option<f64>, String> {
    if let Some(total) = cells.amount(&["amount"], false)? {
        return Ok(Some(total));
    }
    let price = cells.amount(&["lineitem_price"], true)?.or(cells.amount(&["price"], false)?);
    let quantity = cells.signed_number(&["lineitem_quantity", "quantity"])?.unwrap_or(1.0);
    let discount = cells.amount(&["lineitem_discount"], true)?.unwrap_or(0.0);
    Ok(price.map(|price| (price * quantity - discount).max(0.0)))
}
