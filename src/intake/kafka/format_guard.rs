//! Pauses a topic whose records are all in the wrong format, so that they can be read once the settings fit them.
//!
//! Otherwise a missing mapping would reject a whole topic, and move the group's offsets past it.

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

use rdkafka::consumer::Consumer as _;
use rdkafka::error::KafkaError;
use rdkafka::message::OwnedMessage;
use rdkafka::{Message, Offset, TopicPartitionList};
use tracing::{error, info};

use super::record::Record;
use super::{Registry, TIMEOUT, fatal, non_member_client, topics};
use crate::catalog::MAX_BATCH;
use crate::config::{KafkaSettings, Settings};
use crate::fault::Result;

/// A topic is paused if it starts with this many records in the wrong format. Fewer are rejected like any bad one.
const PAUSE_THRESHOLD: usize = 20;
/// How many of each partition's newest records are sampled, to see whether a paused topic has become readable.
const SAMPLE_SIZE: i64 = 5;
const RECHECK_INTERVAL: Duration = Duration::from_secs(15);

enum TopicState {
    /// Every record so far has been in the wrong format.
    Unproven {
        wrong_records: usize,
    },
    Readable,
    Paused {
        held: Vec<Record>,
        last_checked: Option<Instant>,
    },
}

#[derive(Default)]
pub struct FormatGuard {
    topics: HashMap<String, TopicState>,
}

impl FormatGuard {
    pub fn paused_topics(&self) -> BTreeSet<String> {
        let paused = self.topics.iter().filter(|(_, state)| matches!(state, TopicState::Paused { .. }));
        paused.map(|(topic, _)| topic.clone()).collect()
    }

    /// Returns the records to commit now: those of `batch` that are not held back, and any that no longer are.
    pub async fn filter(
        &mut self,
        batch: Vec<Record>,
        settings: &Settings,
        registry: Option<&Registry>,
    ) -> Result<Vec<Record>> {
        self.observe(&batch);
        let mut passed = Vec::with_capacity(batch.len());
        for record in batch {
            match self.topics.get_mut(&record.end.topic) {
                Some(TopicState::Paused { held, .. }) => held.push(record),
                _ => passed.push(record),
            }
        }
        passed.extend(self.recheck_paused(settings, registry).await?);
        Ok(passed)
    }

    fn observe(&mut self, batch: &[Record]) {
        for record in batch.iter().filter(|record| !record.is_tombstone) {
            let state =
                self.topics.entry(record.end.topic.clone()).or_insert(TopicState::Unproven { wrong_records: 0 });
            match state {
                TopicState::Unproven { wrong_records } if record.is_wrong_format => *wrong_records += 1,
                TopicState::Unproven { .. } => *state = TopicState::Readable,
                TopicState::Readable | TopicState::Paused { .. } => {}
            }
        }
        for state in self.topics.values_mut() {
            if matches!(state, TopicState::Unproven { wrong_records: PAUSE_THRESHOLD.. }) {
                *state = TopicState::Paused { held: Vec::new(), last_checked: None };
            }
        }
    }

    /// Resumes each paused topic whose newest records can be read, and returns the records held for those.
    async fn recheck_paused(&mut self, settings: &Settings, registry: Option<&Registry>) -> Result<Vec<Record>> {
        let mut released = Vec::new();
        for (topic, state) in &mut self.topics {
            let TopicState::Paused { held, last_checked } = state else { continue };
            if last_checked.is_some_and(|checked| checked.elapsed() < RECHECK_INTERVAL) {
                continue;
            }
            if has_readable_end(topic, settings, registry).await.unwrap_or(false) {
                info!(topic, "the topic's newest records can be read, so its unreadable ones are rejected");
                released.append(held);
                *state = TopicState::Readable;
                continue;
            }
            if last_checked.is_none() {
                let reason = held.iter().find_map(Record::reject_reason);
                error!(
                    topic,
                    reason,
                    "the topic is paused, because none of its records can be read. They must be JSON unless \
                    kafka.schema_registry is set, and goeswith's events unless kafka.mappings describes them"
                );
            }
            *last_checked = Some(Instant::now());
        }
        Ok(released)
    }
}

/// Whether any of the last few records is in the right format.
async fn has_readable_end(topic: &str, settings: &Settings, registry: Option<&Registry>) -> Result<bool> {
    let topic = topic.to_owned();
    let kafka = settings.kafka.clone();
    for message in tokio::task::spawn_blocking(move || last_records(&topic, &kafka)).await?? {
        if message.payload().is_some() && !Record::read(&message, settings, registry).await?.is_wrong_format {
            return Ok(true);
        }
    }
    Ok(false)
}

/// It blocks.
fn last_records(topic: &str, settings: &KafkaSettings) -> Result<Vec<OwnedMessage>> {
    let partitions = topics(settings)?.remove(topic).unwrap_or(0);
    let mut ends = TopicPartitionList::new();
    for partition in 0..partitions as i32 {
        ends.add_partition_offset(topic, partition, Offset::OffsetTail(SAMPLE_SIZE)).map_err(fatal)?;
    }
    let reader = non_member_client(settings)?;
    let deadline = Instant::now() + TIMEOUT;
    reader.assign(&ends).map_err(fatal)?;
    let mut unread = partitions;
    let mut records = Vec::new();
    while unread > 0 && records.len() < MAX_BATCH && Instant::now() < deadline {
        match reader.poll(Duration::from_millis(100)) {
            Some(Ok(message)) => records.push(message.detach()),
            Some(Err(KafkaError::PartitionEOF(_))) => unread -= 1,
            _ => {}
        }
    }
    Ok(records)
}
