//! The last step for every record, whichever way it came: it is accepted or rejected.

use goeswith_events::{Accepted, Event, ItemId, Received, Rejected};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::value::RawValue;

const MAX_ID_BYTES: usize = 4096;

/// Accepts `event`, or rejects the `payload` that it was read from.
///
/// An event with no time of its own takes `sent`. `origin` tells people where the record was, such as a file and line.
pub fn receive(event: Result<Event, String>, sent: Timestamp, payload: &[u8], origin: String) -> Received {
    match event.and_then(|event| event.accept(sent)) {
        Ok(accepted) => Ok(Accepted { origin, ..accepted }),
        Err(reason) => Err(Rejected { origin, reason, payload: payload.to_vec(), sent, item: item_id(payload) }),
    }
}

/// The item that an event is about, however wrong the rest of it is.
fn item_id(json: &[u8]) -> Option<ItemId> {
    #[derive(Deserialize)]
    struct Head<'a> {
        #[serde(default, rename = "type")]
        kind: String,
        #[serde(borrow)]
        id: &'a RawValue,
    }
    let Head { kind, id } = serde_json::from_slice(without_bom(json)).ok()?;
    if kind.starts_with("outfit") || kind.starts_with("curation") || id.get().len() > MAX_ID_BYTES {
        return None;
    }
    serde_json::from_str(id.get()).ok()
}

/// Skips a byte order mark. RFC 8259 lets a parser do so, and Windows tools write one.
pub fn without_bom(json: &[u8]) -> &[u8] {
    json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json)
}
