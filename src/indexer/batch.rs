//! From the catalog's changes to updates for an index.

use std::sync::Arc;

use jiff::Timestamp;

use crate::catalog::{Catalog, Change, EncodedItem, Library, ModelNumber, Outline};
use crate::fault::Result;
use crate::index::{Amendment, Point, Update, source_of};
use crate::model::Model;
use crate::workers::Workers;

const CHANGES_AT_ONCE: usize = 1000;
/// Fewer for a model with its own extractor, or building its index would hold up the live one for long.
const TUNED_CHANGES_AT_ONCE: usize = 64;

#[derive(Default)]
pub struct Batch {
    pub updates: Vec<Update>,
    /// When each item's latest event was stored.
    pub arrivals: Vec<Timestamp>,
    /// Whether more changes may have been waiting.
    pub is_full: bool,
}

/// Makes one model's points.
#[derive(Clone)]
pub struct Embedder {
    pub catalog: Catalog,
    pub library: Library,
    pub workers: Arc<Workers>,
    pub number: ModelNumber,
    pub model: Arc<Model>,
}

impl Embedder {
    pub fn at_once(&self) -> usize {
        if self.model.tuned_reranker().is_some() { TUNED_CHANGES_AT_ONCE } else { CHANGES_AT_ONCE }
    }

    pub async fn batch_after(&self, reached: i64) -> Result<Batch> {
        self.embed(self.catalog.changes(reached, self.at_once()).await?).await
    }

    pub async fn embed(&self, mut changes: Vec<Change>) -> Result<Batch> {
        let items = changes.iter_mut().filter_map(|change| change.item.as_mut()).collect();
        self.library.prepare(self.number, &self.model, items).await?;
        let (arrivals, is_full) =
            (changes.iter().map(|change| change.received).collect(), changes.len() == self.at_once());
        let model = self.model.clone();
        Ok(Batch { updates: self.workers.run(move || updates(&model, changes)).await??, arrivals, is_full })
    }
}

fn updates(model: &Model, changes: Vec<Change>) -> Result<Vec<Update>> {
    let subjects: Vec<_> = changes.iter().filter_map(|change| change.item.as_ref()).map(Into::into).collect();
    let mut embeddings = model.embed(&subjects)?.into_iter();
    let update = |Change { number, id, item, .. }| {
        let source = item.as_ref().map(|item: &EncodedItem| source_of(&item.category, &item.photo)).unwrap_or_default();
        let point = item.and_then(|item| {
            Some(Point { category: item.category, attributes: item.attributes, embedding: embeddings.next()? })
        });
        Update { change: number, id, source, point }
    };
    Ok(changes.into_iter().map(update).collect())
}

/// `None` if the item has no place in the index.
pub fn amendment(outline: &mut Outline) -> Option<Amendment> {
    let (category, photo, attributes) = outline.item.take()?;
    let source = source_of(&category, &photo);
    Some(Amendment { change: outline.number, id: outline.id.clone(), source, category, attributes })
}
