//! Which Qdrant server to use, and how.

use std::num::NonZeroU32;

use goeswith_events::Secret;
use serde::{Deserialize, Serialize};

/// The `[qdrant]` section of the settings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ServerSettings {
    /// The server's gRPC address, such as `http://localhost:6334`. Without it, the embedded engine is used.
    pub url: Option<String>,
    pub api_key: Option<Secret>,
    /// The name by which a shop queries the live model's collection. Each collection's own name starts with it.
    pub alias: String,
    /// The number of shards of a new collection.
    pub shards: Option<NonZeroU32>,
    /// The replication factor of a new collection.
    pub replicas: Option<NonZeroU32>,
}

impl Default for ServerSettings {
    fn default() -> Self {
        Self { url: None, api_key: None, alias: "goeswith".into(), shards: None, replicas: None }
    }
}
