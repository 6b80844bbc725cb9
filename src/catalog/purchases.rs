//! Purchases wait here until they are credited, so that intake never waits for the feedback store.

use goeswith_events::OutfitUpsert;

use super::feedback::{VisitorKey, visitor_key};
use super::{Catalog, Write};
use crate::fault::Result;

pub struct QueuedPurchase {
    pub id: String,
    version: i64,
    /// `None` if it has been deleted.
    pub order: Option<(VisitorKey, OutfitUpsert)>,
}

impl Catalog {
    pub async fn queued_purchases(&self, limit: i64) -> Result<Vec<QueuedPurchase>> {
        let select = sqlx::query_as("SELECT id, version, visitor, purchase FROM purchase_queue LIMIT $1").bind(limit);
        let read = |(id, version, visitor, json): (String, i64, Option<i64>, Option<String>)| {
            Ok(QueuedPurchase {
                id,
                version,
                order: visitor.zip(json.as_deref().map(serde_json::from_str).transpose()?),
            })
        };
        select.fetch_all(&self.pool).await?.into_iter().map(read).collect()
    }

    /// An order that has changed since it was read stays.
    pub async fn dequeue_purchases(&self, purchases: &[QueuedPurchase]) -> Result<()> {
        let mut write = self.write().await?;
        let delete = "DELETE FROM purchase_queue WHERE (id, version) IN (SELECT * FROM (VALUES {}) AS done)";
        let rows = (purchases, 2);
        self.dialect.for_rows(&mut write.db, delete, rows, |query, it| query.bind(&it.id).bind(it.version)).await?;
        write.commit().await
    }

    pub async fn forget_purchases_of(&self, visitor: VisitorKey) -> Result<()> {
        let mut write = self.write().await?;
        let delete = sqlx::query("DELETE FROM purchase_queue WHERE visitor = $1");
        delete.bind(visitor).execute(&mut *write.db).await?;
        write.commit().await
    }
}

impl Write<'_> {
    pub(super) async fn queue_purchases(
        &mut self,
        orders: Vec<(&str, Option<&OutfitUpsert>)>,
        version: i64,
    ) -> Result<()> {
        if orders.is_empty() {
            return Ok(());
        }
        let key = self.signing_key().await?;
        let mut rows = Vec::new();
        for (id, order) in orders {
            let mut order = order.cloned();
            let visitor = order.as_mut().and_then(|order| order.visitor.take()).map(|id| visitor_key(&key, &id));
            rows.push((id, visitor, order.as_ref().map(serde_json::to_string).transpose()?));
        }
        let save = "INSERT INTO purchase_queue (id, version, visitor, purchase) VALUES {} ON CONFLICT (id)
                    DO UPDATE SET version = excluded.version, visitor = excluded.visitor, purchase = excluded.purchase";
        let saving = self.catalog.dialect.for_rows(&mut self.db, save, (&rows, 4), |query, (id, visitor, json)| {
            query.bind(*id).bind(version).bind(*visitor).bind(json)
        });
        saving.await
    }
}
