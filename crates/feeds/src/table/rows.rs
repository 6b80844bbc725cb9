//! Splits a table into rows that know their line, and notices quotes that have gone wrong.

use std::borrow::Cow;
use std::io::{self, Read, Write};

use csv::{ByteRecord, ReaderBuilder, Terminator, Writer, WriterBuilder};
use goeswith_events::MAX_EVENT_BYTES;

/// A sentinel that is appended to the text, followed by a line break, to show how the text ends.
///
/// If the last row has no line break, its last cell ends in the sentinel. If a quote is open, that cell has both.
const SENTINEL: u8 = 0x1A;

/// No more than this is held in memory for one row.
const MAX_READ_FOR_ROW: u64 = 64 << 20;

/// What separates a table's cells and its rows.
#[derive(Clone, Copy)]
pub struct Dialect {
    pub delimiter: u8,
    line_end: u8,
}

#[derive(Clone)]
pub struct Row {
    pub cells: ByteRecord,
    /// Where it starts, from 1.
    pub line: u64,
    /// False only for a last row.
    pub has_line_break: bool,
}

impl Dialect {
    /// For a workbook's sheet. With this line end, rows are counted rather than lines.
    pub const SHEET: Self = Self { delimiter: b',', line_end: b'\r' };

    pub fn writer<W: Write>(self, out: W) -> Writer<W> {
        let mut builder = WriterBuilder::new();
        builder.delimiter(self.delimiter).terminator(Terminator::Any(self.line_end)).flexible(true).from_writer(out)
    }

    /// The dialects to try for a table that begins with `start`.
    pub fn candidates(start: &[u8]) -> [Self; 4] {
        let first_end = start.iter().position(|byte| b"\r\n".contains(byte)).map(|at| &start[at..]);
        let ends_in_return = first_end.is_some_and(|end| end[0] == b'\r' && end.get(1) != Some(&b'\n'));
        b",;\t|".map(|delimiter| Self { delimiter, line_end: if ends_in_return { b'\r' } else { b'\n' } })
    }

    /// The rows that are not blank.
    pub fn rows(self, text: impl Read) -> impl Iterator<Item = csv::Result<Row>> {
        let text = text.take(0).chain(io::Cursor::new([SENTINEL, self.line_end]));
        let mut builder = ReaderBuilder::new();
        builder.delimiter(self.delimiter).terminator(Terminator::Any(self.line_end)).has_headers(false).flexible(true);
        let mut records = builder.from_reader(text).into_byte_records();
        let rows = std::iter::from_fn(move || {
            records.reader_mut().get_mut().get_mut().0.set_limit(MAX_READ_FOR_ROW);
            let record = records.next()?;
            if records.reader().get_ref().get_ref().0.limit() == 0 {
                let problem = format!("a row is over {} MiB: is a closing quote missing?", MAX_READ_FOR_ROW >> 20);
                return Some(Err(io::Error::other(problem).into()));
            }
            Some(record.map(|cells| {
                // The record's own position lies before any empty lines above it, so count back from its end.
                let end = records.reader().position();
                let breaks = cells.as_slice().iter().filter(|&&byte| byte == b'\n').count() as u64;
                let line = end.line() - breaks - u64::from(!has_open_quote(&cells));
                let line = if self.line_end == b'\n' { line } else { end.record() };
                let has_line_break = cells.as_slice().last() != Some(&SENTINEL);
                Row { line, cells: if has_line_break { cells } else { without_sentinel(cells) }, has_line_break }
            }))
        });
        rows.filter(|row| !row.as_ref().is_ok_and(|row| matches!(row.cells.as_slice().trim_ascii(), [] | [SENTINEL])))
    }
}

fn without_sentinel(cells: ByteRecord) -> ByteRecord {
    cells.iter().map(|cell| cell.strip_suffix(&[SENTINEL]).unwrap_or(cell)).collect()
}

fn has_open_quote(cells: &ByteRecord) -> bool {
    matches!(cells.as_slice(), [.., SENTINEL, b'\r' | b'\n'])
}

impl Row {
    pub fn ends_inside_quotes(&self) -> bool {
        has_open_quote(&self.cells)
    }

    /// Each cell without the spaces around it, given how many `columns` the header has.
    pub fn texts(&self, dialect: Dialect, columns: usize) -> Result<Vec<Cow<'_, str>>, String> {
        // A stray quote may also be closed by the one that opens a cell further down.
        let contains_a_row = |cell: &[u8]| {
            let count = |text: &[u8], wanted| text.iter().filter(|&&byte| byte == wanted).count();
            let mut later_lines = cell.split(|&byte| byte == dialect.line_end).skip(1);
            later_lines.any(|line| count(line, dialect.delimiter) + 1 >= columns)
                && (self.cells.len() != columns || cell.trim_ascii().ends_with(b"\"") && count(cell, b'"') == 1)
        };
        if has_open_quote(&self.cells) || self.cells.iter().any(contains_a_row) {
            return Err("a quote opens here and is not closed, so rows below it were not read".into());
        }
        if self.cells.as_slice().len() > MAX_EVENT_BYTES {
            return Err(format!("the row is over {MAX_EVENT_BYTES} bytes: is a closing quote missing?"));
        }
        self.cells.iter().map(text).collect()
    }
}

fn text(cell: &[u8]) -> Result<Cow<'_, str>, String> {
    let cell = str::from_utf8(cell).map_err(|_| "the row is not UTF-8: save the file as CSV (UTF-8)")?;
    // People type `a, "b"`, but in CSV a quote counts only as a cell's first byte.
    match cell.trim().strip_prefix('"').filter(|_| cell.starts_with(' ')) {
        None => Ok(cell.trim().into()),
        Some(rest) if !rest.replace("\"\"", "").contains('"') => {
            Err("a space comes before a quoted value that holds the delimiter or a line break: remove it".into())
        }
        Some(rest) => Ok(rest.strip_suffix('"').map_or(cell.trim().into(), |inner| inner.replace("\"\"", "\"").into())),
    }
}
