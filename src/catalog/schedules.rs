//! How each feed that is fetched on a schedule last fared.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Catalog;
use crate::fault::Result;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct FeedState {
    /// A hash of the settings that it was last fetched with.
    pub settings: String,
    pub attempted: Option<Timestamp>,
    /// When the catalog was last known to be level with the feed.
    pub succeeded: Option<Timestamp>,
    /// The version that was then imported.
    pub version: FeedVersion,
    /// The time that the last import gave its events.
    pub as_of: Option<Timestamp>,
    /// Why the last attempt failed.
    pub problem: Option<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct FeedVersion {
    pub etag: Option<String>,
    pub last_modified: Option<String>,
    pub content_hash: String,
    /// Of the handles in a feed that comes in pages.
    pub listing_hash: String,
}

impl Catalog {
    pub async fn feed_state(&self, name: &str) -> Result<FeedState> {
        let select = sqlx::query_scalar::<_, String>("SELECT state FROM schedules WHERE name = $1").bind(name);
        let Some(state) = select.fetch_optional(&self.pool).await? else { return Ok(FeedState::default()) };
        Ok(serde_json::from_str(&state)?)
    }

    pub async fn save_feed_state(&self, name: &str, state: &FeedState) -> Result<()> {
        let mut write = self.write().await?;
        let save = "INSERT INTO schedules (name, state) VALUES ($1, $2)
                    ON CONFLICT (name) DO UPDATE SET state = excluded.state";
        sqlx::query(save).bind(name).bind(serde_json::to_string(state)?).execute(&mut *write.db).await?;
        write.commit().await
    }
}
