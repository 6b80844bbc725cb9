//! The merchandiser's rules: the newest event for an id stands.

use goeswith_events::{CurationId, CurationUpsert, Event};

use super::events::EventsById;
use super::{Catalog, Write};
use crate::fault::Result;

const SAVE: &str = "
    INSERT INTO curation (id, stamp_time, stamp_order, rule) VALUES {}
    ON CONFLICT (id) DO UPDATE SET stamp_time = excluded.stamp_time, stamp_order = excluded.stamp_order,
        rule = excluded.rule";

impl Catalog {
    /// Up to `limit` rules whose ids come `after` that one, in order.
    pub async fn curation(&self, after: &str, limit: i64) -> Result<Vec<CurationUpsert>> {
        let select =
            sqlx::query_scalar("SELECT rule FROM curation WHERE id > $1 AND rule IS NOT NULL ORDER BY id LIMIT $2");
        let rules: Vec<String> = select.bind(after).bind(limit).fetch_all(&self.pool).await?;
        let parse = move || rules.iter().map(|rule| serde_json::from_str(rule)).collect::<Result<_, _>>();
        Ok(tokio::task::spawn_blocking(parse).await??)
    }

    pub async fn curation_rule(&self, id: &CurationId) -> Result<Option<CurationUpsert>> {
        let select = sqlx::query_scalar::<_, String>("SELECT rule FROM curation WHERE id = $1 AND rule IS NOT NULL");
        let rule = select.bind(id.as_str()).fetch_optional(&self.pool).await?;
        Ok(rule.as_deref().map(serde_json::from_str).transpose()?)
    }
}

impl Write<'_> {
    pub(super) async fn apply_to_curation(&mut self, events: &EventsById<'_>) -> Result<()> {
        let mut rows = Vec::new();
        for winner in self.winners("curation", events).await? {
            let rule = match winner.event {
                Event::CurationUpsert(rule) => Some(serde_json::to_string(rule)?),
                _deleted => None,
            };
            rows.push((winner, rule));
        }
        if rows.is_empty() {
            return Ok(());
        }
        let saving = self.catalog.dialect.for_rows(&mut self.db, SAVE, (&rows, 4), |query, (winner, rule)| {
            query.bind(winner.event.id()).bind(winner.stamp.0).bind(winner.stamp.1).bind(rule)
        });
        saving.await?;
        self.bump_curation_version().await
    }
}
