//! Shopify's inventory export, which becomes a patch of each item's stock and sizes.
//!
//! It has either a row for each variant and location, or a row for each variant and a column for each location.

use std::collections::BTreeMap;

use goeswith_events::ItemId;
use serde_json::json;

use super::OptionPlaces;
use super::products_csv::{OPTION_NAMES, OPTION_VALUES};
use crate::formats::{Contents, Format, TableFormat};
use crate::source::{Source, buffered, event};
use crate::table::{Cells, Header, RowGroup, Table};
use crate::{Entries, Entry, Error, KnownItems, Result};

pub const FORMAT: Format = Format {
    name: "a Shopify inventory export",
    contents: Contents::Stock,
    table: Some(TableFormat {
        standard_header: None,
        headers: &[&["handle", "option1_value", "location|coo|hs_code"]],
        groups_rows: true,
        allows_repeated_columns: false,
        read,
    }),
    document: None,
};

/// What is on hand also counts what has been sold and not yet sent.
const AVAILABLE: &[&str] = &["available_(not_editable)", "available"];
const NOT_LOCATIONS: [&str; 6] = ["", "handle", "title", "sku", "hs_code", "coo"];

/// One variant's stock in all locations.
struct Count<'a> {
    first_row: usize,
    size: Option<&'a str>,
    quantity: f64,
}

/// By the variants' options.
type Counts<'a> = BTreeMap<Vec<&'a str>, Count<'a>>;

fn read(table: Table, source: Source, known: &KnownItems) -> Result<Entries> {
    let columns = quantity_columns(&table.header)?;
    let mut entries = Vec::new();
    let mut is_any_known = false;
    let mut unknown = 0;
    for RowGroup { key, first, rows } in table.groups(&["handle"], &source, &mut entries)? {
        let counts = match counts(&rows, &columns) {
            Ok(counts) => counts,
            Err(reason) => {
                entries.push(source.reject(reason, &first));
                continue;
            }
        };
        let mut by_item = BTreeMap::<&ItemId, Vec<Count>>::new();
        for (options, count) in counts {
            let found = known.find_variant(&key, &options);
            is_any_known |= found.is_some();
            match found {
                Some((_, item)) if item.is_never_sold_out => {}
                Some((id, _)) => by_item.entry(id).or_default().push(count),
                None => unknown += 1,
            }
        }
        for (id, mut counts) in by_item {
            counts.retain(|count| count.quantity > 0.0);
            counts.sort_by_key(|count| count.first_row);
            let mut sizes = Vec::from_iter(counts.iter().filter_map(|count| count.size));
            sizes.dedup();
            let attributes = json!({"in_stock": !counts.is_empty(), "size": (!sizes.is_empty()).then_some(sizes)});
            let patch = json!({"type": "item.patch", "id": id, "attributes": attributes});
            entries.push(source.entry(event(patch), &first, None));
        }
    }
    if unknown > 0 && !is_any_known {
        return Err(Error::invalid(
            "no row names a known item by its handle: give the product file in the same command, or import it first",
        ));
    }
    entries.extend(Entry::left_out("variants of no known item", unknown));
    Ok(buffered(entries))
}

fn quantity_columns(header: &Header) -> Result<Vec<String>> {
    let mut columns = Vec::from_iter(header.column(AVAILABLE).map(str::to_owned));
    if header.column(&["location"]).is_none() && columns.is_empty() {
        let is_location = |name: &&String| !NOT_LOCATIONS.contains(&name.as_str()) && !name.starts_with("option");
        columns.extend(header.names.iter().filter(is_location).cloned());
    }
    if columns.is_empty() {
        return Err(Error::invalid("the inventory has no Available column: export it again, with all states"));
    }
    Ok(columns)
}

fn counts<'a>(rows: &'a [Cells], columns: &[String]) -> Result<Counts<'a>, String> {
    let names = OPTION_NAMES.map(|column| rows.iter().find_map(|row| row.get(&[column])).unwrap_or_default());
    let size_column = OptionPlaces::find(&names, &[]).size.map(|at| OPTION_VALUES[at]);
    let mut counts = Counts::new();
    for (first_row, row) in rows.iter().enumerate() {
        let options = Vec::from_iter(OPTION_VALUES.iter().filter_map(|column| row.get(&[column])));
        let size = size_column.and_then(|column| row.get(&[column]));
        let count = counts.entry(options).or_insert(Count { first_row, size, quantity: 0.0 });
        for column in columns.iter().filter(|column| !row.is(&[column], &["not stocked"])) {
            count.quantity += row.signed_number(&[column])?.unwrap_or(0.0);
        }
    }
    Ok(counts)
}
