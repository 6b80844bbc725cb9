//! A shop with made-up features, for benchmarks and tests of all that comes after the network.
//!
//! Each item has a taste, which shows in its features in a way of its category's own. An outfit's
//! items share a taste. Colours say nothing, so model 0 does no better than chance.

use half::f16;
use half::vec::HalfFloatVecExt;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;
use serde_json::{Value, json};

use crate::catalog::{Catalog, Claim, Classified, Encoded, MAX_BATCH};
use crate::photo::PhotoHash;
use goeswith_events::Event;
use goeswith_model::{Features, Part};
use goeswith_vision::Frame;

pub const TASTES: usize = 6;

#[derive(Clone, Copy)]
pub struct Shop {
    pub categories: usize,
    /// In each category and taste.
    pub variants: usize,
    pub outfits: usize,
}

impl Shop {
    pub const SMALL: Self = Self { categories: 3, variants: 10, outfits: 240 };

    pub fn id(category: usize, taste: usize, variant: usize) -> String {
        format!("c{category}-t{taste}-v{variant}")
    }

    pub fn items(self) -> usize {
        self.categories * TASTES * self.variants
    }

    fn events(self) -> impl Iterator<Item = Value> {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
        let outfit = move |number: usize| {
            let first = random.random_range(..self.categories);
            let item = |slot: usize| {
                let drawn = random.random_range(..self.variants);
                let variant = if self.categories == 1 { slot } else { drawn };
                Self::id((first + slot) % self.categories, number % TASTES, variant)
            };
            let items = Vec::from_iter((0..self.categories.clamp(2, 3)).map(item));
            json!({"type": "outfit.upsert", "id": number, "items": items})
        };
        let item = move |number: usize| {
            let category = number % self.categories;
            let taste = number / self.categories % TASTES;
            let id = Self::id(category, taste, number / self.categories / TASTES);
            let image = format!("{category} {taste} {number}");
            json!({"type": "item.upsert", "id": id, "category": format!("c{category}"), "image": image})
        };
        (0..self.outfits).map(outfit).chain((0..self.items()).map(item))
    }

    /// Puts the shop into a catalog that holds no other, as if its photos had been encoded.
    pub async fn fill(self, catalog: &Catalog) -> anyhow::Result<()> {
        let accept =
            |event: Value| Event::from_json(event.to_string().as_bytes())?.accept(jiff::Timestamp::now()).map(Ok);
        let mut events = self.events().map(accept).peekable();
        while events.peek().is_some() {
            let batch: Result<Vec<_>, String> = events.by_ref().take(MAX_BATCH).collect();
            catalog.apply(&batch.map_err(anyhow::Error::msg)?).await?;
        }
        let thumbnails =
            Vec::from_iter((0..TASTES).map(|taste| Frame::from_fn(|_, _| [40 * taste as u8; 3]).thumbnail()));
        let encode = |Claim { photo, .. }: &Claim| {
            let numbers = photo.location.split(' ').map(str::parse).collect::<Result<Vec<usize>, _>>()?;
            let [category, taste, item] = numbers[..] else { anyhow::bail!("the catalog holds another shop") };
            let hash = PhotoHash::of(photo.location.as_bytes());
            let features = features(category * TASTES + taste, item);
            Ok(Encoded { hash, features, thumbnail: thumbnails[taste].clone() })
        };
        loop {
            let claims = catalog.claim_photos("synthetic", "", 500).await?;
            if claims.is_empty() {
                return leave_without_kinds(catalog).await;
            }
            let encoded = claims.par_iter().map(encode).collect::<anyhow::Result<Vec<_>>>()?;
            let outcomes = Vec::from_iter(claims.into_iter().zip(encoded.iter().map(|photo| Ok(photo.hash.clone()))));
            catalog.finish_photos(&outcomes, &encoded).await?;
        }
    }
}

/// Lets the encoded items into the index with no kind, as the encoder does when nothing tells one.
pub async fn leave_without_kinds(catalog: &Catalog) -> anyhow::Result<()> {
    loop {
        let items = catalog.unclassified(MAX_BATCH, true).await?;
        if items.is_empty() {
            return Ok(());
        }
        let results = Vec::from_iter(items.into_iter().map(|item| Classified { item, kind: None, guess: None }));
        catalog.finish_classification(&results).await?;
    }
}

pub fn features(kind: usize, item: usize) -> Features {
    let [mut of_kind, mut own] = [kind, !item].map(|seed| Xoshiro256PlusPlus::seed_from_u64(seed as u64));
    let mut draw = |part: Part, signal: f32, noise: f32| {
        Vec::from_iter((0..part.width()).map(|_| signal * of_kind.random::<f32>() + noise * own.random::<f32>()))
    };
    let colour = draw(Part::GarmentColour, 0.0, 0.004);
    let fc7 = draw(Part::Fc7, 0.1, 0.1);
    let blocks = draw(Part::Blocks, 1.0, 1.0);
    let mut features = Features::default();
    features.insert(Part::Fc7.extractor(), Vec::<f16>::from_f32_slice(&[fc7, blocks].concat()));
    features.insert(Part::GarmentColour.extractor(), Vec::<f16>::from_f32_slice(&colour.repeat(2)));
    features
}
