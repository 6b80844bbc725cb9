//! goeswith's own tables: a row for each item, or for each member of an outfit.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::table::{Cells, Record};
use super::{Entry, Source, event};
use crate::config::CategoryRules;
use crate::event::attributes::{set_leaf, yes_or_no};
use crate::event::{Event, ItemId, number};
use crate::intake::clues::Clues;

pub(super) fn item(cells: &Cells, rules: &CategoryRules) -> Result<Event, String> {
    let (mut event, mut attributes) = (Map::from_iter([("type".into(), json!("item.upsert"))]), Map::new());
    for (name, cell) in cells.by_name.iter().map(|(name, cell)| (name.as_str(), cell.as_str())) {
        match name {
            "id" | "category" | "image" | "image_version" => drop(event.insert(name.into(), cell.into())),
            "active" => {
                drop(event.insert(name.into(), yes_or_no(cell).map_err(|problem| format!("active: {problem}"))?.into()))
            }
            "price" => drop(attributes.insert(name.into(), cells.amount(&[name], false)?.into())),
            "group" | "gender" | "age_group" | "in_stock" | "title" | "name" | "sku" => {
                drop(attributes.insert(name.into(), cell.into()))
            }
            _ => {
                let path: Vec<&str> =
                    if name.split('.').any(str::is_empty) { vec![name] } else { name.split('.').collect() };
                set_leaf(&mut attributes, &path, free_value(cell, cells.has_decimal_comma));
            }
        }
    }
    if let (None, Some(title)) = (cells.get(&["category"]), cells.get(&["title", "name"])) {
        let clues = Clues { types: Vec::from_iter(cells.get(&["type"])), title, tags: Vec::new() };
        event.insert("category".into(), clues.category(rules)?.into());
    }
    event.insert("attributes".into(), attributes.into());
    Event::from_fields(event)
}

/// A number or truth value where the cell plainly is one, so that it can be filtered as one.
fn free_value(cell: &str, decimal_comma: bool) -> Value {
    let number = if decimal_comma { number::plain(&cell.replacen(',', ".", 1)) } else { number::plain(cell) };
    let flag = || cell.to_ascii_lowercase().parse::<bool>().ok();
    number.map(Value::from).or_else(|| flag().map(Value::from)).unwrap_or_else(|| cell.into())
}

/// An outfit's rows need not be next to each other, so this reads them all first.
pub(super) fn outfits(
    records: impl Iterator<Item = anyhow::Result<Record>>,
    source: &Source,
) -> anyhow::Result<Vec<Entry>> {
    let (mut outfits, mut entries) = (BTreeMap::<String, (Record, Vec<ItemId>, Option<String>)>::new(), Vec::new());
    for record in records {
        let record = record?;
        let member = record.cells.as_ref().map_err(Clone::clone).and_then(|cells| {
            let (outfit, item) = (cells.require(&["outfit"])?.to_owned(), ItemId::new(cells.require(&["item"])?)?);
            Ok((outfit, item, cells.get(&["source"]).map(str::to_lowercase)))
        });
        match member {
            Ok((id, item, named_source)) => {
                let first = Record { cells: Ok(Cells::default()), ..record };
                let (_, items, known_source) = outfits.entry(id).or_insert((first, Vec::new(), None));
                items.push(item);
                *known_source = named_source.or(known_source.take());
            }
            Err(reason) => entries.push(source.entry(Err(reason), &record, None)),
        }
    }
    for (id, (first, items, kind)) in outfits {
        let outfit =
            json!({"type": "outfit.upsert", "id": id, "items": items, "source": kind.as_deref().unwrap_or("curated")});
        entries.push(source.entry(event(outfit), &first, None));
    }
    Ok(entries)
}
