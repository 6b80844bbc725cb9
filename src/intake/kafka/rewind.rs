//! Sets the consumer group back to where a restored or new catalog ends, so that it misses no event.

use anyhow::anyhow;
use rdkafka::consumer::{CommitMode, Consumer as _};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{Offset, TopicPartitionList};
use tokio::task::spawn_blocking;
use tracing::warn;

use super::{TIMEOUT, non_member_client, topics};
use crate::catalog::{Catalog, Position};
use crate::config::KafkaSettings;
use crate::fault::{Fault, Result};

/// A position is saved before its offset is stored, so only a catalog that has gone back can be behind its group.
pub async fn to_catalog(settings: &KafkaSettings, catalog: &Catalog) -> Result<()> {
    let saved = catalog.positions(&settings.group).await?;
    let for_reading = settings.clone();
    for position in spawn_blocking(move || past_the_end(&for_reading, saved)).await?? {
        warn!(position.topic, position.partition, "a Kafka topic has been made anew, so it is read from its start");
        catalog.forget_position(&settings.group, &position).await?;
    }
    // The group first: other replicas may be moving both on.
    let for_reading = settings.clone();
    let in_group = spawn_blocking(move || committed(&for_reading)).await??;
    let saved = catalog.positions(&settings.group).await?;
    let mut rewound = Vec::new();
    for position in in_group {
        let saved = saved.iter().find(|saved| saved.topic == position.topic && saved.partition == position.partition);
        let next = saved.map_or(0, |saved| saved.next);
        if position.next > next {
            rewound.push(Position { next, ..position });
        }
    }
    if rewound.is_empty() {
        return Ok(());
    }
    warn!(partitions = rewound.len(), "the catalog is older than its Kafka group, so the events since are read again");
    let settings = settings.clone();
    spawn_blocking(move || commit(&settings, &rewound)).await?
}

fn failed(error: KafkaError) -> Fault {
    Fault::Outage(match error.rdkafka_error_code() {
        Some(RDKafkaErrorCode::UnknownMemberId) => {
            anyhow!("the Kafka group cannot be set back while it has members: stop them, or choose another kafka.group")
        }
        _ => anyhow!("the Kafka group's offsets are out of reach: {error}"),
    })
}

/// The `saved` positions that lie beyond the end of their partitions.
fn past_the_end(settings: &KafkaSettings, saved: Vec<Position>) -> Result<Vec<Position>> {
    let topics = topics(settings)?;
    let client = non_member_client(settings)?;
    let mut past = Vec::new();
    for position in saved.into_iter().filter(|position| settings.subscriptions().contains(&*position.topic)) {
        let end = match topics.get(&position.topic) {
            Some(&count) if (position.partition as usize) < count => {
                client.fetch_watermarks(&position.topic, position.partition, TIMEOUT).map_err(failed)?.1
            }
            // The brokers also hide a topic that may not be read just now.
            _ => continue,
        };
        if position.next > end {
            past.push(position);
        }
    }
    Ok(past)
}

fn committed(settings: &KafkaSettings) -> Result<Vec<Position>> {
    let mut partitions = TopicPartitionList::new();
    for (topic, count) in topics(settings)?.into_iter().filter(|(topic, _)| settings.subscriptions().contains(&**topic))
    {
        for partition in 0..count as i32 {
            partitions.add_partition(&topic, partition);
        }
    }
    if partitions.count() == 0 {
        return Ok(Vec::new());
    }
    let offsets = non_member_client(settings)?.committed_offsets(partitions, TIMEOUT).map_err(failed)?;
    let position = |((topic, partition), offset)| match offset {
        Offset::Offset(next) => Some(Position { topic, partition, next }),
        _ => None,
    };
    Ok(offsets.to_topic_map().into_iter().filter_map(position).collect())
}

fn commit(settings: &KafkaSettings, positions: &[Position]) -> Result<()> {
    let mut offsets = TopicPartitionList::new();
    for Position { topic, partition, next } in positions {
        offsets.add_partition_offset(topic, *partition, Offset::Offset(*next)).map_err(failed)?;
    }
    non_member_client(settings)?.commit(&offsets, CommitMode::Sync).map_err(failed)
}
