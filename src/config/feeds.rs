//! The settings of a feed that is fetched on a schedule.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{anyhow, ensure};
use goeswith_events::Secret;
use goeswith_feeds::Shop;
use serde::{Deserialize, Serialize};
use url::Url;

const MINUTES_IN_A_YEAR: f64 = 525_600.0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FeedSettings {
    /// A feed's address often has a key in it.
    pub url: Secret,
    #[serde(default = "an_hour")]
    pub interval_minutes: f64,
    pub shop_url: Option<String>,
    pub currency: Option<String>,
    pub photo_base: Option<String>,
    #[serde(default)]
    pub columns: BTreeMap<String, String>,
}

fn an_hour() -> f64 {
    60.0
}

fn parse_url(name: &str, text: &str) -> anyhow::Result<Url> {
    Shop::parse_url(text).map_err(|problem| anyhow!("{name}: {problem}"))
}

impl FeedSettings {
    pub fn interval(&self) -> Duration {
        Duration::from_secs_f64(60.0 * self.interval_minutes)
    }

    pub fn parsed_url(&self) -> anyhow::Result<Url> {
        parse_url("url", self.url.expose())
    }

    /// Whether it is a Shopify shop's list of products, which comes in pages.
    pub fn is_paged(&self) -> bool {
        self.parsed_url().is_ok_and(|url| url.path().ends_with("/products.json"))
    }

    pub fn shop(&self) -> anyhow::Result<Shop> {
        let own_site = self.is_paged().then_some(self.parsed_url()?.origin().ascii_serialization());
        let currency = self.currency.as_deref().map(Shop::parse_currency).transpose();
        Ok(Shop {
            url: self.shop_url.clone().or(own_site).map(|url| parse_url("shop_url", &url)).transpose()?,
            currency: currency.map_err(|problem| anyhow!("currency: {problem}"))?,
            photo_base: self.photo_base.as_ref().map(|url| parse_url("photo_base", url)).transpose()?,
        })
    }

    pub(super) fn check(&self) -> anyhow::Result<()> {
        let minutes = self.interval_minutes;
        ensure!(
            minutes > 0.0 && minutes <= MINUTES_IN_A_YEAR,
            "interval_minutes: got {minutes}, expected above 0, up to a year"
        );
        self.shop().map(drop)
    }
}
