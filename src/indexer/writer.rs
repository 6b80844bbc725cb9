//! The one way in which changes reach an index: the live one, a new model's, a replacement or an export's.

use goeswith_index::{Index, Update};
use jiff::Timestamp;

use super::batch::{Batch, BatchBuilder};
use crate::fault::Result;

/// Writes the catalog's changes to one index, in order, a batch at a time.
pub struct IndexWriter {
    batches: BatchBuilder,
    reached: i64,
    /// The batch after `reached`, if it was built while the one before it was being written.
    prefetched: Option<Batch>,
}

/// What one call of [`IndexWriter::write_batch`] did.
pub struct Written {
    /// When the event behind each change was stored.
    pub arrivals: Vec<Timestamp>,
    /// Whether the index is known to have every change that was committed before the call.
    pub has_caught_up: bool,
}

impl IndexWriter {
    /// For an index that has every change up to number `reached`.
    pub fn new(batches: BatchBuilder, reached: i64) -> Self {
        Self { batches, reached, prefetched: None }
    }

    /// Every change up to this one is durable in the index.
    pub fn reached(&self) -> i64 {
        self.reached
    }

    /// Builds the next batch and hands it to `write`, which must make it durable. An empty batch is not handed over.
    ///
    /// With `keep_vectors_of`, which is the index being written, items whose vectors it has are not embedded.
    /// Without it all are, and the following batch is embedded while this one is written.
    pub async fn write_batch<F: Future<Output = Result<()>>>(
        &mut self,
        keep_vectors_of: Option<&dyn Index>,
        write: impl FnOnce(Vec<Update>) -> F,
    ) -> Result<Written> {
        // More changes may have come since a prefetched batch was read.
        let is_fresh = self.prefetched.is_none();
        let Batch { updates, reached, arrivals, is_last } = match self.prefetched.take() {
            Some(batch) => batch,
            None => self.batches.build(self.reached, keep_vectors_of).await?,
        };
        if !updates.is_empty() {
            let prefetch = async {
                // Which vectors an index has cannot be asked while a write is changing them.
                if is_last || keep_vectors_of.is_some() {
                    return Ok(None);
                }
                self.batches.build(reached, None).await.map(Some)
            };
            let ((), next) = tokio::try_join!(write(updates), prefetch)?;
            self.prefetched = next.filter(|batch| !batch.updates.is_empty());
            self.reached = reached;
        }
        Ok(Written { arrivals, has_caught_up: is_last && is_fresh })
    }
}
