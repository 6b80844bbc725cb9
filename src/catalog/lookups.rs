//! Two tables that follow from the items' attributes: their other names, and the fields that markets have.

use std::collections::{BTreeSet, HashMap};

use goeswith_events::attributes::{Traits, other_names};
use goeswith_events::{Attributes, ItemId, markets};
use sqlx::Row;

use super::{Catalog, MAX_BATCH, Write, damaged};
use crate::fault::Result;

/// An item that a name stands for.
#[derive(Clone)]
pub struct NamedItem {
    pub id: ItemId,
    pub active: bool,
    is_in_stock: bool,
    rank: i64,
}

/// An item's attributes before and after a write, as JSON. A deleted item has none.
pub(super) struct AttributeChange<'a> {
    pub item: &'a str,
    pub before: &'a str,
    pub after: &'a str,
}

impl Catalog {
    /// The items that each name stands for, the best to show first. A name that is an item's id stands for that alone.
    ///
    /// With `only_active`, an inactive item is as if it did not exist.
    pub async fn items_named(&self, names: &[&ItemId], only_active: bool) -> Result<HashMap<ItemId, Vec<NamedItem>>> {
        let by_id = "SELECT id, id, active, '{ }', CAST(-1 AS BIGINT) FROM items WHERE id IN ({}) AND present = 1";
        let by_other_name = "SELECT name, id, active, attributes, rank FROM item_names JOIN items ON id = item
                             WHERE name IN ({}) AND present = 1";
        let mut found = HashMap::<ItemId, Vec<NamedItem>>::new();
        for select in [by_id, by_other_name] {
            let wanted =
                Vec::from_iter(names.iter().filter(|name| !found.contains_key(**name)).map(|name| name.as_str()));
            if wanted.is_empty() {
                break;
            }
            for row in self.dialect.for_keys(&mut *self.pool.acquire().await?, select, &wanted).await? {
                let id = |column: usize| ItemId::new(row.try_get::<String, _>(column)?).map_err(damaged);
                let item = NamedItem {
                    id: id(1)?,
                    active: row.try_get::<i64, _>(2)? != 0,
                    is_in_stock: Traits::of(&serde_json::from_str(row.try_get(3)?)?).in_stock,
                    rank: row.try_get(4)?,
                };
                if item.active || !only_active {
                    found.entry(id(0)?).or_default().push(item);
                }
            }
        }
        for items in found.values_mut() {
            items.sort_by(|a, b| {
                (a.rank, !a.active, !a.is_in_stock, &a.id).cmp(&(b.rank, !b.active, !b.is_in_stock, &b.id))
            });
            let best = items[0].rank;
            items.retain(|item| item.rank == best);
        }
        Ok(found)
    }

    /// For each name, the id of the best item that it stands for, or else the name itself.
    pub async fn ids_for(&self, names: &[ItemId], only_active: bool) -> Result<Vec<ItemId>> {
        let found = self.items_named(&Vec::from_iter(BTreeSet::from_iter(names)), only_active).await?;
        Ok(names.iter().map(|name| found.get(name).map_or(name, |items| &items[0].id).clone()).collect())
    }

    pub async fn market_fields(&self) -> Result<BTreeSet<String>> {
        Ok(sqlx::query_scalar("SELECT name FROM market_fields").fetch_all(&self.pool).await?.into_iter().collect())
    }

    /// Fills both tables from the rows that an earlier release wrote.
    pub async fn fill_lookups(&self) -> Result<()> {
        let due = "SELECT lookups_filled_up_to FROM meta WHERE lookups_filled_up_to IS NOT NULL";
        while let Some(after) = sqlx::query_scalar::<_, String>(due).fetch_optional(&self.pool).await? {
            let mut write = self.write().await?;
            let select =
                sqlx::query_as("SELECT id, attributes FROM items WHERE id > $1 AND present = 1 ORDER BY id LIMIT $2");
            let rows: Vec<(String, String)> =
                select.bind(after).bind(MAX_BATCH as i64).fetch_all(&mut *write.db).await?;
            write
                .update_lookups(
                    rows.iter().map(|(item, after)| AttributeChange { item, before: "{}", after }).collect(),
                )
                .await?;
            let advance = sqlx::query("UPDATE meta SET lookups_filled_up_to = $1");
            advance.bind(rows.last().map(|(id, _)| id)).execute(&mut *write.db).await?;
            write.commit().await?;
        }
        Ok(())
    }
}

/// A change of stock or price is the commonest write, and most items have nothing to look up.
fn parse_if_needed(json: &str) -> Result<Attributes> {
    let is_needed =
        ["\"variant", "\"sku\"", "\"handle\"", "\"group\"", "\"markets\""].iter().any(|key| json.contains(key));
    Ok(if is_needed { serde_json::from_str(json)? } else { Attributes::new() })
}

impl Write<'_> {
    pub(super) async fn update_lookups(&mut self, changes: Vec<AttributeChange<'_>>) -> Result<()> {
        let mut removed = Vec::new();
        let mut added = Vec::new();
        let mut fields = BTreeSet::new();
        for AttributeChange { item, before, after } in changes.into_iter().filter(|it| it.before != it.after) {
            let [before, after] = [parse_if_needed(before)?, parse_if_needed(after)?];
            let [old, new] = [&before, &after].map(other_names);
            if old != new {
                removed.extend(old.into_keys().map(|name| (name, item)));
                added.extend(new.into_iter().map(|(name, rank)| (name, item, rank)));
            }
            let old_fields = BTreeSet::from_iter(markets::fields_of(&before));
            fields.extend(markets::fields_of(&after).filter(|field| !old_fields.contains(field)));
        }
        if removed.is_empty() && added.is_empty() && fields.is_empty() {
            return Ok(());
        }
        let dialect = self.catalog.dialect;
        let delete = "DELETE FROM item_names WHERE (name, item) IN (SELECT * FROM (VALUES {}) AS removed)";
        dialect
            .for_rows(&mut self.db, delete, (&removed, 2), |query, (name, item)| query.bind(name).bind(*item))
            .await?;
        let insert = "INSERT INTO item_names (name, item, rank) VALUES {} ON CONFLICT DO NOTHING";
        let inserting = dialect.for_rows(&mut self.db, insert, (&added, 3), |query, (name, item, rank)| {
            query.bind(name).bind(*item).bind(rank)
        });
        inserting.await?;
        let insert = "INSERT INTO market_fields (name) VALUES {} ON CONFLICT DO NOTHING";
        dialect.for_rows(&mut self.db, insert, (&Vec::from_iter(fields), 1), |query, name| query.bind(name)).await?;
        self.bump_curation_version().await
    }
}
