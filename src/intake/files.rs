//! What `import` and `publish` share: reading several files in batches, with orders and inventories last.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use goeswith_events::{Accepted, Attributes, Event, ItemId, Received, Rejected};
use goeswith_feeds::{CategoryRules, Contents, Entries, Entry, FeedFile, KnownItems, Options, PAIRING_PREFIX, Shop};
use jiff::Timestamp;
use tokio::sync::mpsc;

use super::report::{FileSummary, Notice, Reporter};
use crate::catalog::{Catalog, MAX_BATCH};

/// The files of one command, and how to read them.
#[derive(Default)]
pub struct Files {
    pub paths: Vec<PathBuf>,
    /// Columns to read by another name: `("id", "SKU")` reads the column `SKU` as `id`.
    pub columns: Vec<(String, String)>,
    /// The time of events that have none. By default, when their file was modified.
    pub as_of: Option<Timestamp>,
    /// Whether to read files that seem to be cut off.
    pub assume_whole: bool,
    pub shop: Shop,
    /// For a download, what messages call it. Its photo paths get no more trust than those of any event.
    pub download_name: Option<String>,
}

/// The files once all are open, in the order in which they will be read.
pub(super) struct OpenFiles<'a> {
    pub files: Vec<(&'a Path, FeedFile)>,
    rules: &'a CategoryRules,
    are_local: bool,
}

/// A part of one file.
pub(super) struct Batch<'a> {
    pub file: &'a Path,
    pub events: Vec<Received>,
    /// The items that it lists, in bad rows too.
    pub listed: Vec<ItemId>,
    /// Whether a row that may list an item was too broken to tell which.
    pub has_unreadable_rows: bool,
}

/// The events of a batch that did not take effect.
pub(super) struct BatchOutcome {
    pub rejects: Vec<Rejected>,
    /// Those that lost to a newer event.
    pub overruled: Vec<Accepted>,
}

impl Files {
    /// Opens all before any is read, so that a mistyped name stops the command before it has done anything.
    pub(super) fn open<'a>(&'a self, rules: &'a CategoryRules) -> anyhow::Result<OpenFiles<'a>> {
        let options =
            Options { as_of: self.as_of, columns: self.columns.clone(), rules: rules.clone(), shop: self.shop.clone() };
        let mut files = Vec::new();
        for path in &self.paths {
            let name = self.download_name.clone().unwrap_or_else(|| path.display().to_string());
            let open = || FeedFile::open(File::open(path)?, &name, &options);
            for mut file in open().with_context(|| name.clone())? {
                file.truncation.is_trusted |= self.assume_whole;
                files.push((path.as_path(), file));
            }
        }
        for (ours, theirs) in &self.columns {
            ensure!(files.iter().any(|(_, file)| file.has_renamed(ours)), "--column: no file has a column {theirs:?}");
        }
        files.sort_by_key(|(_, file)| file.contents().refers_to_items());
        Ok(OpenFiles { files, rules, are_local: self.download_name.is_none() })
    }
}

impl OpenFiles<'_> {
    /// Hands every batch to `handle`, and returns how many events were rejected.
    ///
    /// An order or an inventory may name the items of the other files, and those of the `catalog`.
    pub async fn read(
        self,
        catalog: Option<&Catalog>,
        reporter: &mut dyn Reporter,
        mut handle: impl AsyncFnMut(Batch) -> anyhow::Result<BatchOutcome>,
    ) -> anyhow::Result<usize> {
        let needs_items = self.files.iter().any(|(_, file)| file.contents().needs_known_items());
        let has_references = self.files.iter().any(|(_, file)| file.contents().refers_to_items());
        let mut known = KnownItems::default();
        if let Some(catalog) = catalog {
            known.pairings = catalog.outfit_ids_with_prefix(PAIRING_PREFIX).await?;
            if needs_items {
                catalog.for_each_item_attributes(|id, attributes| known.add(id, attributes)).await?;
            }
        }
        let mut rejected = 0;
        for (path, file) in self.files {
            let name = file.name().to_owned();
            let folder = std::path::absolute(path)?.parent().context("a file has a folder")?.canonicalize()?;
            let contents = file.contents();
            let mut summary =
                FileSummary { name: &name, format: file.format_name(), events: 0, rejected: 0, overruled: 0 };
            let mut chunks = read_ahead(file.entries(&known).with_context(|| name.clone())?);
            while let Some(entries) = chunks.recv().await {
                let mut batch = Batch::new(path);
                let read = batch.fill(entries, &name, contents, reporter);
                if self.are_local {
                    batch.make_photo_paths_absolute(&folder);
                }
                // Done here since a dry run and `publish` need the final categories, and never reach `store`.
                self.rules.apply(&mut batch.events);
                for Accepted { event, .. } in batch.events.iter().flatten() {
                    reporter.report(Notice::Read(event));
                    if has_references && let Event::ItemUpsert(item) = event {
                        known.add(&item.id, item.attributes.as_ref().unwrap_or(&Attributes::new()));
                    }
                }
                summary.events += batch.events.len();
                handle(batch).await?.report(&mut summary, reporter);
                // The events before an error in the file are handled like any others.
                read.with_context(|| name.clone())?;
            }
            reporter.report(Notice::FileDone(&summary));
            rejected += summary.rejected;
        }
        reporter.report(Notice::AllFilesDone);
        Ok(rejected)
    }
}

/// Parses on a thread of its own, so that the next batches are ready when the last one has been handled.
fn read_ahead(mut entries: Entries) -> mpsc::Receiver<Vec<goeswith_feeds::Result<Entry>>> {
    let (sender, receiver) = mpsc::channel(2);
    tokio::task::spawn_blocking(move || {
        loop {
            let chunk = Vec::from_iter(entries.by_ref().take(MAX_BATCH));
            if chunk.is_empty() || sender.blocking_send(chunk).is_err() {
                return;
            }
        }
    });
    receiver
}

impl<'a> Batch<'a> {
    fn new(file: &'a Path) -> Self {
        Self { file, events: Vec::new(), listed: Vec::new(), has_unreadable_rows: false }
    }

    /// Adds the `entries` up to the first error.
    fn fill(
        &mut self,
        entries: Vec<goeswith_feeds::Result<Entry>>,
        file: &str,
        contents: Contents,
        reporter: &mut dyn Reporter,
    ) -> goeswith_feeds::Result<()> {
        for entry in entries {
            match entry? {
                Entry::Note(note) => reporter.report(Notice::Note(&note)),
                Entry::LeftOut { what, count } => reporter.report(Notice::LeftOut { file, what, count }),
                Entry::Event { received, listed } => {
                    self.has_unreadable_rows |= contents.lists_items() && received.is_err() && listed.is_none();
                    self.listed.extend(listed.and_then(|id| ItemId::new(id).ok()));
                    self.events.push(received);
                }
            }
        }
        Ok(())
    }

    fn make_photo_paths_absolute(&mut self, folder: &Path) {
        for accepted in self.events.iter_mut().flatten() {
            if let Some(image) = accepted.event.image_mut()
                && !image.contains("://")
            {
                // Tables made on Windows have its separators.
                *image = folder.join(image.replace('\\', "/")).to_string_lossy().into_owned();
            }
        }
    }
}

impl BatchOutcome {
    fn report(self, summary: &mut FileSummary, reporter: &mut dyn Reporter) {
        summary.rejected += self.rejects.len();
        summary.overruled += self.overruled.len();
        for reject in &self.rejects {
            reporter.report(Notice::Rejected(reject));
        }
        for accepted in &self.overruled {
            reporter.report(Notice::Overruled(accepted));
        }
    }
}
