//! Opens a file, detects its format, and reads it as entries.

use std::fs::File;
use std::io::{Cursor, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use goeswith_events::{MAX_EVENT_BYTES, Received};
use jiff::Timestamp;

use crate::formats::{Contents, DocumentFormat, FORMATS, Format};
use crate::source::Source;
use crate::table::{Dialect, Header, Table, TruncationCheck};
use crate::unpack::{self, Part};
use crate::{CategoryRules, Error, KnownItems, Result, Shop};

const EMPTY: &str = "the file is empty";

/// How files are read.
#[derive(Clone, Default)]
pub struct Options {
    /// The time of events that have none. By default, when the file was modified.
    pub as_of: Option<Timestamp>,
    /// Columns to read by another name: `("id", "SKU")` reads the file's column `SKU` as `id`.
    pub columns: Vec<(String, String)>,
    pub rules: CategoryRules,
    pub shop: Shop,
}

/// One result of reading a file.
#[expect(clippy::large_enum_variant, reason = "nearly every entry is the large one")]
pub enum Entry {
    Event {
        received: Received,
        /// The id of the item that the row lists. A rejected row has one too, if its id could be read.
        listed: Option<String>,
    },
    /// Something that people should hear of.
    Note(String),
    /// Records that give no event, for a good reason.
    LeftOut {
        /// Such as "gift cards".
        what: &'static str,
        count: usize,
    },
}

impl Entry {
    pub(crate) fn left_out(what: &'static str, count: usize) -> Option<Self> {
        (count > 0).then_some(Self::LeftOut { what, count })
    }
}

/// A file's entries, read as they are needed. An error ends the file.
pub type Entries = Box<dyn Iterator<Item = Result<Entry>> + Send>;

/// A file's contents, from its first byte. UTF-16 has been converted to UTF-8.
pub(crate) type Text = Box<dyn Read + Send>;

/// An open file, member of an archive or sheet, whose format is known.
pub struct FeedFile {
    /// Applies only if the file is a table.
    pub truncation: TruncationCheck,
    format: &'static Format,
    layout: Layout,
    text: Text,
    source: Source,
    /// About the sheets beside it that are not read.
    notes: Vec<String>,
}

enum Layout {
    Table(Header),
    Document(&'static DocumentFormat),
}

impl FeedFile {
    /// Gives one for each member of an archive, and for each sheet of a workbook that has a known header.
    ///
    /// `name` is for messages. Of a file that is not packed, it reads only enough to detect the format.
    pub fn open(file: File, name: &str, options: &Options) -> Result<Vec<Self>> {
        let as_of = match options.as_of {
            Some(time) => time,
            None => file.metadata()?.modified()?.try_into()?,
        };
        let parts = unpack::parts(file)?;
        let has_several = parts.len() > 1;
        let mut files = Vec::new();
        let mut unread_sheets = Vec::new();
        for part in parts {
            let part_name = part.name.clone();
            let is_sheet = part.is_sheet;
            let source = Source {
                name: if has_several { format!("{name}, {part_name}") } else { name.to_owned() },
                record_name: if is_sheet { "row" } else { "line" },
                as_of,
                rules: options.rules.clone(),
                shop: options.shop.clone(),
            };
            match Self::of_part(part, source, options) {
                Ok(file) => files.push(file),
                Err(error @ Error::Invalid(_)) if is_sheet => unread_sheets.push((part_name, error)),
                Err(error) if has_several => return Err(Error::InPart { name: part_name, source: error.into() }),
                Err(error) => return Err(error),
            }
        }
        let Some(first) = files.first_mut() else {
            return Err(unread_sheets.into_iter().next().map_or_else(|| Error::invalid(EMPTY), |(_, error)| error));
        };
        unread_sheets.retain(|(_, error)| error.to_string() != EMPTY);
        first.notes.extend(unread_sheets.iter().map(|(sheet, error)| format!("{name}, {sheet} is not read: {error}")));
        Ok(files)
    }

    fn of_part(part: Part, source: Source, options: &Options) -> Result<Self> {
        let mut text = DecodeReaderBytesBuilder::new().strip_bom(true).utf8_passthru(true).build(part.bytes);
        let mut start = Vec::new();
        text.by_ref().take(MAX_EVENT_BYTES as u64).read_to_end(&mut start).map_err(Error::Unreadable)?;
        let (format, layout) = detect(Path::new(&source.name), &start, part.is_sheet, options)?;
        Ok(Self {
            truncation: TruncationCheck { is_trusted: part.is_sheet, ..TruncationCheck::default() },
            format,
            layout,
            text: Box::new(Cursor::new(start).chain(text)),
            source,
            notes: Vec::new(),
        })
    }

    /// As messages give it.
    pub fn name(&self) -> &str {
        &self.source.name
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

    /// [`Contents::needs_known_items`] says whether it looks at the `known` items.
    pub fn entries(self, known: &KnownItems) -> Result<Entries> {
        let Self { truncation, layout, text, source, notes, .. } = self;
        let entries = match layout {
            Layout::Document(document) => (document.read)(text, source, known)?,
            Layout::Table(header) => {
                let read = header.table_format.read;
                read(Table { text, header, truncation }, source, known)?
            }
        };
        Ok(Box::new(notes.into_iter().map(Entry::Note).map(Ok).chain(entries)))
    }
}

/// A file that no format recognises as its document is taken for a table.
fn detect(path: &Path, start: &[u8], is_sheet: bool, options: &Options) -> Result<(&'static Format, Layout)> {
    let trimmed = start.trim_ascii_start();
    if matches!(trimmed.trim_ascii_end(), b"" | b"\"\"") {
        return Err(Error::invalid(EMPTY));
    }
    for format in FORMATS {
        if !is_sheet
            && let Some(document) = &format.document
            && (document.detect)(path, trimmed)?
        {
            return Ok((format, Layout::Document(document)));
        }
    }
    let dialects: &[Dialect] = if is_sheet { &[Dialect::SHEET] } else { &Dialect::candidates(start) };
    let header = Header::find(start, dialects, &options.columns)?;
    Ok((header.format, Layout::Table(header)))
}
