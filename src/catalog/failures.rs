//! Photos whose last attempt failed.

use serde::Serialize;
use utoipa::ToSchema;

use super::{Catalog, now};
use crate::fault::Result;
use crate::photo::Cause;
use goeswith_events::ItemId;

#[derive(Debug, Serialize, ToSchema)]
pub struct PhotoFailure {
    /// The item's id.
    pub id: String,
    /// `unavailable`, while the item is pending, or `missing`, `invalid` or `refused`.
    pub cause: String,
    pub reason: String,
    pub attempts: i64,
}

impl Catalog {
    /// Up to `limit` of them, in order of id.
    pub async fn photo_failures(&self, after: Option<&ItemId>, limit: i64) -> Result<Vec<PhotoFailure>> {
        let select = "SELECT id, photo_cause, photo_reason, photo_attempts FROM items
                      WHERE photo_cause IS NOT NULL AND present = 1 AND id > $1 ORDER BY id LIMIT $2";
        let rows =
            sqlx::query_as(select).bind(after.map_or("", ItemId::as_str)).bind(limit).fetch_all(&self.pool).await?;
        Ok(rows.into_iter().map(|(id, cause, reason, attempts)| PhotoFailure { id, cause, reason, attempts }).collect())
    }

    /// Queues those that failed for `cause`, or all, and returns how many. With all, it ends every host's pause.
    pub async fn retry_photos(&self, cause: Option<Cause>) -> Result<u64> {
        let mut write = self.write().await?;
        if cause.is_none() {
            sqlx::query("DELETE FROM paused_hosts").execute(&mut *write.db).await?;
        }
        let retry = "UPDATE items SET photo_due = $1, photo_attempts = 0, photo_cause = NULL, photo_reason = NULL
                     WHERE photo_cause IS NOT NULL AND photo_cause LIKE $2 AND photo_holder IS NULL";
        let queued =
            sqlx::query(retry).bind(now()).bind(cause.map_or("%", Cause::name)).execute(&mut *write.db).await?;
        write.commit().await?;
        Ok(queued.rows_affected())
    }
}
