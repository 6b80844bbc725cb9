//! Merges an item's events, so that the result is the same in whatever order they arrive.

mod fields;
mod item;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::fields::{attribute_path, fields, has_path, kept_by, value_at};
pub use self::item::{Item, PhotoRef};
use super::attributes::{Attributes, for_each_leaf, set_leaf};
use super::patches::{self, Patches};
use super::{Accepted, Event, MAX_EVENT_BYTES, Pairing};

/// An event's place in time: microseconds since 1970, then its order among events of that time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Stamp(pub i64, pub i64);

impl Stamp {
    /// Above any Kafka offset.
    const FIRST_ARRIVAL: i64 = 1 << 62;

    /// Events of equal time are ordered by their Kafka offsets. An event with no offset comes after every `earlier` one
    /// of its time.
    pub fn of(event: &Accepted, earlier: impl IntoIterator<Item = Stamp>) -> Self {
        let time = event.time.as_microsecond();
        if let Some(offset) = event.offset {
            return Self(time, offset);
        }
        let ties = earlier.into_iter().filter(|stamp| stamp.0 == time);
        Self(time, ties.map(|stamp| stamp.1 + 1).fold(Self::FIRST_ARRIVAL, i64::max))
    }
}

/// The newest upsert, the newest patch of each leaf, and the newest deletes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ItemHistory {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    upsert: Option<(Stamp, Attributes)>,
    /// For each attribute in the newest upsert's `keep`, the value that an earlier upsert last gave it. That is `null`
    /// if the earlier upsert did not have it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    inherited: BTreeMap<String, (Stamp, Value)>,
    #[serde(default, skip_serializing_if = "Patches::is_empty")]
    patches: Patches,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    deleted: Option<Stamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    purged: Option<Stamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    tombstones: Option<Tombstones>,
}

/// Pairs a change stream's tombstones with its deletions, across restarts and replays.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Tombstones {
    /// Deletions whose tombstone has yet to come.
    awaited: u32,
    /// The Kafka offset of the last deletion or tombstone that was counted.
    offset: i64,
}

impl ItemHistory {
    /// The error says why the item has no room for the event.
    pub fn record(&mut self, accepted: &Accepted) -> Result<(), String> {
        let stamp = self.stamp(accepted);
        match &accepted.event {
            Event::ItemUpsert(_) => self.record_upsert(stamp, fields(accepted))?,
            Event::ItemPatch(_) if Some(stamp) > self.deleted => self.record_patch(stamp, &fields(accepted))?,
            Event::ItemDelete(delete) => {
                if self.pair_with_deletion(accepted) {
                    return Ok(());
                }
                self.deleted = self.deleted.max(Some(stamp));
                if delete.purge {
                    self.purged = self.purged.max(Some(stamp));
                }
                self.patches.forget_up_to(stamp);
            }
            _ => {}
        }
        // The upsert is kept after a plain delete, so that a purge that arrives late can be compared with it.
        self.upsert.take_if(|upsert| Some(upsert.0) <= self.purged);
        self.inherited.retain(|_, (stamp, _)| Some(*stamp) > self.purged);
        Ok(())
    }

    fn stamp(&self, accepted: &Accepted) -> Stamp {
        // Lazily, since an event with an offset needs no search through the patches.
        let patched = std::iter::once_with(|| self.patches.last_at(accepted.time.as_microsecond())).flatten();
        Stamp::of(accepted, patched.chain(self.upserted()).chain(self.deleted))
    }

    fn record_upsert(&mut self, stamp: Stamp, fields: Attributes) -> Result<(), String> {
        let arrived = (stamp, fields);
        let (older, newest) = match &self.upsert {
            Some(known) if known.0 > stamp => (Some(&arrived), known),
            known => (known.as_ref(), &arrived),
        };
        let mut inherited = BTreeMap::new();
        for path in kept_by(&newest.1) {
            let mut last = self.inherited.get(path).cloned();
            if let Some((stamp, fields)) = older
                && kept_by(fields).all(|kept| kept != path)
                && last.as_ref().is_none_or(|last| last.0 <= *stamp)
            {
                last = Some((*stamp, value_at(fields, &attribute_path(path)).cloned().unwrap_or_default()));
            }
            if let Some(last) = last {
                inherited.insert(path.to_owned(), last);
            }
        }
        if inherited.values().map(|(_, value)| value.to_string().len()).sum::<usize>() > MAX_EVENT_BYTES {
            return Err(format!("keep: the attributes that it keeps would pass {MAX_EVENT_BYTES} bytes"));
        }
        self.inherited = inherited;
        if Some(stamp) >= self.upserted() {
            self.upsert = Some(arrived);
        }
        Ok(())
    }

    fn record_patch(&mut self, stamp: Stamp, fields: &Attributes) -> Result<(), String> {
        if !self.patches.has_room_for(fields) {
            self.forget_redundant_nulls();
            if !self.patches.has_room_for(fields) {
                let limit = patches::MAX_BYTES;
                return Err(format!("the item's patches would pass {limit} bytes: remove some attributes with null"));
            }
        }
        self.patches.add(stamp, fields);
        Ok(())
    }

    /// Counts a deletion or a tombstone. Returns whether it is a tombstone that only repeats a deletion.
    fn pair_with_deletion(&mut self, accepted: &Accepted) -> bool {
        let Some((pairing, offset)) = accepted.pairing.zip(accepted.offset) else { return false };
        let tombstones = self.tombstones.get_or_insert(Tombstones { awaited: 0, offset: -1 });
        if offset <= tombstones.offset {
            return pairing == Pairing::Tombstone;
        }
        tombstones.offset = offset;
        let is_awaited = pairing == Pairing::Tombstone && tombstones.awaited > 0;
        tombstones.awaited = match pairing {
            Pairing::Deletion => tombstones.awaited.saturating_add(1),
            Pairing::Tombstone => tombstones.awaited.saturating_sub(1),
        };
        is_awaited
    }

    fn forget_redundant_nulls(&mut self) {
        let kept = Vec::from_iter(self.inherited.keys().map(|path| attribute_path(path)));
        self.patches.forget_redundant_nulls(|path| {
            let is_in_upsert = self.upsert.as_ref().is_some_and(|(_, fields)| value_at(fields, path).is_some());
            is_in_upsert || kept.iter().any(|kept| kept.starts_with(path) || path.starts_with(kept))
        });
    }

    /// Whether newer events would keep some of what `accepted` says from taking effect.
    pub fn overrules(&self, accepted: &Accepted) -> bool {
        let stamp = self.stamp(accepted);
        let newer_upsert = self.upsert.as_ref().filter(|upsert| upsert.0 > stamp).map(|upsert| &upsert.1);
        let is_present = self.is_present();
        if let Event::ItemDelete(_) = accepted.event {
            return newer_upsert.is_some() && is_present;
        }
        if Some(stamp) < self.deleted && !is_present {
            return true;
        }
        let sent = fields(accepted);
        let mut is_contradicted = false;
        for_each_leaf(&sent, &mut |path, value| {
            let newer_patch = self.patches.get(path).filter(|patch| patch.0 > stamp).map(|patch| &patch.1);
            let is_kept = |upsert: &Attributes| kept_by(upsert).any(|kept| attribute_path(kept) == path);
            let upserted = newer_upsert.filter(|upsert| !is_kept(upsert)).and_then(|upsert| value_at(upsert, path));
            is_contradicted |= newer_patch.into_iter().chain(upserted).any(|newer| newer != value);
        });
        let is_upsert = matches!(accepted.event, Event::ItemUpsert(_));
        is_contradicted || (is_upsert && newer_upsert.is_some_and(|newer| *newer != sent))
    }

    pub fn purged(&self) -> Option<Stamp> {
        self.purged
    }

    /// When the newest upsert was made.
    pub fn upserted(&self) -> Option<Stamp> {
        self.upsert.as_ref().map(|upsert| upsert.0)
    }

    /// Whether the item has been upserted, and not deleted since.
    fn is_present(&self) -> bool {
        self.upserted() > self.deleted
    }

    /// The item now, unless it is deleted or has only been patched.
    pub fn item(&self) -> Option<Item> {
        if self.is_present() { self.last_known() } else { None }
    }

    /// The item, or what is known of a deleted one that has not been purged.
    pub fn last_known(&self) -> Option<Item> {
        let (upserted, named) = self.upsert.as_ref()?;
        let mut fields = Attributes::new();
        for_each_leaf(named, &mut |path, value| set_leaf(&mut fields, path, value.clone()));
        let kept = Vec::from_iter(kept_by(named).map(attribute_path));
        for (patched, path, value) in self.overlay().iter() {
            if patched > *upserted || !has_path(named, path) || kept.iter().any(|kept| path.starts_with(kept)) {
                set_leaf(&mut fields, path, value.clone());
            }
        }
        Item::from_fields(fields)
    }

    /// The changes to apply on top of the upsert: the patches, and each inherited value as a patch of its original time.
    fn overlay(&self) -> Cow<'_, Patches> {
        // After a delete, the patches that are left wait for the next upsert.
        let is_present = self.is_present();
        let mut overlay = if is_present { Cow::Borrowed(&self.patches) } else { Cow::Owned(Patches::default()) };
        for (path, (stamp, value)) in &self.inherited {
            if !value.is_null() && (Some(*stamp) > self.deleted || !is_present) {
                overlay.to_mut().set(*stamp, attribute_path(path), value.clone());
            }
        }
        overlay
    }
}
