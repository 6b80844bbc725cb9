//! A whole row of `items`, for the writers that read it, change it and put it back.

use std::collections::{BTreeMap, BTreeSet};

use goeswith_events::{CategorySource, Kind};
use sqlx::Row;
use sqlx::any::AnyRow;

use super::Write;
use super::classification::{Due, read_kind, read_source, source_name};
use super::lookups::AttributeChange;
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
    pub category_source: CategorySource,
    pub kind: Option<Kind>,
    pub description: Option<String>,
    pub classification_due: Due,
    pub title_hash: Option<String>,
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
            category_source: CategorySource::Given,
            kind: None,
            description: None,
            classification_due: Due::No,
            title_hash: None,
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
            category_source: read_source(row)?,
            kind: read_kind(row)?,
            description: row.try_get("description")?,
            classification_due: Due::read(row)?,
            title_hash: row.try_get("title_hash")?,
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

    /// Those that a patch of stock or price leaves alone.
    fn seldom_changed(&self) -> impl PartialEq {
        let classification =
            (self.category_source, self.kind, &self.description, self.classification_due, &self.title_hash);
        (&self.photo, &self.photo_host, &self.photo_hash, &self.attempt, classification)
    }

    /// All that the item's point is made from, if it has one.
    pub fn indexed_fields(&self) -> Option<(&str, Option<Kind>, &str, &str)> {
        let point = (self.category.as_deref()?, self.kind, self.attributes.as_str(), self.photo_hash.as_deref()?);
        (self.present && self.active && self.classification_due != Due::First).then_some(point)
    }
}

macro_rules! save {
    ($also:literal) => {
        concat!(
            "INSERT INTO items (id, history, change, present, active, category, attributes, photo, photo_host, photo_hash,
                 photo_due, photo_holder, photo_attempts, photo_cause, photo_reason, received, category_source, kind,
                 description, classification_due, title_hash)
             VALUES {}
             ON CONFLICT (id) DO UPDATE SET history = excluded.history, change = excluded.change,
                 present = excluded.present, active = excluded.active, category = excluded.category,
                 attributes = excluded.attributes, received = excluded.received",
            $also
        )
    };
}

/// SQLite rewrites the indexes of every column that is set, changed or not.
const SAVE_OFTEN_CHANGED: &str = save!("");
const SAVE: &str = save!(
    ", photo = excluded.photo, photo_host = excluded.photo_host, photo_hash = excluded.photo_hash,
    photo_due = excluded.photo_due, photo_holder = excluded.photo_holder, photo_attempts = excluded.photo_attempts,
    photo_cause = excluded.photo_cause, photo_reason = excluded.photo_reason,
    category_source = excluded.category_source, kind = excluded.kind, description = excluded.description,
    classification_due = excluded.classification_due, title_hash = excluded.title_hash"
);

impl Write<'_> {
    pub(super) async fn item_rows(&mut self, ids: &[&str]) -> Result<BTreeMap<String, ItemRow>> {
        let rows = self.catalog.dialect.for_keys(&mut self.db, "SELECT * FROM items WHERE id IN ({})", ids).await?;
        rows.iter().map(|row| ItemRow::read(row).map(|row| (row.id.clone(), row))).collect()
    }

    /// Saves the rows that changed, numbers those whose point did, and drops the photos they let go of.
    pub(super) async fn save_items(&mut self, edits: Vec<(ItemRow, ItemRow)>) -> Result<()> {
        let changes = edits.iter().map(|(before, after)| AttributeChange {
            item: &after.id,
            before: if before.present { &before.attributes } else { "{}" },
            after: if after.present { &after.attributes } else { "{}" },
        });
        self.update_lookups(changes.collect()).await?;
        let mut slightly_changed = Vec::new();
        let mut much_changed = Vec::new();
        let mut released = Vec::new();
        let mut released_titles = Vec::new();
        let mut categories = BTreeSet::new();
        for (before, mut after) in edits.into_iter().filter(|(before, after)| before != after) {
            after.classification_due = Due::after_change(&before, &after);
            if before.indexed_fields() != after.indexed_fields() {
                after.change = self.next_change();
            }
            if before.category != after.category || (after.present && !before.present) {
                self.changes_training_data |= after.photo_hash.is_some();
                categories.extend(after.category.clone());
            }
            // What the shop offers, by kind, goes by this version too.
            self.changes_training_data |=
                before.kind != after.kind || before.indexed_fields().is_some() != after.indexed_fields().is_some();
            let is_much_changed = before.seldom_changed() != after.seldom_changed();
            if before.photo_hash != after.photo_hash {
                self.changes_training_data = true;
                released.extend(before.photo_hash);
            }
            if before.title_hash != after.title_hash {
                released_titles.extend(before.title_hash);
            }
            if is_much_changed { much_changed.push(after) } else { slightly_changed.push(after) }
        }
        let dialect = self.catalog.dialect;
        for (save, rows) in [(SAVE_OFTEN_CHANGED, &slightly_changed), (SAVE, &much_changed)] {
            let saving = dialect.for_rows(&mut self.db, save, (rows, 21), |query, row| {
                let query = query.bind(&row.id).bind(&row.history).bind(row.change);
                let query = query.bind(i64::from(row.present)).bind(i64::from(row.active));
                let query = query.bind(&row.category).bind(&row.attributes);
                let query = query.bind(&row.photo).bind(&row.photo_host).bind(&row.photo_hash);
                let PhotoAttempt { due, holder, count, cause, reason } = &row.attempt;
                let query = query.bind(due).bind(holder).bind(count).bind(cause).bind(reason).bind(row.received);
                let query = query.bind(source_name(row.category_source)).bind(row.kind.map(Kind::name));
                query.bind(&row.description).bind(row.classification_due as i64).bind(&row.title_hash)
            });
            saving.await?;
        }
        let list_categories = "INSERT INTO categories (name) VALUES {} ON CONFLICT DO NOTHING";
        dialect
            .for_rows(&mut self.db, list_categories, (&Vec::from_iter(categories), 1), |query, name| query.bind(name))
            .await?;

        let collation = dialect.default_collation();
        let deletions = [
            ("features", "photo_hash", &released),
            ("photos", "photo_hash", &released),
            ("features", "title_hash", &released_titles),
        ];
        for (table, column, hashes) in deletions {
            let unused = format!(
                "DELETE FROM {table} WHERE hash IN ({{}})
                 AND NOT EXISTS (SELECT 1 FROM items WHERE {column} = hash {collation})"
            );
            dialect.for_keys(&mut self.db, &unused, &Vec::from_iter(hashes.iter().map(String::as_str))).await?;
        }
        Ok(())
    }
}
