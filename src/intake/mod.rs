//! The ways in for events: Kafka, HTTP bodies and files.

pub mod body;
mod clues;
mod debezium;
pub mod files;
pub mod kafka;
pub mod listing;
mod mapping;
pub mod request;
pub mod retry;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::catalog::Catalog;
use crate::event::{Accepted, Event, ItemId, Received, Rejected};
use crate::fault::Result;
use crate::telemetry::{self, pulse};

/// Commits a batch, and returns its rejects by place. Only after this may its sender be told that it has arrived.
pub async fn store(catalog: &Catalog, source: &'static str, batch: &[Received]) -> Result<Vec<(usize, Rejected)>> {
    let (started, _busy) = (std::time::Instant::now(), pulse::busy("intake"));
    let rejects = catalog.apply(batch).await?;
    telemetry::stage_done("intake", started);
    telemetry::events_stored(source, batch.len(), &rejects);
    Ok(rejects)
}

/// Accepts `event`, or rejects the `payload` that it was read from.
fn receive(event: Result<Event, String>, sent: Timestamp, payload: &[u8], origin: String) -> Received {
    match event.and_then(|event| event.accept(sent)) {
        Ok(accepted) => Ok(Accepted { origin, ..accepted }),
        Err(reason) => Err(Rejected { origin, reason, payload: payload.to_vec(), sent, item: item_in(payload) }),
    }
}

/// The item that an event is about, however wrong the rest of it is.
fn item_in(json: &[u8]) -> Option<ItemId> {
    #[derive(Deserialize)]
    struct Head<'a> {
        #[serde(default, rename = "type")]
        kind: String,
        #[serde(borrow)]
        id: &'a RawValue,
    }
    const LONGEST_ID: usize = 4096;
    let Head { kind, id } = serde_json::from_slice(without_bom(json)).ok()?;
    (!kind.starts_with("outfit") && id.get().len() <= LONGEST_ID).then(|| serde_json::from_str(id.get()).ok())?
}

/// RFC 8259 lets a parser skip a byte order mark, and Windows tools write one.
fn without_bom(json: &[u8]) -> &[u8] {
    json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json)
}
