//! The file that names the files of one model's index and says how far they can be trusted.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::files::{Checksums, ignore_not_found};

/// The number is the format's version. An index without this file is rebuilt.
const FILE: &str = "state-2.json";

#[derive(Serialize, Deserialize)]
pub struct State {
    /// The id of the catalog that the index was built from.
    pub catalog: String,
    /// The name of the folder with the engine's files.
    pub generation: Uuid,
    /// Saved before each write, so the files hold no later change.
    pub newest_change: i64,
    /// How many points there were before the last write.
    pub points: usize,
    /// Present only while the index is closed, and only if it was closed cleanly.
    pub checksums: Option<Checksums>,
}

impl State {
    pub fn read(folder: &Path) -> anyhow::Result<Option<Self>> {
        match fs::read(folder.join(FILE)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            json => Ok(Some(serde_json::from_slice(&json?)?)),
        }
    }

    pub fn files(&self, folder: &Path) -> PathBuf {
        folder.join(self.generation.to_string())
    }

    pub fn save(&self, folder: &Path) -> io::Result<()> {
        let partial = folder.join(FILE).with_extension("partial");
        let mut file = File::create(&partial)?;
        file.write_all(&serde_json::to_vec(self)?)?;
        file.sync_all()?;
        fs::rename(partial, folder.join(FILE))?;
        File::open(folder)?.sync_all()
    }

    /// The index is then rebuilt, unless its state is saved again.
    pub fn remove(folder: &Path) -> io::Result<()> {
        ignore_not_found(fs::remove_file(folder.join(FILE)))
    }
}
