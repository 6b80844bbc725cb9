//! Finds a table's header row, and with it the delimiter and the format.

use std::collections::HashSet;

use super::rows::Dialect;
use crate::formats::{Contents, FORMATS, Format, RequiredColumns, TableFormat};
use crate::{Error, Result};

/// Spreadsheets often carry a title or notes above the header.
const MAX_ROWS_ABOVE: usize = 20;

const EXPECTED: &str = "expected id,category,image or outfit,item or order,sku, an export of Shopify, WooCommerce, \
                        Magento or Wix, or a Google or Meta feed. For other names, say which is which, as in --column id=SKU";

pub struct Header {
    pub format: &'static Format,
    pub table_format: &'static TableFormat,
    pub dialect: Dialect,
    pub rows_above: usize,
    /// In lower case, with `_` for spaces. A column with no name has an empty one.
    pub names: Vec<String>,
    /// The names that options have given to columns.
    pub renamed: Vec<String>,
}

/// One set of columns by which a format is recognised.
struct Signature {
    format: &'static Format,
    table_format: &'static TableFormat,
    columns: RequiredColumns,
    is_standard: bool,
}

impl Signature {
    /// Those of every format, in the order in which they are tried.
    fn all() -> Vec<Self> {
        let mut all = Vec::new();
        for format in FORMATS {
            let Some(table_format) = &format.table else { continue };
            if let Some(columns) = table_format.standard_header {
                all.push(Self { format, table_format, columns, is_standard: true });
            }
            for columns in table_format.headers {
                all.push(Self { format, table_format, columns, is_standard: false });
            }
        }
        all.sort_by_key(|signature| !signature.is_standard);
        all
    }

    /// Its columns that are not among the `names`.
    fn missing(&self, names: &[String]) -> Vec<&'static str> {
        let is_present = |wanted: &str| names.iter().any(|name| name == wanted);
        self.columns.iter().copied().filter(|column| !column.split('|').any(is_present)).collect()
    }
}

impl Header {
    /// Looks in the `start` of a file. `columns` is as in [`crate::Options::columns`].
    pub fn find(start: &[u8], dialects: &[Dialect], columns: &[(String, String)]) -> Result<Self> {
        let signatures = Signature::all();
        // For the error: the row that comes nearest to a standard header.
        let mut most_present = 0;
        let mut nearest_lacks = Vec::new();
        for &dialect in dialects {
            for (rows_above, row) in dialect.rows(start).take(MAX_ROWS_ABOVE).flatten().enumerate() {
                let mut names: Vec<String> = row.cells.iter().map(normalise).collect();
                let renamed =
                    if may_rename(&names, columns, &signatures) { rename(&mut names, columns) } else { Vec::new() };
                for signature in &signatures {
                    let missing = signature.missing(&names);
                    if missing.is_empty() {
                        let Signature { format, table_format, .. } = *signature;
                        return Self { format, table_format, dialect, rows_above, names, renamed }.checked();
                    }
                    let present = signature.columns.len() - missing.len();
                    if signature.is_standard && present > most_present {
                        most_present = present;
                        nearest_lacks = missing;
                    }
                }
            }
        }
        if most_present == 0 {
            return Err(Error::Invalid(format!("there is no header row that is known: {EXPECTED}")));
        }
        Err(Error::Invalid(format!("the header lacks {}: {EXPECTED}", nearest_lacks.join(" and "))))
    }

    /// The name of the first column that has one of these `names`.
    pub fn column<'a>(&self, names: &[&'a str]) -> Option<&'a str> {
        names.iter().copied().find(|&wanted| self.names.iter().any(|name| name == wanted))
    }

    fn checked(mut self) -> Result<Self> {
        let mut seen = HashSet::new();
        for name in &mut self.names {
            if name.contains(char::REPLACEMENT_CHARACTER) {
                return Err(Error::invalid("the header is not UTF-8: save the file as CSV (UTF-8)"));
            }
            if name.is_empty() || seen.insert(name.clone()) {
                continue;
            }
            if !self.table_format.allows_repeated_columns {
                return Err(Error::Invalid(format!("two columns are named {name:?}: rename one")));
            }
            name.clear();
        }
        Ok(self)
    }
}

/// The options for a table of items must not rename the columns of the orders or outfits that come with it.
fn may_rename(names: &[String], columns: &[(String, String)], signatures: &[Signature]) -> bool {
    let is_outfits_or_orders = signatures.iter().any(|signature| {
        matches!(signature.format.contents, Contents::Outfits | Contents::Orders) && signature.missing(names).is_empty()
    });
    let is_meant_for_them =
        columns.iter().any(|(ours, _)| matches!(ours.as_str(), "order" | "outfit" | "item" | "sku" | "source"));
    !is_outfits_or_orders || is_meant_for_them
}

/// Returns the names that it gave. A column that had one of them already becomes `own_<name>`.
fn rename(names: &mut [String], columns: &[(String, String)]) -> Vec<String> {
    let mut found = Vec::new();
    for (ours, theirs) in columns {
        let theirs = normalise(theirs.as_bytes());
        if let Some(at) = names.iter().position(|name| *name == theirs) {
            found.push((at, ours.clone()));
        }
    }
    for name in names.iter_mut() {
        if found.iter().any(|(_, ours)| ours == name) {
            name.insert_str(0, "own_");
        }
    }
    for (at, ours) in &found {
        names[*at].clone_from(ours);
    }
    found.into_iter().map(|(_, ours)| ours).collect()
}

fn normalise(cell: &[u8]) -> String {
    let cell = String::from_utf8_lossy(cell);
    let words = cell.trim().trim_matches('"').trim_start_matches("g:").split_whitespace();
    Vec::from_iter(words.map(str::to_lowercase)).join("_")
}
