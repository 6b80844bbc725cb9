//! An item of a Google Merchant feed.

use serde_json::Value;

use super::table::Cells;
use super::upsert;
use crate::config::CategoryRules;
use crate::event::{Attributes, Event};
use crate::intake::clues::Clues;

/// Each attribute, and Google's name for it.
const TEXTS: [(&str, &str); 11] = [
    ("title", "title"),
    ("url", "link"),
    ("brand", "brand"),
    ("type", "product_type"),
    ("color", "color"),
    ("size", "size"),
    ("material", "material"),
    ("pattern", "pattern"),
    ("group", "item_group_id"),
    ("gender", "gender"),
    ("age_group", "age_group"),
];

pub(super) fn item(cells: &Cells, rules: &CategoryRules) -> Result<Event, String> {
    let text = |(ours, theirs): (&str, &str)| (ours.to_owned(), Value::from(cells.get(&[theirs])));
    let mut attributes = Attributes::from_iter(TEXTS.map(text).into_iter().filter(|(_, value)| !value.is_null()));
    // A sale that has dates would end while the catalog still showed its price.
    let is_on_sale = cells.get(&["sale_price_effective_date"]).is_none();
    let prices = if is_on_sale { &["sale_price", "price"][..] } else { &["price"] };
    attributes.insert("price".into(), cells.amount(prices, false)?.into());
    let words = cells.get(prices).into_iter().flat_map(|price| price.split(|c: char| !c.is_ascii_alphabetic()));
    let currency = words.map(str::to_uppercase).find(|code| code.len() == 3);
    attributes.insert("currency".into(), currency.into());
    attributes.insert("in_stock".into(), cells.get(&["availability"]).map(can_be_ordered).transpose()?.into());

    let types =
        Vec::from_iter(["product_type", "google_product_category"].iter().filter_map(|name| cells.get(&[name])));
    let clues = Clues { types, title: cells.get(&["title"]).unwrap_or_default(), tags: Vec::new() };
    clues.add_wearer(&mut attributes);
    upsert(cells.require(&["id"])?, &clues.category(rules)?, cells.require(&["image_link"])?, None, attributes)
}

fn can_be_ordered(availability: &str) -> Result<bool, String> {
    match availability.to_lowercase().replace(['_', ' ', '-'], "").as_str() {
        "instock" | "limitedavailability" | "preorder" | "backorder" | "availablefororder" => Ok(true),
        "outofstock" | "discontinued" => Ok(false),
        _ => Err(format!("availability: got {availability:?}, expected in_stock, out_of_stock, preorder or backorder")),
    }
}
