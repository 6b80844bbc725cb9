//! Copies a catalog as it is at one moment, from either dialect to either.

use anyhow::anyhow;
use futures::{StreamExt, TryStreamExt};
use sqlx::any::AnyRow;
use sqlx::{AnyConnection, AnyPool, AssertSqlSafe, Column, Executor, Row, ValueRef};

use super::{Catalog, Dialect};
use crate::fault::{Fault, Result};

/// Its name, its rows per INSERT, and their order.
pub(super) type Table = (&'static str, usize, &'static str);

/// All but `leases`, which belong to running processes.
const TABLES: [Table; 24] = [
    ("meta", 1, ""),
    ("items", 100, ""),
    ("categories", 100, ""),
    ("photos", 100, ""),
    ("features", 100, ""),
    ("outfits", 100, ""),
    ("look_items", 100, ""),
    ("rejects", 20, "ORDER BY number"),
    ("kafka_positions", 100, ""),
    ("models", 20, ""),
    ("model_files", 1, ""),
    ("indexes", 100, ""),
    ("listings", 100, ""),
    ("feeds", 100, ""),
    ("paused_hosts", 100, ""),
    ("requests", 20, ""),
    ("extractors", 100, ""),
    ("schedules", 100, ""),
    ("item_names", 100, ""),
    ("market_fields", 100, ""),
    ("curation", 100, ""),
    ("placements", 100, ""),
    ("experiments", 100, ""),
    ("purchase_queue", 100, ""),
];

impl Catalog {
    /// Fills `target`, which must hold nothing, in one transaction. Writers of this catalog go on meanwhile.
    ///
    /// With `copies_id` the copy takes this catalog's id, and so owns its Qdrant collections. Otherwise `target` keeps
    /// its own id.
    pub async fn copy_to(&self, target: &Catalog, copies_id: bool, on_rows: impl FnMut(usize)) -> Result<()> {
        let mut write = target.write().await?;
        let holds_anything =
            "SELECT 1 FROM items UNION ALL SELECT 1 FROM outfits UNION ALL SELECT 1 FROM rejects LIMIT 1";
        if target.id == self.id || write.db.fetch_optional(holds_anything).await?.is_some() {
            return Err(Fault::Fatal(anyhow!(
                "the target holds a catalog already: give a new file or an empty database"
            )));
        }
        copy_tables(&TABLES, (&self.pool, self.dialect), (&mut write.db, target.dialect), on_rows).await?;
        if !copies_id {
            sqlx::query("UPDATE meta SET catalog_id = $1").bind(target.id()).execute(&mut *write.db).await?;
        }
        // Not `Write::commit`, which would put back the target's own counter.
        Ok(write.db.commit().await?)
    }
}

/// Replaces the rows of the `tables` with the source's, as they are at one moment.
pub(super) async fn copy_tables(
    tables: &[Table],
    (source, source_dialect): (&AnyPool, Dialect),
    (target, target_dialect): (&mut AnyConnection, Dialect),
    mut on_rows: impl FnMut(usize),
) -> Result<()> {
    let mut snapshot = source.begin().await?;
    if source_dialect == Dialect::Postgres {
        let one_moment = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY; SET LOCAL idle_in_transaction_session_timeout = 0";
        snapshot.execute(one_moment).await?;
    }
    for &(table, at_once, order) in tables {
        target.execute(AssertSqlSafe(format!("DELETE FROM {table}"))).await?;
        let select = sqlx::query(AssertSqlSafe(format!("SELECT * FROM {table} {order}")));
        let mut batches = select.fetch(&mut *snapshot).try_chunks(at_once);
        while let Some(rows) = batches.next().await {
            let rows = rows.map_err(|failure| failure.1)?;
            insert(target, target_dialect, table, &rows).await?;
            on_rows(rows.len());
        }
    }
    Ok(())
}

async fn insert(db: &mut AnyConnection, dialect: Dialect, table: &str, rows: &[AnyRow]) -> Result<()> {
    // The target numbers its rejects itself, so that its sequence goes on from them.
    let columns = Vec::from_iter(
        rows[0].columns().iter().map(Column::name).filter(|&name| (table, name) != ("rejects", "number")),
    );
    let mut groups = Vec::new();
    let mut values = Vec::new();
    for row in rows {
        let mut group = Vec::new();
        for &column in &columns {
            // As a parameter, a NULL would need its column's type.
            let is_null = row.try_get_raw(column)?.is_null();
            if !is_null {
                values.push((row, column));
            }
            group.push(match dialect {
                _ if is_null => "NULL".to_owned(),
                Dialect::Sqlite => "?".to_owned(),
                Dialect::Postgres => format!("${}", values.len()),
            });
        }
        groups.push(format!("({})", group.join(",")));
    }
    let sql = format!("INSERT INTO {table} ({}) VALUES {}", columns.join(","), groups.join(","));
    let mut insert = sqlx::query(AssertSqlSafe(sql)).persistent(false);
    for (row, column) in values {
        insert = match (row.try_get::<i64, _>(column), row.try_get::<String, _>(column)) {
            (Ok(number), _) => insert.bind(number),
            (_, Ok(text)) => insert.bind(text),
            _ => insert.bind(row.try_get::<Vec<u8>, _>(column)?),
        };
    }
    Ok(insert.execute(db).await.map(drop)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_table_is_copied() {
        let scripts = super::super::migrations::MIGRATIONS.map(|(_, script)| script).concat();
        let created = scripts.split("CREATE TABLE ").skip(1).filter_map(|rest| rest.split(' ').next());
        let is_kept = |table: &&str| *table != "leases" && !scripts.contains(&format!("DROP TABLE {table};"));
        assert_eq!(Vec::from_iter(created.filter(is_kept)), TABLES.map(|(table, ..)| table));
    }
}
