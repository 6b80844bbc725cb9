//! The stream of changes that each model's index follows, and how far each has come.

use futures::TryStreamExt;
use goeswith_events::{Attributes, Category, ItemId, Kind, ModelNumber};
use sqlx::Row;
use sqlx::any::AnyRow;

use super::classification::read_kind;
use super::{Catalog, Lease, damaged, timestamp};
use crate::fault::Result;
use crate::photo::PhotoHash;

/// An item's current state, under the number of its latest change.
#[derive(Clone, Debug)]
pub struct Change {
    pub number: i64,
    pub id: ItemId,
    /// When its latest event was stored.
    pub received: jiff::Timestamp,
    /// `None` if the item has no place in an index: it is deleted or inactive, or has no encoded photo.
    pub item: Option<IndexedItem>,
}

/// What an item's point is made from.
#[derive(Clone, Debug)]
pub struct IndexedItem {
    pub category: Category,
    pub kind: Option<Kind>,
    pub photo: PhotoHash,
    pub attributes: Attributes,
}

/// How far one model's index has come, in change numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct IndexProgress {
    /// No later change has been sent to the index.
    pub claimed: i64,
    /// Every change up to this one is durable in the index.
    pub reached: i64,
    /// The index may answer queries once it has reached this change.
    pub ready_at: i64,
}

impl IndexProgress {
    pub fn is_ready(&self) -> bool {
        self.reached >= self.ready_at
    }

    /// Whether an index whose newest change is `newest` is the one described. One that is behind has
    /// lost points; one that is ahead was built from a catalog that has since been restored.
    pub fn describes(&self, newest: i64) -> bool {
        (self.reached..=self.claimed).contains(&newest)
    }
}

const CHANGES: &str = "
    SELECT change, received, id, category, kind, attributes,
           CASE WHEN present = 1 AND active = 1 AND classification_due <> 1 THEN photo_hash END AS photo
    FROM items WHERE change > 0 AND change > $1 ORDER BY change LIMIT $2";

impl Change {
    fn read(row: &AnyRow) -> Result<Self> {
        let mut item = None;
        if let Some(photo) = row.try_get::<Option<String>, _>("photo")?
            && let Some(category) = row.try_get::<Option<String>, _>("category")?
        {
            item = Some(IndexedItem {
                category: Category::new(category).map_err(damaged)?,
                kind: read_kind(row)?,
                photo: PhotoHash(photo),
                attributes: serde_json::from_str(row.try_get("attributes")?)?,
            });
        }
        Ok(Self {
            number: row.try_get("change")?,
            received: timestamp(row.try_get("received")?)?,
            id: ItemId::new(row.try_get::<String, _>("id")?).map_err(damaged)?,
            item,
        })
    }
}

impl Catalog {
    /// Up to `limit` changes after number `after`, in order. An item appears only under its latest.
    pub async fn changes(&self, after: i64, limit: usize) -> Result<Vec<Change>> {
        self.changes_within(after, limit, usize::MAX).await
    }

    /// As [`Catalog::changes`], but stops early once the items' attributes add up to `max_bytes`.
    pub async fn changes_within(&self, after: i64, limit: usize, max_bytes: usize) -> Result<Vec<Change>> {
        let mut rows = sqlx::query(CHANGES).bind(after).bind(limit as i64).fetch(&self.pool);
        let mut changes = Vec::new();
        let mut bytes = 0;
        while bytes < max_bytes
            && let Some(row) = rows.try_next().await?
        {
            bytes += row.try_get::<&str, _>("attributes")?.len();
            changes.push(Change::read(&row)?);
        }
        Ok(changes)
    }

    /// How many items' latest change has a number up to `last`.
    pub async fn items_changed_up_to(&self, last: i64) -> Result<u64> {
        let count = sqlx::query_scalar::<_, i64>("SELECT COUNT(*) FROM items WHERE change > 0 AND change <= $1");
        Ok(count.bind(last).fetch_one(&self.pool).await? as u64)
    }

    pub async fn index_progress(&self, model: ModelNumber) -> Result<Option<IndexProgress>> {
        let select = sqlx::query_as("SELECT claimed, reached, ready_at FROM indexes WHERE model = $1").bind(model.0);
        let row = select.fetch_optional(&self.pool).await?;
        Ok(row.map(|(claimed, reached, ready_at)| IndexProgress { claimed, reached, ready_at }))
    }

    /// Takes `model`'s index out of service, before it is emptied.
    pub async fn forget_index(&self, lease: &Lease, model: ModelNumber) -> Result<()> {
        let mut write = self.write_under(lease).await?;
        sqlx::query("DELETE FROM indexes WHERE model = $1").bind(model.0).execute(&mut *write.db).await?;
        write.commit().await
    }

    /// Takes every index out of service but those of the live, previous, next, previewed and tested models.
    /// Returns the models that still have one.
    pub async fn forget_unused_indexes(&self, lease: &Lease) -> Result<Vec<ModelNumber>> {
        let mut write = self.write_under(lease).await?;
        let forget = "DELETE FROM indexes WHERE NOT EXISTS
                      (SELECT 1 FROM meta WHERE model IN (live_model, previous_model, next_model, preview_model, tested_model))";
        sqlx::query(forget).execute(&mut *write.db).await?;
        let kept = sqlx::query_scalar("SELECT model FROM indexes").fetch_all(&mut *write.db).await?;
        write.commit().await?;
        Ok(kept.into_iter().map(ModelNumber).collect())
    }

    /// Records that `model` has an empty index, which is ready once it holds every change so far.
    pub async fn start_index(&self, lease: &Lease, model: ModelNumber) -> Result<IndexProgress> {
        let mut write = self.write_under(lease).await?;
        let progress = IndexProgress { claimed: 0, reached: 0, ready_at: write.change };
        let insert = "INSERT INTO indexes (model, claimed, reached, ready_at, last_erased_purge)
                      SELECT $1, 0, 0, $2, last_purge FROM meta";
        sqlx::query(insert).bind(model.0).bind(progress.ready_at).execute(&mut *write.db).await?;
        write.commit().await?;
        Ok(progress)
    }

    /// Records how far `model`'s index has come. It fails if the lease has been lost.
    pub async fn advance_index(&self, lease: &Lease, model: ModelNumber, progress: IndexProgress) -> Result<()> {
        let mut write = self.write_under(lease).await?;
        let update = sqlx::query("UPDATE indexes SET claimed = $1, reached = $2 WHERE model = $3");
        update.bind(progress.claimed).bind(progress.reached).bind(model.0).execute(&mut *write.db).await?;
        write.commit().await
    }

    /// The change number of the last purge whose bytes are gone from the files of `model`'s index.
    pub async fn last_erased_purge(&self, model: ModelNumber) -> Result<i64> {
        let select = sqlx::query_scalar("SELECT last_erased_purge FROM indexes WHERE model = $1").bind(model.0);
        Ok(select.fetch_optional(&self.pool).await?.unwrap_or(0))
    }

    pub async fn record_erased_purge(&self, lease: &Lease, model: ModelNumber, purge: i64) -> Result<()> {
        let mut write = self.write_under(lease).await?;
        let update = sqlx::query("UPDATE indexes SET last_erased_purge = $1 WHERE model = $2");
        update.bind(purge).bind(model.0).execute(&mut *write.db).await?;
        write.commit().await
    }
}
