//! Notices a table that was cut off, as by a download that failed.

use std::sync::{Arc, OnceLock};

use super::rows::Row;
use crate::{Error, Result};

/// What is known about a table, by which its last row can show that it was cut off.
#[derive(Clone, Default)]
pub struct TruncationCheck {
    /// The hash of the table's last row at the previous import, if a line break followed that row.
    pub previous_last_row: Option<String>,
    /// The same for this copy. It is set once the whole table has been read, and clones share it.
    pub last_row: Arc<OnceLock<String>>,
    /// Whether the items that the table lacks will be removed. If so, weaker evidence is enough to refuse it.
    pub removes_items: bool,
    /// Whether the operator has said that the table is whole.
    pub is_trusted: bool,
}

/// A table's last row.
pub(super) struct LastRow<'a> {
    pub row: &'a Row,
    pub payload: &'a [u8],
    /// Whether it has fewer cells than the header and than every row before it.
    pub is_short: bool,
}

impl TruncationCheck {
    pub(super) fn check(&self, last: LastRow, groups_rows: bool) -> Result<()> {
        let hash = blake3::hash(last.payload.trim_ascii()).to_string();
        let is_unchanged = self.previous_last_row.as_ref() == Some(&hash);
        if !self.is_trusted
            && !is_unchanged
            && let Some(evidence) = self.evidence(&last, groups_rows)
        {
            return Err(Error::Invalid(format!(
                "line {}: the file seems to be cut off, since {evidence}. If it is whole, add --whole",
                last.row.line
            )));
        }
        if last.row.has_line_break {
            self.last_row.get_or_init(|| hash);
        }
        Ok(())
    }

    fn evidence(&self, last: &LastRow, groups_rows: bool) -> Option<&'static str> {
        if last.row.ends_inside_quotes() {
            // Where each row is an event of its own, rejecting that row is enough.
            groups_rows.then_some("a quote opens here and is not closed")
        } else if last.is_short && (!last.row.has_line_break || self.removes_items) {
            Some("its last row is short of cells")
        } else if !last.row.has_line_break && self.previous_last_row.is_some() {
            Some("it ended with a line break last time and now does not")
        } else {
            None
        }
    }
}
