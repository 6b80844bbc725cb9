//! The newest patch of each of an item's fields.

use std::cmp::{Ordering, Reverse};
use std::collections::BTreeMap;
use std::ops::Bound;

use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

use super::Stamp;
use super::attributes::{Attributes, for_each_leaf};

/// Patches could otherwise grow an item without end.
pub const MAX_BYTES: usize = 1 << 20;
/// A *redundant null* removes an attribute that the upsert does not have, so it matters only if an older event arrives
/// late. When room is needed, only this many bytes of them are kept.
const KEPT_NULL_BYTES: usize = 128 << 10;

type Path = Vec<String>;

/// A patch to a field is never older than a patch to an object around it, so they apply in order of path.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "Vec<(Stamp, Path, Value)>")]
pub struct Patches {
    by_path: BTreeMap<Path, (Stamp, Value)>,
    bytes: usize,
    newest: Option<Stamp>,
    has_new_nulls: bool,
}

/// The bytes that `path` takes in storage, with its stamp and punctuation.
pub fn path_bytes(path: &[impl AsRef<str>]) -> usize {
    48 + path.iter().map(|name| name.as_ref().len() + 3).sum::<usize>()
}

/// What one patch counts towards [`MAX_BYTES`]. The item's top-level fields, its stock and its price count as zero, so
/// that a change to them is never refused.
fn bytes(path: &[impl AsRef<str>], value: &Value) -> usize {
    let value_bytes = match value {
        Value::String(text) => text.len(),
        Value::Array(_) | Value::Object(_) => value.to_string().len(),
        _ => 0,
    };
    match path {
        [_] => 0,
        [_, name] if matches!(name.as_ref(), "in_stock" | "price") => 0,
        _ => path_bytes(path) + value_bytes,
    }
}

fn owned(path: &[&str]) -> Path {
    path.iter().map(|&name| name.to_owned()).collect()
}

impl From<Vec<(Stamp, Path, Value)>> for Patches {
    fn from(stored: Vec<(Stamp, Path, Value)>) -> Self {
        let mut patches = Self::default();
        for (stamp, path, value) in stored {
            patches.set(stamp, path, value);
        }
        patches
    }
}

impl Serialize for Patches {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(self.iter())
    }
}

impl Patches {
    pub fn is_empty(&self) -> bool {
        self.by_path.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (Stamp, &[String], &Value)> {
        self.by_path.iter().map(|(path, (stamp, value))| (*stamp, path.as_slice(), value))
    }

    pub fn get(&self, path: &[&str]) -> Option<&(Stamp, Value)> {
        self.by_path.get(&owned(path))
    }

    /// The last of the stamps that have this `time`.
    pub fn last_at(&self, time: i64) -> Option<Stamp> {
        let newest = self.newest?;
        match newest.0.cmp(&time) {
            Ordering::Less => None,
            Ordering::Equal => Some(newest),
            Ordering::Greater => self.iter().map(|(stamp, ..)| stamp).filter(|stamp| stamp.0 == time).max(),
        }
    }

    /// The patch of `path` itself, and those of the fields inside it.
    fn within<'a>(&'a self, path: &'a [String]) -> impl Iterator<Item = (&'a Path, &'a (Stamp, Value))> {
        let from_there = self.by_path.range::<[String], _>((Bound::Included(path), Bound::Unbounded));
        from_there.take_while(move |(inner, _)| inner.starts_with(path))
    }

    pub fn has_room_for(&self, fields: &Attributes) -> bool {
        let mut added = 0;
        for_each_leaf(fields, &mut |path, value| added += bytes(path, value));
        if self.bytes + added <= MAX_BYTES {
            return true;
        }
        if added > MAX_BYTES {
            return false;
        }
        let mut replaced = 0;
        for_each_leaf(fields, &mut |path, _| {
            replaced += self.within(&owned(path)).map(|(inner, (_, value))| bytes(inner, value)).sum::<usize>();
        });
        added <= replaced || self.bytes + added - replaced <= MAX_BYTES
    }

    pub fn add(&mut self, stamp: Stamp, fields: &Attributes) {
        for_each_leaf(fields, &mut |path, value| self.set(stamp, owned(path), value.clone()));
    }

    /// Does nothing if `path`, or an object around it, has a newer patch. Otherwise it replaces the older patches of
    /// `path` and of the fields inside it.
    pub fn set(&mut self, stamp: Stamp, path: Path, value: Value) {
        let is_newer = |end| self.by_path.get(&path[..end]).is_some_and(|(other, _)| *other > stamp);
        if (1..=path.len()).any(is_newer) {
            return;
        }
        let replaced = self.within(&path).filter(|(_, (other, _))| *other <= stamp);
        for inner in Vec::from_iter(replaced.map(|(inner, _)| inner.clone())) {
            self.remove(&inner);
        }
        self.bytes += bytes(&path, &value);
        self.newest = self.newest.max(Some(stamp));
        self.has_new_nulls |= value.is_null();
        self.by_path.insert(path, (stamp, value));
    }

    fn remove(&mut self, path: &[String]) {
        if let Some((_, value)) = self.by_path.remove(path) {
            self.bytes -= bytes(path, &value);
        }
    }

    pub fn forget_up_to(&mut self, last: Stamp) {
        for (path, (_, value)) in self.by_path.extract_if(.., |_, (stamp, _)| *stamp <= last) {
            self.bytes -= bytes(&path, &value);
        }
    }

    /// Keeps only the newest of the nulls that remove nothing.
    pub fn forget_redundant_nulls(&mut self, removes_something: impl Fn(&[String]) -> bool) {
        if !std::mem::take(&mut self.has_new_nulls) || self.bytes <= KEPT_NULL_BYTES {
            return;
        }
        let mut redundant =
            Vec::from_iter(self.iter().filter(|(_, path, value)| value.is_null() && !removes_something(path)));
        redundant.sort_by_key(|&(stamp, ..)| Reverse(stamp));
        let mut total_bytes = 0;
        let mut oldest = Vec::new();
        for (_, path, value) in redundant {
            total_bytes += bytes(path, value);
            if total_bytes > KEPT_NULL_BYTES {
                oldest.push(path.to_vec());
            }
        }
        for path in oldest {
            self.remove(&path);
        }
    }
}
