//! The stream of changes that each model's index follows, and how far each has come.

use futures::TryStreamExt;
use sqlx::Row;
use sqlx::any::AnyRow;

use super::{Catalog, EncodedItem, Lease, ModelNumber, corrupt, timestamp};
use crate::event::{Attributes, Category, ItemId};
use crate::fault::Result;
use crate::photo::PhotoHash;

/// The current state of an item whose point has changed.
#[derive(Clone, Debug)]
pub struct Change {
    pub number: i64,
    pub id: ItemId,
    /// When its latest event was stored.
    pub received: jiff::Timestamp,
    /// `None` if the item has no place in the index.
    pub item: Option<EncodedItem>,
}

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

/// A change without its item's features.
pub struct Outline {
    pub number: i64,
    pub id: ItemId,
    pub received: jiff::Timestamp,
    pub item: Option<(Category, PhotoHash, Attributes)>,
}

macro_rules! changes_where {
    ($condition:literal) => {
        concat!(
            "SELECT change, received, id, category, attributes, present, photo_hash, data FROM items
             LEFT JOIN features ON hash = photo_hash AND extractor = 0 AND present = 1 AND active = 1 WHERE ",
            $condition
        )
    };
}

const OUTLINES: &str = "
    SELECT change, received, id, category, attributes, CASE WHEN present = 1 AND active = 1 THEN photo_hash END
    FROM items WHERE change > 0 AND change > $1 ORDER BY change LIMIT $2";
const OUTLINE_BYTES: usize = 8 << 20;

impl Change {
    fn read(row: &AnyRow) -> Result<Self> {
        Ok(Self {
            number: row.try_get("change")?,
            received: timestamp(row.try_get("received")?)?,
            id: ItemId::new(row.try_get::<String, _>("id")?).map_err(corrupt)?,
            item: row.try_get::<Option<&[u8]>, _>("data")?.map(|_| EncodedItem::read(row)).transpose()?,
        })
    }
}

impl Catalog {
    /// Up to `limit` changes after number `after`, in order. An item appears only under its latest.
    pub async fn changes(&self, after: i64, limit: usize) -> Result<Vec<Change>> {
        let select = sqlx::query(changes_where!("change > 0 AND change > $1 ORDER BY change LIMIT $2"));
        select.bind(after).bind(limit as i64).fetch_all(&self.pool).await?.iter().map(Change::read).collect()
    }

    /// The same, in outline, and fewer if their attributes are large.
    pub async fn outlines(&self, after: i64, limit: usize) -> Result<Vec<Outline>> {
        let mut rows = sqlx::query_as(OUTLINES).bind(after).bind(limit as i64).fetch(&self.pool);
        let (mut outlines, mut bytes) = (Vec::new(), 0);
        while bytes < OUTLINE_BYTES
            && let Some(row) = rows.try_next().await?
        {
            let (number, received, id, category, attributes, photo): (
                _,
                _,
                String,
                Option<String>,
                String,
                Option<String>,
            ) = row;
            bytes += attributes.len();
            let item = |(category, photo)| -> Result<_> {
                Ok((Category::new(category).map_err(corrupt)?, PhotoHash(photo), serde_json::from_str(&attributes)?))
            };
            let (id, item) = (ItemId::new(id).map_err(corrupt)?, category.zip(photo).map(item).transpose()?);
            outlines.push(Outline { number, id, received: timestamp(received)?, item });
        }
        Ok(outlines)
    }

    /// The `outlines` in full and in order, but for those whose item has changed again.
    pub async fn fill_in(&self, outlines: &[&Outline]) -> Result<Vec<Change>> {
        let ids = Vec::from_iter(outlines.iter().map(|outline| outline.id.as_str()));
        let rows = self.dialect.for_keys(&mut *self.pool.acquire().await?, changes_where!("id IN ({})"), &ids).await?;
        let mut changes = rows.iter().map(Change::read).collect::<Result<Vec<_>>>()?;
        changes.retain(|change| outlines.binary_search_by_key(&change.number, |outline| outline.number).is_ok());
        changes.sort_by_key(|change| change.number);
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

    /// Takes the index of every model outside the lineup out of service, and returns the rest.
    pub async fn forget_unused_indexes(&self, lease: &Lease) -> Result<Vec<ModelNumber>> {
        let mut write = self.write_under(lease).await?;
        let forget = "DELETE FROM indexes WHERE NOT EXISTS
                      (SELECT 1 FROM meta WHERE model IN (live_model, previous_model, next_model, preview_model))";
        sqlx::query(forget).execute(&mut *write.db).await?;
        let kept = sqlx::query_scalar("SELECT model FROM indexes").fetch_all(&mut *write.db).await?;
        write.commit().await.map(|()| kept.into_iter().map(ModelNumber).collect())
    }

    /// Records that `model` has an empty index, which is ready once it holds every change so far.
    pub async fn start_index(&self, lease: &Lease, model: ModelNumber) -> Result<IndexProgress> {
        let mut write = self.write_under(lease).await?;
        let progress = IndexProgress { claimed: 0, reached: 0, ready_at: write.change };
        let insert = "INSERT INTO indexes (model, claimed, reached, ready_at, last_erased_purge)
                      SELECT $1, 0, 0, $2, last_purge FROM meta";
        sqlx::query(insert).bind(model.0).bind(progress.ready_at).execute(&mut *write.db).await?;
        write.commit().await.map(|()| progress)
    }

    pub async fn advance_index(&self, lease: &Lease, model: ModelNumber, progress: IndexProgress) -> Result<()> {
        let mut write = self.write_under(lease).await?;
        let update = sqlx::query("UPDATE indexes SET claimed = $1, reached = $2 WHERE model = $3");
        update.bind(progress.claimed).bind(progress.reached).bind(model.0).execute(&mut *write.db).await?;
        write.commit().await
    }
}
