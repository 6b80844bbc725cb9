//! Kafka's settings.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, anyhow, ensure};
use goeswith_events::Secret;
use goeswith_feeds::{Mapping, Shop};
use serde::{Deserialize, Serialize};

use super::lenient;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct KafkaSettings {
    pub brokers: Option<String>,
    #[serde(deserialize_with = "lenient::list")]
    pub topics: Vec<String>,
    pub group: String,
    pub dead_letter_topic: Option<String>,
    #[serde(deserialize_with = "lenient::properties")]
    pub properties: BTreeMap<String, Secret>,
    /// How the shop's own topics are read. The operator names each, since a variable's name cannot hold a topic.
    pub mappings: BTreeMap<String, Mapping>,
    pub schema_registry: RegistrySettings,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RegistrySettings {
    pub url: Option<Secret>,
    pub username: Option<String>,
    pub password: Option<Secret>,
    pub token: Option<Secret>,
}

impl RegistrySettings {
    fn check(&self) -> anyhow::Result<()> {
        let has_login = self.username.is_some();
        ensure!(has_login == self.password.is_some(), "give both username and password, or neither");
        ensure!(!has_login || self.token.is_none(), "give a token or a username, but not both");
        match &self.url {
            Some(url) => ensure!(Shop::parse_url(url.expose()).is_ok(), "url: expected one http(s) URL"),
            None => ensure!(!has_login && self.token.is_none(), "url is not set"),
        }
        Ok(())
    }
}

impl Default for KafkaSettings {
    fn default() -> Self {
        Self {
            brokers: None,
            topics: vec!["goeswith.events".into()],
            group: "goeswith".into(),
            dead_letter_topic: None,
            properties: BTreeMap::new(),
            mappings: BTreeMap::new(),
            schema_registry: RegistrySettings::default(),
        }
    }
}

impl KafkaSettings {
    /// Every topic that is read.
    pub fn subscriptions(&self) -> BTreeSet<&str> {
        self.topics.iter().chain(self.mappings.values().map(|mapping| &mapping.topic)).map(String::as_str).collect()
    }

    pub fn mapping(&self, topic: &str) -> Option<&Mapping> {
        self.mappings.values().find(|mapping| mapping.topic == topic)
    }

    pub(super) fn check(&self) -> anyhow::Result<()> {
        ensure!(
            self.dead_letter_topic.as_deref().is_none_or(|topic| !self.subscriptions().contains(topic)),
            "kafka.dead_letter_topic is among the topics that are read, so its records would go round for ever"
        );
        ensure!(!self.subscriptions().is_empty(), "kafka.topics is empty: name at least one topic");
        self.schema_registry.check().context("kafka.schema_registry")?;
        for (name, mapping) in &self.mappings {
            let topic = &mapping.topic;
            ensure!(
                self.mapping(topic) == Some(mapping),
                "kafka.mappings.{name}: another mapping has the topic {topic}"
            );
            mapping.check().map_err(|problem| anyhow!("kafka.mappings.{name}: {problem}"))?;
        }
        Ok(())
    }
}
