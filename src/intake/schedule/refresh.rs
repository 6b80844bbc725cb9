//! One fetch of a scheduled feed, and its import as a full feed.

use anyhow::Context;
use goeswith_feeds::CategoryRules;
use jiff::Timestamp;
use serde_json::json;

use super::download::{Download, download};
use crate::catalog::{Catalog, FeedState, FeedVersion};
use crate::config::{FeedSettings, Settings};
use crate::intake::files::Files;
use crate::intake::import::Import;
use crate::intake::report::Reporter;
use crate::photo::GuardedClient;

pub struct ScheduledFeed {
    pub name: String,
    pub settings: FeedSettings,
    /// It changes with anything that could make the same bytes give other events.
    pub fingerprint: String,
    /// A file that was imported once says nothing of what is still sold, so only these keep an item.
    all_scheduled: Vec<String>,
    rules: CategoryRules,
    client: GuardedClient,
}

/// How a feed is fetched by hand. The schedule sets none of these.
#[derive(Clone, Copy, Default)]
pub struct Overrides {
    pub even_if_unchanged: bool,
    pub assume_yes: bool,
    pub assume_whole: bool,
    pub dry_run: bool,
}

impl ScheduledFeed {
    pub fn new(name: &str, all: &Settings) -> anyhow::Result<Self> {
        let settings = all.feeds.get(name).with_context(|| format!("the settings have no [feeds.{name}]"))?.clone();
        let inputs = json!([env!("CARGO_PKG_VERSION"), settings, all.categories]);
        Ok(Self {
            name: name.to_owned(),
            settings,
            fingerprint: blake3::hash(inputs.to_string().as_bytes()).to_string(),
            all_scheduled: all.feeds.keys().cloned().collect(),
            rules: all.categories.clone(),
            client: GuardedClient::new(&all.photos)?,
        })
    }

    /// Records how it went, and returns the number of rejects.
    pub async fn refresh(
        &self,
        catalog: &Catalog,
        overrides: Overrides,
        reporter: &mut dyn Reporter,
    ) -> anyhow::Result<usize> {
        let mut state = catalog.feed_state(&self.name).await?;
        // After a failure, the catalog may hold a part of another version.
        if overrides.even_if_unchanged || state.settings != self.fingerprint || state.problem.is_some() {
            state.version = FeedVersion::default();
        }
        let started = Timestamp::now();
        let outcome = self.import_if_changed(catalog, &mut state, overrides, reporter).await;
        if !overrides.dry_run {
            state.settings.clone_from(&self.fingerprint);
            state.attempted = Some(started);
            state.succeeded = if outcome.is_ok() { Some(started) } else { state.succeeded };
            state.problem = outcome.as_ref().err().map(|error| format!("{error:#}"));
            catalog.save_feed_state(&self.name, &state).await?;
        }
        outcome
    }

    async fn import_if_changed(
        &self,
        catalog: &Catalog,
        state: &mut FeedState,
        overrides: Overrides,
        reporter: &mut dyn Reporter,
    ) -> anyhow::Result<usize> {
        let started = Timestamp::now();
        let Some(Download { file, version }) = download(&self.client, &self.settings, &state.version).await? else {
            return Ok(0);
        };
        let mut rejected = 0;
        if version.content_hash != state.version.content_hash {
            let files = Files {
                paths: vec![file.path().to_owned()],
                columns: self.settings.columns.clone().into_iter().collect(),
                as_of: Some(time_of(&version, state.as_of, started)),
                assume_whole: overrides.assume_whole,
                shop: self.settings.shop()?,
                download_name: Some(format!("feed {}", self.name)),
            };
            state.as_of = files.as_of;
            let Overrides { assume_yes, dry_run, .. } = overrides;
            let feed_name = Some(self.name.clone());
            let keeping_feeds = Some(self.all_scheduled.clone());
            let import =
                Import { files, feed_name, keeping_feeds, full: true, assume_yes, dry_run, ..Import::default() };
            rejected = import.run_on(Some(catalog), &self.rules, reporter).await?;
        }
        state.version = version;
        Ok(rejected)
    }
}

/// When the host says that the feed was made, so that last night's does not undo this morning's sale.
///
/// It is never before the `previous` version's time, or a feed that the shop has rolled back would lose to that.
fn time_of(version: &FeedVersion, previous: Option<Timestamp>, fetched: Timestamp) -> Timestamp {
    let modified = version.last_modified.as_deref().and_then(|text| httpdate::parse_http_date(text).ok());
    let modified = modified.and_then(|time| Timestamp::try_from(time).ok()).map_or(fetched, |time| time.min(fetched));
    previous.map_or(modified, |previous| modified.max(previous))
}
