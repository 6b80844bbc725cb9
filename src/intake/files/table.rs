//! A table's rows as cells that are found by name.

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::{Arc, OnceLock};

use anyhow::bail;

use super::Format;
use super::header::Header;
use super::rows::Row;
use crate::event::{currency, number};

pub struct Record {
    pub line: u64,
    /// As it was in the file, for a reject to show.
    pub payload: Vec<u8>,
    pub cells: Result<Cells, String>,
}

/// Those that are not empty.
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

    /// `writes_points` is whether the format is known to have a decimal point and no separator for thousands.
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

/// How a table ends, by which a later copy of it can be seen to be cut off.
#[derive(Clone, Default)]
pub struct Ending {
    /// The hash of its last row at the last import, if a line break followed that.
    pub previous_last_row: Option<String>,
    /// The same for this copy, once all of it has been read.
    pub last_row: Arc<OnceLock<String>>,
    /// Whether the items that it lacks will be removed, so that a weaker sign is enough.
    pub removes_items: bool,
    /// Whether the operator has said that it is whole.
    pub is_trusted: bool,
}

impl Ending {
    /// `is_short` is whether the last row has fewer cells than the header and than every row before it.
    fn check(&self, last: &Row, payload: &[u8], is_short: bool, format: Format) -> anyhow::Result<()> {
        let hash = blake3::hash(payload.trim_ascii()).to_string();
        let is_as_before = self.previous_last_row.as_ref() == Some(&hash);
        let has_rows_that_belong_together = !matches!(format, Format::Items | Format::Google);
        let sign = if self.is_trusted || is_as_before {
            None
        } else if last.ends_inside_quotes() {
            has_rows_that_belong_together.then_some("a quote opens here and is not closed")
        } else if is_short && (!last.has_line_break || self.removes_items) {
            Some("its last row is short of cells")
        } else if !last.has_line_break && self.previous_last_row.is_some() {
            Some("it ended with a line break last time and now does not")
        } else {
            None
        };
        if let Some(sign) = sign {
            bail!("line {}: the file seems to be cut off, since {sign}. If it is whole, add --whole", last.line);
        }
        if last.has_line_break {
            self.last_row.get_or_init(|| hash);
        }
        Ok(())
    }
}

pub fn records(text: impl Read, header: Header, ending: Ending) -> impl Iterator<Item = anyhow::Result<Record>> {
    let mut rows = header.dialect.rows(text).skip(header.rows_above + 1).peekable();
    let columns = header.names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
    // People leave out empty cells at the end of a row, but then not in the last one only.
    let mut fewest_cells = None::<usize>;
    let mut read = move |row: csv::Result<Row>, is_last: bool| {
        let row = row?;
        let payload = Vec::from_iter(&row.cells).join(&header.dialect.delimiter);
        if is_last {
            let is_short = fewest_cells.is_some_and(|fewest| row.cells.len() < fewest);
            ending.check(&row, &payload, is_short, header.format)?;
        }
        fewest_cells = Some(fewest_cells.unwrap_or(columns).min(row.cells.len()));
        Ok(Record { line: row.line, payload, cells: cells(&row, &header) })
    };
    std::iter::from_fn(move || Some(read(rows.next()?, rows.peek().is_none())))
}

fn cells(row: &Row, header: &Header) -> Result<Cells, String> {
    let mut by_name = BTreeMap::new();
    for (at, cell) in row.texts(header.dialect, header.names.len())?.into_iter().enumerate() {
        match header.names.get(at) {
            _ if cell.is_empty() => {}
            None => return Err("the row has more cells than the header: quote a value that holds the delimiter".into()),
            Some(name) if name.is_empty() => {}
            Some(name) => drop(by_name.insert(name.clone(), cell.into_owned())),
        }
    }
    Ok(Cells { by_name, has_decimal_comma: header.dialect.delimiter == b';' })
}
