//! The intake loop: from a consumer group into the catalog.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use anyhow::anyhow;
use futures::FutureExt;
use rdkafka::consumer::{Consumer as _, StreamConsumer};
use rdkafka::error::RDKafkaErrorCode::{GroupAuthorizationFailed, TopicAuthorizationFailed};
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::message::{BorrowedMessage, OwnedMessage};
use rdkafka::{Message, Offset};
use tokio::sync::Mutex;
use tracing::{debug, warn};

use super::context::Context;
use super::format_guard::FormatGuard;
use super::record::Record;
use super::{Producer, Registry, client_config, fatal, rewind};
use crate::catalog::{Catalog, MAX_BATCH, Position};
use crate::config::{KafkaSettings, Settings};
use crate::fault::{Fault, Result};
use crate::intake::{Source, store};
use crate::retry::retry_until_available;
use crate::telemetry::heartbeat;

/// A commit, or a schema, that takes longer than this is waited for with the partitions paused.
const PAUSE_AFTER: Duration = Duration::from_secs(2);
/// Parsed JSON takes up to a hundred times the room.
const MAX_BATCH_BYTES: usize = 2 << 20;
/// How often offsets are moved past transaction markers.
const SKIP_INTERVAL: Duration = Duration::from_secs(2);
const MANUAL_OFFSETS: [(&str, &str); 2] = [("enable.auto.offset.store", "false"), ("enable.auto.commit", "true")];

/// The next offset of each topic and partition.
type NextOffsets = BTreeMap<(String, i32), i64>;

pub struct Consumer {
    group: StreamConsumer<Context>,
    settings: Settings,
    dead_letters: Option<Producer>,
    registry: Option<Registry>,
}

impl Consumer {
    fn add(&self, batch: &mut Vec<OwnedMessage>, polled: KafkaResult<BorrowedMessage>) -> Result<()> {
        match polled {
            Ok(record) => {
                self.group.context().set_denied(false);
                batch.push(record.detach());
            }
            Err(error @ KafkaError::MessageConsumptionFatal(_)) => return Err(fatal(error)),
            // librdkafka reconnects by itself, and finds a topic that is created later.
            Err(error) => {
                let code = error.rdkafka_error_code();
                if matches!(code, Some(TopicAuthorizationFailed | GroupAuthorizationFailed)) {
                    self.group.context().set_denied(true);
                }
                warn!("waiting for Kafka: {error}");
            }
        }
        Ok(())
    }

    pub fn check(settings: &KafkaSettings) -> Result<()> {
        if let Some((name, _)) = MANUAL_OFFSETS.iter().find(|(name, _)| settings.properties.contains_key(*name)) {
            return Err(Fault::Fatal(anyhow!("kafka.properties: remove {name}, since changing it can lose events")));
        }
        Ok(())
    }

    pub fn new(all: &Settings) -> Result<Self> {
        let settings = &all.kafka;
        Self::check(settings)?;
        let mut defaults = vec![
            ("group.id", settings.group.as_str()),
            ("auto.offset.reset", "earliest"),
            ("auto.commit.interval.ms", "1000"),
            ("topic.metadata.refresh.interval.ms", "5000"),
            ("fetch.queue.backoff.ms", "50"),
            // librdkafka would hold 100,000 events of a backlog in memory.
            ("queued.min.messages", "10000"),
            ("statistics.interval.ms", "2000"),
        ];
        // The newer protocol leaves these to the broker, and refuses them here.
        if settings.properties.get("group.protocol").is_none_or(|protocol| protocol.expose() == "classic") {
            defaults.extend([("partition.assignment.strategy", "cooperative-sticky"), ("session.timeout.ms", "10000")]);
        }
        defaults.extend(MANUAL_OFFSETS);
        let group = client_config(settings, &defaults)?.create_with_context(Context::default()).map_err(fatal)?;
        let dead_letters =
            settings.dead_letter_topic.as_ref().map(|topic| Producer::new(settings, topic)).transpose()?;
        Ok(Self { group, settings: all.clone(), dead_letters, registry: Registry::new(&settings.schema_registry)? })
    }

    /// Runs until a fatal fault. A record's offset is stored only once its event is durable.
    pub async fn run(&self, catalog: &Catalog) -> Result<()> {
        retry_until_available("intake", || rewind::to_catalog(&self.settings.kafka, catalog)).await?;
        self.group.subscribe(&Vec::from_iter(self.settings.kafka.subscriptions())).map_err(fatal)?;
        heartbeat::started("intake");
        let mut next = Vec::new();
        let mut guard = FormatGuard::default();
        let mut stored = NextOffsets::new();
        let mut last_skip = Instant::now();
        loop {
            self.fill_batch(&mut next).await?;
            let messages = std::mem::take(&mut next);
            let records = tokio::select! {
                records = self.read(&messages) => records?,
                failed = self.stay_in_group(&mut next) => return failed,
            };
            self.set_paused(false);
            let batch = guard.filter(records, &self.settings, self.registry.as_ref()).await?;
            let held = guard.paused_topics();
            self.group.context().hold_topics(&self.group, held.clone());
            let mut ends = NextOffsets::new();
            for Position { topic, partition, next } in batch.iter().map(|record| &record.end) {
                ends.insert((topic.clone(), *partition), *next);
            }
            // Records that came while the registry was waited for lie before the consumer's position.
            if next.is_empty() && last_skip.elapsed() >= SKIP_INTERVAL {
                last_skip = Instant::now();
                self.skip_markers(&mut ends, &stored, &held);
            }
            if ends.is_empty() {
                continue;
            }
            tokio::select! {
                committed = self.commit(catalog, batch, &ends) => committed?,
                failed = self.stay_in_group(&mut next) => return failed,
            };
            self.set_paused(false);
            for ((topic, partition), next) in ends {
                // It fails for a revoked partition, whose next owner will read the records again.
                match self.group.store_offset(&topic, partition, next - 1) {
                    Ok(()) => drop(stored.insert((topic, partition), next)),
                    Err(error) => debug!(topic, partition, "offset not stored: {error}"),
                }
            }
        }
    }

    /// Waits a while for a record, and then takes those that are ready.
    async fn fill_batch(&self, batch: &mut Vec<OwnedMessage>) -> Result<()> {
        if batch.is_empty()
            && let Ok(polled) = tokio::time::timeout(SKIP_INTERVAL, self.group.recv()).await
        {
            self.add(batch, polled)?;
        }
        let mut bytes: usize = batch.iter().map(|record| record.payload().map_or(0, <[u8]>::len)).sum();
        while batch.len() < MAX_BATCH
            && bytes < MAX_BATCH_BYTES
            && let Some(polled) = self.group.recv().now_or_never()
        {
            bytes += polled.as_ref().map_or(0, BorrowedMessage::payload_len);
            self.add(batch, polled)?;
        }
        Ok(())
    }

    /// Waits out any outage of the schema registry.
    async fn read(&self, messages: &[OwnedMessage]) -> Result<Vec<Record>> {
        if messages.is_empty() {
            return Ok(Vec::new());
        }
        let read_all = || async {
            let mut records = Vec::with_capacity(messages.len());
            for message in messages {
                records.push(Record::read(message, &self.settings, self.registry.as_ref()).await?);
            }
            Ok(records)
        };
        retry_until_available("intake", read_all).await
    }

    /// A transaction's marker takes an offset but is never delivered, so the last record's offset would leave a lag.
    ///
    /// This moves the `ends` of the batch at hand to the consumer's own position. That is safe because every record
    /// before it is stored already, is in that batch, or is in a `held` topic.
    fn skip_markers(&self, ends: &mut NextOffsets, stored: &NextOffsets, held: &BTreeSet<String>) {
        let positions = self.group.position().map(|positions| positions.to_topic_map()).unwrap_or_default();
        for (partition, position) in positions {
            if let Offset::Offset(next) = position
                && !held.contains(&partition.0)
                && stored.get(&partition) != Some(&next)
            {
                ends.insert(partition, next);
            }
        }
    }

    async fn commit(&self, catalog: &Catalog, batch: Vec<Record>, ends: &NextOffsets) -> Result<()> {
        let mut events = Vec::new();
        let mut originals = Vec::new();
        for record in batch {
            if let Some(event) = record.event {
                events.push(event);
                originals.extend(record.original);
            }
        }
        // The lock only lets one attempt after another borrow the batch.
        let events = Mutex::new(events);
        let attempt =
            || async { store(catalog, &self.settings.categories, Source::Kafka, &mut events.lock().await).await };
        let rejects = retry_until_available("intake", attempt).await?;
        if let Some(producer) = &self.dead_letters {
            let sends = rejects.iter().map(|(at, reject)| {
                retry_until_available("intake", || producer.send_dead_letter(&originals[*at], reject))
            });
            futures::future::try_join_all(Vec::from_iter(sends)).await?;
        }
        let position = |((topic, partition), next)| Position { topic, partition, next };
        let positions = Vec::from_iter(ends.clone().into_iter().map(position));
        retry_until_available("intake", || catalog.save_positions(&self.settings.kafka.group, &positions)).await
    }

    /// Polls with the partitions paused, because the group evicts a member that stops polling.
    async fn stay_in_group(&self, next_batch: &mut Vec<OwnedMessage>) -> Result<()> {
        tokio::time::sleep(PAUSE_AFTER).await;
        self.set_paused(true);
        loop {
            self.add(next_batch, self.group.recv().await)?;
        }
    }

    fn set_paused(&self, paused: bool) {
        self.group.context().set_paused(&self.group, paused);
    }

    /// Commits the stored offsets and leaves the group, or gives up if the brokers do not answer.
    pub async fn close(self) {
        let (closed, wait) = tokio::sync::oneshot::channel();
        // Not a task of the runtime, which would wait for it at exit.
        std::thread::spawn(move || {
            drop(self);
            let _ = closed.send(());
        });
        if tokio::time::timeout(Duration::from_secs(5), wait).await.is_err() {
            warn!("Kafka did not answer, so the last events will be read again");
        }
    }
}
