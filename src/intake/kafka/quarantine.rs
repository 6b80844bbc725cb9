//! Holds back a topic that is all in another format, so that it can be read once the settings fit it.

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

use rdkafka::consumer::Consumer as _;
use rdkafka::error::KafkaError;
use rdkafka::{Message, Offset, TopicPartitionList};
use tracing::{error, info};

use super::record::Record;
use super::{PATIENCE, fatal, onlooker, topics};
use crate::config::Settings;
use crate::fault::Result;

/// Fewer foreign records than this at a topic's start are rejected like any bad one.
const DOUBTS: usize = 20;
const NEWEST_IN_PARTITION: i64 = 5;
const RECHECK_INTERVAL: Duration = Duration::from_secs(15);

enum Standing {
    /// So many foreign records have come, and no other.
    Doubtful(usize),
    Readable,
    /// With the records that had been fetched, and when it was last looked at.
    Paused(Vec<Record>, Option<Instant>),
}

#[derive(Default)]
pub struct Quarantine(HashMap<String, Standing>);

impl Quarantine {
    pub fn paused_topics(&self) -> BTreeSet<String> {
        let paused = self.0.iter().filter(|(_, standing)| matches!(standing, Standing::Paused(..)));
        paused.map(|(topic, _)| topic.clone()).collect()
    }

    /// Returns the records to commit now: those of `batch` that are not held back, and any that no longer are.
    pub async fn sift(&mut self, batch: Vec<Record>, settings: &Settings) -> Result<Vec<Record>> {
        for record in batch.iter().filter(|record| !record.is_tombstone) {
            let standing = self.0.entry(record.end.topic.clone()).or_insert(Standing::Doubtful(0));
            if let Standing::Doubtful(count) = standing {
                *standing = if record.is_foreign { Standing::Doubtful(*count + 1) } else { Standing::Readable };
            }
        }
        for standing in self.0.values_mut().filter(|standing| matches!(standing, Standing::Doubtful(DOUBTS..))) {
            *standing = Standing::Paused(Vec::new(), None);
        }
        let mut passed = Vec::with_capacity(batch.len());
        for record in batch {
            match self.0.get_mut(&record.end.topic) {
                Some(Standing::Paused(held, _)) => held.push(record),
                _ => passed.push(record),
            }
        }
        for (topic, standing) in &mut self.0 {
            let Standing::Paused(held, looked) = standing else { continue };
            if looked.is_some_and(|looked| looked.elapsed() < RECHECK_INTERVAL) {
                continue;
            }
            let (name, settings) = (topic.clone(), settings.clone());
            if tokio::task::spawn_blocking(move || has_readable_end(&name, &settings)).await?.unwrap_or(false) {
                info!(topic, "the topic's newest records can be read, so its unreadable ones are rejected");
                passed.append(held);
                *standing = Standing::Readable;
            } else if looked.replace(Instant::now()).is_none() {
                let reason =
                    held.iter().find_map(|record| Some(record.event.as_ref()?.as_ref().err()?.reason.as_str()));
                error!(
                    topic,
                    reason,
                    "the topic is paused, because none of its records can be read. They must be JSON, not Avro \
                    or Protobuf, and be goeswith's events unless kafka.mappings describes them"
                );
            }
        }
        Ok(passed)
    }
}

/// Whether any of the last few records is not foreign. It blocks.
fn has_readable_end(topic: &str, settings: &Settings) -> Result<bool> {
    let (mut ends, partitions) = (TopicPartitionList::new(), topics(&settings.kafka)?.remove(topic).unwrap_or(0));
    for partition in 0..partitions as i32 {
        ends.add_partition_offset(topic, partition, Offset::OffsetTail(NEWEST_IN_PARTITION)).map_err(fatal)?;
    }
    let (reader, deadline, mut unread) = (onlooker(&settings.kafka)?, Instant::now() + PATIENCE, partitions);
    reader.assign(&ends).map_err(fatal)?;
    while unread > 0 && Instant::now() < deadline {
        match reader.poll(Duration::from_millis(100)) {
            Some(Ok(message)) if message.payload().is_some() && !Record::read(&message, settings).is_foreign => {
                return Ok(true);
            }
            Some(Err(KafkaError::PartitionEOF(_))) => unread -= 1,
            _ => {}
        }
    }
    Ok(false)
}
