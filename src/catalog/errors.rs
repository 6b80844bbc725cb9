//! Sorts the databases' errors into kinds of fault.

use super::{damage, pooler};
use crate::fault::Fault;

impl From<sqlx::Error> for Fault {
    fn from(error: sqlx::Error) -> Self {
        use sqlx::Error::{Database, Io, PoolTimedOut, Protocol, Tls};
        if let Database(refusal) = &error {
            let code = refusal.code().unwrap_or_default();
            if is_damage(&code) {
                return damage::damaged(refusal.message());
            }
            // A prepared statement is missing, or is there already.
            if code == "26000" || code == "42P05" || refusal.message().contains("unsupported startup parameter") {
                return pooler::refusal();
            }
        }
        let is_outage = match &error {
            Io(_) | Tls(_) | Protocol(_) | PoolTimedOut => true,
            Database(refusal) => refusal.code().is_some_and(|code| is_transient(&code)),
            _ => false,
        };
        let error = anyhow::anyhow!("the catalog failed: {error}");
        if is_outage { Self::Outage(error) } else { Self::Fatal(error) }
    }
}

/// The primary code within one of SQLite's extended ones. PostgreSQL's have five characters.
fn sqlite_code(code: &str) -> Option<u32> {
    if code.len() >= 5 {
        return None;
    }
    Some(code.parse::<u32>().ok()? & 0xFF)
}

fn is_damage(code: &str) -> bool {
    // SQLite: corrupt, not a database. PostgreSQL: data corrupted, index corrupted.
    matches!(sqlite_code(code), Some(11 | 26)) || matches!(code, "XX001" | "XX002")
}

fn is_transient(code: &str) -> bool {
    match sqlite_code(code) {
        // Busy, locked, out of memory, I/O, full, cannot open, lock protocol.
        Some(primary) => matches!(primary, 5 | 6 | 7 | 10 | 13 | 14 | 15),
        // PostgreSQL's classes: connection, transaction state, rollback, resources, locks, shutdown, I/O.
        None => ["08", "25", "40", "53", "55", "57", "58"].iter().any(|class| code.starts_with(class)),
    }
}
