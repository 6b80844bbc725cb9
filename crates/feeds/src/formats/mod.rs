//! The file formats, one in each module. To add one, write a module with a [`Format`] and list it in [`FORMATS`].

mod google;
mod items;
mod json_lines;
mod magento;
mod orders;
mod outfits;
mod shopify;
mod wix;
mod woocommerce;

use std::path::Path;

use crate::file::Text;
use crate::source::Source;
use crate::table::Table;
use crate::{Entries, KnownItems, Result};

/// If a file fits several formats, the first one counts.
pub const FORMATS: &[Format] = &[
    items::FORMAT,
    outfits::FORMAT,
    google::FORMAT,
    shopify::products_csv::FORMAT,
    shopify::inventory::FORMAT,
    shopify::products_json::FORMAT,
    woocommerce::FORMAT,
    magento::FORMAT,
    wix::FORMAT,
    orders::FORMAT,
    json_lines::FORMAT,
];

/// How a format is recognised and read. It may come as a table, as a document, or as either.
pub struct Format {
    /// As messages name it.
    pub name: &'static str,
    pub contents: Contents,
    pub table: Option<TableFormat>,
    pub document: Option<DocumentFormat>,
}

/// What the records of a file are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Contents {
    /// Items, or events of any kind.
    Items,
    /// Items whose ids depend on those that the catalog has.
    ShopifyProducts,
    /// Outfits, which name their items by id.
    Outfits,
    /// Orders, which name their items by SKU or title.
    Orders,
    /// Quantities, which name their items by handle and options.
    Stock,
}

impl Contents {
    pub fn lists_items(self) -> bool {
        matches!(self, Self::Items | Self::ShopifyProducts)
    }

    pub fn needs_known_items(self) -> bool {
        self.refers_to_items() || self == Self::ShopifyProducts
    }

    /// Such files are read last, once the [`KnownItems`] are complete.
    pub fn refers_to_items(self) -> bool {
        matches!(self, Self::Orders | Self::Stock)
    }
}

/// The columns that a header must have, in lower case and with `_` for spaces. `title|name` means either of the two.
pub type RequiredColumns = &'static [&'static str];

/// A format as delimited text with a header row, such as CSV.
pub struct TableFormat {
    /// For a table that people write by hand, the header that the docs ask for.
    ///
    /// It is tried before any format's `headers`, and a file that has a part of it is told what it lacks.
    pub standard_header: Option<RequiredColumns>,
    /// Any one of these identifies the format.
    pub headers: &'static [RequiredColumns],
    /// Whether one event may be made of several rows, so that a file which is cut off would give a wrong event.
    pub groups_rows: bool,
    /// Whether two columns may have the same name, in which case the first counts.
    pub allows_repeated_columns: bool,
    pub read: fn(Table, Source, &KnownItems) -> Result<Entries>,
}

/// A format that is not a table, such as XML or JSON.
pub struct DocumentFormat {
    /// Whether the file is in this format, given its path and its first bytes after any white space.
    ///
    /// An error means that it is meant to be, but cannot be read.
    pub detect: fn(&Path, &[u8]) -> Result<bool>,
    pub read: fn(Text, Source, &KnownItems) -> Result<Entries>,
}
