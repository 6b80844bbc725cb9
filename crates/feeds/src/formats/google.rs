//! A Google Merchant or Meta catalog feed, as a table or as XML: a record for each item.

use std::io::BufReader;

use goeswith_events::{Attributes, Event};
use url::Url;

use super::{Contents, DocumentFormat, Format, TableFormat};
use crate::classify::ItemText;
use crate::source::upsert;
use crate::table::Cells;
use crate::{CategoryRules, xml};

pub const FORMAT: Format = Format {
    name: "a Google or Meta feed",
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
        read: |text, source, _| Ok(source.one_item_per_record(xml::records(BufReader::new(text)), item)),
    }),
};

/// Each attribute, and Google's name for it.
const TEXTS: [(&str, &str); 8] = [
    ("url", "link"),
    ("brand", "brand"),
    ("type", "product_type"),
    ("color", "color"),
    ("size", "size"),
    ("material", "material"),
    ("pattern", "pattern"),
    ("group", "item_group_id"),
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

    attributes.insert("title".into(), title(cells).into());
    attributes.insert("variant".into(), cells.get(&["link"]).and_then(variant_in_link).into());

    let text = ItemText {
        title: title(cells).unwrap_or_default(),
        brand: cells.get(&["brand"]),
        colours: Vec::from_iter(cells.get(&["color"])),
        product_type: cells.get(&["product_type"]),
        taxonomy: taxonomy(cells),
        sizes: Vec::from_iter(cells.get(&["size"])),
        gender: cells.get(&["gender"]),
        age_group: cells.get(&["age_group"]),
        ..ItemText::default()
    };
    text.wearer().add_to(&mut attributes);
    // Only Meta has these two fields.
    let is_hidden = cells.is(&["status", "visibility"], &["archived", "staging", "hidden"]);
    let photo = cells.require(&["image_link"])?;
    upsert(cells.require(&["id"])?, text.category(rules), photo, is_hidden.then_some(false), attributes)
}

/// In a table, a structured title is written `default:"Wool coat"`.
fn title(cells: &Cells) -> Option<&str> {
    if let Some(title) = cells.get(&["title", "structured_title/content"]) {
        return Some(title);
    }
    let structured = cells.get(&["structured_title", "structured_title(digital_source_type:content)"])?;
    let content = match structured.split_once(':') {
        Some(("" | "default" | "trained_algorithmic_media", content)) => content,
        _ => structured,
    };
    Some(content.trim().trim_matches('"'))
}

/// Meta's own numbers are not Google's, so only its paths count.
fn taxonomy(cells: &Cells) -> Vec<&str> {
    let of_meta = cells.get(&["fb_product_category"]).filter(|path| path.starts_with(char::is_alphabetic));
    cells.get(&["google_product_category"]).into_iter().chain(of_meta).collect()
}

/// A Shopify shop's links name the variant that its cart takes.
fn variant_in_link(link: &str) -> Option<String> {
    if !link.contains("variant=") {
        return None;
    }
    Url::parse(link).ok()?.query_pairs().find(|(name, _)| name == "variant").map(|(_, id)| id.into_owned())
}

fn can_be_ordered(availability: &str) -> Result<bool, String> {
    match availability.to_lowercase().replace(['_', ' ', '-'], "").as_str() {
        "instock" | "limitedavailability" | "preorder" | "backorder" | "availablefororder" => Ok(true),
        "outofstock" | "discontinued" | "pending" | "markassold" => Ok(false),
        _ => Err(format!("availability: got {availability:?}, expected in_stock, out_of_stock, preorder or backorder")),
    }
}
