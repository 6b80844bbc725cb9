//! Turns the catalog's changes into updates for an index, and embeds the items whose vectors it lacks.

use std::collections::HashMap;
use std::sync::Arc;

use goeswith_events::{Embedding, ModelNumber, point_id};
use goeswith_index::{Content, Index, Update, VectorSource};
use goeswith_model::{Model, Subject};
use jiff::Timestamp;
use uuid::Uuid;

use crate::catalog::{Catalog, Change, IndexedItem};
use crate::fault::Result;
use crate::inference::Inference;
use crate::workers::Workers;

const EMBEDDED_AT_ONCE: usize = 1000;
/// Fewer for a model with its own extractor, or building its index would hold up the live one for long.
const TUNED_EMBEDDED_AT_ONCE: usize = 64;
/// A batch is larger where the index keeps vectors, since a flush costs as much as changing a thousand payloads.
const LARGE_BATCH_CHANGES: usize = 8000;
const LARGE_BATCH_BYTES: usize = 8 << 20;

/// The updates for one write to an index.
pub struct Batch {
    pub updates: Vec<Update>,
    /// The index has every change up to this one, once the updates are written.
    pub reached: i64,
    /// When the event behind each update up to `reached` was stored.
    pub arrivals: Vec<Timestamp>,
    /// Whether it is known that no other change was waiting when the batch was read.
    pub is_last: bool,
}

/// Makes the batches for one model's index.
#[derive(Clone)]
pub struct BatchBuilder {
    pub catalog: Catalog,
    pub inference: Inference,
    pub workers: Arc<Workers>,
    pub number: ModelNumber,
    pub model: Arc<Model>,
}

impl BatchBuilder {
    /// The next batch of changes after number `after`.
    ///
    /// With `keep_vectors_of`, an item is not embedded if that index already has its vectors.
    pub async fn build(&self, after: i64, keep_vectors_of: Option<&dyn Index>) -> Result<Batch> {
        let at_once = self.embedded_at_once();
        let changes;
        let mut is_last = false;
        let mut stored_sources = HashMap::new();
        if let Some(index) = keep_vectors_of {
            changes = self.catalog.changes_within(after, LARGE_BATCH_CHANGES, LARGE_BATCH_BYTES).await?;
            let ids = Vec::from_iter(changes.iter().map(|change| point_id(&change.id)));
            stored_sources = index.vector_sources(self.number, &ids).await?;
        } else {
            changes = self.catalog.changes(after, at_once).await?;
            is_last = changes.len() < at_once;
        }

        let (mut unembedded, ready): (Vec<_>, Vec<_>) =
            changes.into_iter().partition(|change| needs_embedding(&self.model, change, &stored_sources));
        // The rest wait for the next batch, so that a sold-out item does not wait behind them.
        let first_postponed = unembedded.get(at_once).map(|change| change.number);
        unembedded.truncate(at_once);

        let mut included = Vec::from_iter(ready.into_iter().map(|change| (change, None)));
        for (mut change, embedding) in self.embed(unembedded).await? {
            if embedding.is_none() {
                if !self.is_latest(&change).await? {
                    // Its photo has just been replaced. The point stays as it is until that change is written.
                    is_last = false;
                    continue;
                }
                // An item without features has no place in the index.
                change.item = None;
            }
            included.push((change, embedding));
        }
        included.sort_by_key(|(change, _)| change.number);

        let mut batch = Batch { updates: Vec::new(), reached: after, arrivals: Vec::new(), is_last };
        for (change, embedding) in included {
            if first_postponed.is_none_or(|postponed| change.number < postponed) {
                batch.reached = change.number;
                batch.arrivals.push(change.received);
            }
            batch.updates.push(update(&self.model, change, embedding));
        }
        Ok(batch)
    }

    fn embedded_at_once(&self) -> usize {
        if self.model.tuned_reranker().is_some() { TUNED_EMBEDDED_AT_ONCE } else { EMBEDDED_AT_ONCE }
    }

    /// Pairs each change with its item's embedding, or with `None` if the catalog has no features for its photo.
    async fn embed(&self, changes: Vec<Change>) -> Result<Vec<(Change, Option<Embedding>)>> {
        if changes.is_empty() {
            return Ok(Vec::new());
        }
        let items = changes.iter().map(|change| change.item.as_ref().expect("only an item needs embedding"));
        let contents = Vec::from_iter(items.map(|item| (&item.photo, &item.attributes)));
        let features = self.inference.features(self.number, &self.model, &contents).await?;
        let model = self.model.clone();
        let embed = move || -> Result<_> {
            let mut subjects = Vec::new();
            let mut positions = Vec::new();
            for (position, change) in changes.iter().enumerate() {
                if let Some(item) = &change.item
                    && let Some(features) = &features[position]
                {
                    subjects.push(Subject {
                        id: &change.id,
                        category: &item.category,
                        attributes: &item.attributes,
                        features,
                    });
                    positions.push(position);
                }
            }
            let mut embeddings = vec![None; changes.len()];
            for (position, embedding) in positions.into_iter().zip(model.embed(&subjects)?) {
                embeddings[position] = Some(embedding);
            }
            Ok(changes.into_iter().zip(embeddings).collect())
        };
        self.workers.run(embed).await?
    }

    /// Whether the item has not changed again since `change` was read.
    async fn is_latest(&self, change: &Change) -> Result<bool> {
        let next = self.catalog.changes(change.number - 1, 1).await?;
        Ok(next.first().is_some_and(|next| next.number == change.number))
    }
}

fn vector_source(model: &Model, item: &IndexedItem) -> VectorSource {
    VectorSource::new(&item.category, &item.photo.0, &model.words_read(&item.attributes))
}

fn needs_embedding(model: &Model, change: &Change, stored_sources: &HashMap<Uuid, VectorSource>) -> bool {
    let Some(item) = &change.item else { return false };
    let Some(stored) = stored_sources.get(&point_id(&change.id)) else { return true };
    *stored != vector_source(model, item)
}

fn update(model: &Model, change: Change, embedding: Option<Embedding>) -> Update {
    let content = change.item.map(|item| Content {
        source: vector_source(model, &item),
        category: item.category,
        kind: item.kind,
        attributes: item.attributes,
        embedding,
    });
    Update { change: change.number, id: change.id, content }
}
