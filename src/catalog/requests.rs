//! Requests that came with an `Idempotency-Key`, so that one that is sent again changes nothing.

use jiff::{SignedDuration, Timestamp};

use super::{Catalog, timestamp};
use crate::fault::Result;

const KEPT_FOR: SignedDuration = SignedDuration::from_hours(24);

/// The first request that had a key.
pub struct FirstRequest {
    pub body_hash: String,
    pub sent: Timestamp,
    /// The places of its rejected events, once all of it has been stored.
    pub rejected: Option<Vec<usize>>,
}

impl Catalog {
    /// Records this request, unless an earlier one has its `key`.
    pub async fn begin_request(&self, key: &str, body_hash: &str, sent: Timestamp) -> Result<FirstRequest> {
        let mut write = self.write().await?;
        let expire = sqlx::query("DELETE FROM requests WHERE sent < $1").bind((sent - KEPT_FOR).as_microsecond());
        expire.execute(&mut *write.db).await?;
        let insert =
            "INSERT INTO requests (idempotency_key, body_hash, sent) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
        sqlx::query(insert).bind(key).bind(body_hash).bind(sent.as_microsecond()).execute(&mut *write.db).await?;
        let select = sqlx::query_as("SELECT body_hash, sent, rejected FROM requests WHERE idempotency_key = $1");
        let (body_hash, sent, rejected): (_, _, Option<String>) = select.bind(key).fetch_one(&mut *write.db).await?;
        write.commit().await?;
        let rejected = rejected.as_deref().map(serde_json::from_str).transpose()?;
        Ok(FirstRequest { body_hash, sent: timestamp(sent)?, rejected })
    }

    pub async fn finish_request(&self, key: &str, rejected: &[usize]) -> Result<()> {
        let mut write = self.write().await?;
        let update = sqlx::query("UPDATE requests SET rejected = $1 WHERE idempotency_key = $2");
        update.bind(serde_json::to_string(rejected)?).bind(key).execute(&mut *write.db).await?;
        write.commit().await
    }
}
