//! Outfits: the newest event for an id stands.

use std::collections::BTreeSet;

use futures::TryStreamExt;
use sqlx::Row;

use super::events::{EventsById, Winner};
use super::{Catalog, Write, damaged, timestamp};
use crate::fault::Result;
use goeswith_events::{Accepted, Event, ItemId, Outfit, OutfitId, OutfitUpsert, Source};

const SAVE: &str = "
    INSERT INTO outfits (id, stamp_time, stamp_order, is_order, items, version) VALUES {}
    ON CONFLICT (id) DO UPDATE SET stamp_time = excluded.stamp_time, stamp_order = excluded.stamp_order,
        is_order = excluded.is_order, items = excluded.items, version = excluded.version";

/// Which outfits to read, in order of id.
pub enum OutfitQuery<'a> {
    One(&'a OutfitId),
    /// The curated ones whose ids come `after` that, and that have the `item` if one is given.
    Curated {
        item: Option<&'a ItemId>,
        after: &'a str,
    },
    Orders {
        after: &'a str,
    },
}

impl Catalog {
    pub async fn find_outfits(&self, query: OutfitQuery<'_>, limit: i64) -> Result<Vec<OutfitUpsert>> {
        let (condition, id, item) = match query {
            OutfitQuery::One(id) => ("id = $1 AND $2 = ''", id.as_str(), ""),
            OutfitQuery::Orders { after } => ("id > $1 AND $2 = '' AND is_order = 1", after, ""),
            OutfitQuery::Curated { item: None, after } => ("id > $1 AND $2 = '' AND is_order = 0", after, ""),
            OutfitQuery::Curated { item: Some(item), after } => {
                ("id > $1 AND id IN (SELECT outfit FROM look_items WHERE item = $2)", after, item.as_str())
            }
        };
        let select = format!(
            "SELECT id, items, is_order, stamp_time FROM outfits WHERE {condition} AND items IS NOT NULL ORDER BY id LIMIT $3"
        );
        let select = sqlx::query_as(sqlx::AssertSqlSafe(select)).bind(id).bind(item).bind(limit);
        let read = |(id, items, is_order, time): (String, String, i64, i64)| {
            Ok(OutfitUpsert {
                id: OutfitId::new(id).map_err(damaged)?,
                items: serde_json::from_str(&items)?,
                source: if is_order == 0 { Source::Curated } else { Source::Order },
                visitor: None,
                amounts: Default::default(),
                currency: None,
                ordered: None,
                time: Some(timestamp(time)?),
            })
        };
        select.fetch_all(&self.pool).await?.into_iter().map(read).collect()
    }

    /// Every outfit, in order of id.
    pub async fn outfits(&self) -> Result<Vec<Outfit>> {
        let select = sqlx::query_as("SELECT items, is_order FROM outfits WHERE items IS NOT NULL ORDER BY id");
        let mut rows = select.fetch(&self.pool);
        let mut outfits = Vec::new();
        while let Some(row) = rows.try_next().await? {
            let (items, is_order): (String, i64) = row;
            let source = if is_order == 0 { Source::Curated } else { Source::Order };
            outfits.push(Outfit { items: serde_json::from_str(&items)?, source });
        }
        Ok(outfits)
    }

    /// Of the outfits that have not been deleted. The rest of each id must be ASCII.
    pub async fn outfit_ids_with_prefix(&self, prefix: &str) -> Result<BTreeSet<OutfitId>> {
        let select = sqlx::query_scalar("SELECT id FROM outfits WHERE id > $1 AND id < $2 AND items IS NOT NULL");
        let ids: Vec<String> = select.bind(prefix).bind(format!("{prefix}\x7f")).fetch_all(&self.pool).await?;
        ids.into_iter().map(|id| OutfitId::new(id).map_err(damaged)).collect()
    }

    /// Those of the `events` that a newer one contradicts.
    pub(super) async fn overruled_outfits<'a>(&self, events: &EventsById<'a>) -> Result<Vec<&'a Accepted>> {
        let select = "SELECT id, stamp_time, items FROM outfits WHERE id IN ({})";
        let ids = Vec::from_iter(events.keys().copied());
        let mut overruled = Vec::new();
        for row in self.dialect.for_keys(&mut *self.pool.acquire().await?, select, &ids).await? {
            let time: i64 = row.try_get(1)?;
            let stored: Option<String> = row.try_get(2)?;
            for &accepted in &events[row.try_get::<&str, _>(0)?] {
                let said = match &accepted.event {
                    Event::OutfitUpsert(outfit) if outfit.items.len() > 1 => {
                        Some(serde_json::to_string(&outfit.items)?)
                    }
                    _ => None,
                };
                if time > accepted.time.as_microsecond() && said != stored {
                    overruled.push(accepted);
                }
            }
        }
        Ok(overruled)
    }

    /// Up to `limit` of the curated outfits that have `item`, each with its members.
    pub async fn looks_with(&self, item: &ItemId, limit: i64) -> Result<Vec<(OutfitId, Vec<ItemId>)>> {
        let select =
            "SELECT id, items FROM look_items JOIN outfits ON id = outfit WHERE item = $1 ORDER BY outfit LIMIT $2";
        let rows: Vec<(String, String)> =
            sqlx::query_as(select).bind(item.as_str()).bind(limit).fetch_all(&self.pool).await?;
        rows.into_iter()
            .map(|(id, items)| Ok((OutfitId::new(id).map_err(damaged)?, serde_json::from_str(&items)?)))
            .collect()
    }

    /// The first `limit` outfits of each source, in order of id.
    pub async fn first_outfits(&self, limit: usize) -> Result<Vec<Outfit>> {
        let mut outfits = Vec::new();
        for (is_order, source) in [(0_i64, Source::Curated), (1, Source::Order)] {
            let select = "SELECT items FROM outfits WHERE items IS NOT NULL AND is_order = $1 ORDER BY id LIMIT $2";
            let select = sqlx::query_scalar::<_, String>(select).bind(is_order).bind(limit as i64);
            for items in select.fetch_all(&self.pool).await? {
                outfits.push(Outfit { items: serde_json::from_str(&items)?, source });
            }
        }
        Ok(outfits)
    }

    /// Visits each outfit that has changed since the outfits' `version`. A deleted one is `None`.
    pub async fn for_each_outfit_since(
        &self,
        version: i64,
        mut visit: impl FnMut(OutfitId, Option<Outfit>),
    ) -> Result<()> {
        let select = sqlx::query_as("SELECT id, items, is_order FROM outfits WHERE version > $1").bind(version);
        let mut rows = select.fetch(&self.pool);
        while let Some(row) = rows.try_next().await? {
            let (id, items, is_order): (String, Option<String>, i64) = row;
            let source = if is_order == 0 { Source::Curated } else { Source::Order };
            let items = items.as_deref().map(serde_json::from_str).transpose()?;
            visit(OutfitId::new(id).map_err(damaged)?, items.map(|items| Outfit { items, source }));
        }
        Ok(())
    }
}

impl Write<'_> {
    pub(super) async fn apply_to_outfits(&mut self, events: &EventsById<'_>) -> Result<()> {
        let dialect = self.catalog.dialect;
        let mut rows = Vec::new();
        let mut members = Vec::new();
        let mut replaced = Vec::new();
        let mut purchases = Vec::new();
        for Winner { event, stamp, replaces_a_row } in self.winners("outfits", events).await? {
            let id = event.id();
            replaced.extend(replaces_a_row.then_some(id));
            match event {
                Event::OutfitUpsert(outfit) => {
                    if outfit.source == Source::Curated {
                        members.extend(outfit.items.iter().map(|item| (item, id)));
                    }
                    if outfit.visitor.is_some() {
                        purchases.push((id, Some(outfit)));
                    }
                    // An order of one item pairs nothing.
                    let items = (outfit.items.len() > 1).then(|| serde_json::to_string(&outfit.items)).transpose()?;
                    rows.push((id, stamp, outfit.source == Source::Order, items));
                }
                _deleted => {
                    purchases.extend(replaces_a_row.then_some((id, None)));
                    rows.push((id, stamp, false, None));
                }
            }
        }
        if rows.is_empty() {
            return Ok(());
        }
        self.changes_training_data = true;
        let next_version =
            sqlx::query_scalar("UPDATE meta SET outfits_version = outfits_version + 1 RETURNING outfits_version");
        let version: i64 = next_version.fetch_one(&mut *self.db).await?;
        self.queue_purchases(purchases, version).await?;
        dialect.for_keys(&mut self.db, "DELETE FROM look_items WHERE outfit IN ({})", &replaced).await?;
        let insert = "INSERT INTO look_items (item, outfit) VALUES {}";
        dialect
            .for_rows(&mut self.db, insert, (&members, 2), |query, (item, outfit)| {
                query.bind(item.as_str()).bind(*outfit)
            })
            .await?;
        let saving = dialect.for_rows(&mut self.db, SAVE, (&rows, 6), |query, (id, stamp, is_order, items)| {
            query.bind(*id).bind(stamp.0).bind(stamp.1).bind(i64::from(*is_order)).bind(items).bind(version)
        });
        saving.await
    }
}
