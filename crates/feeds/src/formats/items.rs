//! goeswith's own table of items: a row for each item.

use goeswith_events::attributes::{set_leaf, yes_or_no};
use goeswith_events::{Event, number};
use serde_json::{Map, Value, json};

use super::{Contents, Format, TableFormat};
use crate::CategoryRules;
use crate::classify::ItemText;
use crate::table::Cells;

pub const FORMAT: Format = Format {
    name: "a table of items",
    contents: Contents::Items,
    table: Some(TableFormat {
        standard_header: Some(&["id", "category", "image"]),
        headers: &[&["id", "image"]],
        groups_rows: false,
        allows_repeated_columns: false,
        read: |table, source, _| Ok(source.one_item_per_record(table.records(), item)),
    }),
    document: None,
};

fn item(cells: &Cells, rules: &CategoryRules) -> Result<Event, String> {
    let mut fields = Map::from_iter([("type".into(), json!("item.upsert"))]);
    let mut attributes = Map::new();
    for (name, cell) in cells.by_name.iter().map(|(name, cell)| (name.as_str(), cell.as_str())) {
        match name {
            "id" | "category" | "image" | "image_version" => {
                fields.insert(name.into(), cell.into());
            }
            "active" => {
                let is_active = yes_or_no(cell).map_err(|problem| format!("active: {problem}"))?;
                fields.insert(name.into(), is_active.into());
            }
            "price" => {
                attributes.insert(name.into(), cells.amount(&[name], false)?.into());
            }
            "group" | "gender" | "age_group" | "in_stock" | "title" | "name" | "sku" => {
                attributes.insert(name.into(), cell.into());
            }
            _ => set_leaf(&mut attributes, &attribute_path(name), infer_type(cell, cells.has_decimal_comma)),
        }
    }
    if cells.get(&["category"]).is_none() {
        let title = cells.get(&["title", "name"]).unwrap_or_default();
        let text = ItemText {
            title,
            brand: cells.get(&["brand"]),
            colours: Vec::from_iter(cells.get(&["color", "colour"])),
            product_type: cells.get(&["type"]),
            ..ItemText::default()
        };
        text.infer_category(rules, &mut fields);
    }
    fields.insert("attributes".into(), attributes.into());
    Event::from_fields(fields)
}

/// `size.eu` is a nested attribute, but `no.` is a plain name.
fn attribute_path(column: &str) -> Vec<&str> {
    if column.split('.').any(str::is_empty) { vec![column] } else { column.split('.').collect() }
}

/// A number or truth value where the cell plainly is one, so that it can be filtered as one.
fn infer_type(cell: &str, decimal_comma: bool) -> Value {
    let number = if decimal_comma { number::plain(&cell.replacen(',', ".", 1)) } else { number::plain(cell) };
    if let Some(number) = number {
        return number.into();
    }
    match cell.to_ascii_lowercase().parse::<bool>() {
        Ok(flag) => flag.into(),
        Err(_) => cell.into(),
    }
}
