//! A file of weights, mapped into memory.

use std::fs::File;
use std::path::Path;

use anyhow::Context;
use memmap2::{Mmap, UncheckedAdvice};
use sha2::{Digest, Sha256};

const HASHED_AT_ONCE: usize = 64 << 20;

pub struct MappedFile(Mmap);

impl MappedFile {
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let file = File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
        // SAFETY: the mapping is read-only, and a download replaces the file by renaming, never in place.
        Ok(Self(unsafe { Mmap::map(&file) }?))
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    /// Lets go of the pages read so far, or the whole file would count as this process's memory.
    pub fn release(&self) {
        // SAFETY: the mapping is a shared one of a file, so a page that is read again has the same bytes.
        let _ = unsafe { self.0.unchecked_advise(UncheckedAdvice::DontNeed) };
    }

    /// Its SHA-256.
    pub fn checksum(&self) -> String {
        let mut hasher = Sha256::new();
        for part in self.0.chunks(HASHED_AT_ONCE) {
            hasher.update(part);
            self.release();
        }
        hex::encode(hasher.finalize())
    }
}
