//! The files that an export writes.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use anyhow::bail;
use goeswith_events::ItemId;
use serde_json::json;

use crate::recommend::Match;
use crate::spreadsheet::escape_formulas;

#[derive(Clone, Copy)]
pub enum FileFormat {
    /// A row for each match.
    Csv,
    /// A line for each item.
    JsonLines,
}

impl FileFormat {
    pub fn of(path: &Path) -> anyhow::Result<Self> {
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("csv") => Ok(Self::Csv),
            Some("jsonl") => Ok(Self::JsonLines),
            _ => bail!("--out: expected a name that ends in .csv or .jsonl"),
        }
    }
}

pub struct MatchWriter {
    out: BufWriter<File>,
    format: FileFormat,
}

impl MatchWriter {
    pub fn create(path: &Path, format: FileFormat) -> io::Result<Self> {
        let mut out = BufWriter::new(File::create(path)?);
        if let FileFormat::Csv = format {
            out.write_all(b"item,rank,match,category,score\n")?;
        }
        Ok(Self { out, format })
    }

    pub fn write(&mut self, item: &ItemId, matches: &[Match]) -> anyhow::Result<()> {
        match self.format {
            FileFormat::Csv => self.out.write_all(&csv_rows(item, matches)?)?,
            FileFormat::JsonLines => writeln!(self.out, "{}", json!({"item": item, "matches": matches}))?,
        }
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.out.flush()
    }
}

fn csv_rows(item: &ItemId, matches: &[Match]) -> anyhow::Result<Vec<u8>> {
    let mut table = csv::Writer::from_writer(Vec::new());
    for (rank, Match { id, category, score, .. }) in (1..).zip(matches) {
        let [item, id, category] = [item.as_str(), id.as_str(), category.as_str()].map(escape_formulas);
        table.write_record([item, format!("{rank}"), id, category, format!("{score:.4}")])?;
    }
    Ok(table.into_inner()?)
}
