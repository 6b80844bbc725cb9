//! Stage 1: from the ids or the photo of a request to points.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use goeswith_events::attributes::Traits;
use goeswith_events::{Attributes, Category, Hit, ItemId, Point};

use super::Executor;
use crate::{Features, Item, Model, Part, Result};

/// How many of the most similar items say what a photo shows.
const VOTERS: usize = 5;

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

/// The point of a photo that is not in the catalog. Its category and age group come from the most similar items
/// of the `sample`.
///
/// `None` if it has no `category` and the sample is empty.
pub fn photo(model: &Model, features: Features, category: Option<Category>, sample: &[Item]) -> Result<Option<Hit>> {
    let similar = most_similar(&features, sample)?;
    let Some(category) = category.or_else(|| most_common_category(&similar)) else { return Ok(None) };
    // No item has this id, so it has no popularity either.
    let id = ItemId::new(uuid::Uuid::nil().to_string()).expect("a UUID is an id");
    Ok(embed(model, &[Item { id, category, attributes: inferred_age_group(&similar), features }])?.pop())
}

/// A few items, the most similar first.
fn most_similar<'a>(features: &Features, sample: &'a [Item]) -> Result<Vec<&'a Item>> {
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(&x, &y)| f64::from(x) * f64::from(y)).sum::<f64>();
    let own = Part::Fc7.values(features)?;
    let mut ranked = Vec::new();
    for item in sample {
        let other = Part::Fc7.values(&item.features)?;
        // The cosine, without dividing by the photo's own norm.
        ranked.push((dot(&own, &other) / dot(&other, &other).sqrt(), item));
    }
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    Ok(ranked.into_iter().take(VOTERS).map(|(_, item)| item).collect())
}

fn most_common_category(similar: &[&Item]) -> Option<Category> {
    let mut votes = BTreeMap::<&Category, f64>::new();
    for (rank, item) in (1..).zip(similar) {
        *votes.entry(&item.category).or_default() += 1.0 / f64::from(rank);
    }
    votes.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).map(|(category, _)| category.clone())
}

/// An adult, unless nothing that looks like the photo is for one.
fn inferred_age_group(similar: &[&Item]) -> Attributes {
    let adult = Traits::of(&Attributes::new()).age_group;
    let age_groups = Vec::from_iter(similar.iter().map(|item| Traits::of(&item.attributes).age_group));
    match age_groups.first() {
        Some(nearest) if !age_groups.contains(&adult) => {
            Attributes::from_iter([("age_group".to_owned(), nearest.as_str().into())])
        }
        _ => Attributes::new(),
    }
}
