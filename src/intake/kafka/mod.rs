//! Events on Kafka.

mod consumer;
mod context;
pub(super) mod decode;
mod format_guard;
mod producer;
mod record;
mod registry;
mod rewind;

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::anyhow;
use rdkafka::ClientConfig;
use rdkafka::consumer::{BaseConsumer, Consumer as _};
use rdkafka::error::KafkaError;

pub use consumer::Consumer;
pub use producer::Producer;
pub(super) use record::origin_prefix;
pub use registry::Registry;

use crate::config::KafkaSettings;
use crate::fault::{Fault, Result};

/// For a request to the brokers.
const TIMEOUT: Duration = Duration::from_secs(5);
/// Goes before an outfit's id in a record's key, since an item may have the same id.
const OUTFIT_KEY: &str = "outfit:";
const CURATION_KEY: &str = "curation:";

/// A client that asks about the group without joining it.
fn non_member_client(settings: &KafkaSettings) -> Result<BaseConsumer<context::Context>> {
    let mut config = client_config(settings, &[("group.id", &settings.group)])?;
    config.set("enable.auto.commit", "false").set("enable.partition.eof", "true");
    config.create_with_context(Default::default()).map_err(fatal)
}

/// The number of partitions of each topic that the brokers have. It blocks.
pub fn topics(settings: &KafkaSettings) -> Result<BTreeMap<String, usize>> {
    let client = non_member_client(settings)?;
    let metadata = client.fetch_metadata(None, TIMEOUT).map_err(|error| {
        // The cause, such as a wrong password, waits in the client's queue.
        std::iter::from_fn(|| client.poll(Duration::from_millis(10))).take(100).for_each(drop);
        let cause = client.context().last_error().unwrap_or_else(|| error.to_string());
        Fault::Outage(anyhow!("Kafka cannot be reached, so check kafka.brokers and kafka.properties: {cause}"))
    })?;
    Ok(metadata.topics().iter().map(|topic| (topic.name().to_owned(), topic.partitions().len())).collect())
}

/// A client's properties: `defaults`, and then the operator's own, which override them.
fn client_config(settings: &KafkaSettings, defaults: &[(&str, &str)]) -> Result<ClientConfig> {
    let unset =
        || Fault::Fatal(anyhow!("kafka.brokers is not set: give it in the config, or as GOESWITH_KAFKA__BROKERS"));
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", settings.brokers.as_ref().ok_or_else(unset)?).set("client.id", "goeswith");
    // The bundled OpenSSL looks for authorities only where it was built, or where these variables say.
    if ["SSL_CERT_FILE", "SSL_CERT_DIR"].into_iter().all(|name| std::env::var_os(name).is_none()) {
        config.set("ssl.ca.location", "probe");
    }
    for &(name, value) in defaults {
        config.set(name, value);
    }
    for (name, value) in &settings.properties {
        config.set(name, value.expose());
    }
    Ok(config)
}

fn fatal(error: KafkaError) -> Fault {
    Fault::Fatal(match error {
        // Its own message would repeat the value, which may be a password.
        KafkaError::ClientConfig(_, problem, name, value) => {
            anyhow!("kafka.properties: {name}: {}", problem.replace(&format!("\"{value}\""), "<its value>"))
        }
        other => anyhow!("Kafka failed: {other}"),
    })
}
