//! Reads items in bulk, and their thumbnails.

use futures::TryStreamExt;
use sqlx::Row;

use super::items::{encoded_columns, item_state};
use super::{Catalog, EncodedItem, ItemRecord, damaged};
use crate::fault::Result;
use goeswith_events::{Attributes, Category, ItemId};

impl Catalog {
    /// Up to `limit` items, of one category or of all, in order of id.
    pub async fn items_after(
        &self,
        after: Option<&ItemId>,
        category: Option<&Category>,
        limit: i64,
    ) -> Result<Vec<ItemRecord>> {
        let select = concat!(
            "SELECT *, ",
            item_state!(),
            " AS state FROM items WHERE id > $1 AND present = 1 AND ($2 = '' OR category = $2) ORDER BY id LIMIT $3"
        );
        let select =
            sqlx::query(select).bind(after.map_or("", ItemId::as_str)).bind(category.map_or("", Category::as_str));
        select.bind(limit).fetch_all(&self.pool).await?.iter().map(ItemRecord::read).collect()
    }

    /// Visits every item whose attributes are known: first the deleted ones, and then the rest.
    pub async fn for_each_item_attributes(&self, mut visit: impl FnMut(&ItemId, &Attributes)) -> Result<()> {
        let select = sqlx::query(
            "SELECT id, attributes FROM items WHERE category IS NOT NULL OR description IS NOT NULL ORDER BY present, id",
        );
        let mut rows = select.fetch(&self.pool);
        while let Some(row) = rows.try_next().await? {
            let id = ItemId::new(row.try_get::<String, _>(0)?).map_err(damaged)?;
            let attributes = serde_json::from_str(row.try_get(1)?)?;
            visit(&id, &attributes);
        }
        Ok(())
    }

    /// Up to `limit` active items whose category the shop gave. They are the first by photo hash, which is as good as a random choice.
    pub async fn sample_of_items(&self, limit: i64, with_guesses_from_titles: bool) -> Result<Vec<EncodedItem>> {
        let select = concat!(
            "SELECT ",
            encoded_columns!(),
            " FROM items WHERE photo_hash IS NOT NULL AND active = 1 AND category IS NOT NULL
              AND (category_source IN ('given', 'rule') OR (category_source = 'title' AND $2 = 1)) ORDER BY photo_hash LIMIT $1"
        );
        let select = sqlx::query(select).bind(limit).bind(i64::from(with_guesses_from_titles));
        select.fetch_all(&self.pool).await?.iter().map(EncodedItem::read).collect()
    }

    pub async fn thumbnail(&self, id: &ItemId) -> Result<Option<Vec<u8>>> {
        let select = "SELECT thumbnail FROM items JOIN photos ON hash = photo_hash WHERE id = $1 AND present = 1";
        Ok(sqlx::query_scalar(select).bind(id.as_str()).fetch_optional(&self.pool).await?)
    }
}
