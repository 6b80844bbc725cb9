//! What `import` and `publish` tell their caller while they work.

use std::io;

use goeswith_events::{Accepted, Event, ItemId, Rejected};

/// Follows an import or a publication.
pub trait Reporter {
    fn report(&mut self, notice: Notice<'_>);

    /// Asks whether to remove an unusually large part of a feed. The `question` says how large.
    fn confirm_removal(&mut self, question: &str) -> io::Result<bool>;
}

/// Something that has happened, or that would have but for a dry run.
pub enum Notice<'a> {
    /// Something about a file that people should know.
    Note(&'a str),
    /// Records of a file that give no event, for a good reason.
    LeftOut {
        file: &'a str,
        what: &'static str,
        count: usize,
    },
    /// A valid event has been read.
    Read(&'a Event),
    Rejected(&'a Rejected),
    /// An event lost, in whole or in part, to a newer one in the catalog.
    Overruled(&'a Accepted),
    FileDone(&'a FileSummary<'a>),
    AllFilesDone,
    /// A full import removes nothing for this feed, since it is new. It may be one of the `others`, renamed.
    NewFeed {
        feed: &'a str,
        others: &'a [String],
    },
    /// Items that `feed` no longer lists are kept, since the `other` feed lists them.
    KeptByOtherFeed {
        feed: &'a str,
        other: &'a str,
        count: usize,
    },
    /// Only in a dry run.
    WouldRemove(&'a ItemId),
    /// `overruled` counts the items that are kept, since they have newer events than the feed.
    Removed {
        feed: &'a str,
        removed: usize,
        overruled: usize,
    },
    /// The bytes of purged items could not be erased now, so the daemon will do it.
    EraseDeferred,
}

/// What became of one file's events.
pub struct FileSummary<'a> {
    pub name: &'a str,
    pub format: &'static str,
    pub events: usize,
    pub rejected: usize,
    pub overruled: usize,
}

impl FileSummary<'_> {
    pub fn accepted(&self) -> usize {
        self.events.saturating_sub(self.rejected + self.overruled)
    }
}
