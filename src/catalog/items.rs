//! Reads items.

use futures::TryStreamExt;
use serde::Serialize;
use sqlx::Row;
use sqlx::any::AnyRow;
use utoipa::ToSchema;

use super::classification::{read_kind, read_source};
use super::item_row::ItemRow;
use super::{Catalog, damaged};
use crate::fault::Result;
use crate::photo::PhotoHash;
use goeswith_events::attributes::Traits;
use goeswith_events::{Attributes, Category, CategorySource, ItemId, ItemSummary, Kind, PhotoRef};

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
    /// `None` while it waits to be guessed.
    pub category: Option<(Category, CategorySource)>,
    pub kind: Option<Kind>,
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
    pub category_source: CategorySource,
    pub kind: Option<Kind>,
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
              WHEN photo_due IS NOT NULL OR classification_due IN (1, 2) THEN 'pending'
              WHEN change > COALESCE((SELECT reached FROM indexes JOIN meta ON model = live_model), 0) THEN 'pending'
              WHEN active = 0 THEN 'inactive'
              ELSE 'indexed' END"
    };
}
pub(super) use item_state;

macro_rules! encoded_columns {
    () => {
        "id, category, category_source, kind, attributes, present, active, change, photo_hash"
    };
}
pub(super) use encoded_columns;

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
            category: item
                .category
                .map(Category::new)
                .transpose()
                .map_err(damaged)?
                .map(|name| (name, item.category_source)),
            kind: item.kind,
            photo: serde_json::from_str(&item.photo.unwrap_or_default())?,
            active: item.active,
            attributes: serde_json::from_str(&item.attributes)?,
            state: ItemState::parse(row.try_get("state")?),
            reason: item.attempt.reason,
        })
    }
}

impl EncodedItem {
    /// From a row that has the [`encoded_columns`].
    pub(super) fn read(row: &AnyRow) -> Result<Self> {
        Ok(Self {
            id: ItemId::new(row.try_get::<String, _>("id")?).map_err(damaged)?,
            category: Category::new(row.try_get::<String, _>("category")?).map_err(damaged)?,
            category_source: read_source(row)?,
            kind: read_kind(row)?,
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

    /// Those of the distinct `ids` that exist, in no particular order.
    pub async fn items(&self, ids: &[&ItemId]) -> Result<Vec<ItemRecord>> {
        let select = concat!("SELECT *, ", item_state!(), " AS state FROM items WHERE id IN ({}) AND present = 1");
        let ids = Vec::from_iter(ids.iter().map(|id| id.as_str()));
        self.dialect
            .for_keys(&mut *self.pool.acquire().await?, select, &ids)
            .await?
            .iter()
            .map(ItemRecord::read)
            .collect()
    }

    /// Those of the distinct `ids` that have features, in no particular order.
    pub async fn encoded_items(&self, ids: &[&ItemId]) -> Result<Vec<EncodedItem>> {
        let select = concat!(
            "SELECT ",
            encoded_columns!(),
            " FROM items WHERE id IN ({}) AND photo_hash IS NOT NULL AND category IS NOT NULL"
        );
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
        let select = concat!(
            "SELECT ",
            encoded_columns!(),
            " FROM items WHERE photo_hash IS NOT NULL AND category IS NOT NULL ORDER BY id"
        );
        let mut rows = sqlx::query(select).fetch(&self.pool);
        let mut summaries = Vec::new();
        while let Some(row) = rows.try_next().await? {
            let EncodedItem { id, category, kind, attributes, active, .. } = EncodedItem::read(&row)?;
            summaries.push(ItemSummary { id, category, kind, traits: Traits::of(&attributes), is_offered: active });
        }
        Ok(summaries)
    }
}
