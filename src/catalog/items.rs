//! Reads items.

use futures::TryStreamExt;
use serde::Serialize;
use sqlx::Row;
use sqlx::any::AnyRow;
use utoipa::ToSchema;

use super::item_row::ItemRow;
use super::{Catalog, corrupt};
use crate::event::attributes::Traits;
use crate::event::{Attributes, Category, ItemId, PhotoRef};
use crate::fault::Result;
use crate::photo::PhotoHash;
use crate::vision::Features;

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

/// An item with features. One that is not `present` was deleted, and is good only for teaching.
#[derive(Clone, Debug)]
pub struct EncodedItem {
    pub id: ItemId,
    pub category: Category,
    pub attributes: Attributes,
    pub present: bool,
    pub photo: PhotoHash,
    pub features: Features,
    /// Filled in by [`super::Library::prepare`] for a model with its own extractor.
    pub tuned: Option<Features>,
}

#[derive(Clone, Debug)]
pub struct ItemSummary {
    pub id: ItemId,
    pub category: Category,
    pub traits: Traits,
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
            id: ItemId::new(item.id).map_err(corrupt)?,
            category: Category::new(item.category.unwrap_or_default()).map_err(corrupt)?,
            photo: serde_json::from_str(&item.photo.unwrap_or_default())?,
            active: item.active,
            attributes: serde_json::from_str(&item.attributes)?,
            state: ItemState::parse(row.try_get("state")?),
            reason: item.attempt.reason,
        })
    }
}

impl EncodedItem {
    /// From a row that has `id`, `category`, `attributes`, `present`, `photo_hash` and the features' `data`.
    pub(super) fn read(row: &AnyRow) -> Result<Self> {
        Ok(Self {
            id: ItemId::new(row.try_get::<String, _>("id")?).map_err(corrupt)?,
            category: Category::new(row.try_get::<String, _>("category")?).map_err(corrupt)?,
            attributes: serde_json::from_str(row.try_get("attributes")?)?,
            present: row.try_get::<i64, _>("present")? != 0,
            photo: PhotoHash(row.try_get("photo_hash")?),
            features: read_features(row)?,
            tuned: None,
        })
    }
}

pub(super) fn read_features(row: &AnyRow) -> Result<Features> {
    Features::from_bytes(row.try_get("data")?).ok_or_else(|| corrupt("features have the wrong size"))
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
        let select = "SELECT id, category, attributes, present, photo_hash, data FROM items
                      JOIN features ON hash = photo_hash AND extractor = 0 WHERE id IN ({})";
        let ids: Vec<&str> = ids.iter().map(|id| id.as_str()).collect();
        self.dialect
            .for_keys(&mut *self.pool.acquire().await?, select, &ids)
            .await?
            .iter()
            .map(EncodedItem::read)
            .collect()
    }

    pub async fn inactive_among(&self, ids: &[&ItemId]) -> Result<Vec<String>> {
        let ids = Vec::from_iter(ids.iter().map(|id| id.as_str()));
        let select = "SELECT id FROM items WHERE id IN ({}) AND active = 0";
        let rows = self.dialect.for_keys(&mut *self.pool.acquire().await?, select, &ids).await?;
        rows.iter().map(|row| Ok(row.try_get(0)?)).collect()
    }

    /// Every item that has features, deleted ones too, in order of id.
    pub async fn encoded_summaries(&self) -> Result<Vec<ItemSummary>> {
        let select =
            sqlx::query_as("SELECT id, category, attributes FROM items WHERE photo_hash IS NOT NULL ORDER BY id");
        let (mut rows, mut summaries) = (select.fetch(&self.pool), Vec::new());
        while let Some(row) = rows.try_next().await? {
            let (id, category, attributes): (String, String, String) = row;
            let (id, category) = (ItemId::new(id).map_err(corrupt)?, Category::new(category).map_err(corrupt)?);
            summaries.push(ItemSummary { id, category, traits: Traits::of(&serde_json::from_str(&attributes)?) });
        }
        Ok(summaries)
    }
}

impl<'a> From<&'a EncodedItem> for crate::model::Subject<'a> {
    fn from(item: &'a EncodedItem) -> Self {
        Self { id: &item.id, category: &item.category, features: &item.features, tuned: item.tuned.as_ref() }
    }
}
