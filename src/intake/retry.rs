//! Gives rejected events another try, for when a clock has caught up or a limit has room again.

use goeswith_events::{Accepted, Event, Rejected};
use goeswith_feeds::{Mapping, receive, without_bom};
use serde::Serialize;
use utoipa::ToSchema;

use super::kafka::{self, Registry, decode};
use super::{Source, store};
use crate::catalog::Catalog;
use crate::config::Settings;
use crate::fault::Result;

/// Each reject may take a megabyte.
const PAGE_SIZE: i64 = 100;

#[derive(Default, Serialize, ToSchema)]
pub struct Retried {
    pub accepted: usize,
    pub still_rejected: usize,
}

/// Tries every reject that exists at the start, and forgets those that are now accepted.
pub async fn rejects(catalog: &Catalog, settings: &Settings) -> Result<Retried> {
    let newest = catalog.rejects(i64::MAX, 1).await?.first().map_or(0, |reject| reject.number);
    let registry = Registry::new(&settings.kafka.schema_registry)?;
    let mut retried = Retried::default();
    let mut first = 0;
    loop {
        let page = catalog.rejected_events(first..=newest, PAGE_SIZE).await?;
        let Some((last, _)) = page.last() else { return Ok(retried) };
        first = last + 1;
        let tried = page.len();
        let accepted = retry_page(catalog, settings, registry.as_ref(), page).await?;
        retried.accepted += accepted;
        retried.still_rejected += tried - accepted;
    }
}

/// Takes rejects with their numbers, and returns how many were accepted.
async fn retry_page(
    catalog: &Catalog,
    settings: &Settings,
    registry: Option<&Registry>,
    page: Vec<(i64, Rejected)>,
) -> Result<usize> {
    let mut numbers = Vec::new();
    let mut batch = Vec::new();
    for (number, reject) in page {
        if let Some(accepted) = read_again(reject, settings, registry).await? {
            numbers.push(number);
            batch.push(Ok(accepted));
        }
    }
    if batch.is_empty() {
        return Ok(0);
    }
    let refused = store(catalog, &settings.categories, Source::Retry, &mut batch).await?;
    let mut accepted = Vec::new();
    for (index, number) in numbers.into_iter().enumerate() {
        if refused.iter().all(|(refused_index, _)| *refused_index != index) {
            accepted.push(number..=number);
        }
    }
    catalog.forget_rejects(&accepted).await?;
    Ok(accepted.len())
}

async fn read_again(reject: Rejected, settings: &Settings, registry: Option<&Registry>) -> Result<Option<Accepted>> {
    let mapping = mapping_of(&reject, settings);
    let Ok(json) = decode::value(registry, &reject.payload, mapping.is_none()).await? else { return Ok(None) };
    let event = match Event::from_json(without_bom(&json)) {
        Ok(event) => Some(event),
        Err(_) => mapping.and_then(|mapping| mapping.read(&settings.categories, None, Some(&json)).ok()?),
    };
    Ok(event.and_then(|event| receive(Ok(event), reject.sent, &[], reject.origin).ok()))
}

/// For a reject that came from one of the shop's own topics.
fn mapping_of<'a>(reject: &Rejected, settings: &'a Settings) -> Option<&'a Mapping> {
    let mut mappings = settings.kafka.mappings.values();
    mappings.find(|mapping| reject.origin.starts_with(&kafka::origin_prefix(&mapping.topic)))
}
