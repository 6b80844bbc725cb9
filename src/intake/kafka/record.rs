//! Reads one Kafka record as an event.

use std::collections::HashMap;

use futures::future::OptionFuture;
use goeswith_events::{
    Accepted, CurationDelete, CurationId, Event, ItemDelete, ItemId, OutfitDelete, OutfitId, Pairing, Received,
    Rejected,
};
use goeswith_feeds::{Mapping, RecordError, receive, without_bom};
use jiff::Timestamp;
use rdkafka::Message;
use rdkafka::message::OwnedMessage;
use serde::de::IgnoredAny;

use super::{CURATION_KEY, OUTFIT_KEY, Registry, decode};
use crate::catalog::Position;
use crate::config::Settings;
use crate::fault::Result;

pub struct Record {
    /// The position just after it.
    pub end: Position,
    /// `None` if it says nothing of the catalog.
    pub event: Option<Received>,
    /// Whether it is in another format altogether.
    pub is_wrong_format: bool,
    /// Whether it has no value, and so no format.
    pub is_tombstone: bool,
    /// As it came, if it may have to be passed on as a dead letter.
    pub original: Option<OwnedMessage>,
}

/// How a reject's origin begins.
pub fn origin_prefix(topic: &str) -> String {
    format!("Kafka topic {topic},")
}

/// A record's key and value, once they are out of any wire format.
#[derive(Clone, Copy)]
struct Plain<'a> {
    key: Option<&'a [u8]>,
    value: Option<&'a [u8]>,
}

impl Record {
    /// It fails only if the `registry` is needed and does not answer.
    pub async fn read(message: &OwnedMessage, settings: &Settings, registry: Option<&Registry>) -> Result<Self> {
        let mapping = settings.kafka.mapping(message.topic());
        let key = OptionFuture::from(message.key().map(|key| decode::key(registry, key))).await.transpose()?;
        let value = message.payload().map(|value| decode::value(registry, value, mapping.is_none()));
        let value = OptionFuture::from(value).await.transpose()?.transpose();
        let plain = Plain { key: key.as_deref(), value: value.as_ref().map_or(message.payload(), Option::as_deref) };
        let event = match (&value, mapping) {
            (Err(reason), _) => Err(RecordError::WrongFormat(reason.clone())),
            (Ok(_), Some(mapping)) => mapping.read(&settings.categories, plain.key, plain.value),
            (Ok(_), None) => own_event(plain).map(Some),
        };
        let is_wrong_format = matches!(event, Err(RecordError::WrongFormat(_)));
        Ok(Self {
            end: Position {
                topic: message.topic().to_owned(),
                partition: message.partition(),
                next: message.offset() + 1,
            },
            event: event.transpose().map(|event| accept_or_reject(event, message, plain, mapping)),
            is_wrong_format,
            is_tombstone: message.payload().is_none(),
            original: settings.kafka.dead_letter_topic.is_some().then(|| message.clone()),
        })
    }

    pub fn reject_reason(&self) -> Option<&str> {
        match &self.event {
            Some(Err(reject)) => Some(&reject.reason),
            _ => None,
        }
    }
}

fn accept_or_reject(
    event: Result<Event, RecordError>,
    message: &OwnedMessage,
    plain: Plain,
    mapping: Option<&Mapping>,
) -> Received {
    let offset = message.offset();
    let sent = message.timestamp().to_millis().and_then(|time| Timestamp::from_millisecond(time).ok());
    let origin = format!("{} partition {}, offset {offset}", origin_prefix(message.topic()), message.partition());
    let payload = plain.value.or(plain.key).unwrap_or_default();
    let event = event.map_err(|error| error.to_string());
    match (receive(event, sent.unwrap_or_else(Timestamp::now), payload, origin), mapping) {
        (Ok(accepted), _) => {
            let pairing = mapping.and_then(|mapping| pairing(mapping, message, &accepted.event));
            Ok(Accepted { offset: Some(offset), pairing, ..accepted })
        }
        (Err(reject), Some(mapping)) => Err(Rejected { item: mapping.item_id(plain.key, plain.value), ..reject }),
        (Err(reject), None) => Err(reject),
    }
}

/// Which of the two records of a deletion this is, on a topic that reports each deletion twice.
fn pairing(mapping: &Mapping, message: &OwnedMessage, event: &Event) -> Option<Pairing> {
    if !mapping.reports_deletions_twice() || !matches!(event, Event::ItemDelete(_)) {
        return None;
    }
    Some(if message.payload().is_some() { Pairing::Deletion } else { Pairing::Tombstone })
}

/// Reads a record of a topic that has no mapping, and so holds goeswith's own events.
fn own_event(plain: Plain) -> Result<Event, RecordError> {
    let Some(json) = plain.value.map(without_bom) else {
        return deletion_by_key(plain.key).map_err(RecordError::Invalid);
    };
    match Event::from_json(json) {
        Ok(event) => Ok(event),
        Err(reason) if looks_like_an_event(json) => Err(RecordError::Invalid(reason)),
        Err(reason) => Err(RecordError::WrongFormat(reason)),
    }
}

fn looks_like_an_event(json: &[u8]) -> bool {
    let Ok(fields) = serde_json::from_slice::<HashMap<String, IgnoredAny>>(json) else { return false };
    // CloudEvents have a type too.
    fields.contains_key("type") && !fields.contains_key("specversion")
}

fn deletion_by_key(key: Option<&[u8]>) -> Result<Event, String> {
    let Some(Ok(key)) = key.map(str::from_utf8) else {
        return Err("a record with no value needs an item id as its key".to_owned());
    };
    if let Some(id) = key.strip_prefix(CURATION_KEY) {
        return Ok(Event::CurationDelete(CurationDelete { id: CurationId::new(id)?, time: None }));
    }
    Ok(match key.strip_prefix(OUTFIT_KEY) {
        Some(id) => Event::OutfitDelete(OutfitDelete { id: OutfitId::new(id)?, time: None }),
        None => Event::ItemDelete(ItemDelete { id: ItemId::new(key)?, purge: false, time: None }),
    })
}
