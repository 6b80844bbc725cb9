//! The name under which a process holds leases.

use std::fs::{File, TryLockError};
use std::io::{Read, Write};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, bail};

/// The name belongs to a file in the data folder, which the process locks. So after a crash the next
/// process takes over at once, and need not wait for the leases to expire.
pub struct Holder {
    pub name: Arc<str>,
    _locks: (File, Option<File>),
}

impl Holder {
    /// Any number of processes may share a folder, but only one its embedded index.
    pub fn lock(data_dir: &Path, opens_index: bool) -> anyhow::Result<Self> {
        let lock = |name: &str| {
            try_lock(data_dir, name).with_context(|| format!("cannot use the data folder {}", data_dir.display()))
        };
        let index = if opens_index { lock("index.lock")? } else { None };
        if opens_index && index.is_none() {
            bail!(
                "another goeswith is using the index in {}: stop it, or choose another --data-dir",
                data_dir.display()
            );
        }
        let first_free = (1..).find_map(|slot: u32| lock(&format!("instance-{slot}")).transpose());
        let mut file = first_free.expect("the slots do not run out")?;
        let mut name = String::new();
        if file.read_to_string(&mut name)? == 0 {
            name = uuid::Uuid::new_v4().to_string();
            file.write_all(name.as_bytes())?;
        }
        Ok(Self { name: name.into(), _locks: (file, index) })
    }
}

fn try_lock(folder: &Path, name: &str) -> std::io::Result<Option<File>> {
    std::fs::create_dir_all(folder)?;
    let file = File::options().read(true).append(true).create(true).open(folder.join(name))?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error),
    }
}
