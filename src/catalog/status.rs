//! Counts, for operators and for the trainer's schedule.

use std::time::Duration;

use serde::Serialize;
use utoipa::ToSchema;

use super::items::item_state;
use super::{Catalog, CatalogMeta, ItemState, after};
use crate::fault::Result;

#[derive(Clone, Debug, Default, PartialEq, Serialize, ToSchema)]
pub struct ItemCounts {
    pub indexed: i64,
    pub pending: i64,
    pub inactive: i64,
    pub failed: i64,
}

#[derive(Clone, Debug)]
pub struct Status {
    pub items: ItemCounts,
    pub outfits: i64,
    pub rejected: i64,
    /// Photos that have yet to be encoded, those of a host that is down too.
    pub photo_backlog: i64,
    /// Changed items, deleted ones too, that the live index has yet to take in.
    pub index_lag: i64,
    pub meta: CatalogMeta,
}

const TOTALS: &str = "SELECT
    (SELECT COUNT(*) FROM outfits WHERE items IS NOT NULL),
    (SELECT COUNT(*) FROM rejects),
    (SELECT COUNT(*) FROM items WHERE photo_due IS NOT NULL
        AND (photo_cause IS NULL OR (photo_cause = 'unavailable' AND present = 1))),
    (SELECT COUNT(*) FROM items WHERE change > 0
        AND change > COALESCE((SELECT reached FROM indexes JOIN meta ON model = live_model), 0))";

impl Catalog {
    pub async fn status(&self) -> Result<Status> {
        let count = concat!("SELECT ", item_state!(), " AS state, COUNT(*) FROM items WHERE present = 1 GROUP BY 1");
        let mut items = ItemCounts::default();
        for (state, count) in sqlx::query_as::<_, (String, i64)>(count).fetch_all(&self.pool).await? {
            match ItemState::parse(&state) {
                ItemState::Pending => items.pending = count,
                ItemState::Indexed => items.indexed = count,
                ItemState::Inactive => items.inactive = count,
                ItemState::Failed => items.failed = count,
            }
        }
        let (outfits, rejected, photo_backlog, index_lag) = sqlx::query_as(TOTALS).fetch_one(&self.pool).await?;
        Ok(Status { items, outfits, rejected, photo_backlog, index_lag, meta: self.meta().await? })
    }

    /// Whether any photo still waits for its first attempt, at a host that is not paused for long, or to be classified.
    pub async fn has_photo_backlog(&self) -> Result<bool> {
        let any = "SELECT id FROM items WHERE photo_due IS NOT NULL AND photo_attempts = 0
                   AND photo_host NOT IN (SELECT name FROM paused_hosts WHERE paused_until > $1)
                   UNION ALL SELECT id FROM items WHERE classification_due > 0 AND classification_due <= 2 LIMIT 1";
        let any = sqlx::query(any).bind(after(Duration::from_secs(30)));
        Ok(any.fetch_optional(&self.pool).await?.is_some())
    }
}
