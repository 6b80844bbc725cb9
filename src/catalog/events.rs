//! Applies batches of events.

use std::collections::{BTreeMap, HashMap};

use sqlx::Row;

use super::item_row::{ItemRow, PhotoAttempt};
use super::{Catalog, Write, now};
use crate::fault::Result;
use goeswith_events::{Accepted, Entity, Event, ItemHistory, Received, Rejected, Stamp};

/// The most events in one transaction, which is as long as other writers may have to wait.
pub const MAX_BATCH: usize = 1000;

/// The most bytes in one transaction, of its events and of the stored items that they change.
const MAX_BATCH_BYTES: usize = 2 << 20;

/// Valid events that the catalog has no room for, each with the reason.
pub(super) type Refusals<'a> = Vec<(&'a Accepted, String)>;

impl Catalog {
    /// Stores the events and the rejects. They are durable when it returns, and storing them twice is harmless.
    ///
    /// Returns every reject with its place in `received`, those that ran into the catalog's own limits too.
    pub async fn apply(&self, received: &[Received]) -> Result<Vec<(usize, Rejected)>> {
        let mut rejects = Vec::new();
        let mut first = 0;
        for mut rest in received.chunks(MAX_BATCH) {
            let stored_sizes = self.large_items(rest).await?;
            while !rest.is_empty() {
                let batch =
                    rest.split_off(..batch_length(rest, stored_sizes.clone())).expect("it is no longer than the rest");
                rejects.extend(self.apply_batch(batch, first).await?);
                first += batch.len();
            }
        }
        Ok(rejects)
    }

    /// The stored size of those of the events' items that are unusually large.
    async fn large_items(&self, received: &[Received]) -> Result<HashMap<String, usize>> {
        if received.len() == 1 {
            return Ok(HashMap::new());
        }
        let ids = Vec::from_iter(received.iter().flatten().map(|accepted| accepted.event.id()));
        let select = "SELECT id, CAST(octet_length(history) AS BIGINT) FROM items
                      WHERE id IN ({}) AND octet_length(history) > 4096";
        let rows = self.dialect.for_keys(&mut *self.pool.acquire().await?, select, &ids).await?;
        rows.iter().map(|row| Ok((row.try_get(0)?, row.try_get::<i64, _>(1)? as usize))).collect()
    }

    /// In one transaction. The places of its rejects count from `first`.
    async fn apply_batch(&self, batch: &[Received], first: usize) -> Result<Vec<(usize, Rejected)>> {
        let mut items = about(Entity::Item, batch);
        let mut write = self.write().await?;
        let mut refusals = write.admit_categories(&mut items).await?;
        let purges = write.apply_to_items(&by_id(items), &mut refusals).await?;
        write.apply_to_outfits(&by_id(about(Entity::Outfit, batch))).await?;
        write.apply_to_curation(&by_id(about(Entity::Curation, batch))).await?;
        let reject = |received: &Received| match received {
            Err(reject) => Some(reject.clone()),
            Ok(accepted) => {
                let (_, reason) = refusals.iter().find(|(refused, _)| std::ptr::eq(*refused, accepted))?;
                Some(accepted.rejected(reason.clone()))
            }
        };
        let rejects = Vec::from_iter((first..).zip(batch).filter_map(|(at, received)| Some((at, reject(received)?))));
        write.keep_rejects(&rejects).await?;
        write.record_purges(&purges).await?;
        write.commit().await?;
        Ok(rejects)
    }

    /// Those of the events that would lose, in whole or in part, to newer ones in the catalog.
    pub async fn overruled<'a>(&self, received: &'a [Received]) -> Result<Vec<&'a Accepted>> {
        let mut overruled = self.overruled_outfits(&by_id(about(Entity::Outfit, received))).await?;
        let items = by_id(about(Entity::Item, received));
        let select = "SELECT id, history FROM items WHERE id IN ({})";
        let ids = Vec::from_iter(items.keys().copied());
        for row in self.dialect.for_keys(&mut *self.pool.acquire().await?, select, &ids).await? {
            let history: ItemHistory = serde_json::from_str(row.try_get(1)?)?;
            let events = &items[row.try_get::<&str, _>(0)?];
            overruled.extend(events.iter().filter(|accepted| history.overrules(accepted)));
        }
        // They all lie in `received`, so their addresses are in order of arrival.
        overruled.sort_by_key(|&accepted| std::ptr::from_ref(accepted));
        Ok(overruled)
    }
}

/// How many of the events make a batch, which is at least one.
fn batch_length(received: &[Received], mut stored_sizes: HashMap<String, usize>) -> usize {
    let mut bytes = 0;
    let fills_it = |received: &Received| {
        if let Ok(Accepted { event, .. }) = received {
            bytes += event.stored_bytes() + stored_sizes.remove(event.id()).unwrap_or(0);
        }
        bytes >= MAX_BATCH_BYTES
    };
    received.iter().position(fills_it).map_or(received.len(), |last| last + 1)
}

/// Each id's events, in their order of arrival.
pub(super) type EventsById<'a> = BTreeMap<&'a str, Vec<&'a Accepted>>;

/// The newest event for an id whose events replace one another whole.
pub(super) struct Winner<'a> {
    pub event: &'a Event,
    pub stamp: Stamp,
    pub replaces_a_row: bool,
}

fn about(entity: Entity, received: &[Received]) -> Vec<&Accepted> {
    received.iter().flatten().filter(|accepted| accepted.event.entity() == entity).collect()
}

fn by_id(events: Vec<&Accepted>) -> EventsById<'_> {
    let mut by_id = EventsById::new();
    events.into_iter().for_each(|accepted| by_id.entry(accepted.event.id()).or_default().push(accepted));
    by_id
}

impl Write<'_> {
    /// Leaves out the ids whose rows in `table` are newer than all of their `events`.
    pub(super) async fn winners<'a>(&mut self, table: &str, events: &EventsById<'a>) -> Result<Vec<Winner<'a>>> {
        let select = format!("SELECT id, stamp_time, stamp_order FROM {table} WHERE id IN ({{}})");
        let mut stamps = HashMap::<String, Stamp>::new();
        for row in self.catalog.dialect.for_keys(&mut self.db, &select, &Vec::from_iter(events.keys().copied())).await?
        {
            stamps.insert(row.try_get(0)?, Stamp(row.try_get(1)?, row.try_get(2)?));
        }
        let mut winners = Vec::new();
        for (&id, events) in events {
            let mut newest = stamps.get(id).copied();
            let mut winner = None;
            for accepted in events {
                let stamp = Stamp::of(accepted, newest);
                if Some(stamp) >= newest {
                    newest = Some(stamp);
                    winner = Some(Winner { event: &accepted.event, stamp, replaces_a_row: stamps.contains_key(id) });
                }
            }
            winners.extend(winner);
        }
        Ok(winners)
    }

    /// Returns the items that were purged.
    async fn apply_to_items<'a>(
        &mut self,
        events: &EventsById<'a>,
        refusals: &mut Refusals<'a>,
    ) -> Result<Vec<&'a str>> {
        let mut known = self.item_rows(&Vec::from_iter(events.keys().copied())).await?;
        let mut edits = Vec::with_capacity(events.len());
        let mut purges = Vec::new();
        for (&id, events) in events {
            let before = known.remove(id).unwrap_or_else(|| ItemRow::blank(id));
            let mut history: ItemHistory = serde_json::from_str(&before.history)?;
            let upserted = history.upserted();
            let purged = history.purged();
            for &event in events {
                refusals.extend(history.record(event).err().map(|reason| (event, reason)));
            }
            let mut after = row_from_history(before.clone(), &history, history.upserted() != upserted)?;
            if after != before {
                after.received = now();
            }
            if history.purged() != purged {
                purges.push(id);
                // Every purge needs a number of its own, by which it is known to have been erased.
                if before.indexed_fields() == after.indexed_fields() {
                    after.change = self.next_change();
                }
            }
            edits.push((before, after));
        }
        self.save_items(edits).await?;
        Ok(purges)
    }

    async fn record_purges(&mut self, purges: &[&str]) -> Result<()> {
        self.catalog.dialect.for_keys(&mut self.db, "DELETE FROM rejects WHERE item IN ({})", purges).await?;
        if !purges.is_empty() {
            // The index that is kept for a rollback takes in no changes, so it would keep a purged item.
            let record = sqlx::query("UPDATE meta SET last_purge = $1, previous_model = NULL");
            record.bind(self.change).execute(&mut *self.db).await?;
        }
        Ok(())
    }
}

fn row_from_history(mut row: ItemRow, history: &ItemHistory, is_sent_again: bool) -> Result<ItemRow> {
    row.history = serde_json::to_string(history)?;
    let current = history.item();
    let present = current.is_some();
    let Some(item) = current.or_else(|| history.last_known()) else {
        let ItemRow { history, change, received, .. } = row;
        return Ok(ItemRow { history, change, received, ..ItemRow::blank(&row.id) });
    };
    // A deleted item keeps its features, so that it is still trained on and can return without being encoded
    // again. If it has none yet, as when a topic is read from its start, its photo is still fetched.
    if !present && row.photo_hash.is_some() {
        let photo = if row.attempt == PhotoAttempt::default() { row.photo } else { None };
        return Ok(ItemRow { present, active: false, photo, attempt: PhotoAttempt::default(), ..row });
    }
    let photo = Some(serde_json::to_string(&item.photo)?);
    // Sending an item again is how a shop says that it has mended the photo.
    let lacks_photo = row.attempt.has_failed() || (!row.present && row.photo_hash.is_none());
    if photo != row.photo || (is_sent_again && lacks_photo) {
        if !row.present {
            // Back after a delete with another photo, the id may well be another product's.
            row.photo_hash = None;
        }
        row.photo = photo;
        row.photo_host = item.photo.url().map(|url| url.origin().ascii_serialization()).unwrap_or_default();
        row.attempt = PhotoAttempt { due: Some(now()), ..PhotoAttempt::default() };
    }
    row.describe(&item);
    Ok(ItemRow { present, active: present && item.active, attributes: serde_json::to_string(&item.attributes)?, ..row })
}
