//! A new topic on the broker in `TEST_KAFKA_BROKERS`, or else on librdkafka's mock cluster.

use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{DefaultProducerContext, FutureProducer, FutureRecord};

use super::daemon::Setup;
use super::unique;

pub struct Topic {
    pub name: String,
    pub brokers: String,
    mock: Option<MockCluster<'static, DefaultProducerContext>>,
}

impl Topic {
    pub fn new() -> Self {
        let name = unique("goeswith_test");
        match std::env::var("TEST_KAFKA_BROKERS").ok().filter(|brokers| !brokers.is_empty()) {
            Some(brokers) => Self { name, brokers, mock: None },
            None => {
                let mock = MockCluster::new(1).unwrap();
                mock.create_topic(&name, 3, 1).unwrap();
                Self { name, brokers: mock.bootstrap_servers(), mock: Some(mock) }
            }
        }
    }

    pub fn on(cluster: &MockCluster<DefaultProducerContext>, name: &str) -> Self {
        cluster.create_topic(name, 1, 1).unwrap();
        Self { name: name.to_owned(), brokers: cluster.bootstrap_servers(), mock: None }
    }

    #[allow(dead_code, reason = "only the crash test asks")]
    pub fn is_mocked(&self) -> bool {
        self.mock.is_some()
    }

    /// Another on the same brokers, for as long as this one lasts.
    pub fn beside(&self) -> Self {
        let name = unique("goeswith_test");
        self.mock.iter().for_each(|mock| mock.create_topic(&name, 3, 1).unwrap());
        Self { name, brokers: self.brokers.clone(), mock: None }
    }

    pub fn setup(&self, data_dir: &std::path::Path) -> Setup {
        Setup::new(data_dir)
            .with("kafka.brokers", &self.brokers)
            .with("kafka.topics", &self.name)
            .with("kafka.group", &self.name)
    }

    pub async fn send(&self, compression: &str, key: &str, value: Option<&str>) {
        self.send_bytes(compression, key.as_bytes(), value.map(str::as_bytes)).await;
    }

    pub async fn send_bytes(&self, compression: &str, key: &[u8], value: Option<&[u8]>) {
        let mut config = ClientConfig::new();
        let producer: FutureProducer =
            config.set("bootstrap.servers", &self.brokers).set("compression.type", compression).create().unwrap();
        let record = FutureRecord::<[u8], [u8]> { payload: value, ..FutureRecord::to(&self.name).key(key) };
        producer.send(record, Duration::from_secs(60)).await.unwrap();
    }
}
