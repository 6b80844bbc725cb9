//! Reads items.

use futures::TryStreamExt;
use serde::Serialize;
use sqlx::Row;
use sqlx::any::AnyRow;
use utoipa::ToSchema;

use super::item_row::ItemRow;
use super::{Catalog, damaged};
use crate::fault::Result;
use crate::photo::PhotoHash;
use goeswith_events::attributes::Traits;
use goeswith_events::{Attributes, Category, ItemId, ItemSummary, PhotoRef};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ItemState {
    /// Its photo or its latest change has yet to reach the index.
    Pending,
    Indexed,
    Inactive,
    /// Its photo is bad, missing or not allowed.
    Failed,
}

/// An item that exists, and how far it has come.
#[derive(Clone, Debug, PartialEq)]
pub struct ItemRecord {
    pub id: ItemId,
    pub category: Category,
    pub photo: PhotoRef,
    pub active: bool,
    pub attributes: Attributes,
    pub state: ItemState,
    /// Why the last attempt at its photo failed.
    pub reason: Option<String>,
}

/// An item whose photo has been encoded. One that is not `present` was deleted, and is only trained on.
#[derive(Clone, Debug)]
pub struct EncodedItem {
    pub id: ItemId,
    pub category: Category,
    pub attributes: Attributes,
    pub present: bool,
    pub active: bool,
    /// The number of the latest change to its point.
    pub change: i64,
    pub photo: PhotoHash,
}

/// An item's state as SQL. Counting and looking up share it, so they cannot disagree.
macro_rules! item_state {
    () => {
        "CASE WHEN photo_cause <> 'unavailable' THEN 'failed'
              WHEN photo_due IS NOT NULL THEN 'pending'
              WHEN change > COALESCE((SELECT reached FROM indexes JOIN meta ON model = live_model), 0) THEN 'pending'
              WHEN active = 0 THEN 'inactive'
              ELSE 'indexed' END"
    };
}
pub(super) use item_state;

impl ItemState {
    pub(super) fn parse(name: &str) -> Self {
        match name {
            "failed" => Self::Failed,
            "inactive" => Self::Inactive,
            "indexed" => Self::Indexed,
            _ => Self::Pending,
        }
    }
}

impl ItemRecord {
    /// In place of `reason`, which may name the operator's hosts.
    pub fn public_reason(&self) -> Option<String> {
        let outcome = if self.state == ItemState::Failed { "cannot be used" } else { "has not arrived yet" };
        self.reason.as_ref().map(|_| format!("its photo {outcome}"))
    }

    /// From a whole row and its `state`.
    pub(super) fn read(row: &AnyRow) -> Result<Self> {
        let item = ItemRow::read(row)?;
        Ok(Self {
            id: ItemId::new(item.id).map_err(damaged)?,
            category: Category::new(item.category.unwrap_or_default()).map_err(damaged)?,
            photo: serde_json::from_str(&item.photo.unwrap_or_default())?,
            active: item.active,
            attributes: serde_json::from_str(&item.attributes)?,
            state: ItemState::parse(row.try_get("state")?),
            reason: item.attempt.reason,
        })
    }
}

impl EncodedItem {
    /// From a row that has `id`, `category`, `attributes`, `present`, `active`, `change` and `photo_hash`.
    pub(super) fn read(row: &AnyRow) -> Result<Self> {
        Ok(Self {
            id: ItemId::new(row.try_get::<String, _>("id")?).map_err(damaged)?,
            category: Category::new(row.try_get::<String, _>("category")?).map_err(damaged)?,
            attributes: serde_json::from_str(row.try_get("attributes")?)?,
            present: row.try_get::<i64, _>("present")? != 0,
            photo: PhotoHash(row.try_get("photo_hash")?),
            active: row.try_get::<i64, _>("active")? != 0,
            change: row.try_get("change")?,
        })
    }
}

impl Catalog {
    pub async fn item(&self, id: &ItemId) -> Result<Option<ItemRecord>> {
        let select = concat!("SELECT *, ", item_state!(), " AS state FROM items WHERE id = $1 AND present = 1");
        sqlx::query(select)
            .bind(id.as_str())
            .fetch_optional(&self.pool)
            .await?
            .as_ref()
            .map(ItemRecord::read)
            .transpose()
    }

    /// Those of the distinct `ids` that have features, in no particular order.
    pub async fn encoded_items(&self, ids: &[&ItemId]) -> Result<Vec<EncodedItem>> {
        let select = "SELECT id, category, attributes, present, active, change, photo_hash FROM items
                      WHERE id IN ({}) AND photo_hash IS NOT NULL";
        let ids: Vec<&str> = ids.iter().map(|id| id.as_str()).collect();
        self.dialect
            .for_keys(&mut *self.pool.acquire().await?, select, &ids)
            .await?
            .iter()
            .map(EncodedItem::read)
            .collect()
    }

    /// Every item that has features, deleted ones too, in order of id.
    pub async fn encoded_summaries(&self) -> Result<Vec<ItemSummary>> {
        let select =
            sqlx::query_as("SELECT id, category, attributes FROM items WHERE photo_hash IS NOT NULL ORDER BY id");
        let mut rows = select.fetch(&self.pool);
        let mut summaries = Vec::new();
        while let Some(row) = rows.try_next().await? {
            let (id, category, attributes): (String, String, String) = row;
            let id = ItemId::new(id).map_err(damaged)?;
            let category = Category::new(category).map_err(damaged)?;
            summaries.push(ItemSummary { id, category, traits: Traits::of(&serde_json::from_str(&attributes)?) });
        }
        Ok(summaries)
    }
}
