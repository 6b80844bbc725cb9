//! Gets the bytes of purged items out of the catalog's files, where deleting their rows leaves copies.

use std::time::Duration;

use sqlx::{Connection, Executor, Row};

use super::{Catalog, Dialect};
use crate::fault::Result;

/// Writers wait while a file is rewritten, which at this size takes some seconds.
const MOST_BYTES_TO_REWRITE: i64 = 1 << 30;

/// A page that SQLite has rearranged may keep old rows in its unused part. `secure_delete` zeroes the pages
/// that this frees.
const REWRITE_ITEMS_AND_REJECTS: &str = "
    BEGIN IMMEDIATE;
    CREATE TABLE copy AS SELECT * FROM items; DELETE FROM items; INSERT INTO items SELECT * FROM copy; DROP TABLE copy;
    CREATE TABLE copy AS SELECT * FROM rejects; DELETE FROM rejects; INSERT INTO rejects SELECT * FROM copy; DROP TABLE copy;
    CREATE TABLE copy AS SELECT * FROM item_names; DELETE FROM item_names; INSERT INTO item_names SELECT * FROM copy; DROP TABLE copy;
    COMMIT";

impl Catalog {
    /// Does nothing unless there has been a purge since the last time. PostgreSQL's files are out of reach.
    pub async fn erase_purged(&self) -> Result<()> {
        self.erase_within(MOST_BYTES_TO_REWRITE).await
    }

    async fn erase_within(&self, most_bytes: i64) -> Result<()> {
        let due = sqlx::query_scalar::<_, i64>("SELECT last_purge FROM meta WHERE last_erased_purge < last_purge");
        let Some(last_purge) = due.fetch_optional(&self.pool).await? else { return Ok(()) };
        let mut write = self.write().await?;
        let unused =
            "DELETE FROM categories WHERE name IN (SELECT name FROM categories EXCEPT SELECT category FROM items)";
        write.db.execute(unused).await?;
        write.commit().await?;
        if self.dialect == Dialect::Sqlite {
            self.rewrite_sqlite(most_bytes).await?;
        }
        let mut write = self.write().await?;
        sqlx::query("UPDATE meta SET last_erased_purge = $1").bind(last_purge).execute(&mut *write.db).await?;
        write.commit().await
    }

    async fn rewrite_sqlite(&self, most_bytes: i64) -> Result<()> {
        // Not given back to the pool, since its settings change and a failure leaves a transaction open.
        let mut db = self.pool.acquire().await?.detach();
        let size = sqlx::query_scalar("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size");
        let bytes: i64 = size.fetch_one(&mut db).await?;
        let lock = self.write_lock.lock().await;
        db.execute(if bytes <= most_bytes { "VACUUM" } else { REWRITE_ITEMS_AND_REJECTS }).await?;
        drop(lock);
        // Emptying the log waits for readers, such as a backup, and meanwhile keeps writers out.
        db.execute("PRAGMA busy_timeout = 500").await?;
        while db.fetch_one("PRAGMA wal_checkpoint(TRUNCATE)").await?.try_get::<i64, _>(0)? != 0 {
            tokio::time::sleep(Duration::from_secs(2)).await;
        }
        Ok(db.close().await?)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::config::Settings;
    use goeswith_events::Event;

    #[tokio::test]
    async fn a_catalog_too_large_to_rewrite_whole_still_loses_a_purged_items_text() {
        let folder = tempfile::tempdir().unwrap();
        let settings = Settings { data_dir: folder.path().to_owned(), ..Settings::default() };
        let catalog = Catalog::open(&settings).await.unwrap();
        let apply = async |event: &dyn Fn(usize) -> Value, step: usize| {
            let accept = |id| Event::from_json(event(id).to_string().as_bytes())?.accept(jiff::Timestamp::now());
            catalog.apply(&Vec::from_iter((0..900).step_by(step).map(|id| Ok(accept(id).unwrap())))).await.unwrap();
        };
        // Rows that grow and shrink make SQLite move them from page to page.
        for round in 1..6 {
            let title =
                |id: usize| if id.is_multiple_of(3) { "Embargoed" } else { "Plain" }.repeat(1 + id * round % 40);
            let upsert = |id| json!({"type": "item.upsert", "id": id, "category": "tops", "image": "a.jpg", "attributes": {"title": title(id)}});
            apply(&upsert, 1).await;
        }
        apply(&|id| json!({"type": "item.delete", "id": id, "purge": true}), 3).await;

        catalog.erase_within(0).await.unwrap();
        let holds = |text: &str| {
            // Another process reads them, since closing a file here would drop SQLite's locks on it.
            let grep = std::process::Command::new("grep").args(["-rq", text]).arg(folder.path()).status();
            grep.unwrap().success()
        };
        assert!(holds("Plain") && !holds("Embargoed"));
        assert_eq!(catalog.status().await.unwrap().items.pending, 600);
    }
}
