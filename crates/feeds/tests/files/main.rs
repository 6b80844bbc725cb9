//! Reading files, as people and shop systems really save them.

mod exports;
mod packing;
mod platforms;
mod tables;

use goeswith_feeds::{Entry, FeedFile, KnownItems, Options};
use jiff::Timestamp;
use serde_json::{Value, json};

fn read(name: &str, bytes: impl AsRef<[u8]>) -> anyhow::Result<Vec<Value>> {
    read_with(name, bytes, Options::default())
}

/// Each event without its time, or the reject's line and reason, or a note.
fn read_with(name: &str, bytes: impl AsRef<[u8]>, options: Options) -> anyhow::Result<Vec<Value>> {
    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join(name), bytes)?;
    let describe = |entry: goeswith_feeds::Result<Entry>| {
        Ok(match entry? {
            Entry::Event { received: Ok(mut accepted), .. } => {
                assert_eq!(accepted.event.time_mut().take(), Some(Timestamp::UNIX_EPOCH));
                json!(accepted.event)
            }
            Entry::Event { received: Err(reject), .. } => {
                json!(format!("{}: {}", reject.origin.rsplit(", ").next().unwrap(), reject.reason))
            }
            Entry::Note(note) => json!(note),
            Entry::LeftOut { what, count } => json!(format!("{what}: {count}")),
        })
    };
    let options = Options { as_of: Some(Timestamp::UNIX_EPOCH), ..options };
    let mut entries = Vec::new();
    for file in FeedFile::open(std::fs::File::open(folder.path().join(name))?, name, &options)? {
        entries.extend(file.entries(&KnownItems::default())?);
    }
    entries.into_iter().map(describe).collect()
}

/// The value of `name` in each item: one of its fields, or else of its attributes.
fn column(events: &[Value], name: &str) -> Value {
    let items = events.iter().filter(|event| event["type"] == "item.upsert");
    items.map(|item| item.get(name).unwrap_or(&item["attributes"][name]).clone()).collect()
}
