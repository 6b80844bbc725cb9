//! Stage 6: what a reply shows of the items that were chosen.

use std::sync::Arc;

use goeswith_events::attributes::{leaf, set_leaf};
use goeswith_events::{Attributes, Category, Hit, ItemId, OutfitId, Source};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::price::share_a_currency;
use super::select::looks::ChosenLook;
use crate::Model;

#[derive(Debug, Serialize, ToSchema)]
pub struct Match {
    pub id: ItemId,
    pub category: Category,
    /// From 0 to 1.
    pub score: f64,
    pub reason: Reason,
    #[schema(value_type = Object)]
    pub attributes: Attributes,
}

/// Why an item is in a reply.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// A merchandiser has pinned it.
    Pinned,
    /// One of the shop's curated outfits has it with a query item.
    Outfit,
    /// Customers buy it with a query item more often than chance would have it.
    Orders,
    /// A model that has learned from the shop's outfits chose it.
    Model,
    /// A model that has seen no outfit chose it.
    Prior,
}

impl From<Source> for Reason {
    fn from(source: Source) -> Self {
        match source {
            Source::Curated => Self::Outfit,
            Source::Order => Self::Orders,
        }
    }
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Look {
    /// Its id, if it is one of the shop's own.
    pub outfit: Option<OutfitId>,
    /// From 0 to 1: between the mean of its pairs and the worst of them.
    pub score: f64,
    /// The total, if every piece shows a price and all have the same currency.
    pub price: Option<f64>,
    /// The given ones first. Each one's score is its mean with the others.
    pub items: Vec<Match>,
}

/// By default it shows no attribute.
#[derive(Clone, Default)]
pub struct Presenter {
    /// Dotted paths.
    public_attributes: Arc<[String]>,
}

impl Presenter {
    pub fn new(public_attributes: &[String]) -> Self {
        Self { public_attributes: public_attributes.into() }
    }

    /// Only the attributes on the allow-list.
    pub fn public(&self, attributes: &Attributes) -> Attributes {
        let mut public = Attributes::new();
        for dotted in self.public_attributes.iter() {
            if let Some(value) = leaf(attributes, dotted) {
                set_leaf(&mut public, &Vec::from_iter(dotted.split('.')), value.clone());
            }
        }
        public
    }

    /// Without a `reason`, the model chose it.
    pub(super) fn item(&self, model: &Model, hit: &Hit, raw_score: f32, reason: Option<Reason>) -> Match {
        let reason = reason.unwrap_or(if model.is_trained() { Reason::Model } else { Reason::Prior });
        Match {
            id: hit.id.clone(),
            category: hit.point.category.clone(),
            score: model.calibrate(raw_score),
            reason,
            attributes: self.public(&hit.point.attributes),
        }
    }

    pub(super) fn look(&self, model: &Model, look: ChosenLook) -> Look {
        let items =
            Vec::from_iter(look.pieces.iter().map(|piece| self.item(model, &piece.hit, piece.score, piece.reason)));
        let total = items.iter().map(|item| item.attributes.get("price")?.as_f64()).sum::<Option<f64>>();
        let adds_up = share_a_currency(look.pieces.iter().map(|piece| &piece.hit));
        let price = if adds_up { total.map(|total| (total * 100.0).round() / 100.0) } else { None };
        Look { outfit: look.outfit, score: model.calibrate(look.score), price, items }
    }
}
