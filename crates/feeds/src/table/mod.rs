//! Reads delimited text, such as CSV, as records whose cells are found by column name.

mod header;
mod rows;
mod truncation;

use std::collections::BTreeMap;

use goeswith_events::{currency, number};

pub use self::header::Header;
use self::rows::Row;
use self::truncation::LastRow;
pub use self::truncation::TruncationCheck;
use crate::Result;
use crate::file::Text;

/// A row of a table, or an item of an XML feed.
pub struct Record {
    pub line: u64,
    /// As it was in the file, for a reject to show.
    pub payload: Vec<u8>,
    /// The error says why the record could not be split into cells.
    pub cells: Result<Cells, String>,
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
