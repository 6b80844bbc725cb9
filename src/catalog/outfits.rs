//! Outfits: the newest event for an id stands.

use std::collections::{BTreeSet, HashMap};

use futures::TryStreamExt;
use sqlx::Row;

use super::events::EventsById;
use super::{Catalog, Write, damaged};
use crate::fault::Result;
use goeswith_events::{Accepted, Category, Event, ItemId, Outfit, OutfitId, Source, Stamp};

const SAVE: &str = "
    INSERT INTO outfits (id, stamp_time, stamp_order, is_order, items) VALUES {}
    ON CONFLICT (id) DO UPDATE SET stamp_time = excluded.stamp_time, stamp_order = excluded.stamp_order,
        is_order = excluded.is_order, items = excluded.items";

impl Catalog {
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
                    Event::OutfitUpsert(outfit) => Some(serde_json::to_string(&outfit.items)?),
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

    /// The known categories in each of up to `limit` outfits: curated ones, or orders while those are few.
    pub async fn categories_of_outfits(&self, limit: i64) -> Result<Vec<(BTreeSet<Category>, Source)>> {
        const ENOUGH_CURATED: usize = 20;
        const MAX_MEMBERS: usize = 12;
        let mut outfits = Vec::<(Vec<String>, Source)>::new();
        for (is_order, source) in [(0_i64, Source::Curated), (1, Source::Order)] {
            let select =
                sqlx::query_scalar("SELECT items FROM outfits WHERE items IS NOT NULL AND is_order = $1 LIMIT $2");
            let lists: Vec<String> = select.bind(is_order).bind(limit).fetch_all(&self.pool).await?;
            for items in lists {
                outfits.push((serde_json::from_str(&items)?, source));
            }
            outfits.retain(|(items, _)| items.len() <= MAX_MEMBERS);
            if outfits.len() >= ENOUGH_CURATED {
                break;
            }
        }
        let ids =
            Vec::from_iter(outfits.iter().flat_map(|(items, _)| items).map(String::as_str).collect::<BTreeSet<_>>());
        let select = "SELECT id, category FROM items WHERE id IN ({}) AND category IS NOT NULL";
        let mut categories = HashMap::<String, Category>::new();
        for row in self.dialect.for_keys(&mut *self.pool.acquire().await?, select, &ids).await? {
            categories.insert(row.try_get(0)?, Category::new(row.try_get::<String, _>(1)?).map_err(damaged)?);
        }
        let known = |items: &[String]| items.iter().filter_map(|id| categories.get(id).cloned()).collect();
        Ok(outfits.iter().map(|(items, source)| (known(items), *source)).collect())
    }
}

impl Write<'_> {
    pub(super) async fn apply_to_outfits(&mut self, events: &EventsById<'_>) -> Result<()> {
        let dialect = self.catalog.dialect;
        let select = "SELECT id, stamp_time, stamp_order FROM outfits WHERE id IN ({})";
        let mut stamps = HashMap::<String, Stamp>::new();
        for row in dialect.for_keys(&mut self.db, select, &Vec::from_iter(events.keys().copied())).await? {
            stamps.insert(row.try_get(0)?, Stamp(row.try_get(1)?, row.try_get(2)?));
        }
        let mut rows = Vec::new();
        let mut members = Vec::new();
        for (&id, events) in events {
            let mut newest = stamps.get(id).copied();
            let mut winner = None;
            for accepted in events {
                let stamp = Stamp::of(accepted, newest);
                if Some(stamp) >= newest {
                    newest = Some(stamp);
                    winner = Some((stamp, &accepted.event));
                }
            }
            match winner {
                Some((stamp, Event::OutfitUpsert(outfit))) => {
                    if outfit.source == Source::Curated {
                        members.extend(outfit.items.iter().map(|item| (item, id)));
                    }
                    rows.push((id, stamp, outfit.source == Source::Order, Some(serde_json::to_string(&outfit.items)?)));
                }
                Some((stamp, _deleted)) => rows.push((id, stamp, false, None)),
                None => {}
            }
        }
        self.changes_training_data |= !rows.is_empty();
        let replaced = Vec::from_iter(rows.iter().map(|row| row.0).filter(|&id| stamps.contains_key(id)));
        dialect.for_keys(&mut self.db, "DELETE FROM look_items WHERE outfit IN ({})", &replaced).await?;
        let insert = "INSERT INTO look_items (item, outfit) VALUES {}";
        dialect
            .for_rows(&mut self.db, insert, (&members, 2), |query, (item, outfit)| {
                query.bind(item.as_str()).bind(*outfit)
            })
            .await?;
        let saving = dialect.for_rows(&mut self.db, SAVE, (&rows, 5), |query, (id, stamp, is_order, items)| {
            query.bind(*id).bind(stamp.0).bind(stamp.1).bind(i64::from(*is_order)).bind(items)
        });
        saving.await
    }
}
