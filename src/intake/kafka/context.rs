//! What librdkafka calls back about: rebalances, errors and statistics.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext, Rebalance};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::statistics::{Partition, Statistics};
use rdkafka::{ClientContext, TopicPartitionList};
use tracing::{info, warn};

use crate::telemetry::{self, heartbeat};

#[derive(Default)]
pub struct Context {
    paused: AtomicBool,
    /// Whether access to a topic or the group was refused. The brokers report that once, and stay connected.
    denied: AtomicBool,
    /// The topics that stay paused when the rest are not.
    held: Mutex<BTreeSet<String>>,
    last_error: Mutex<Option<String>>,
}

impl ClientContext for Context {
    fn stats(&self, statistics: Statistics) {
        let is_connected = statistics.brokers.values().any(|broker| broker.state == "UP");
        let partitions = statistics.topics.values().flat_map(|topic| topic.partitions.values());
        telemetry::kafka_measured(is_connected, partitions.filter(|partition| partition.desired).map(lag).sum());
        if !is_connected || self.denied.load(Ordering::Relaxed) || !self.held().is_empty() {
            heartbeat::failed("intake");
        }
    }

    /// librdkafka has logged it already.
    fn error(&self, error: KafkaError, reason: &str) {
        if error.rdkafka_error_code() != Some(RDKafkaErrorCode::AllBrokersDown) {
            *self.last_error.lock().unwrap_or_else(PoisonError::into_inner) = Some(reason.to_owned());
        }
    }
}

/// Unknown values are negative. Until a record of this assignment is stored, the group's offset counts.
fn lag(partition: &Partition) -> i64 {
    let whole = partition.hi_offset - partition.lo_offset.max(0);
    [partition.consumer_lag_stored, partition.consumer_lag, whole].into_iter().find(|&lag| lag >= 0).unwrap_or(0)
}

impl ConsumerContext for Context {
    /// A pause can outlive a revoke, so it is set anew for every assignment.
    fn post_rebalance(&self, consumer: &BaseConsumer<Self>, rebalance: &Rebalance) {
        if let Rebalance::Assign(partitions) = rebalance {
            info!(partitions = partitions.count(), "Kafka assigned partitions");
            self.denied.fetch_and(partitions.count() == 0, Ordering::Relaxed);
            self.apply_pause(consumer, Ok((*partitions).clone()));
        }
    }
}

impl Context {
    pub fn last_error(&self) -> Option<String> {
        self.last_error.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn held(&self) -> MutexGuard<'_, BTreeSet<String>> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn hold_topics(&self, consumer: &impl Consumer<Self>, topics: BTreeSet<String>) {
        let before = std::mem::replace(&mut *self.held(), topics.clone());
        if before != topics {
            self.apply_pause(consumer, consumer.assignment());
        }
    }

    pub fn set_denied(&self, denied: bool) {
        self.denied.store(denied, Ordering::Relaxed);
    }

    pub fn set_paused(&self, consumer: &impl Consumer<Self>, paused: bool) {
        if self.paused.swap(paused, Ordering::Relaxed) != paused {
            self.apply_pause(consumer, consumer.assignment());
        }
    }

    fn apply_pause(&self, consumer: &impl Consumer<Self>, partitions: KafkaResult<TopicPartitionList>) {
        let paused = self.paused.load(Ordering::Relaxed);
        let applied = partitions.and_then(|all| {
            let mut to_pause = TopicPartitionList::new();
            let mut to_resume = TopicPartitionList::new();
            for partition in all.elements() {
                let list =
                    if paused || self.held().contains(partition.topic()) { &mut to_pause } else { &mut to_resume };
                list.add_partition(partition.topic(), partition.partition());
            }
            consumer.pause(&to_pause).and(consumer.resume(&to_resume))
        });
        if let Err(error) = applied {
            warn!(paused, "cannot pause or resume Kafka partitions: {error}");
        }
    }
}
