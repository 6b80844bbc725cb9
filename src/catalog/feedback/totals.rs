//! The sums that reports read. They name no visitor, and do not grow with the number of events.

use std::collections::HashSet;

use goeswith_events::ItemId;
use sqlx::Row;

use super::{FeedbackStore, FeedbackWrite};
use crate::fault::Result;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TotalKey<'a> {
    pub split: &'static str,
    pub day: i64,
    pub placement: &'a str,
    pub label: String,
    pub measure: &'a str,
}

/// What happened to one item's page in one batch.
pub struct PageViews<'a> {
    pub fault: &'static str,
    pub placement: &'a str,
    pub item: &'a ItemId,
    /// Whether the fault was mended before these views.
    pub starts_again: bool,
    pub views: i64,
}

impl FeedbackStore {
    /// The label, the measure and its sum, over the days from `first_day`. An empty `placement` stands for all.
    ///
    /// The split `day` is the split `placement`, labelled by day.
    pub async fn totals(&self, split: &str, first_day: i64, placement: &str) -> Result<Vec<(String, String, i64)>> {
        let (split, label) = if split == "day" { ("placement", "CAST(day AS TEXT)") } else { (split, "label") };
        let select = format!(
            "SELECT {label}, measure, CAST(SUM(amount) AS BIGINT) FROM feedback_totals
             WHERE split = $1 AND day >= $2 AND ($3 = '' OR placement = $3) GROUP BY 1, 2"
        );
        let select = sqlx::query_as(sqlx::AssertSqlSafe(select)).bind(split).bind(first_day).bind(placement);
        Ok(select.fetch_all(&self.pool).await?)
    }

    /// The placement, the item and the views of the most viewed pages with that `fault`.
    pub async fn faulty_pages(
        &self,
        fault: &str,
        min_views: i64,
        first_day: i64,
        placement: &str,
    ) -> Result<Vec<(String, String, i64)>> {
        let select = "SELECT placement, item, views FROM feedback_pages
                      WHERE fault = $1 AND views >= $2 AND day >= $3 AND ($4 = '' OR placement = $4)
                      ORDER BY views DESC, item, placement LIMIT 50";
        let select = sqlx::query_as(select).bind(fault).bind(min_views).bind(first_day).bind(placement);
        Ok(select.fetch_all(&self.pool).await?)
    }

    /// Those of the `items` that have been shown since the start of `first_day`.
    pub async fn shown_since(&self, items: &[&str], first_day: i64) -> Result<HashSet<String>> {
        let select = format!("SELECT item FROM feedback_shown WHERE item IN ({{}}) AND day >= {first_day}");
        let rows = self.dialect.for_keys(&mut *self.pool.acquire().await?, &select, items).await?;
        rows.iter().map(|row| Ok(row.try_get(0)?)).collect()
    }

    /// The arm, the measure and its visitors.
    pub async fn arm_totals(&self, experiment: i64) -> Result<Vec<(i64, String, i64)>> {
        let select = sqlx::query_as("SELECT arm, measure, visitors FROM feedback_arms WHERE experiment = $1");
        Ok(select.bind(experiment).fetch_all(&self.pool).await?)
    }
}

impl FeedbackWrite {
    pub async fn add_to_totals(&mut self, amounts: &[(TotalKey<'_>, i64)]) -> Result<()> {
        let add = "INSERT INTO feedback_totals (split, day, placement, label, measure, amount) VALUES {}
                   ON CONFLICT (split, day, placement, label, measure)
                   DO UPDATE SET amount = feedback_totals.amount + excluded.amount";
        let adding = self.dialect.for_rows(&mut self.db, add, (amounts, 6), |query, (key, amount)| {
            query.bind(key.split).bind(key.day).bind(key.placement).bind(&key.label).bind(key.measure).bind(*amount)
        });
        adding.await
    }

    /// Each is an experiment, an arm and a measure, with the visitors to add.
    pub async fn add_to_arms(&mut self, visitors: &[((i64, i64, &str), i64)]) -> Result<()> {
        let add = "INSERT INTO feedback_arms (experiment, arm, measure, visitors) VALUES {}
                   ON CONFLICT (experiment, arm, measure) DO UPDATE SET visitors = feedback_arms.visitors + excluded.visitors";
        let adding =
            self.dialect.for_rows(&mut self.db, add, (visitors, 4), |query, &((experiment, arm, measure), count)| {
                query.bind(experiment).bind(arm).bind(measure).bind(count)
            });
        adding.await
    }

    pub async fn add_page_views(&mut self, pages: &[PageViews<'_>], day: i64) -> Result<()> {
        let mended = Vec::from_iter(pages.iter().filter(|page| page.starts_again));
        let forget =
            "DELETE FROM feedback_pages WHERE (fault, placement, item) IN (SELECT * FROM (VALUES {}) AS mended)";
        let forgetting = self.dialect.for_rows(&mut self.db, forget, (&mended, 3), |query, page| {
            query.bind(page.fault).bind(page.placement).bind(page.item.as_str())
        });
        forgetting.await?;
        let viewed = Vec::from_iter(pages.iter().filter(|page| page.views > 0));
        let add = "INSERT INTO feedback_pages (fault, placement, item, views, day) VALUES {}
                   ON CONFLICT (fault, placement, item) DO UPDATE SET views = feedback_pages.views + excluded.views, day = excluded.day";
        let adding = self.dialect.for_rows(&mut self.db, add, (&viewed, 5), |query, page| {
            query.bind(page.fault).bind(page.placement).bind(page.item.as_str()).bind(page.views).bind(day)
        });
        adding.await
    }

    pub async fn mark_shown(&mut self, items: &[&ItemId], day: i64) -> Result<()> {
        let mark =
            "INSERT INTO feedback_shown (item, day) VALUES {} ON CONFLICT (item) DO UPDATE SET day = excluded.day";
        self.dialect.for_rows(&mut self.db, mark, (items, 2), |query, item| query.bind(item.as_str()).bind(day)).await
    }

    /// Forgets the items and pages that have not been seen since the start of `first_day`.
    pub async fn expire_items(&mut self, first_day: i64) -> Result<()> {
        for delete in ["DELETE FROM feedback_pages WHERE day < $1", "DELETE FROM feedback_shown WHERE day < $1"] {
            sqlx::query(delete).bind(first_day).execute(&mut *self.db).await?;
        }
        Ok(())
    }
}
