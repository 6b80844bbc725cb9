//! An index's files, as they were left. The engine opens a damaged file without a word, so it is checked here.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use walkdir::WalkDir;

/// The length of each file and when it was modified, which is quick enough to compare before every write.
#[derive(Default, PartialEq)]
pub struct Listing(BTreeMap<PathBuf, (u64, SystemTime)>);

/// By each file's path within the index.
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
    unless_absent(fs::remove_dir_all(folder))
}

pub fn unless_absent(removal: io::Result<()>) -> io::Result<()> {
    removal.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
