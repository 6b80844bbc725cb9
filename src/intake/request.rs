//! Stores the events of one HTTP request, at most once if it has an `Idempotency-Key`.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use goeswith_events::Received;
use goeswith_feeds::CategoryRules;
use jiff::Timestamp;
use serde::Serialize;
use tokio::task::spawn_blocking;
use utoipa::ToSchema;

use super::{Source, body};
use crate::catalog::{Catalog, MAX_BATCH};
use crate::fault::{Fault, Result};

/// Parsed JSON takes up to a hundred times the room, so a body is read a part at a time.
const PART_BYTES: usize = 256 << 10;

#[derive(Serialize, ToSchema)]
pub struct Receipt {
    accepted: usize,
    rejected: Vec<Rejection>,
}

#[derive(Serialize, ToSchema)]
struct Rejection {
    /// The event's place in the request, from 0.
    index: usize,
    reason: String,
}

#[derive(Debug, thiserror::Error)]
pub enum RequestError {
    #[error("{0}")]
    Unreadable(String),
    #[error("This Idempotency-Key came with another body before: give each request a key of its own.")]
    KeyReused,
    #[error(transparent)]
    Fault(#[from] Fault),
}

struct Request {
    records: Arc<[Bytes]>,
    sent: Timestamp,
}

pub async fn store(
    catalog: &Catalog,
    rules: &CategoryRules,
    body: Bytes,
    key: Option<&str>,
) -> Result<Receipt, RequestError> {
    let sent = Timestamp::now();
    let split = spawn_blocking(move || (body::split(&body), blake3::hash(&body).to_string()));
    let (records, body_hash) = split.await.map_err(Fault::from)?;
    let mut request = Request { records: records.map_err(RequestError::Unreadable)?.into(), sent };
    let Some(key) = key else { return Ok(request.store(catalog, rules).await?) };

    let first = catalog.begin_request(key, &body_hash, sent).await?;
    if first.body_hash != body_hash {
        return Err(RequestError::KeyReused);
    }
    // If the first was cut short, its events are stored again at its time, and so undo nothing newer.
    request.sent = first.sent;
    if let Some(rejected) = first.rejected {
        return Ok(request.rebuild_receipt(&rejected).await?);
    }
    let receipt = request.store(catalog, rules).await?;
    catalog.finish_request(key, &Vec::from_iter(receipt.rejected.iter().map(|rejection| rejection.index))).await?;
    Ok(receipt)
}

impl Request {
    async fn store(&self, catalog: &Catalog, rules: &CategoryRules) -> Result<Receipt> {
        let mut rejected = Vec::new();
        let mut first = 0;
        while first < self.records.len() {
            let part = self.part_from(first);
            let mut received = self.read(part.clone()).await?;
            let rejects = super::store(catalog, rules, Source::Http, &mut received).await?;
            rejected
                .extend(rejects.into_iter().map(|(at, reject)| Rejection { index: first + at, reason: reject.reason }));
            first = part.end;
        }
        Ok(Receipt { accepted: self.records.len() - rejected.len(), rejected })
    }

    fn part_from(&self, first: usize) -> Range<usize> {
        let mut end = first;
        let mut bytes = 0;
        while end < self.records.len() && end - first < MAX_BATCH && bytes < PART_BYTES {
            bytes += self.records[end].len();
            end += 1;
        }
        first..end
    }

    async fn read(&self, indexes: Range<usize>) -> Result<Vec<Received>> {
        let records = self.records.clone();
        let sent = self.sent;
        Ok(spawn_blocking(move || indexes.map(|at| body::read(&records[at], at, sent)).collect()).await?)
    }

    /// Reasons are not stored with the key, since they may quote an item that is later purged.
    async fn rebuild_receipt(&self, indexes: &[usize]) -> Result<Receipt> {
        let records = self.records.clone();
        let sent = self.sent;
        let indexes = indexes.to_vec();
        let rejection = move |index: usize| {
            let reason = match body::read(&records[index], index, sent) {
                Err(reject) => reject.reason,
                Ok(_) => "it was rejected when this request first came: /v1/rejects has the reason".to_owned(),
            };
            Rejection { index, reason }
        };
        let rejected: Vec<_> = spawn_blocking(move || indexes.into_iter().map(rejection).collect()).await?;
        Ok(Receipt { accepted: self.records.len() - rejected.len(), rejected })
    }
}
