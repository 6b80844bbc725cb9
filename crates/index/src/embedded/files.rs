//! Detects changes to an index's files. The engine itself opens a damaged file and reports no error.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use walkdir::WalkDir;

/// The length of each file and when it was modified, which is quick enough to compare before every write.
#[derive(Default, PartialEq)]
pub struct Listing(BTreeMap<PathBuf, (u64, SystemTime)>);

/// The checksum of each file, by its path within the index's folder.
pub type Checksums = BTreeMap<PathBuf, String>;

impl Listing {
    pub fn of(folder: &Path) -> io::Result<Self> {
        let mut files = BTreeMap::new();
        for entry in WalkDir::new(folder) {
            let entry = entry?;
            if entry.file_type().is_file() {
                let metadata = entry.metadata()?;
                files.insert(entry.into_path(), (metadata.len(), metadata.modified()?));
            }
        }
        Ok(Self(files))
    }
}

pub fn checksums(folder: &Path) -> io::Result<Checksums> {
    let mut checksums = Checksums::new();
    for path in Listing::of(folder)?.0.into_keys() {
        let checksum = blake3::Hasher::new().update_reader(File::open(&path)?)?.finalize();
        let within = path.strip_prefix(folder).expect("it was found there");
        checksums.insert(within.to_owned(), checksum.to_string());
    }
    Ok(checksums)
}

pub fn verify(folder: &Path, expected: &Checksums) -> anyhow::Result<()> {
    let found = checksums(folder)?;
    match expected.keys().chain(found.keys()).find(|&path| found.get(path) != expected.get(path)) {
        Some(path) => anyhow::bail!("{} is damaged", path.display()),
        None => Ok(()),
    }
}

pub fn remove_folder(folder: &Path) -> io::Result<()> {
    ignore_not_found(fs::remove_dir_all(folder))
}

pub fn ignore_not_found(removal: io::Result<()>) -> io::Result<()> {
    match removal {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        other => other,
    }
}
