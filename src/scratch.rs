//! Hidden folders for work that is not yet whole. One whose process was killed is removed by the next to come by.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use tempfile::TempDir;

const PREFIX: &str = ".goeswith-partial-";

/// Removed when it is dropped.
pub struct Scratch {
    folder: TempDir,
    /// Shows that its process is alive.
    _lock: File,
}

impl Scratch {
    pub fn within(parent: &Path) -> io::Result<Self> {
        remove_unlocked(parent, is_scratch);
        let folder = tempfile::Builder::new().prefix(PREFIX).tempdir_in(parent)?;
        let lock = File::create(folder.path().join("lock"))?;
        lock.lock()?;
        Ok(Self { folder, _lock: lock })
    }

    /// In the folder that `file` is to be moved to.
    pub fn beside(file: &Path) -> io::Result<Self> {
        Self::within(&std::path::absolute(file)?.with_file_name(""))
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// Also those that release 0.1's restore left. Their `.tmp` is too common a name to delete elsewhere.
pub fn remove_abandoned_in_data_dir(data_dir: &Path) {
    let is_from_restore = |folder: &Path| name_starts_with(folder, ".tmp") && folder.join("catalog.sqlite").is_file();
    remove_unlocked(data_dir, |folder| is_scratch(folder) || is_from_restore(folder));
}

fn is_scratch(folder: &Path) -> bool {
    name_starts_with(folder, PREFIX)
}

fn name_starts_with(path: &Path, prefix: &str) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
}

/// What cannot be removed, such as another user's, is no reason to stop.
fn remove_unlocked(parent: &Path, is_ours: impl Fn(&Path) -> bool) {
    for folder in fs::read_dir(parent).into_iter().flatten().flatten().map(|entry| entry.path()) {
        if !is_ours(&folder) {
            continue;
        }
        let is_abandoned = match File::options().write(true).open(folder.join("lock")) {
            Ok(lock) => lock.try_lock().is_ok(),
            // An empty one is just being made.
            Err(_) => fs::read_dir(&folder).is_ok_and(|mut entries| entries.next().is_some()),
        };
        if is_abandoned && let Err(error) = fs::remove_dir_all(&folder) {
            tracing::warn!("cannot remove {}: {error}", folder.display());
        }
    }
}
