//! A Google Merchant feed, as a table or as XML: a record for each item.

use std::io::BufReader;

use goeswith_events::{Attributes, Event};

use super::{Contents, DocumentFormat, Format, TableFormat};
use crate::classify::ItemText;
use crate::source::upsert;
use crate::table::Cells;
use crate::{CategoryRules, xml};

pub const FORMAT: Format = Format {
    name: "a Google Merchant feed",
    contents: Contents::Items,
    table: Some(TableFormat {
        standard_header: None,
        headers: &[&["id", "image_link"]],
        groups_rows: false,
        allows_repeated_columns: true,
        read: |table, source, _| Ok(source.one_item_per_record(table.records(), item)),
    }),
    document: Some(DocumentFormat {
        detect: |_, start| Ok(start.starts_with(b"<")),
        read: |text, source| source.one_item_per_record(xml::records(BufReader::new(text)), item),
    }),
};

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

fn item(cells: &Cells, rules: &CategoryRules) -> Result<Event, String> {
    let mut attributes = Attributes::new();
    for (ours, theirs) in TEXTS {
        if let Some(value) = cells.get(&[theirs]) {
            attributes.insert(ours.into(), value.into());
        }
    }
    // A sale that has dates would end while the catalog still showed its price.
    let sale_has_dates = cells.get(&["sale_price_effective_date"]).is_some();
    let prices: &[&str] = if sale_has_dates { &["price"] } else { &["sale_price", "price"] };
    attributes.insert("price".into(), cells.amount(prices, false)?.into());
    let words = cells.get(prices).into_iter().flat_map(|price| price.split(|c: char| !c.is_ascii_alphabetic()));
    let currency = words.map(str::to_uppercase).find(|code| code.len() == 3);
    attributes.insert("currency".into(), currency.into());
    attributes.insert("in_stock".into(), cells.get(&["availability"]).map(can_be_ordered).transpose()?.into());

    let types =
        Vec::from_iter(["product_type", "google_product_category"].iter().filter_map(|name| cells.get(&[name])));
    let text = ItemText { types, title: cells.get(&["title"]).unwrap_or_default(), tags: Vec::new() };
    text.infer_wearer(&mut attributes);
    upsert(cells.require(&["id"])?, &text, rules, cells.require(&["image_link"])?, None, attributes)
}

fn can_be_ordered(availability: &str) -> Result<bool, String> {
    match availability.to_lowercase().replace(['_', ' ', '-'], "").as_str() {
        "instock" | "limitedavailability" | "preorder" | "backorder" | "availablefororder" => Ok(true),
        "outofstock" | "discontinued" => Ok(false),
        _ => Err(format!("availability: got {availability:?}, expected in_stock, out_of_stock, preorder or backorder")),
    }
}
