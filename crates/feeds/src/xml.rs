//! The items of an RSS or Atom feed, each as cells by the names of its child elements.

use std::io::{self, BufRead, Read};

use goeswith_events::MAX_EVENT_BYTES;
use quick_xml::Reader;
use quick_xml::escape::unescape;
use quick_xml::events::Event;

use crate::table::{Cells, Record};
use crate::{Error, Result};

const MAX_DEPTH: usize = 32;
/// No more than this is held in memory for one item.
const MAX_READ_FOR_ITEM: u64 = 64 << 20;

/// Counts the lines that the parser has taken.
struct LineCounter<R> {
    text: io::Take<R>,
    line: u64,
}

impl<R: BufRead> Read for LineCounter<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(out)?;
        self.consume(count);
        Ok(count)
    }
}

impl<R: BufRead> BufRead for LineCounter<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.text.fill_buf()
    }

    fn consume(&mut self, count: usize) {
        let taken = if count == 0 { &[] } else { self.text.fill_buf().unwrap_or_default() };
        self.line += taken.iter().take(count).filter(|&&byte| byte == b'\n').count() as u64;
        self.text.consume(count);
    }
}

/// Yields a record for each `<item>` or `<entry>`, and ends after the first error.
struct ItemReader<R> {
    reader: Reader<LineCounter<R>>,
    /// The names of the elements that are open.
    open: Vec<String>,
    has_items: bool,
    is_finished: bool,
}

/// Where the item that is being read began.
#[derive(Clone, Copy)]
struct ItemStart {
    line: u64,
    depth: usize,
}

pub fn records(text: impl BufRead) -> impl Iterator<Item = Result<Record>> {
    let reader = Reader::from_reader(LineCounter { text: text.take(0), line: 1 });
    ItemReader { reader, open: Vec::new(), has_items: false, is_finished: false }
}

impl<R: BufRead> Iterator for ItemReader<R> {
    type Item = Result<Record>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.is_finished {
            return None;
        }
        self.reader.get_mut().text.set_limit(MAX_READ_FOR_ITEM);
        let mut item = self.next_item();
        if self.reader.get_ref().text.limit() == 0 {
            item = Err(Error::Invalid(format!("no item ends within {} MiB", MAX_READ_FOR_ITEM >> 20)));
        }
        self.is_finished = !matches!(item, Ok(Some(_)));
        item.map_err(|error| error.at_line(self.line())).transpose()
    }
}

impl<R: BufRead> ItemReader<R> {
    fn line(&self) -> u64 {
        self.reader.get_ref().line
    }

    fn next_item(&mut self) -> Result<Option<Record>> {
        let mut item = None;
        let mut cells = Cells::default();
        let mut text = String::new();
        let mut buffer = Vec::new();
        loop {
            buffer.clear();
            match self.reader.read_event_into(&mut buffer)? {
                Event::Start(tag) => {
                    let name: &str = tag.local_name().into_inner();
                    if item.is_none() && matches!(name, "item" | "entry") {
                        item = Some(ItemStart { line: self.line(), depth: self.open.len() });
                    }
                    self.open.push(name.to_lowercase());
                    if self.open.len() > MAX_DEPTH {
                        return Err(Error::Invalid(format!("elements nest deeper than {MAX_DEPTH} levels")));
                    }
                    text.clear();
                }
                Event::Text(part) => text += &part.xml10_content(),
                Event::CData(part) => text += &part.xml10_content(),
                Event::GeneralRef(name) => text += &unescape(&format!("&{};", name.xml10_content()))?,
                Event::End(_) => match (self.open.pop(), item) {
                    (_, Some(ItemStart { line, depth })) if self.open.len() == depth => {
                        self.has_items = true;
                        let payload = serde_json::to_vec(&cells.by_name).expect("a map of strings is JSON");
                        return Ok(Some(Record { line, payload, cells: Ok(cells) }));
                    }
                    // Only the item's own children count. Deeper ones hold such things as the price of shipping.
                    (Some(name), Some(item)) if self.open.len() == item.depth + 1 && !text.trim().is_empty() => {
                        if text.len() > MAX_EVENT_BYTES {
                            return Err(Error::Invalid(format!("<{name}> is over {MAX_EVENT_BYTES} bytes")));
                        }
                        cells.by_name.entry(name).or_insert_with(|| text.trim().to_owned());
                    }
                    (Some(name), Some(item))
                        if name == "content" && self.open[item.depth + 1..] == ["structured_title"] =>
                    {
                        cells.by_name.insert("structured_title/content".into(), text.trim().to_owned());
                        text.clear();
                    }
                    _ => text.clear(),
                },
                Event::Eof if !self.open.is_empty() => {
                    return Err(Error::Invalid(format!("the file ends inside <{}>", self.open.join("> <"))));
                }
                Event::Eof if !self.has_items => {
                    return Err(Error::invalid("expected a Google or Meta feed, with <item> or <entry> elements"));
                }
                Event::Eof => return Ok(None),
                _ => {}
            }
        }
    }
}
