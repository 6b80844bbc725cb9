//! An order export: a row for each line of an order. Each order becomes an outfit.

mod purchase;

use std::collections::{BTreeMap, BTreeSet};

use goeswith_events::ItemId;
use serde_json::json;

use self::purchase::Purchase;
use super::{Contents, Format, TableFormat};
use crate::source::{Source, buffered, event};
use crate::table::{Record, Table};
use crate::{Entries, Entry, Error, KnownItems, Result};

pub const FORMAT: Format = Format {
    name: "an order export",
    contents: Contents::Orders,
    table: Some(TableFormat {
        standard_header: None,
        headers: &[&["name", "lineitem_name|lineitem_sku"], &["order|order_id", "sku|title"]],
        groups_rows: true,
        allows_repeated_columns: false,
        read,
    }),
    document: None,
};

const ORDER: &[&str] = &["order", "order_id", "name"];
const SKU: &[&str] = &["lineitem_sku", "sku"];
const TITLE: &[&str] = &["lineitem_name", "title"];

#[derive(Default)]
struct Order<'a> {
    first_line: u64,
    items: BTreeSet<&'a ItemId>,
    is_cancelled: bool,
    purchase: Purchase<'a>,
}

/// The rows that name the same unknown item.
struct Unmatched {
    first_line: u64,
    count: usize,
}

fn read(table: Table, source: Source, known: &KnownItems) -> Result<Entries> {
    let mut orders = BTreeMap::new();
    let mut unmatched = BTreeMap::new();
    let mut entries = Vec::new();
    for record in table.records() {
        let mut record = record?;
        let line = record.line;
        let (name, cells) = match record.take_keyed_cells(ORDER) {
            Ok(row) => row,
            Err(reason) => {
                entries.push(source.reject(reason, &redacted(line)));
                continue;
            }
        };
        let order = orders.entry(name).or_insert(Order { first_line: line, ..Order::default() });
        order.is_cancelled |= cells.get(&["cancelled_at"]).is_some();
        let found = known.find(cells.get(SKU), cells.get(TITLE).unwrap_or_default());
        order.purchase.read_line(&cells, found.as_ref().ok().copied(), line);
        match found {
            Ok(item) => {
                order.items.insert(item);
            }
            Err(why) => {
                let product = cells.get(TITLE).or(cells.get(SKU)).unwrap_or_default();
                let problem = format!("{product:?} is left out: {why}");
                unmatched.entry(problem).or_insert(Unmatched { first_line: line, count: 0 }).count += 1;
            }
        }
    }
    if !unmatched.is_empty() && orders.values().all(|order| order.items.is_empty()) {
        return Err(Error::invalid(
            "no line names a known item by SKU or title: give the product file in the same command, or import it first",
        ));
    }
    let unmatched_lines = unmatched.values().map(|rows| rows.count).sum();
    entries.extend(unmatched_notes(unmatched, &source));
    entries.extend(Entry::left_out("order lines that name no known item", unmatched_lines));
    let cancelled = Vec::from_iter(orders.extract_if(.., |_, order| order.is_cancelled));
    entries.extend(Entry::left_out("cancelled orders", cancelled.len()));
    // An earlier export may have had it, and its revenue is then taken back.
    for (name, order) in cancelled.into_iter().filter(|(_, order)| order.purchase.has_visitor()) {
        let deletion = json!({"type": "outfit.delete", "id": format!("order:{name}")});
        entries.push(source.entry(event(deletion), &redacted(order.first_line), None));
    }
    let is_too_small = |order: &Order| order.items.len() < if order.purchase.has_visitor() { 1 } else { 2 };
    let single = orders.extract_if(.., |_, order| is_too_small(order)).count();
    entries.extend(Entry::left_out("orders of fewer than two known items", single));
    for (name, Order { first_line, items, purchase, .. }) in orders {
        let mut outfit =
            json!({"type": "outfit.upsert", "id": format!("order:{name}"), "items": items, "source": "order"});
        entries.push(match purchase.add_to(&mut outfit, &source.shop) {
            Ok(()) => source.entry(event(outfit), &redacted(first_line), None),
            Err((line, reason)) => source.reject(reason, &redacted(line)),
        });
    }
    Ok(buffered(entries))
}

/// A row has the customer's name and address, so a reject keeps only its line number.
fn redacted(line: u64) -> Record {
    Record { line, ..Record::default() }
}

fn unmatched_notes(by_problem: BTreeMap<String, Unmatched>, source: &Source) -> impl Iterator<Item = Entry> {
    let mut problems = Vec::from_iter(by_problem);
    problems.sort_by_key(|(_, rows)| rows.first_line);
    problems.into_iter().map(|(problem, Unmatched { first_line, count })| {
        let others = if count > 1 { format!(" and {} more", count - 1) } else { String::new() };
        Entry::Note(format!("{}{others}: {problem}", source.origin(first_line)))
    })
}
