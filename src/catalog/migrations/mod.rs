//! The catalog's tables, as one series of scripts for both dialects.

use sqlx::migrate::{Migration, MigrationType, Migrator};
use sqlx::{AssertSqlSafe, SqlSafeStr};

use super::Dialect;

/// A catalog records each script's checksum, so the SQL of a released one must never change, comments included.
pub(super) const MIGRATIONS: [(&str, &str); 7] = [
    ("catalog", include_str!("1_catalog.sql")),
    ("feeds and purges", include_str!("2_feeds_and_purges.sql")),
    ("named features", include_str!("3_named_features.sql")),
    ("kinds and pairs", include_str!("4_kinds_and_pairs.sql")),
    ("schedules", include_str!("5_schedules.sql")),
    ("storefront", include_str!("6_storefront.sql")),
    ("experiments", include_str!("7_experiments.sql")),
];

/// A placeholder, then what it stands for in SQLite and in PostgreSQL.
const TYPES: [(&str, &str, &str); 3] = [
    // Text that sorts by its bytes.
    ("{KEY}", "TEXT", "TEXT COLLATE \"C\""),
    ("{BYTES}", "BLOB", "BYTEA"),
    ("{SERIAL}", "INTEGER PRIMARY KEY AUTOINCREMENT", "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY"),
];
/// Starts a line that PostgreSQL does not get.
const SQLITE_ONLY: &str = "{SQLITE ONLY}";

fn render(script: &str, dialect: Dialect) -> String {
    let is_sqlite = dialect == Dialect::Sqlite;
    let lines = script.split_inclusive('\n').filter(|line| is_sqlite || !line.starts_with(SQLITE_ONLY));
    let mut sql = String::from_iter(lines).replace(SQLITE_ONLY, "");
    for (placeholder, sqlite, postgres) in TYPES {
        sql = sql.replace(placeholder, if is_sqlite { sqlite } else { postgres });
    }
    sql
}

pub(super) fn migrator(scripts: &[(&'static str, &str)], dialect: Dialect) -> Migrator {
    let migrations = (1..).zip(scripts).map(|(version, &(name, script))| {
        let sql = AssertSqlSafe(render(script, dialect)).into_sql_str();
        Migration::new(version, name.into(), MigrationType::Simple, sql, false)
    });
    Migrator::with_migrations(migrations.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_1_has_the_checksums_that_released_catalogs_hold() {
        let checksum = |dialect| hex::encode(&migrator(&MIGRATIONS, dialect).iter().next().unwrap().checksum[..16]);
        assert_eq!(checksum(Dialect::Sqlite), "56c5315523556ff86bf51282f778ad15");
        assert_eq!(checksum(Dialect::Postgres), "2493f053baf67fa0da4eb089ef1bc3de");
    }
}
