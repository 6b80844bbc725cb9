//! goeswith's own table of outfits: a row for each item of an outfit.

use std::collections::BTreeMap;

use goeswith_events::ItemId;
use serde_json::json;

use super::{Contents, Format, TableFormat};
use crate::source::{Source, buffered, event};
use crate::table::{Record, Table};
use crate::{Entries, KnownItems, Result};

pub const FORMAT: Format = Format {
    name: "a table of outfits",
    contents: Contents::Outfits,
    table: Some(TableFormat {
        standard_header: Some(&["outfit", "item"]),
        headers: &[],
        groups_rows: true,
        allows_repeated_columns: false,
        read,
    }),
    document: None,
};

struct Row {
    outfit: String,
    item: ItemId,
    source: Option<String>,
}

impl Row {
    fn parse(record: &Record) -> Result<Self, String> {
        let cells = record.cells.as_ref().map_err(String::clone)?;
        Ok(Self {
            outfit: cells.require(&["outfit"])?.to_owned(),
            item: ItemId::new(cells.require(&["item"])?)?,
            source: cells.get(&["source"]).map(str::to_lowercase),
        })
    }
}

struct Outfit {
    first_record: Record,
    items: Vec<ItemId>,
    /// From the last row that gives one.
    source: Option<String>,
}

/// An outfit's rows need not be next to each other, so this reads them all first.
fn read(table: Table, source: Source, _: &KnownItems) -> Result<Entries> {
    let mut outfits = BTreeMap::new();
    let mut entries = Vec::new();
    for record in table.records() {
        let mut record = record?;
        let row = match Row::parse(&record) {
            Ok(row) => row,
            Err(reason) => {
                entries.push(source.reject(reason, &record));
                continue;
            }
        };
        // Only its line and payload are needed from here on.
        drop(record.take_cells());
        let outfit =
            outfits.entry(row.outfit).or_insert(Outfit { first_record: record, items: Vec::new(), source: None });
        outfit.items.push(row.item);
        if row.source.is_some() {
            outfit.source = row.source;
        }
    }
    for (id, outfit) in outfits {
        let made_by = outfit.source.as_deref().unwrap_or("curated");
        let upsert = json!({"type": "outfit.upsert", "id": id, "items": outfit.items, "source": made_by});
        entries.push(source.entry(event(upsert), &outfit.first_record, None));
    }
    Ok(buffered(entries))
}
