//! Sends events to Kafka, for `goeswith publish`, and rejected records to the dead-letter topic.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::anyhow;
use goeswith_events::{Entity, Event, Rejected};
use rdkafka::ClientConfig;
use rdkafka::error::RDKafkaErrorCode::MessageSizeTooLarge;
use rdkafka::message::{Header, Message, OwnedHeaders, OwnedMessage};
use rdkafka::producer::{FutureProducer, FutureRecord, Producer as _};

use super::{client_config, fatal};
use crate::config::KafkaSettings;
use crate::fault::{Fault, Result};

pub struct Producer {
    config: ClientConfig,
    client: Mutex<FutureProducer>,
    topic: String,
}

impl Producer {
    pub fn new(settings: &KafkaSettings, topic: &str) -> Result<Self> {
        let defaults = [
            ("enable.idempotence", "true"),
            ("compression.type", "lz4"),
            ("message.timeout.ms", "30000"),
            // As Java's producers do, so that a key keeps its partition whoever sends it.
            ("partitioner", "murmur2_random"),
        ];
        let config = client_config(settings, &defaults)?;
        Ok(Self { client: Mutex::new(config.create().map_err(fatal)?), config, topic: topic.to_owned() })
    }

    /// After a fatal error a client refuses every record, so a new one takes its place.
    fn client(&self) -> Result<FutureProducer> {
        let mut client = self.client.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, reason)) = client.client().fatal_error() {
            tracing::warn!("starting a new Kafka producer, since the last one failed: {reason}");
            *client = self.config.create().map_err(fatal)?;
        }
        Ok(client.clone())
    }

    /// Sends `record` on with its own key, value and headers, and why and where it was rejected.
    pub async fn send_dead_letter(&self, record: &OwnedMessage, reject: &Rejected) -> Result<()> {
        let dead_letter = |mut headers: OwnedHeaders| {
            for (key, text) in [("goeswith.reason", &reject.reason), ("goeswith.origin", &reject.origin)] {
                headers = headers.insert(Header { key, value: Some(&text[..text.floor_char_boundary(1000)]) });
            }
            FutureRecord::<[u8], [u8]>::to(&self.topic).headers(headers)
        };
        let whole = FutureRecord {
            key: record.key(),
            payload: record.payload(),
            ..dead_letter(record.headers().cloned().unwrap_or_default())
        };
        let client = self.client()?;
        let mut sent = client.send(whole, Duration::from_secs(30)).await;
        // One record that the topic can never take must not stop the stream.
        if sent.as_ref().is_err_and(|(error, _)| error.rdkafka_error_code() == Some(MessageSizeTooLarge)) {
            let note = OwnedHeaders::new().insert(Header { key: "goeswith.omitted", value: Some("too large") });
            sent = client.send(dead_letter(note), Duration::from_secs(30)).await;
        }
        let undelivered = |(error, _)| anyhow!("the dead-letter topic {} did not take a record: {error}", self.topic);
        sent.map(drop).map_err(undelivered).map_err(Fault::Outage)
    }

    /// Returns once the brokers have acknowledged every event. They must fit in the producer's queue at once.
    pub async fn send(&self, events: &[&Event]) -> Result<()> {
        let undelivered = |error: &dyn std::fmt::Display| {
            Fault::Outage(anyhow!(
                "Kafka did not take the events, so check kafka.brokers and the topic {}: {error}",
                self.topic
            ))
        };
        let client = self.client()?;
        let mut deliveries = Vec::with_capacity(events.len());
        for event in events {
            let prefix = match event.entity() {
                Entity::Item => "",
                Entity::Outfit => super::OUTFIT_KEY,
                Entity::Curation => super::CURATION_KEY,
            };
            let key = format!("{prefix}{}", event.id());
            let json = serde_json::to_vec(event)?;
            let queued = client.send_result(FutureRecord::to(&self.topic).key(&key).payload(&json));
            deliveries.push(queued.map_err(|(error, _)| undelivered(&error))?);
        }
        for delivery in deliveries {
            delivery.await.map_err(|error| undelivered(&error))?.map_err(|(error, _)| undelivered(&error))?;
        }
        Ok(())
    }
}
