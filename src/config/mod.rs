//! Typed settings: defaults, then a TOML file, then `GOESWITH_<SECTION>__<KEY>` variables.
//!
//! `config/goeswith.toml` explains each of them.

mod errors;
mod feedback;
mod feeds;
mod http;
mod kafka;
mod lenient;
mod storefront;

use std::collections::BTreeMap;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use figment::Figment;
use figment::providers::{Env, Format, Toml};
use serde::{Deserialize, Serialize};

pub use feedback::FeedbackSettings;
pub use feeds::FeedSettings;
pub use goeswith_events::Secret;
pub use goeswith_feeds::CategoryRules;
pub use goeswith_index::ServerSettings as QdrantSettings;
pub use goeswith_model::training::settings::{Activation, TrainingSettings};
pub use goeswith_vision::{DeviceChoice, Settings as VisionSettings};
pub use http::HttpSettings;
pub use kafka::{KafkaSettings, RegistrySettings};
pub use storefront::StorefrontSettings;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub data_dir: PathBuf,
    pub device: DeviceChoice,
    #[serde(deserialize_with = "lenient::list")]
    pub roles: Vec<Role>,
    pub http: HttpSettings,
    pub storefront: StorefrontSettings,
    pub feedback: FeedbackSettings,
    pub kafka: KafkaSettings,
    /// Those that are fetched on a schedule, by the names that the operator gives them.
    pub feeds: BTreeMap<String, FeedSettings>,
    pub categories: CategoryRules,
    pub catalog: CatalogSettings,
    pub qdrant: QdrantSettings,
    pub photos: PhotoSettings,
    pub vision: VisionSettings,
    pub training: TrainingSettings,
    pub log: LogSettings,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            data_dir: "goeswith-data".into(),
            device: DeviceChoice::Auto,
            roles: vec![Role::Intake, Role::Encoder, Role::Indexer, Role::Trainer, Role::Api],
            http: Default::default(),
            storefront: Default::default(),
            feedback: Default::default(),
            kafka: Default::default(),
            feeds: Default::default(),
            categories: Default::default(),
            catalog: Default::default(),
            qdrant: Default::default(),
            photos: Default::default(),
            vision: Default::default(),
            training: Default::default(),
            log: Default::default(),
        }
    }
}

/// A part of the work that a process may take on.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Intake,
    Encoder,
    Indexer,
    Trainer,
    Api,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CatalogSettings {
    pub url: Option<Secret>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PhotoSettings {
    #[serde(deserialize_with = "lenient::list")]
    pub folders: Vec<PathBuf>,
    #[serde(deserialize_with = "lenient::list")]
    pub hosts: Vec<String>,
    pub connections_per_host: NonZeroUsize,
    pub timeout_seconds: NonZeroU64,
    /// By a name of the operator's choosing, since a variable's name cannot hold a host's.
    pub credentials: BTreeMap<String, Credentials>,
}

/// Headers for the photos of one scheme, host and port.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Credentials {
    pub origin: String,
    pub headers: BTreeMap<String, Secret>,
}

impl Default for PhotoSettings {
    fn default() -> Self {
        Self {
            folders: Vec::new(),
            hosts: Vec::new(),
            connections_per_host: const { NonZeroUsize::new(32).unwrap() },
            timeout_seconds: const { NonZeroU64::new(30).unwrap() },
            credentials: BTreeMap::new(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LogSettings {
    pub level: LogLevel,
    pub format: LogFormat,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LogLevel {
    Error,
    Warn,
    #[default]
    Info,
    Debug,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

impl Settings {
    pub fn load(file: Option<&Path>) -> anyhow::Result<Self> {
        let mut sources = Figment::new();
        if let Some(file) = file {
            ensure!(file.is_file(), "there is no config file {}", file.display());
            sources = sources.merge(Toml::file_exact(file));
        }
        // Kubernetes sets GOESWITH_PORT and the like for a service of this name.
        let is_top_level =
            |key: &str| ["data_dir", "device", "roles"].iter().any(|name| key.eq_ignore_ascii_case(name));
        let variables =
            Env::prefixed("GOESWITH_").filter(move |key| is_top_level(key.as_str()) || key.as_str().contains("__"));
        let settings: Self =
            sources.merge(lenient::Verbatim(variables.split("__"))).extract_lossy().map_err(errors::explain)?;
        settings.check().context("the settings are wrong")?;
        Ok(settings)
    }

    /// Where the embedded index is kept.
    pub fn index_dir(&self) -> PathBuf {
        self.data_dir.join("index")
    }

    pub fn has_role(&self, role: Role) -> bool {
        self.roles.contains(&role)
    }

    /// What only a daemon needs to hold, checked once its flags are in.
    pub fn check_for_serving(&self) -> anyhow::Result<()> {
        ensure!(!self.roles.is_empty(), "roles is empty: name at least one");
        ensure!(
            self.qdrant.url.is_some() || self.has_role(Role::Api) == self.has_role(Role::Indexer),
            "roles: the embedded index needs api and indexer in one process, so give it both or set qdrant.url"
        );
        self.http.check()
    }

    fn check(&self) -> anyhow::Result<()> {
        self.storefront.check()?;
        self.feedback.check()?;
        self.kafka.check()?;
        for (name, feed) in &self.feeds {
            feed.check().with_context(|| format!("feeds.{name}"))?;
        }
        let alias = &self.qdrant.alias;
        let is_plain = alias.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        ensure!(
            is_plain && (1..=200).contains(&alias.len()),
            "qdrant.alias: got {alias:?}, expected letters, digits, - _ or ."
        );
        let batch = self.vision.batch_size.map_or(1, usize::from);
        let most = VisionSettings::MAX_BATCH_SIZE;
        ensure!(batch <= most, "vision.batch_size: got {batch}, and the limit is {most}");
        ensure!(
            self.vision.network != goeswith_vision::NetworkChoice::Tiny || !self.training.metric.fine_tune,
            "training.metric.fine_tune needs VGG-16, but vision.network is tiny"
        );
        self.training.check().map_err(anyhow::Error::msg)
    }
}
