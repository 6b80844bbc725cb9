//! Opens a file, detects its format, and reads it as entries.

use std::fs::File;
use std::io::{Cursor, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use goeswith_events::{MAX_EVENT_BYTES, Received};
use jiff::Timestamp;

use crate::formats::{Contents, DocumentFormat, FORMATS, Format};
use crate::source::Source;
use crate::table::{Header, Table, TruncationCheck};
use crate::{CategoryRules, Error, Products, Result};

/// How files are read.
#[derive(Clone, Default)]
pub struct Options {
    /// The time of events that have none. By default, when the file was modified.
    pub as_of: Option<Timestamp>,
    /// Columns to read by another name: `("id", "SKU")` reads the file's column `SKU` as `id`.
    pub columns: Vec<(String, String)>,
    pub rules: CategoryRules,
}

/// One result of reading a file.
#[expect(clippy::large_enum_variant, reason = "nearly every entry is the large one")]
pub enum Entry {
    Event {
        received: Received,
        /// The id of the item that the row lists. A rejected row has one too, if its id could be read.
        listed: Option<String>,
    },
    /// Something was left out for a good reason, which people should hear of.
    Note(String),
}

/// A file's entries, read as they are needed. An error ends the file.
pub type Entries = Box<dyn Iterator<Item = Result<Entry>> + Send>;

/// A file's contents, from its first byte. UTF-16 has been converted to UTF-8.
pub(crate) type Text = Box<dyn Read + Send>;

/// An open file whose format is known.
pub struct FeedFile {
    /// Applies only if the file is a table.
    pub truncation: TruncationCheck,
    format: &'static Format,
    layout: Layout,
    text: Text,
    source: Source,
}

enum Layout {
    Table(Header),
    Document(&'static DocumentFormat),
}

impl FeedFile {
    /// Reads only as much of the file as it takes to detect the format.
    pub fn open(path: &Path, options: &Options) -> Result<Self> {
        let file = File::open(path)?;
        let as_of = match options.as_of {
            Some(time) => time,
            None => file.metadata()?.modified()?.try_into()?,
        };
        let mut text = DecodeReaderBytesBuilder::new().strip_bom(true).utf8_passthru(true).build(file);
        let mut start = Vec::new();
        text.by_ref().take(MAX_EVENT_BYTES as u64).read_to_end(&mut start).map_err(Error::Unreadable)?;
        let (format, layout) = detect(path, &start, options)?;
        Ok(Self {
            truncation: TruncationCheck::default(),
            format,
            layout,
            text: Box::new(Cursor::new(start).chain(text)),
            source: Source { name: path.display().to_string(), as_of, rules: options.rules.clone() },
        })
    }

    /// The format as messages name it, such as "a Shopify product export".
    pub fn format_name(&self) -> &'static str {
        self.format.name
    }

    pub fn contents(&self) -> Contents {
        self.format.contents
    }

    /// Whether [`Options::columns`] gave this `name` to one of the file's columns.
    pub fn has_renamed(&self, name: &str) -> bool {
        match &self.layout {
            Layout::Table(header) => header.renamed.iter().any(|renamed| renamed == name),
            Layout::Document(_) => false,
        }
    }

    /// Only a file of [`Contents::Orders`] looks at the `products`.
    pub fn entries(self, products: &Products) -> Result<Entries> {
        let Self { truncation, layout, text, source, .. } = self;
        match layout {
            Layout::Document(document) => Ok((document.read)(text, source)),
            Layout::Table(header) => {
                let read = header.table_format.read;
                read(Table { text, header, truncation }, source, products)
            }
        }
    }
}

/// A file that no format recognises as its document is taken for a table.
fn detect(path: &Path, start: &[u8], options: &Options) -> Result<(&'static Format, Layout)> {
    let trimmed = start.trim_ascii_start();
    if trimmed.is_empty() {
        return Err(Error::invalid("the file is empty"));
    }
    for format in FORMATS {
        if let Some(document) = &format.document
            && (document.detect)(path, trimmed)?
        {
            return Ok((format, Layout::Document(document)));
        }
    }
    let header = Header::find(start, &options.columns)?;
    Ok((header.format, Layout::Table(header)))
}
