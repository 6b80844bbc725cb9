//! Events in the body of an HTTP request.

use std::fmt;

use bytes::Bytes;
use goeswith_events::{Event, Received};
use goeswith_feeds::{receive, without_bom};
use jiff::Timestamp;
use serde::Deserializer;
use serde::de::{IgnoredAny, SeqAccess, Visitor};
use serde_json::value::RawValue;

pub const MAX_EVENTS: usize = 50_000;

/// Finds the records in one event, an array of them, or JSON Lines. The error is for a body that is none of these.
pub fn split(whole: &Bytes) -> Result<Vec<Bytes>, String> {
    let body = without_bom(whole).trim_ascii();
    if body.is_empty() {
        return Err("the body is empty: send an event, an array of events, or one event on each line".to_owned());
    }
    let records = if body.starts_with(b"[") {
        let mut json = serde_json::Deserializer::from_slice(body);
        let elements = json.deserialize_seq(FirstElements).and_then(|elements| json.end().map(|()| elements));
        elements.map_err(|error| format!("the array is not JSON: {error}"))?
    } else if serde_json::from_slice::<IgnoredAny>(body).is_ok() {
        vec![body]
    } else {
        body.split(|&byte| byte == b'\n').filter(|line| !line.trim_ascii().is_empty()).take(MAX_EVENTS + 1).collect()
    };
    if records.len() > MAX_EVENTS {
        return Err(format!("the request holds more than {MAX_EVENTS} events: send them in parts"));
    }
    Ok(records.into_iter().map(|record| whole.slice_ref(record)).collect())
}

/// `index` is the record's place in its request.
pub fn read(record: &[u8], index: usize, sent: Timestamp) -> Received {
    receive(Event::from_json(record), sent, record, format!("HTTP request at {sent}, index {index}"))
}

/// Keeps one more element than a request may hold, since a body has room for millions.
struct FirstElements;

impl<'de> Visitor<'de> for FirstElements {
    type Value = Vec<&'de [u8]>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("an array")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut array: A) -> Result<Self::Value, A::Error> {
        let mut elements = Vec::new();
        while let Some(element) = array.next_element::<&RawValue>()? {
            if elements.len() <= MAX_EVENTS {
                elements.push(element.get().as_bytes());
            }
        }
        Ok(elements)
    }
}
