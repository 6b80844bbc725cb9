//! Stage 1: from the ids or the photo of a request to points.

use std::collections::HashMap;
use std::sync::Arc;

use goeswith_events::{Attributes, Category, Hit, ItemId, Kind, Point};

use super::Executor;
use crate::{Features, Item, Model, Result};

/// Where a request's items are found.
pub trait ItemSource: Executor {
    /// Those of the items whose current points the index holds.
    fn indexed(&self, ids: &[&ItemId]) -> impl Future<Output = Result<Vec<Hit>, Self::Error>> + Send;

    /// Those of the items that have features.
    fn encoded(&self, ids: &[&ItemId]) -> impl Future<Output = Result<Vec<Item>, Self::Error>> + Send;
}

/// The points of those of the distinct `ids` that can be used. An inactive or new item is embedded.
pub async fn items<S: ItemSource>(
    source: &S,
    model: &Arc<Model>,
    ids: &[&ItemId],
) -> Result<HashMap<ItemId, Point>, S::Error> {
    let mut points = HashMap::new();
    points.extend(source.indexed(ids).await?.into_iter().map(|hit| (hit.id, hit.point)));
    let missing = Vec::from_iter(ids.iter().copied().filter(|&id| !points.contains_key(id)));
    if !missing.is_empty() {
        let items = source.encoded(&missing).await?;
        let model = model.clone();
        let embedded = source.compute(move || embed(&model, &items)).await?;
        points.extend(embedded.into_iter().map(|hit| (hit.id, hit.point)));
    }
    Ok(points)
}

pub fn embed(model: &Model, items: &[Item]) -> Result<Vec<Hit>> {
    let embeddings = model.embed(&Vec::from_iter(items.iter().map(Into::into)))?;
    Ok(items.iter().zip(embeddings).map(|(item, embedding)| item.to_hit(embedding)).collect())
}

/// The point of a photo that is not in the catalog. The `attributes` say who wears it.
pub fn photo(
    model: &Model,
    features: Features,
    category: Category,
    kind: Option<Kind>,
    attributes: Attributes,
) -> Result<Hit> {
    // No item has this id, so it has no popularity and no pairs either.
    let id = ItemId::new(uuid::Uuid::nil().to_string()).expect("a UUID is an id");
    Ok(embed(model, &[Item { id, category, kind, attributes, features }])?.remove(0))
}
