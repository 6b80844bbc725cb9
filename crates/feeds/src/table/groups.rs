//! Gathers the rows that belong to one product, wherever a spreadsheet's sorting has put them.

use std::collections::HashMap;

use super::{Cells, Record, Table};
use crate::source::Source;
use crate::{Entry, Result};

/// The rows that have one key.
pub struct RowGroup {
    pub key: String,
    /// Without its cells, which are the first of the `rows`.
    pub first: Record,
    pub rows: Vec<Cells>,
}

impl Table {
    /// In order of their first rows. A row that cannot be read, or has no key, is added to the `rejects`.
    pub fn groups(self, key: &[&str], source: &Source, rejects: &mut Vec<Entry>) -> Result<Vec<RowGroup>> {
        let mut groups = Vec::new();
        let mut index_of_key = HashMap::new();
        for record in self.records() {
            let mut record = record?;
            let (key, mut cells) = match record.take_keyed_cells(key) {
                Ok(row) => row,
                Err(reason) => {
                    rejects.push(source.reject(reason, &record));
                    continue;
                }
            };
            cells.drop_descriptions();
            let index = *index_of_key.entry(key.clone()).or_insert(groups.len());
            if index == groups.len() {
                groups.push(RowGroup { key, first: record, rows: Vec::new() });
            }
            groups[index].rows.push(cells);
        }
        Ok(groups)
    }
}

impl Cells {
    /// For a format that holds every row in memory, since these are large and unused.
    pub fn drop_descriptions(&mut self) {
        for name in ["body_(html)", "description", "short_description"] {
            self.by_name.remove(name);
        }
    }
}
