//! A sample of the shop's items, which shows what the shop calls things.

use std::collections::BTreeMap;

use goeswith_events::attributes::Traits;
use goeswith_events::{Attributes, Category, Kind};

use crate::vectors::{dot, normalised};
use crate::{Features, Item, Part, Result};

/// How many of the most similar items vote.
const VOTERS: usize = 5;
/// With fewer labelled items of a kind or role than this, a guess gives the built-in category.
const MIN_LABELLED: usize = 3;

pub struct Example {
    category: Category,
    kind: Option<Kind>,
    /// Whether the shop gave its category.
    is_labelled: bool,
    age_group: String,
    appearance: Vec<f32>,
}

impl Example {
    /// Every catalog has it, whatever its networks.
    pub const PART: Part = Part::Fc7;

    pub fn new(item: Item, is_labelled: bool) -> Result<Self> {
        let appearance = normalised(Self::PART.values(&item.features)?);
        let age_group = Traits::of(&item.attributes).age_group;
        Ok(Self { category: item.category, kind: item.kind, is_labelled, age_group, appearance })
    }
}

#[derive(Default)]
pub struct Examples(pub Vec<Example>);

impl Examples {
    /// The shop's own category for such an item, if it has labelled enough of the kind, or else of its role.
    pub(super) fn category_of_kind(&self, kind: Kind, features: &Features) -> Result<Option<Category>> {
        let has_role = |example: &&Example| example.kind.is_some_and(|other| other.role() == kind.role());
        let of_role = Vec::from_iter(self.0.iter().filter(|example| example.is_labelled).filter(has_role));
        let of_kind = Vec::from_iter(of_role.iter().copied().filter(|example| example.kind == Some(kind)));
        match [of_kind, of_role].into_iter().find(|examples| examples.len() >= MIN_LABELLED) {
            Some(examples) => Ok(vote(&most_similar(examples, features)?)),
            None => Ok(None),
        }
    }

    pub(super) fn category_of_similar(&self, features: &Features) -> Result<Option<Category>> {
        Ok(vote(&most_similar(&self.0, features)?))
    }

    /// For a photo that is not in the catalog: an adult's, unless nothing that looks like it is for one.
    pub fn wearer_of_similar(&self, features: &Features) -> Result<Attributes> {
        let adult = Traits::of(&Attributes::new()).age_group;
        let similar = most_similar(&self.0, features)?;
        let mut attributes = Attributes::new();
        if let Some(nearest) = similar.first()
            && similar.iter().all(|example| example.age_group != adult)
        {
            attributes.insert("age_group".to_owned(), nearest.age_group.as_str().into());
        }
        Ok(attributes)
    }
}

/// A few of them, the most similar first.
fn most_similar<'a>(examples: impl IntoIterator<Item = &'a Example>, features: &Features) -> Result<Vec<&'a Example>> {
    let own = Example::PART.values(features)?;
    let mut ranked = Vec::from_iter(examples.into_iter().map(|example| (dot(&own, &example.appearance), example)));
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    Ok(ranked.into_iter().take(VOTERS).map(|(_, example)| example).collect())
}

fn vote(similar: &[&Example]) -> Option<Category> {
    let mut votes = BTreeMap::<&Category, f64>::new();
    for (rank, example) in (1..).zip(similar) {
        *votes.entry(&example.category).or_default() += 1.0 / f64::from(rank);
    }
    votes.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).map(|(category, _)| category.clone())
}
