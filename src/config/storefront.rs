//! The settings of the public listener.

use std::net::{IpAddr, SocketAddr};
use std::num::NonZeroUsize;

use anyhow::{Context, anyhow};
use goeswith_feeds::Shop;
use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use super::lenient;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct StorefrontSettings {
    pub listen: Option<SocketAddr>,
    pub url: Option<String>,
    #[serde(deserialize_with = "lenient::list")]
    pub origins: Vec<String>,
    #[serde(deserialize_with = "lenient::list")]
    pub trusted_proxies: Vec<String>,
    pub requests_per_second: u32,
    pub cache_seconds: u32,
    pub max_connections: NonZeroUsize,
}

impl Default for StorefrontSettings {
    fn default() -> Self {
        Self {
            listen: None,
            url: None,
            origins: Vec::new(),
            trusted_proxies: Vec::new(),
            requests_per_second: 200,
            cache_seconds: 30,
            max_connections: const { NonZeroUsize::new(4096).unwrap() },
        }
    }
}

impl StorefrontSettings {
    /// As a browser spells them, or `*`.
    pub fn parsed_origins(&self) -> anyhow::Result<Vec<String>> {
        let parse = |text: &String| match Shop::parse_url(text) {
            _ if text == "*" => Ok(text.clone()),
            Ok(url) if url.path() == "/" && !text.contains('*') => Ok(url.origin().ascii_serialization()),
            _ => Err(anyhow!("storefront.origins: got {text:?}, expected a site such as https://shop.example, or *")),
        };
        self.origins.iter().map(parse).collect()
    }

    pub fn parsed_proxies(&self) -> anyhow::Result<Vec<IpNet>> {
        let parse = |text: &String| {
            let network = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
            network
                .with_context(|| format!("storefront.trusted_proxies: got {text:?}, expected 10.0.0.1 or 10.0.0.0/8"))
        };
        self.trusted_proxies.iter().map(parse).collect()
    }

    pub(super) fn check(&self) -> anyhow::Result<()> {
        self.url.as_deref().map(Shop::parse_url).transpose().map_err(|problem| anyhow!("storefront.url: {problem}"))?;
        self.parsed_origins()?;
        self.parsed_proxies().map(drop)
    }
}
