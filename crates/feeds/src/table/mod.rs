//! Reads delimited text, such as CSV, as records whose cells are found by column name.

mod groups;
mod header;
mod rows;
mod truncation;

use std::collections::BTreeMap;

use goeswith_events::{currency, number};

pub use self::groups::RowGroup;
pub use self::header::Header;
pub use self::rows::Dialect;
use self::rows::Row;
use self::truncation::LastRow;
pub use self::truncation::TruncationCheck;
use crate::Result;
use crate::file::Text;

/// A row of a table, or an item of a document.
pub struct Record {
    pub line: u64,
    /// As it was in the file, for a reject to show.
    pub payload: Vec<u8>,
    /// The error says why the record could not be split into cells.
    pub cells: Result<Cells, String>,
}

impl Default for Record {
    fn default() -> Self {
        Self { line: 0, payload: Vec::new(), cells: Ok(Cells::default()) }
    }
}

impl Record {
    /// Moves the cells out, and leaves what a reject needs.
    pub fn take_cells(&mut self) -> Result<Cells, String> {
        std::mem::replace(&mut self.cells, Ok(Cells::default()))
    }

    /// As [`Self::take_cells`], with the value of the `key` column that rows are grouped by.
    pub fn take_keyed_cells(&mut self, key: &[&str]) -> Result<(String, Cells), String> {
        let cells = self.take_cells()?;
        Ok((cells.require(key)?.to_owned(), cells))
    }
}

/// A record's cells that are not empty.
#[derive(Default)]
pub struct Cells {
    pub by_name: BTreeMap<String, String>,
    pub has_decimal_comma: bool,
}

impl Cells {
    /// The first of a column's `names` that has a value.
    pub fn get(&self, names: &[&str]) -> Option<&str> {
        names.iter().find_map(|&name| self.by_name.get(name)).map(String::as_str)
    }

    pub fn text(&self, names: &[&str]) -> Option<String> {
        self.get(names).map(str::to_owned)
    }

    /// Without the apostrophe that exports write before a code or a negative number, to keep it as text.
    pub fn code(&self, names: &[&str]) -> Option<&str> {
        self.get(names).map(|code| code.trim_start_matches('\''))
    }

    /// The entries of a cell such as `a, b`.
    pub fn list(&self, names: &[&str], separators: &[char]) -> Vec<String> {
        let entries = self.get(names).unwrap_or_default().split(separators).map(str::trim);
        entries.filter(|entry| !entry.is_empty()).map(str::to_owned).collect()
    }

    /// A quantity or a surcharge, which may be negative.
    pub fn signed_number(&self, names: &[&str]) -> Result<Option<f64>, String> {
        let Some(cell) = self.code(names) else { return Ok(None) };
        let number = cell.replace(',', ".").parse::<f64>().ok().filter(|number| number.is_finite());
        number.map(Some).ok_or_else(|| format!("{}: got {cell:?}, expected a number", names[0]))
    }

    pub fn require(&self, names: &[&str]) -> Result<&str, String> {
        self.get(names).ok_or_else(|| format!("the {} cell is empty", names[0]))
    }

    /// A price. `writes_points` is whether the format is known to have a decimal point and no separator for thousands.
    pub fn amount(&self, names: &[&str], writes_points: bool) -> Result<Option<f64>, String> {
        let has_three_decimals = self.get(&["currency"]).is_some_and(currency::has_three_decimals);
        let point_is_decimal = (writes_points || has_three_decimals) && !self.has_decimal_comma;
        let amount = self.get(names).map(|cell| number::amount(cell, point_is_decimal));
        amount.transpose().map_err(|problem| format!("price: {problem}"))
    }

    /// Whether the cell is one of these lower-case `values`, in any case.
    pub fn is(&self, names: &[&str], values: &[&str]) -> bool {
        self.get(names).is_some_and(|cell| values.iter().any(|value| cell.eq_ignore_ascii_case(value)))
    }
}

/// Splits a list in which a backslash makes the `separator` a part of an entry.
pub fn split_escaped(list: &str, separator: char) -> Vec<String> {
    let mut entries = Vec::<String>::new();
    for part in list.split(separator) {
        match entries.last_mut() {
            Some(entry) if entry.ends_with('\\') => {
                entry.pop();
                entry.push(separator);
                entry.push_str(part);
            }
            _ => entries.push(part.to_owned()),
        }
    }
    entries.iter().map(|entry| entry.trim()).filter(|entry| !entry.is_empty()).map(str::to_owned).collect()
}

/// A table whose header has been found.
pub struct Table {
    pub text: Text,
    pub header: Header,
    pub truncation: TruncationCheck,
}

impl Table {
    /// The rows below the header. If the table seems to be cut off, the last is an error.
    pub fn records(self) -> impl Iterator<Item = Result<Record>> + Send {
        let Self { text, header, truncation } = self;
        let mut rows = header.dialect.rows(text).skip(header.rows_above + 1).peekable();
        let columns = header.names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        // People leave out empty cells at the end of a row, but then not in the last one only.
        let mut fewest_cells = None::<usize>;
        let mut read = move |row: csv::Result<Row>, is_last: bool| {
            let row = row?;
            let payload = Vec::from_iter(&row.cells).join(&header.dialect.delimiter);
            if is_last {
                let is_short = fewest_cells.is_some_and(|fewest| row.cells.len() < fewest);
                truncation
                    .check(LastRow { row: &row, payload: &payload, is_short }, header.table_format.groups_rows)?;
            }
            fewest_cells = Some(fewest_cells.unwrap_or(columns).min(row.cells.len()));
            Ok(Record { line: row.line, payload, cells: cells(&row, &header) })
        };
        std::iter::from_fn(move || {
            let row = rows.next()?;
            Some(read(row, rows.peek().is_none()))
        })
    }
}

fn cells(row: &Row, header: &Header) -> Result<Cells, String> {
    let mut by_name = BTreeMap::new();
    for (at, cell) in row.texts(header.dialect, header.names.len())?.into_iter().enumerate() {
        if cell.is_empty() {
            continue;
        }
        let Some(name) = header.names.get(at) else {
            return Err("the row has more cells than the header: quote a value that holds the delimiter".into());
        };
        if !name.is_empty() {
            by_name.insert(name.clone(), cell.into_owned());
        }
    }
    Ok(Cells { by_name, has_decimal_comma: header.dialect.delimiter == b';' })
}
