//! What is kept of each visitor for a while: raw events, orders, and places in experiments.

use std::collections::HashSet;

use goeswith_events::VisitorId;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::any::AnyRow;
use sqlx::{AssertSqlSafe, Row};

use super::FeedbackWrite;
use crate::fault::Result;

/// A keyed hash of a visitor's id.
pub type VisitorKey = i64;

/// It is stored in place of the id, which a shop may have taken from its own accounts.
pub fn visitor_key(signing_key: &[u8; 32], visitor: &VisitorId) -> VisitorKey {
    keyed_hash(signing_key, &["visitor", visitor.as_str()])
}

/// Of texts that hold no NUL.
pub fn keyed_hash(signing_key: &[u8; 32], parts: &[&str]) -> i64 {
    let hash = blake3::keyed_hash(signing_key, parts.join("\0").as_bytes());
    i64::from_le_bytes(*hash.as_bytes().first_chunk().expect("a hash has 32 bytes"))
}

/// The most rows of each table that one transaction removes.
const EXPIRED_AT_ONCE: i64 = 2000;

pub struct RawEvent {
    pub visitor: VisitorKey,
    pub id: i64,
    pub time: i64,
    /// As JSON.
    pub click: Option<String>,
}

fn records<T: DeserializeOwned>(rows: Vec<AnyRow>) -> Result<Vec<T>> {
    rows.iter().map(|row| Ok(serde_json::from_str(row.try_get(0)?)?)).collect()
}

impl FeedbackWrite {
    /// Returns the visitor and the id of those that are new.
    pub async fn add_events(&mut self, events: &[RawEvent]) -> Result<HashSet<(VisitorKey, i64)>> {
        let insert = "INSERT INTO feedback_events (visitor, id, time, click) VALUES {}
                      ON CONFLICT DO NOTHING RETURNING visitor, id";
        let added = self.dialect.fetch_for_rows(&mut self.db, insert, (events, 4), |query, event| {
            query.bind(event.visitor).bind(event.id).bind(event.time).bind(&event.click)
        });
        let added = added.await?;
        self.raw_events += added.len() as i64;
        added.iter().map(|row| Ok((row.try_get(0)?, row.try_get(1)?))).collect()
    }

    pub async fn clicks_of<T: DeserializeOwned>(&mut self, visitors: &[VisitorKey]) -> Result<Vec<T>> {
        let select = "SELECT click FROM feedback_events WHERE visitor IN ({}) AND click IS NOT NULL";
        records(self.dialect.for_keys(&mut self.db, select, visitors).await?)
    }

    pub async fn orders_of<T: DeserializeOwned>(&mut self, visitors: &[VisitorKey]) -> Result<Vec<T>> {
        let select = "SELECT record FROM feedback_orders WHERE visitor IN ({})";
        records(self.dialect.for_keys(&mut self.db, select, visitors).await?)
    }

    /// Removes those of the orders that are stored, and returns them.
    pub async fn take_orders<T: DeserializeOwned>(&mut self, ids: &[&str]) -> Result<Vec<T>> {
        let delete = "DELETE FROM feedback_orders WHERE id IN ({}) RETURNING record";
        records(self.dialect.for_keys(&mut self.db, delete, ids).await?)
    }

    pub async fn save_order(
        &mut self,
        id: &str,
        visitor: VisitorKey,
        time: i64,
        record: &impl Serialize,
    ) -> Result<()> {
        let save = "INSERT INTO feedback_orders (id, visitor, time, record) VALUES ($1, $2, $3, $4)
                    ON CONFLICT (id) DO UPDATE SET visitor = excluded.visitor, record = excluded.record";
        let save = sqlx::query(save).bind(id).bind(visitor).bind(time).bind(serde_json::to_string(record)?);
        Ok(save.execute(&mut *self.db).await.map(drop)?)
    }

    pub async fn participants<T: DeserializeOwned>(&mut self, visitors: &[VisitorKey]) -> Result<Vec<T>> {
        let select = "SELECT record FROM feedback_participants WHERE visitor IN ({})";
        records(self.dialect.for_keys(&mut self.db, select, visitors).await?)
    }

    /// Each is a visitor, an experiment and a record in JSON.
    pub async fn save_participants(&mut self, rows: &[(VisitorKey, i64, String)]) -> Result<()> {
        let save = "INSERT INTO feedback_participants (visitor, experiment, record) VALUES {}
                    ON CONFLICT (visitor, experiment) DO UPDATE SET record = excluded.record";
        let saving = self.dialect.for_rows(&mut self.db, save, (rows, 3), |query, (visitor, experiment, record)| {
            query.bind(*visitor).bind(*experiment).bind(record)
        });
        saving.await
    }

    pub async fn erase_visitor(&mut self, visitor: VisitorKey) -> Result<()> {
        let mut erase_from = async |table| {
            let delete = sqlx::query(AssertSqlSafe(format!("DELETE FROM {table} WHERE visitor = $1")));
            delete.bind(visitor).execute(&mut *self.db).await.map(|done| done.rows_affected() as i64)
        };
        erase_from("feedback_participants").await?;
        let events = erase_from("feedback_events").await?;
        self.raw_events -= events;
        Ok(())
    }

    /// Removes some events and orders from `before` that time, and some events beyond `max_events`. Returns whether
    /// there may be more.
    pub async fn expire(&mut self, before: i64, max_events: i64) -> Result<bool> {
        let mut removed = self.remove_oldest(&format!("time < {before}"), EXPIRED_AT_ONCE).await?;
        // Clicks go last, since orders are credited to them.
        for condition in ["click IS NULL", "click IS NOT NULL"] {
            let excess = (self.raw_events - max_events).min(EXPIRED_AT_ONCE - removed);
            removed += self.remove_oldest(condition, excess.max(0)).await?;
        }
        let orders =
            "DELETE FROM feedback_orders WHERE id IN (SELECT id FROM feedback_orders WHERE time < $1 LIMIT $2)";
        let orders = sqlx::query(orders).bind(before).bind(EXPIRED_AT_ONCE).execute(&mut *self.db).await?;
        Ok(removed == EXPIRED_AT_ONCE || orders.rows_affected() as i64 == EXPIRED_AT_ONCE)
    }

    async fn remove_oldest(&mut self, condition: &str, limit: i64) -> Result<i64> {
        let delete = format!(
            "DELETE FROM feedback_events WHERE (visitor, id) IN
             (SELECT visitor, id FROM feedback_events WHERE {condition} ORDER BY time LIMIT {limit})"
        );
        let removed = sqlx::raw_sql(AssertSqlSafe(delete)).execute(&mut *self.db).await?.rows_affected() as i64;
        self.raw_events -= removed;
        Ok(removed)
    }

    /// Removes some participants of any experiment but the `counting` ones. Returns whether there may be more.
    pub async fn expire_participants(&mut self, counting: &[i64]) -> Result<bool> {
        let known = sqlx::query_scalar::<_, i64>("SELECT DISTINCT experiment FROM feedback_arms");
        for ended in known.fetch_all(&mut *self.db).await?.into_iter().filter(|id| !counting.contains(id)) {
            let delete = "DELETE FROM feedback_participants WHERE experiment = $1 AND visitor IN
                          (SELECT visitor FROM feedback_participants WHERE experiment = $1 LIMIT $2)";
            if sqlx::query(delete).bind(ended).bind(EXPIRED_AT_ONCE).execute(&mut *self.db).await?.rows_affected() > 0 {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
