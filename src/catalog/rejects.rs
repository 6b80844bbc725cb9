//! Events that could not be used, with their reasons.

use std::ops::RangeInclusive;

use jiff::Timestamp;
use serde::Serialize;
use utoipa::ToSchema;

use super::{Catalog, Write, now, timestamp};
use crate::fault::Result;
use goeswith_events::{ItemId, MAX_EVENT_BYTES, Rejected};

/// A topic full of the wrong thing must not fill the disk.
const MAX_KEPT_BYTES: i64 = 256 << 20;
/// What each counts for beside its payload, which also keeps them to about 100,000.
const BYTES_FOR_EACH: usize = 2560;
const MAX_TEXT_CHARS: usize = 1000;

#[derive(Debug, Serialize, ToSchema)]
pub struct RejectRecord {
    pub number: i64,
    #[schema(value_type = String, format = DateTime)]
    pub received: Timestamp,
    /// The Kafka topic, partition and offset, the file and line, or the place in an HTTP request.
    pub origin: String,
    pub reason: String,
    /// The start of the event as it came.
    pub excerpt: String,
}

const EXCERPT_BYTES: i32 = 2000;

impl Catalog {
    /// Up to `limit` rejects numbered below `before`, newest first.
    pub async fn rejects(&self, before: i64, limit: i64) -> Result<Vec<RejectRecord>> {
        let select = "SELECT number, received, origin, reason, SUBSTR(payload, 1, $3) FROM rejects
                      WHERE number < $1 ORDER BY number DESC LIMIT $2";
        let rows = sqlx::query_as(select).bind(before).bind(limit).bind(EXCERPT_BYTES).fetch_all(&self.pool).await?;
        let record = |(number, received, origin, reason, start): (_, _, _, _, Option<Vec<u8>>)| {
            let excerpt = String::from_utf8_lossy(&start.unwrap_or_default()).into_owned();
            Ok(RejectRecord { number, received: timestamp(received)?, origin, reason, excerpt })
        };
        rows.into_iter().map(record).collect()
    }

    /// Up to `limit` whole rejects among the `numbers`, oldest first.
    pub async fn rejected_events(&self, numbers: RangeInclusive<i64>, limit: i64) -> Result<Vec<(i64, Rejected)>> {
        let select = "SELECT number, sent, origin, reason, payload, item FROM rejects
                      WHERE number BETWEEN $1 AND $2 ORDER BY number LIMIT $3";
        let select = sqlx::query_as(select).bind(numbers.start()).bind(numbers.end()).bind(limit);
        let reject = |(number, sent, origin, reason, payload, item): (_, _, _, _, _, Option<String>)| {
            let item = item.and_then(|id| ItemId::new(id).ok());
            Ok((number, Rejected { origin, reason, payload, sent: timestamp(sent)?, item }))
        };
        select.fetch_all(&self.pool).await?.into_iter().map(reject).collect()
    }

    /// Returns how many there were.
    pub async fn forget_rejects_up_to(&self, last: i64) -> Result<u64> {
        self.forget_rejects(std::slice::from_ref(&(0..=last))).await
    }

    pub async fn forget_rejects(&self, ranges: &[RangeInclusive<i64>]) -> Result<u64> {
        let mut write = self.write().await?;
        let mut count = 0;
        for numbers in ranges {
            let forget = sqlx::query("DELETE FROM rejects WHERE number BETWEEN $1 AND $2");
            count += forget.bind(numbers.start()).bind(numbers.end()).execute(&mut *write.db).await?.rows_affected();
        }
        write.commit().await?;
        Ok(count)
    }
}

impl Write<'_> {
    pub(super) async fn keep_rejects(&mut self, rejects: &[(usize, Rejected)]) -> Result<()> {
        if rejects.is_empty() {
            return Ok(());
        }
        let so_far = sqlx::query_scalar("SELECT COALESCE(MAX(bytes_so_far), 0) FROM rejects");
        let mut so_far: i64 = so_far.fetch_one(&mut *self.db).await?;
        let rows = Vec::from_iter(rejects.iter().map(|(_, reject)| {
            let payload = &reject.payload[..reject.payload.len().min(4 * MAX_EVENT_BYTES)];
            so_far += (payload.len() + BYTES_FOR_EACH) as i64;
            (reject, payload, so_far)
        }));
        let insert = "INSERT INTO rejects (fingerprint, received, sent, origin, reason, bytes_so_far, payload, item)
                      VALUES {} ON CONFLICT DO NOTHING";
        let saving =
            self.catalog.dialect.for_rows(&mut self.db, insert, (&rows, 8), |query, &(reject, payload, so_far)| {
                // A record that is delivered again is the same reject.
                let fingerprint = blake3::Hasher::new().update(reject.origin.as_bytes()).update(payload).finalize();
                let query = query.bind(fingerprint.to_string()).bind(now()).bind(reject.sent.as_microsecond());
                let query = query.bind(storable(&reject.origin)).bind(storable(&reject.reason));
                query.bind(so_far).bind(payload).bind(reject.item.as_ref().map(ItemId::as_str))
            });
        saving.await?;
        let trim = "DELETE FROM rejects WHERE bytes_so_far <= (SELECT MAX(bytes_so_far) FROM rejects) - $1";
        sqlx::query(trim).bind(MAX_KEPT_BYTES).execute(&mut *self.db).await?;
        Ok(())
    }
}

/// Text that quotes outside input, made short and free of the NUL that PostgreSQL refuses.
pub(super) fn storable(text: &str) -> String {
    text.chars().take(MAX_TEXT_CHARS).map(|c| if c == '\0' { char::REPLACEMENT_CHARACTER } else { c }).collect()
}
