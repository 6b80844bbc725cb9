//! Events in files: JSON Lines, tables of items or outfits, and the exports of shop systems.

mod google;
mod header;
mod json_lines;
mod orders;
mod plain;
mod rows;
mod shopify;
mod table;
mod xml;

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use anyhow::{Context, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use jiff::Timestamp;
use serde_json::{Value, json};

use self::header::Header;
pub use self::orders::Products;
pub use self::table::Ending;
use self::table::{Cells, Record};
use super::receive;
use crate::config::CategoryRules;
use crate::event::{Attributes, Event, ItemId, MAX_EVENT_BYTES, Received, Rejected};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Events,
    Items,
    Outfits,
    Shopify,
    Google,
    Orders,
}

impl Format {
    pub fn name(self) -> &'static str {
        match self {
            Self::Events => "events",
            Self::Items => "a table of items",
            Self::Outfits => "a table of outfits",
            Self::Shopify => "a Shopify product export",
            Self::Google => "a Google Merchant feed",
            Self::Orders => "an order export",
        }
    }
}

#[derive(Clone, Default)]
pub struct Options {
    /// The time of events that have none. By default, when the file was modified.
    pub as_of: Option<Timestamp>,
    /// Each has the name to read a column by, and the one that it has in the file.
    pub columns: Vec<(String, String)>,
    pub rules: CategoryRules,
}

#[expect(clippy::large_enum_variant, reason = "nearly every entry is the large one")]
pub enum Entry {
    /// With the item that it lists, where even a bad row shows which.
    Event(Received, Option<String>),
    /// Something was left out for a good reason, which people should hear of.
    Note(String),
}

/// A file's entries, read as they are needed. An error ends the file.
pub type Entries = Box<dyn Iterator<Item = anyhow::Result<Entry>> + Send>;
type Text = Box<dyn Read + Send>;

/// Where a file's events come from, and the time of those that have none.
struct Source {
    name: String,
    as_of: Timestamp,
    rules: CategoryRules,
}

impl Source {
    fn place(&self, line: u64) -> String {
        format!("{}, line {line}", self.name)
    }

    fn entry(&self, mut event: Result<Event, String>, record: &Record, listed: Option<&str>) -> Entry {
        if let Ok(Event::ItemUpsert(upsert)) = &mut event {
            upsert.keep_stock_if_silent();
        }
        let received = receive(event, self.as_of, &record.payload, self.place(record.line));
        let about_it = |reject| Rejected { item: listed.and_then(|id| ItemId::new(id).ok()), ..reject };
        Entry::Event(received.map_err(about_it), listed.map(str::to_owned))
    }

    /// An entry for each record, which is one item.
    fn items(
        self,
        records: impl Iterator<Item = anyhow::Result<Record>> + Send + 'static,
        read: impl Fn(&Cells, &CategoryRules) -> Result<Event, String> + Send + 'static,
    ) -> Entries {
        Box::new(records.map(move |record| {
            let record = record?;
            let cells = record.cells.as_ref().map_err(Clone::clone);
            let id = cells.as_ref().ok().and_then(|cells| cells.get(&["id"]));
            Ok(self.entry(cells.and_then(|cells| read(cells, &self.rules)), &record, id))
        }))
    }
}

fn event(fields: Value) -> Result<Event, String> {
    let Value::Object(fields) = fields else { unreachable!("an event is written as an object") };
    Event::from_fields(fields)
}

fn upsert(
    id: &str,
    category: &str,
    image: &str,
    active: Option<bool>,
    mut attributes: Attributes,
) -> Result<Event, String> {
    attributes.retain(|_, value| !value.is_null() && value.as_array().is_none_or(|list| !list.is_empty()));
    event(
        json!({"type": "item.upsert", "id": id, "category": category, "image": image, "active": active, "attributes": attributes}),
    )
}

/// A file whose format is known.
pub struct Opened {
    pub format: Format,
    pub ending: Ending,
    header: Option<Header>,
    text: Text,
    source: Source,
}

pub fn open(path: &Path, options: &Options) -> anyhow::Result<Opened> {
    let file = File::open(path)?;
    let as_of = options.as_of.map_or_else(|| anyhow::Ok(file.metadata()?.modified()?.try_into()?), Ok)?;
    let source = Source { name: path.display().to_string(), as_of, rules: options.rules.clone() };

    let mut text = DecodeReaderBytesBuilder::new().strip_bom(true).utf8_passthru(true).build(file);
    let mut start = Vec::new();
    text.by_ref().take(MAX_EVENT_BYTES as u64).read_to_end(&mut start).context("cannot read it")?;
    let is_named_json = path
        .extension()
        .is_some_and(|end| ["jsonl", "ndjson", "json"].iter().any(|json| end.eq_ignore_ascii_case(json)));
    let (format, header) = match *start.trim_ascii_start().first().context("the file is empty")? {
        b'<' => (Format::Google, None),
        first if first == b'{' || is_named_json => {
            let line = start.trim_ascii_start().split(|&byte| byte == b'\n').next().unwrap_or_default().trim_ascii();
            ensure!(
                first != b'[' && line != b"{",
                "expected one whole event on each line: `jq -c '.[]'` turns an array into that"
            );
            (Format::Events, None)
        }
        _ => Header::find(&start, &options.columns).map(|header| (header.format, Some(header)))?,
    };
    Ok(Opened {
        format,
        ending: Ending::default(),
        header,
        text: Box::new(std::io::Cursor::new(start).chain(text)),
        source,
    })
}

impl Opened {
    /// Whether it has a column that is read by this name.
    pub fn has_renamed(&self, name: &str) -> bool {
        self.header.as_ref().is_some_and(|header| header.renamed.iter().any(|renamed| renamed == name))
    }

    /// Only an order export looks at the `products`.
    pub fn entries(self, products: &Products) -> anyhow::Result<Entries> {
        let Self { format, ending, header, text, source } = self;
        let Some(header) = header else {
            return Ok(match format {
                Format::Google => source.items(xml::records(BufReader::new(text)), google::item),
                _ => json_lines::read(BufReader::new(text), source),
            });
        };
        let columns = header.names.clone();
        let records = table::records(text, header, ending);
        let all = match format {
            Format::Google => return Ok(source.items(records, google::item)),
            Format::Items | Format::Events => return Ok(source.items(records, plain::item)),
            Format::Outfits => plain::outfits(records, &source)?,
            Format::Shopify => shopify::read(records, &columns, &source)?,
            Format::Orders => orders::read(records, &source, products)?,
        };
        Ok(Box::new(all.into_iter().map(Ok)))
    }
}
