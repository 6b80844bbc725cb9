//! Where the events of files go.

use goeswith_events::{ItemId, Received};
use goeswith_feeds::CategoryRules;

use super::files::BatchOutcome;
use super::kafka::Producer;
use super::{Source, store};
use crate::catalog::{Catalog, MAX_BATCH};
use crate::fault::Result;

#[derive(Default)]
pub enum Destination {
    #[default]
    Catalog,
    /// A dry run has no producer. The catalog is then only for remembering what each feed lists, and need not be the
    /// daemon's.
    Kafka(Option<Box<Producer>>),
}

impl Destination {
    /// A dry run only finds out what would become of the `events`.
    pub(super) async fn deliver(
        &self,
        catalog: Option<&Catalog>,
        rules: &CategoryRules,
        mut events: Vec<Received>,
        dry_run: bool,
    ) -> Result<BatchOutcome> {
        let mut overruled = Vec::new();
        match (self, catalog) {
            (Self::Catalog, Some(catalog)) => {
                overruled.extend(catalog.overruled(&events).await?.into_iter().cloned());
                if !dry_run {
                    let rejects = store(catalog, rules, Source::Import, &mut events).await?;
                    return Ok(BatchOutcome { rejects: rejects.into_iter().map(|(_, it)| it).collect(), overruled });
                }
            }
            (Self::Kafka(Some(producer)), _) => {
                for part in events.chunks(MAX_BATCH) {
                    producer.send(&Vec::from_iter(part.iter().flatten().map(|accepted| &accepted.event))).await?;
                }
            }
            (Self::Catalog, None) | (Self::Kafka(None), _) => {}
        }
        Ok(BatchOutcome { rejects: events.into_iter().filter_map(Result::err).collect(), overruled })
    }

    /// The items that `feed` has sent here, and that have not been removed since.
    pub(super) async fn items_of(&self, catalog: &Catalog, feed: &str) -> Result<Vec<ItemId>> {
        match self {
            Self::Catalog => catalog.feed_items(feed).await,
            Self::Kafka(_) => catalog.listed_items(feed).await,
        }
    }

    /// So that `feed` has no claim on a `removed` item that comes back another way.
    pub(super) async fn forget(&self, catalog: &Catalog, feed: &str, removed: &[ItemId]) -> Result<()> {
        match self {
            Self::Catalog => catalog.forget_gone_items(feed).await,
            Self::Kafka(_) => catalog.forget_listings(feed, removed).await,
        }
    }
}
