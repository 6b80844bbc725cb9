//! The one way from a request to a ranked reply, for queries and for validation alike.
//!
//! | Stage | Does |
//! |---|---|
//! | [`resolve`] | Finds the point of each item in the basket |
//! | [`restrict`] | Turns the rules and the request's filter into conditions |
//! | [`retrieve`] | Fetches the candidates that meet them: the nearest, the shop's own pairs, and what is pinned or boosted |
//! | [`score`] | Gives each candidate the model's whole score |
//! | [`select`] | Chooses the page or the looks |
//! | [`present`] | Keeps what a reply may show |

mod looks;
mod matches;
mod memory;
mod options;
mod page;
mod preferred;
pub mod present;
mod price;
pub mod resolve;
pub mod restrict;
pub mod retrieve;
pub mod score;
pub mod select;
mod similar;
mod view;

use std::collections::BTreeSet;
use std::sync::Arc;

use goeswith_events::{Condition, Embedding, Hit, ItemId, Kind, WearerRules, markets};

pub use self::looks::{CANDIDATES_IN_SLOT, LookOptions, MAX_PIECES};
pub use self::matches::MAX_SEARCHES;
pub use self::memory::MemorySource;
pub use self::options::{QueryOptions, Rules};
use self::score::Candidate;
use crate::shop::{Class, Links, Preferences, Shop};
use crate::{Error, Model};

/// Says where the arithmetic of a query runs.
pub trait Executor: Sync {
    type Error: From<Error> + Send;

    fn compute<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T, Error> + Send + 'static,
    ) -> impl Future<Output = Result<T, Self::Error>> + Send;
}

/// A basket that has been resolved and restricted, and can be asked for matches or looks.
#[derive(Clone)]
pub struct Query {
    model: Arc<Model>,
    shop: Shop,
    basket: Arc<[Hit]>,
    /// For each item of the basket.
    links: Arc<[Links]>,
    conditions: Vec<Condition>,
    wearer: WearerRules,
    preferences: Arc<Preferences>,
    market: Option<Arc<str>>,
    /// What the request's words have added to the style vector of each item of the basket.
    shift: Option<Arc<[f32]>>,
}

impl Query {
    /// The `basket` has the points of those `requested` items that could be resolved, and is not empty.
    ///
    /// The error says what is wrong with the options.
    pub fn new(
        model: Arc<Model>,
        shop: Shop,
        requested: &[ItemId],
        mut basket: Vec<Hit>,
        options: &QueryOptions,
    ) -> Result<Self, String> {
        let market = options.market.as_deref().map(str::to_ascii_lowercase);
        if let Some(market) = &market {
            basket.iter_mut().for_each(|hit| markets::lay_over(&mut hit.point.attributes, market));
        }
        let input = restrict::Input { requested, basket: &basket, options, curation: &shop.curation };
        Ok(Self {
            conditions: restrict::conditions(&input)?,
            links: basket.iter().map(|hit| shop.pairs.links_of(&hit.id)).collect(),
            preferences: shop.curation.preferences(&basket).into(),
            wearer: options.wearer_rules(),
            market: market.map(Into::into),
            shift: None,
            basket: basket.into(),
            model,
            shop,
        })
    }

    /// The query for the rest of a page that has the `chosen`.
    fn without(&self, chosen: &[Candidate]) -> Self {
        let mut query = self.clone();
        query.conditions.extend(retrieve::apart_from(chosen));
        query
    }

    /// Favours the items that some words describe. `text` is the vector of their [`crate::Steering::prompt`].
    pub fn steer(&mut self, text: Vec<f32>) -> Result<(), Error> {
        let shift = self.model.shift_towards(text)?;
        for hit in Arc::make_mut(&mut self.basket) {
            hit.point.embedding.style.iter_mut().zip(&shift).for_each(|(value, shift)| *value += shift);
        }
        self.shift = Some(shift.into());
        Ok(())
    }

    /// A gift card in a cart says nothing of what to wear.
    fn worn(&self) -> BTreeSet<Class> {
        let apparel = self.basket.iter().filter(|hit| hit.point.kind != Some(Kind::NOT_APPAREL));
        apparel.map(|hit| Class::of(&hit.point)).collect()
    }

    /// What every candidate must meet.
    pub fn conditions(&self) -> &[Condition] {
        &self.conditions
    }

    /// Searching by the basket's mean style vector ranks as the mean similarity would.
    fn mean_style(&self) -> Vec<f32> {
        let mean = |at| self.embeddings().map(|item| item.style[at]).sum::<f32>() / self.basket.len() as f32;
        (0..self.basket[0].point.embedding.style.len()).map(mean).collect()
    }

    fn embeddings(&self) -> impl Iterator<Item = &Embedding> {
        self.basket.iter().map(|hit| &hit.point.embedding)
    }
}

#[cfg(test)]
mod tests;
