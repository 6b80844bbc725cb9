//! A whole row of `items`, for the writers that read it, change it and put it back.

use std::collections::{BTreeMap, BTreeSet};

use sqlx::Row;
use sqlx::any::AnyRow;

use super::Write;
use crate::fault::Result;
use crate::photo::Cause;

#[derive(Clone, Debug, PartialEq)]
pub struct ItemRow {
    pub id: String,
    pub history: String,
    pub change: i64,
    pub present: bool,
    pub active: bool,
    pub category: Option<String>,
    pub attributes: String,
    pub photo: Option<String>,
    pub photo_host: String,
    pub photo_hash: Option<String>,
    pub attempt: PhotoAttempt,
    pub received: i64,
}

/// Where the work on an item's photo stands. The default means that there is none to do.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PhotoAttempt {
    pub due: Option<i64>,
    pub holder: Option<String>,
    pub count: i64,
    pub cause: Option<String>,
    pub reason: Option<String>,
}

impl PhotoAttempt {
    pub fn has_failed(&self) -> bool {
        self.cause.as_ref().is_some_and(|cause| cause != Cause::Unavailable.name())
    }
}

impl ItemRow {
    pub fn blank(id: &str) -> Self {
        Self {
            id: id.to_owned(),
            history: "{}".to_owned(),
            change: 0,
            present: false,
            active: false,
            category: None,
            attributes: "{}".to_owned(),
            photo: None,
            photo_host: String::new(),
            photo_hash: None,
            attempt: PhotoAttempt::default(),
            received: 0,
        }
    }

    pub fn read(row: &AnyRow) -> Result<Self> {
        Ok(Self {
            id: row.try_get("id")?,
            history: row.try_get("history")?,
            change: row.try_get("change")?,
            present: row.try_get::<i64, _>("present")? != 0,
            active: row.try_get::<i64, _>("active")? != 0,
            category: row.try_get("category")?,
            attributes: row.try_get("attributes")?,
            photo: row.try_get("photo")?,
            photo_host: row.try_get("photo_host")?,
            photo_hash: row.try_get("photo_hash")?,
            received: row.try_get("received")?,
            attempt: PhotoAttempt {
                due: row.try_get("photo_due")?,
                holder: row.try_get("photo_holder")?,
                count: row.try_get("photo_attempts")?,
                cause: row.try_get("photo_cause")?,
                reason: row.try_get("photo_reason")?,
            },
        })
    }

    fn photo_columns(&self) -> impl PartialEq {
        (&self.photo, &self.photo_host, &self.photo_hash, &self.attempt)
    }

    /// All that the item's point is made from, if it has one.
    pub fn indexed_fields(&self) -> Option<(&str, &str, &str)> {
        let point = (self.category.as_deref()?, self.attributes.as_str(), self.photo_hash.as_deref()?);
        (self.present && self.active).then_some(point)
    }
}

macro_rules! save {
    ($also:literal) => {
        concat!(
            "INSERT INTO items (id, history, change, present, active, category, attributes, photo, photo_host, photo_hash,
                 photo_due, photo_holder, photo_attempts, photo_cause, photo_reason, received)
             VALUES {}
             ON CONFLICT (id) DO UPDATE SET history = excluded.history, change = excluded.change,
                 present = excluded.present, active = excluded.active, category = excluded.category,
                 attributes = excluded.attributes, received = excluded.received",
            $also
        )
    };
}

/// SQLite rewrites the indexes of every column that is set, changed or not.
const SAVE_WITHOUT_PHOTO: &str = save!("");
const SAVE: &str = save!(
    ", photo = excluded.photo, photo_host = excluded.photo_host, photo_hash = excluded.photo_hash,
    photo_due = excluded.photo_due, photo_holder = excluded.photo_holder, photo_attempts = excluded.photo_attempts,
    photo_cause = excluded.photo_cause, photo_reason = excluded.photo_reason"
);

impl Write<'_> {
    pub(super) async fn item_rows(&mut self, ids: &[&str]) -> Result<BTreeMap<String, ItemRow>> {
        let rows = self.catalog.dialect.for_keys(&mut self.db, "SELECT * FROM items WHERE id IN ({})", ids).await?;
        rows.iter().map(|row| ItemRow::read(row).map(|row| (row.id.clone(), row))).collect()
    }

    /// Saves the rows that changed, numbers those whose point did, and drops the photos they let go of.
    pub(super) async fn save_items(&mut self, edits: Vec<(ItemRow, ItemRow)>) -> Result<()> {
        let mut with_same_photo = Vec::new();
        let mut with_new_photo = Vec::new();
        let mut released = Vec::new();
        let mut categories = BTreeSet::new();
        for (before, mut after) in edits.into_iter().filter(|(before, after)| before != after) {
            if before.indexed_fields() != after.indexed_fields() {
                after.change = self.next_change();
            }
            if before.category != after.category || (after.present && !before.present) {
                self.changes_training_data |= after.photo_hash.is_some();
                categories.extend(after.category.clone());
            }
            let has_new_photo = before.photo_columns() != after.photo_columns();
            if before.photo_hash != after.photo_hash {
                self.changes_training_data = true;
                released.extend(before.photo_hash);
            }
            if has_new_photo { with_new_photo.push(after) } else { with_same_photo.push(after) }
        }
        let dialect = self.catalog.dialect;
        for (save, rows) in [(SAVE_WITHOUT_PHOTO, &with_same_photo), (SAVE, &with_new_photo)] {
            let saving = dialect.for_rows(&mut self.db, save, (rows, 16), |query, row| {
                let query = query.bind(&row.id).bind(&row.history).bind(row.change);
                let query = query.bind(i64::from(row.present)).bind(i64::from(row.active));
                let query = query.bind(&row.category).bind(&row.attributes);
                let query = query.bind(&row.photo).bind(&row.photo_host).bind(&row.photo_hash);
                let PhotoAttempt { due, holder, count, cause, reason } = &row.attempt;
                query.bind(due).bind(holder).bind(count).bind(cause).bind(reason).bind(row.received)
            });
            saving.await?;
        }
        let list_categories = "INSERT INTO categories (name) VALUES {} ON CONFLICT DO NOTHING";
        dialect
            .for_rows(&mut self.db, list_categories, (&Vec::from_iter(categories), 1), |query, name| query.bind(name))
            .await?;

        let released: Vec<&str> = released.iter().map(String::as_str).collect();
        let collation = dialect.default_collation();
        for table in ["features", "photos"] {
            let unused = format!(
                "DELETE FROM {table} WHERE hash IN ({{}})
                 AND NOT EXISTS (SELECT 1 FROM items WHERE photo_hash = hash {collation})"
            );
            dialect.for_keys(&mut self.db, &unused, &released).await?;
        }
        Ok(())
    }
}
