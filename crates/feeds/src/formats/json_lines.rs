//! JSON Lines: one event on each line.

use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use goeswith_events::{Event, MAX_EVENT_BYTES};

use super::{Contents, DocumentFormat, Format};
use crate::file::Text;
use crate::source::Source;
use crate::{Entries, Entry, Error, KnownItems, Result, receive};

pub const FORMAT: Format =
    Format { name: "events", contents: Contents::Items, table: None, document: Some(DocumentFormat { detect, read }) };

const EXTENSIONS: [&str; 3] = ["jsonl", "ndjson", "json"];

fn detect(path: &Path, start: &[u8]) -> Result<bool> {
    let extension = path.extension().unwrap_or_default();
    let is_named_json = EXTENSIONS.iter().any(|json| extension.eq_ignore_ascii_case(json));
    if !is_named_json && !start.starts_with(b"{") {
        return Ok(false);
    }
    let first_line = start.split(|&byte| byte == b'\n').next().unwrap_or_default().trim_ascii();
    if start.starts_with(b"[") || first_line == b"{" {
        return Err(Error::invalid("expected one whole event on each line: `jq -c '.[]'` turns an array into that"));
    }
    Ok(true)
}

fn read(text: Text, source: Source, _: &KnownItems) -> Result<Entries> {
    let mut text = BufReader::new(text);
    let lines = std::iter::from_fn(move || next_line(&mut text).transpose());
    Ok(Box::new((1..).zip(lines).filter_map(move |(number, line)| match line {
        Ok(line) if line.trim_ascii().is_empty() => None,
        Ok(line) => Some(Ok(entry(line.trim_ascii(), number, &source))),
        Err(error) => Some(Err(Error::Io(error).at_line(number))),
    })))
}

/// Of a line that is too long for an event, keeps just enough for it to be rejected as that.
fn next_line(text: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
    let mut line = Vec::new();
    text.by_ref().take(MAX_EVENT_BYTES as u64 + 2).read_until(b'\n', &mut line)?;
    if !line.ends_with(b"\n") {
        text.skip_until(b'\n')?;
    }
    Ok(if line.is_empty() { None } else { Some(line) })
}

fn entry(json: &[u8], line: u64, source: &Source) -> Entry {
    let mut event = Event::from_json(json);
    event.iter_mut().for_each(|event| source.shop.complete(event));
    let listed = match &event {
        Ok(Event::ItemUpsert(upsert)) => Some(upsert.id.to_string()),
        _ => None,
    };
    Entry::Event { received: receive(event, source.as_of, json, source.origin(line)), listed }
}
