//! The newest patch of each of an item's fields.

use std::collections::BTreeMap;
use std::ops::Bound;

use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

use super::Stamp;
use super::attributes::{Attributes, for_each_leaf};

/// Patches could otherwise grow an item without end.
pub const MAX_BYTES: usize = 1 << 20;
/// What is left, when room is needed, of the nulls for attributes that the upsert lacks. Such a null matters only if
/// an older event arrives late.
const SPENT_REMOVAL_BYTES: usize = 128 << 10;

type Path = Vec<String>;

/// A patch to a field is never older than a patch to an object around it, so they apply in order of path.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "Vec<(Stamp, Path, Value)>")]
pub struct Patches {
    by_path: BTreeMap<Path, (Stamp, Value)>,
    bytes: usize,
    newest: Option<Stamp>,
    has_new_removals: bool,
}

/// With the stamp and the punctuation that are stored beside it.
pub fn path_bytes(path: &[impl AsRef<str>]) -> usize {
    48 + path.iter().map(|name| name.as_ref().len() + 3).sum::<usize>()
}

/// The item's own fields, its stock and its price count for nothing, so that a change to them is never refused.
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
        stored.into_iter().for_each(|(stamp, path, value)| patches.set(stamp, path, value));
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
        match self.newest? {
            newest if newest.0 <= time => Some(newest).filter(|newest| newest.0 == time),
            _ => self.iter().map(|(stamp, ..)| stamp).filter(|stamp| stamp.0 == time).max(),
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
        self.has_new_removals |= value.is_null();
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
    pub fn forget_spent_removals(&mut self, removes_something: impl Fn(&[String]) -> bool) {
        if !std::mem::take(&mut self.has_new_removals) || self.bytes <= SPENT_REMOVAL_BYTES {
            return;
        }
        let mut spent =
            Vec::from_iter(self.iter().filter(|(_, path, value)| value.is_null() && !removes_something(path)));
        spent.sort_by_key(|&(stamp, ..)| std::cmp::Reverse(stamp));
        let (mut so_far, mut oldest) = (0, Vec::new());
        for (_, path, value) in spent {
            so_far += bytes(path, value);
            if so_far > SPENT_REMOVAL_BYTES {
                oldest.push(path.to_vec());
            }
        }
        oldest.iter().for_each(|path| self.remove(path));
    }
}
