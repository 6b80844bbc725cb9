//! Statements over many rows at once, in either dialect.

use std::fmt::Write;

use sqlx::any::{AnyArguments, AnyRow};
use sqlx::query::Query;
use sqlx::{Any, AnyConnection, AssertSqlSafe, Encode, Type};

use crate::fault::Result;

pub type Statement<'q> = Query<'q, Any, AnyArguments>;

const ROWS_AT_ONCE: usize = 250;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dialect {
    Sqlite,
    Postgres,
}

impl Dialect {
    /// Follows a key column that is compared with another column, or PostgreSQL could not use the other's index.
    pub fn default_collation(self) -> &'static str {
        match self {
            Self::Sqlite => "",
            Self::Postgres => r#"COLLATE "default""#,
        }
    }

    /// `template` with its `{}` replaced by `rows` groups of `width` placeholders.
    fn expand<'q>(self, template: &str, rows: usize, width: usize, grouped: bool) -> Statement<'q> {
        let mut list = String::new();
        for at in 0..rows * width {
            list += if at == 0 { "" } else { "," };
            list += if grouped && at % width == 0 { "(" } else { "" };
            match self {
                // SQLite finds a numbered placeholder by a linear search.
                Self::Sqlite => list.push('?'),
                Self::Postgres => write!(list, "${}", at + 1).expect("writing to a string cannot fail"),
            }
            list += if grouped && at % width == width - 1 { ")" } else { "" };
        }
        // Odd sizes would push the common statements out of the connection's cache.
        let recurs = rows <= 4 || rows == ROWS_AT_ONCE;
        sqlx::query(AssertSqlSafe(template.replace("{}", &list))).persistent(recurs)
    }

    /// Runs `template`, whose `IN ({})` takes the `keys`.
    pub async fn for_keys<'q, K>(self, db: &mut AnyConnection, template: &str, keys: &[K]) -> Result<Vec<AnyRow>>
    where
        K: Copy + Encode<'q, Any> + Type<Any>,
    {
        let mut found = Vec::new();
        for keys in keys.chunks(ROWS_AT_ONCE) {
            let statement =
                keys.iter().fold(self.expand(template, keys.len(), 1, false), |query, &key| query.bind(key));
            found.extend(statement.fetch_all(&mut *db).await?);
        }
        Ok(found)
    }

    /// Runs `template`, whose `VALUES {}` takes the `rows`. `bind` adds a row's `width` values.
    pub async fn for_rows<'q, T>(
        self,
        db: &mut AnyConnection,
        template: &str,
        (rows, width): (&'q [T], usize),
        bind: impl Fn(Statement<'q>, &'q T) -> Statement<'q>,
    ) -> Result<()> {
        self.fetch_for_rows(db, template, (rows, width), bind).await.map(drop)
    }

    /// The same, for a statement that returns rows.
    pub async fn fetch_for_rows<'q, T>(
        self,
        db: &mut AnyConnection,
        template: &str,
        (rows, width): (&'q [T], usize),
        bind: impl Fn(Statement<'q>, &'q T) -> Statement<'q>,
    ) -> Result<Vec<AnyRow>> {
        let mut found = Vec::new();
        for rows in rows.chunks(ROWS_AT_ONCE) {
            let statement = rows.iter().fold(self.expand(template, rows.len(), width, true), &bind);
            found.extend(statement.fetch_all(&mut *db).await?);
        }
        Ok(found)
    }
}
