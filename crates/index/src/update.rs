//! What is written to an index.

use goeswith_events::{Attributes, Category, Embedding, ItemId, Kind};

/// Brings one item's point up to date.
#[derive(Clone, Debug)]
pub struct Update {
    /// The number of the item's latest change in the catalog.
    pub change: i64,
    pub id: ItemId,
    /// `None` removes the item from the index.
    pub content: Option<Content>,
}

/// What an item's point is to hold.
#[derive(Clone, Debug)]
pub struct Content {
    pub category: Category,
    pub kind: Option<Kind>,
    pub attributes: Attributes,
    pub source: VectorSource,
    /// `None` keeps the point's vectors. That is allowed only if [`vector_sources`] gave this `source` for the point.
    ///
    /// [`vector_sources`]: crate::Index::vector_sources
    pub embedding: Option<Embedding>,
}

/// A digest of what an item's vectors are made from. Under one model, they change only if this does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VectorSource(pub(crate) String);

impl VectorSource {
    /// `words` are those of the item's title and attributes that the model reads.
    pub fn new(category: &Category, photo_hash: &str, words: &str) -> Self {
        let digest = blake3::hash(format!("{photo_hash} {category}{words}").as_bytes());
        Self(digest.to_hex()[..16].to_owned())
    }
}

impl Update {
    pub fn is_removal(&self) -> bool {
        self.content.is_none()
    }

    /// Whether it changes only the payload of a point that exists.
    pub fn keeps_vectors(&self) -> bool {
        self.content.as_ref().is_some_and(|content| content.embedding.is_none())
    }

    pub(crate) fn attributes(&self) -> Option<&Attributes> {
        self.content.as_ref().map(|content| &content.attributes)
    }
}
