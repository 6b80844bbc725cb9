//! One record, read.

use std::collections::HashMap;

use jiff::Timestamp;
use rdkafka::Message;
use rdkafka::message::{BorrowedMessage, OwnedMessage};
use serde::de::IgnoredAny;

use super::OUTFIT_KEY;
use crate::catalog::Position;
use crate::config::{Mapping, Settings};
use crate::event::{Accepted, Event, ItemDelete, ItemId, OutfitDelete, OutfitId, Pairing, Received, Rejected};
use crate::intake::mapping::{self, Misread};
use crate::intake::{receive, without_bom};

pub struct Record {
    pub end: Position,
    /// `None` if it says nothing of the catalog.
    pub event: Option<Received>,
    /// Whether it is in another format altogether.
    pub is_foreign: bool,
    /// Whether it has no value, and so no format.
    pub is_tombstone: bool,
    pub bytes: usize,
    /// As it came, if it may have to be passed on as a dead letter.
    pub original: Option<OwnedMessage>,
}

/// How a reject's origin begins.
pub fn origin_in(topic: &str) -> String {
    format!("Kafka topic {topic},")
}

impl Record {
    pub fn read(message: &BorrowedMessage, settings: &Settings) -> Self {
        let (topic, partition, offset) = (message.topic(), message.partition(), message.offset());
        let mapping = settings.kafka.mapping(topic);
        let event = match mapping {
            Some(mapping) => mapping::read(mapping, &settings.categories, message.key(), message.payload()),
            None => own_event(message).map(Some),
        };
        let is_foreign = matches!(event, Err(Misread::Foreign(_)));
        let event = event.map_err(Misread::reason).transpose().map(|event| {
            let sent = message.timestamp().to_millis().and_then(|time| Timestamp::from_millisecond(time).ok());
            let origin = format!("{} partition {partition}, offset {offset}", origin_in(topic));
            let payload = message.payload().or(message.key()).unwrap_or_default();
            let received = receive(event, sent.unwrap_or_else(Timestamp::now), payload, origin);
            match (received, mapping) {
                (Ok(accepted), _) => {
                    let pairing = mapping.and_then(|mapping| pairing(mapping, message, &accepted.event));
                    Ok(Accepted { offset: Some(offset), pairing, ..accepted })
                }
                (Err(reject), Some(mapping)) => {
                    Err(Rejected { item: mapping::item_in(mapping, message.key(), message.payload()), ..reject })
                }
                (Err(reject), None) => Err(reject),
            }
        });
        let original = settings.kafka.dead_letter_topic.as_ref().map(|_| message.detach());
        Self {
            end: Position { topic: topic.to_owned(), partition, next: offset + 1 },
            event,
            is_foreign,
            is_tombstone: message.payload().is_none(),
            bytes: message.payload_len(),
            original,
        }
    }
}

fn pairing(mapping: &Mapping, message: &BorrowedMessage, event: &Event) -> Option<Pairing> {
    let is_paired = !mapping.deleted.0.is_empty() && matches!(event, Event::ItemDelete(_));
    is_paired.then(|| if message.payload().is_some() { Pairing::Deletion } else { Pairing::Tombstone })
}

fn own_event(message: &BorrowedMessage) -> Result<Event, Misread> {
    let deletion = match (message.payload().map(without_bom), message.key_view::<str>()) {
        (Some(json), _) => {
            // CloudEvents have a type too.
            let has_type = |fields: HashMap<String, IgnoredAny>| {
                fields.contains_key("type") && !fields.contains_key("specversion")
            };
            let is_ours = || serde_json::from_slice(json).is_ok_and(has_type);
            let misread = |reason| if is_ours() { Misread::Invalid(reason) } else { Misread::Foreign(reason) };
            return Event::from_json(json).map_err(misread);
        }
        (None, Some(Ok(key))) => match key.strip_prefix(OUTFIT_KEY) {
            Some(id) => OutfitId::new(id).map(|id| Event::OutfitDelete(OutfitDelete { id, time: None })),
            None => ItemId::new(key).map(|id| Event::ItemDelete(ItemDelete { id, purge: false, time: None })),
        },
        (None, _) => Err("a record with no value needs an item id as its key".to_owned()),
    };
    deletion.map_err(Misread::Invalid)
}
