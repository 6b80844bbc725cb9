//! Which imported feeds list each item, so that it can be removed once none does.

use std::collections::BTreeSet;

use goeswith_events::ItemId;
use sqlx::Row;

use super::{Catalog, damaged};
use crate::fault::Result;

impl Catalog {
    /// Every feed's name, with the number of items that it lists.
    pub async fn feeds(&self) -> Result<Vec<(String, i64)>> {
        let select = "SELECT feed, COUNT(*) FROM listings WHERE dropped = 0 GROUP BY feed ORDER BY feed";
        Ok(sqlx::query_as(select).fetch_all(&self.pool).await?)
    }

    /// The items that `feed` lists or has listed, without those that have been deleted.
    pub async fn feed_items(&self, feed: &str) -> Result<Vec<ItemId>> {
        let select = "SELECT item FROM listings JOIN items ON id = item WHERE feed = $1 AND present = 1 ORDER BY item";
        self.ids_for_feed(select, feed).await
    }

    /// The same, whether or not this catalog has them.
    pub async fn listed_items(&self, feed: &str) -> Result<Vec<ItemId>> {
        self.ids_for_feed("SELECT item FROM listings WHERE feed = $1 ORDER BY item", feed).await
    }

    async fn ids_for_feed(&self, select: &'static str, feed: &str) -> Result<Vec<ItemId>> {
        let ids = sqlx::query_scalar::<_, String>(select).bind(feed).fetch_all(&self.pool).await?;
        ids.into_iter().map(|id| ItemId::new(id).map_err(damaged)).collect()
    }

    /// A pair of item id and feed name for each feed that lists one of the `items`.
    pub async fn listings_of(&self, items: &[ItemId]) -> Result<Vec<(String, String)>> {
        let ids = Vec::from_iter(items.iter().map(ItemId::as_str));
        let select = "SELECT item, feed FROM listings WHERE item IN ({}) AND dropped = 0";
        let rows = self.dialect.for_keys(&mut *self.pool.acquire().await?, select, &ids).await?;
        rows.iter().map(|row| Ok((row.try_get(0)?, row.try_get(1)?))).collect()
    }

    pub async fn add_to_feed(&self, feed: &str, items: &[ItemId]) -> Result<()> {
        let items = Vec::from_iter(items.iter().collect::<BTreeSet<_>>());
        let mut write = self.write().await?;
        let insert = "INSERT INTO listings (feed, item) VALUES {}
                      ON CONFLICT (item, feed) DO UPDATE SET dropped = 0 WHERE listings.dropped = 1";
        let adding = self
            .dialect
            .for_rows(&mut write.db, insert, (&items, 2), |query, item| query.bind(feed).bind(item.as_str()));
        adding.await?;
        write.commit().await
    }

    /// Records that `feed` no longer lists the `items`.
    pub async fn remove_from_feed(&self, feed: &str, items: &[ItemId]) -> Result<()> {
        let mut write = self.write().await?;
        let take = "UPDATE listings SET dropped = 1 WHERE (item, feed) IN (VALUES {})";
        let taking =
            self.dialect.for_rows(&mut write.db, take, (items, 2), |query, item| query.bind(item.as_str()).bind(feed));
        taking.await?;
        write.commit().await
    }

    /// Forgets that `feed` ever listed the `items`.
    pub async fn forget_listings(&self, feed: &str, items: &[ItemId]) -> Result<()> {
        let mut write = self.write().await?;
        let delete = "DELETE FROM listings WHERE (item, feed) IN (VALUES {})";
        let deleting = self
            .dialect
            .for_rows(&mut write.db, delete, (items, 2), |query, item| query.bind(item.as_str()).bind(feed));
        deleting.await?;
        write.commit().await
    }

    /// The same for those of its items that the catalog does not have.
    pub async fn forget_gone_items(&self, feed: &str) -> Result<()> {
        let mut write = self.write().await?;
        let gone =
            "DELETE FROM listings WHERE feed = $1 AND NOT EXISTS (SELECT 1 FROM items WHERE id = item AND present = 1)";
        sqlx::query(gone).bind(feed).execute(&mut *write.db).await?;
        write.commit().await
    }

    /// Forgets what `feed` lists, and returns how many items that was. The items themselves stay.
    pub async fn forget_feed(&self, feed: &str) -> Result<u64> {
        let mut write = self.write().await?;
        sqlx::query("DELETE FROM feeds WHERE name = $1").bind(feed).execute(&mut *write.db).await?;
        let forgotten = sqlx::query("DELETE FROM listings WHERE feed = $1").bind(feed).execute(&mut *write.db).await?;
        write.commit().await?;
        Ok(forgotten.rows_affected())
    }

    /// Whether [`Self::save_feed`] has recorded `feed`. Release 0.1 recorded none.
    pub async fn is_feed_saved(&self, feed: &str) -> Result<bool> {
        let select = sqlx::query("SELECT name FROM feeds WHERE name = $1").bind(feed);
        Ok(select.fetch_optional(&self.pool).await?.is_some())
    }

    /// The hash of the feed's last row at its last import, if a line break followed that row.
    pub async fn feed_last_row(&self, feed: &str) -> Result<Option<String>> {
        let select = sqlx::query_scalar("SELECT last_row FROM feeds WHERE name = $1").bind(feed);
        Ok(select.fetch_optional(&self.pool).await?.flatten())
    }

    pub async fn save_feed(&self, feed: &str, last_row: Option<&str>) -> Result<()> {
        let mut write = self.write().await?;
        let save = "INSERT INTO feeds (name, last_row) VALUES ($1, $2)
                    ON CONFLICT (name) DO UPDATE SET last_row = excluded.last_row";
        sqlx::query(save).bind(feed).bind(last_row).execute(&mut *write.db).await?;
        write.commit().await
    }
}
