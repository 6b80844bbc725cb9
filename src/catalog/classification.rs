//! Each item's kind and guessed category, and the queue of the items that wait for them.

use std::collections::HashMap;

use goeswith_events::{Attributes, Category, CategorySource, Item, ItemHistory, ItemId, Kind, description};
use sqlx::Row;
use sqlx::any::AnyRow;

use super::item_row::ItemRow;
use super::{Catalog, damaged, title_hash};
use crate::fault::Result;
use crate::photo::PhotoHash;

/// Categories are guessed again each time the labelled items have doubled, up to this many.
const ENOUGH_LABELLED: i64 = 2000;

/// Why an item waits to be classified, the most urgent first. SQL goes by these numbers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Due {
    No = 0,
    /// It is not indexed until then.
    First = 1,
    Changed = 2,
    /// The classifier or its examples have changed.
    Refresh = 3,
}

impl Due {
    pub fn read(row: &AnyRow) -> Result<Self> {
        let number: i64 = row.try_get("classification_due")?;
        Ok([Self::First, Self::Changed, Self::Refresh]
            .into_iter()
            .find(|&due| due as i64 == number)
            .unwrap_or(Self::No))
    }

    pub fn after_change(before: &ItemRow, after: &ItemRow) -> Self {
        // A row from before there were descriptions is due already, or is being classified.
        let is_described_anew = before.description.is_some() && before.description != after.description;
        if after.photo_hash.is_none() {
            Self::No
        } else if before.photo_hash.is_none() || after.classification_due == Self::First {
            Self::First
        } else if before.photo_hash != after.photo_hash || is_described_anew {
            Self::Changed
        } else {
            after.classification_due
        }
    }
}

pub(super) fn source_name(source: CategorySource) -> &'static str {
    match source {
        CategorySource::Given => "given",
        CategorySource::Rule => "rule",
        CategorySource::Title => "title",
        CategorySource::Photo => "photo",
    }
}

pub(super) fn read_source(row: &AnyRow) -> Result<CategorySource> {
    Ok(serde_json::from_value(row.try_get::<String, _>("category_source")?.into())?)
}

pub(super) fn read_kind(row: &AnyRow) -> Result<Option<Kind>> {
    Ok(row.try_get::<Option<String>, _>("kind")?.as_deref().and_then(Kind::named))
}

fn digest(item: &Item) -> String {
    let said =
        (&item.category, item.kind, description::title(&item.attributes), description::product_type(&item.attributes));
    blake3::hash(serde_json::json!(said).to_string().as_bytes()).to_hex()[..16].to_owned()
}

impl ItemRow {
    /// Takes what the shop says that the item is. An earlier guess stands until the classifier makes another.
    pub(super) fn describe(&mut self, item: &Item) {
        let has_guess = self.category_source.is_guess() && self.category.is_some();
        match &item.category {
            Some((_, source)) if source.is_guess() && has_guess => {}
            Some((category, source)) => {
                self.category = Some(category.to_string());
                self.category_source = *source;
            }
            None => {}
        }
        self.kind = item.kind.or(self.kind);
        self.description = Some(digest(item));
        self.title_hash = description::title(&item.attributes).map(|title| title_hash(title).0);
    }
}

/// An item that waits to be classified.
pub struct Unclassified {
    pub id: ItemId,
    /// These two only if the shop gave them.
    pub category: Option<Category>,
    pub kind: Option<Kind>,
    /// What a feed guessed from the title or the tags.
    pub first_guess: Option<Category>,
    pub attributes: Attributes,
    pub photo: PhotoHash,
    description: String,
}

pub struct Classified {
    pub item: Unclassified,
    pub kind: Option<Kind>,
    pub guess: Option<(Category, CategorySource)>,
}

/// What is known of the item. The history of a deleted one may have lost a patch that its row still has.
fn last_known(row: &ItemRow) -> Result<Option<Item>> {
    let Some(mut item) = serde_json::from_str::<ItemHistory>(&row.history)?.last_known() else { return Ok(None) };
    if !row.present && !row.category_source.is_guess() {
        item.category =
            row.category.clone().and_then(|name| Category::new(name).ok()).map(|name| (name, row.category_source));
    }
    item.attributes = serde_json::from_str(&row.attributes)?;
    Ok(Some(item))
}

impl Catalog {
    /// Up to `limit` items, the most urgent first. Those that are only to be refreshed come only `with_refresh`.
    pub async fn unclassified(&self, limit: usize, with_refresh: bool) -> Result<Vec<Unclassified>> {
        let select = "SELECT * FROM items WHERE classification_due > 0 AND classification_due <= $1
                      ORDER BY classification_due LIMIT $2";
        let least_urgent = if with_refresh { Due::Refresh } else { Due::Changed };
        let mut waiting = Vec::new();
        for row in sqlx::query(select).bind(least_urgent as i64).bind(limit as i64).fetch_all(&self.pool).await? {
            let row = ItemRow::read(&row)?;
            let item = last_known(&row)?.ok_or_else(|| damaged("an encoded item has no upsert"))?;
            let category = |is_guess| {
                item.category.clone().filter(|(_, source)| source.is_guess() == is_guess).map(|(name, _)| name)
            };
            waiting.push(Unclassified {
                id: ItemId::new(row.id).map_err(damaged)?,
                category: category(false),
                kind: item.kind,
                first_guess: category(true),
                photo: PhotoHash(row.photo_hash.unwrap_or_default()),
                description: digest(&item),
                attributes: item.attributes,
            });
        }
        Ok(waiting)
    }

    /// A result counts only if its item still has that photo and description.
    pub async fn finish_classification(&self, results: &[Classified]) -> Result<()> {
        let mut write = self.write().await?;
        let mut rows = write.item_rows(&Vec::from_iter(results.iter().map(|result| result.item.id.as_str()))).await?;
        let mut edits = Vec::new();
        for Classified { item, kind, guess } in results {
            let Some(before) = rows.remove(item.id.as_str()) else { continue };
            let Some(now) = last_known(&before)? else { continue };
            if before.photo_hash.as_ref() != Some(&item.photo.0) || digest(&now) != item.description {
                continue;
            }
            let title_hash = description::title(&now.attributes).map(|title| title_hash(title).0);
            let description = before.description.clone().or_else(|| Some(item.description.clone()));
            let mut after =
                ItemRow { kind: *kind, classification_due: Due::No, title_hash, description, ..before.clone() };
            if let Some((category, source)) = guess {
                after.category = Some(category.to_string());
                after.category_source = *source;
            }
            edits.push((before, after));
        }
        write.save_items(edits).await?;
        write.commit().await
    }

    /// Queues every encoded item, unless the `classifier` of this name told their kinds.
    pub async fn use_classifier(&self, classifier: &str) -> Result<()> {
        let mut write = self.write().await?;
        let record = sqlx::query("UPDATE meta SET classifier = $1 WHERE classifier IS NULL OR classifier <> $1");
        if record.bind(classifier).execute(&mut *write.db).await?.rows_affected() > 0 {
            let queue =
                "UPDATE items SET classification_due = $1 WHERE photo_hash IS NOT NULL AND classification_due = 0";
            sqlx::query(queue).bind(Due::Refresh as i64).execute(&mut *write.db).await?;
        }
        write.commit().await
    }

    /// Queues the items whose categories are guesses, if the shop has labelled twice as many since they were made.
    pub async fn guess_again_if_due(&self) -> Result<()> {
        let earlier: i64 = sqlx::query_scalar("SELECT labelled_items FROM meta").fetch_one(&self.pool).await?;
        if earlier >= ENOUGH_LABELLED {
            return Ok(());
        }
        let count = "SELECT COUNT(*) FROM (SELECT 1 FROM items WHERE category_source IN ('given', 'rule')
                     AND photo_hash IS NOT NULL AND active = 1 LIMIT $1) AS labelled";
        let labelled: i64 = sqlx::query_scalar(count).bind(ENOUGH_LABELLED).fetch_one(&self.pool).await?;
        if labelled < (2 * earlier).clamp(1, ENOUGH_LABELLED) {
            return Ok(());
        }
        let mut write = self.write().await?;
        sqlx::query("UPDATE meta SET labelled_items = $1").bind(labelled).execute(&mut *write.db).await?;
        let queue = "UPDATE items SET classification_due = $1
                     WHERE category_source IN ('title', 'photo') AND photo_hash IS NOT NULL AND classification_due = 0";
        sqlx::query(queue).bind(Due::Refresh as i64).execute(&mut *write.db).await?;
        write.commit().await
    }

    /// Whether the `classifier` of this name has told the kind of every encoded item.
    pub async fn is_classified_by(&self, classifier: &str) -> Result<bool> {
        let select = "SELECT singleton FROM meta WHERE classifier = $1
                      AND NOT EXISTS (SELECT 1 FROM items WHERE classification_due > 0)";
        Ok(sqlx::query(select).bind(classifier).fetch_optional(&self.pool).await?.is_some())
    }

    /// How many items of each category and kind are on offer.
    pub async fn stock_by_kind(&self) -> Result<Vec<(Category, Option<Kind>, usize)>> {
        let select = "SELECT category, kind, COUNT(*) AS items FROM items
                      WHERE active = 1 AND photo_hash IS NOT NULL AND classification_due <> 1 GROUP BY category, kind";
        let read = |row: &AnyRow| Ok((read_category(row)?, read_kind(row)?, row.try_get::<i64, _>("items")? as usize));
        sqlx::query(select).fetch_all(&self.pool).await?.iter().map(read).collect()
    }

    /// The category and kind of each of these items that has a category.
    pub async fn kinds_of(&self, ids: &[&str]) -> Result<HashMap<String, (Category, Option<Kind>)>> {
        let select = "SELECT id, category, kind FROM items WHERE id IN ({}) AND category IS NOT NULL";
        let rows = self.dialect.for_keys(&mut *self.pool.acquire().await?, select, ids).await?;
        rows.iter().map(|row| Ok((row.try_get("id")?, (read_category(row)?, read_kind(row)?)))).collect()
    }
}

fn read_category(row: &AnyRow) -> Result<Category> {
    Category::new(row.try_get::<String, _>("category")?).map_err(damaged)
}
