//! Recognises a pooler that passes PostgreSQL's sessions from client to client.
//!
//! The driver prepares a statement and runs it in two steps, which must reach the same session.

use anyhow::anyhow;
use sqlx::{AnyConnection, Connection, Executor, Row};

use super::connect::connection;
use crate::fault::{Fault, Result};

pub(super) fn refusal() -> Fault {
    Fault::Fatal(anyhow!(
        "catalog.url leads to a pooler, such as PgBouncer, that does not give each connection a session of its own: \
         name PostgreSQL itself, or set pool_mode = session and ignore_startup_parameters = extra_float_digits"
    ))
}

/// Behind such a pooler, a connection changes its session or shares it with another.
pub(super) async fn require_own_sessions(url: &str) -> Result<()> {
    let mut first = connection(url).await?;
    let mut second = connection(url).await?;
    let own = session(&mut first).await?;
    for _ in 0..3 {
        if session(&mut second).await? == own || session(&mut first).await? != own {
            return Err(refusal());
        }
    }
    first.close().await?;
    Ok(second.close().await?)
}

/// The backend's process id, by a simple query, since a prepared one fails behind such a pooler.
async fn session(db: &mut AnyConnection) -> Result<i32> {
    Ok(db.fetch_one(sqlx::raw_sql("SELECT pg_backend_pid()")).await?.try_get(0)?)
}
