//! The variants of one colour become one item.

use std::collections::{HashMap, HashSet};

use goeswith_events::keywords::words;
use goeswith_events::{Attributes, Event};
use serde_json::json;

use super::{Product, Stock, Variant};
use crate::Entry;
use crate::classify::{Inferred, Wearer};
use crate::source::{Source, upsert};

/// Only this many of a product's photos are searched for each colour. Shopify allows no more.
const MAX_PHOTOS: usize = 250;

pub struct Colourway<'a> {
    pub id: String,
    pub colour: Option<&'a str>,
    pub variants: Vec<&'a Variant>,
    product: &'a Product,
}

/// What a product's colourways have in common.
pub struct Shared<'a> {
    pub category: Option<Inferred>,
    pub wearer: Wearer,
    pub group: String,
    pub partly_known: &'static [&'static str],
    pub only_guessed: &'static [&'static str],
    pub source: &'a Source,
}

impl Product {
    pub(super) fn colourways(&self) -> Vec<Colourway<'_>> {
        let mut colourways = Vec::new();
        let mut index_of_colour = HashMap::new();
        for variant in &self.variants {
            let colour = variant.colour.as_deref();
            let index = *index_of_colour.entry(colour).or_insert(colourways.len());
            if index == colourways.len() {
                // A variant with no colour has the key for its id.
                let takes_key =
                    index == 0 && self.first_id_is_key && self.variants.iter().all(|it| it.colour.is_some());
                let id = match colour {
                    Some(colour) if !takes_key => format!("{}:{colour}", self.key),
                    _ => self.key.clone(),
                };
                colourways.push(Colourway { id, colour, variants: Vec::new(), product: self });
            }
            colourways[index].variants.push(variant);
        }
        colourways
    }
}

impl Colourway<'_> {
    pub fn entry(&self, shared: &Shared) -> Entry {
        shared.source.entry(self.upsert(shared), &self.product.record, Some(&self.id))
    }

    /// A variant's own photo, or one that names the colour, or else the product's first.
    ///
    /// A product that has no colours prefers its first photo to a variant's.
    fn photo(&self) -> Option<&str> {
        let first = self.product.photos.first().map(|photo| photo.location.as_str());
        let of_variant = self.variants.iter().find_map(|variant| variant.photo.as_deref());
        match self.colour {
            Some(colour) => of_variant.or_else(|| self.photo_that_names(colour)).or(first),
            None => first.or(of_variant),
        }
    }

    /// In its alt text, or else in its file's name.
    fn photo_that_names(&self, colour: &str) -> Option<&str> {
        let photos = &self.product.photos[..self.product.photos.len().min(MAX_PHOTOS)];
        let colour = words(colour);
        if photos.len() < 2 || colour.is_empty() {
            return None;
        }
        let names_colour = |text: &str| words(text).windows(colour.len()).any(|run| run == colour);
        let by_alt_text = photos.iter().find(|photo| photo.alt_text.as_deref().is_some_and(names_colour));
        let by_file_name = || photos.iter().find(|photo| photo.location.rsplit('/').next().is_some_and(names_colour));
        by_alt_text.or_else(by_file_name).map(|photo| photo.location.as_str())
    }

    /// The size of each of `variants`, if a size is all that a shopper has to choose.
    fn sizes_of_variants(&self) -> Option<Vec<&String>> {
        let mut sizes = Vec::new();
        for variant in &self.variants {
            let (Some(_), [size]) = (&variant.id, &variant.sizes[..]) else { return None };
            sizes.push(size);
        }
        let is_each_different = distinct(sizes.iter().copied()).len() == sizes.len();
        is_each_different.then_some(sizes)
    }

    fn upsert(&self, shared: &Shared) -> Result<Event, String> {
        let product = self.product;
        let mut offers = Vec::new();
        for &variant in &self.variants {
            let (price, stock) = variant.offer.0.clone()?;
            offers.push((variant, price, stock));
        }
        let has = |wanted| offers.iter().any(|&(.., stock)| stock == wanted);
        let is_never_sold_out = has(Stock::Unlimited);
        let is_in_stock = is_never_sold_out || has(Stock::Available);
        let is_stock_unknown = !is_in_stock && has(Stock::Unknown);
        let mut sizes = Vec::new();
        if is_in_stock || is_stock_unknown {
            offers.retain(|&(.., stock)| stock != Stock::SoldOut);
            sizes = distinct(offers.iter().flat_map(|(variant, ..)| &variant.sizes));
        }
        let (first, ..) = offers[0];
        let url = first.url.as_ref().filter(|_| self.colour.is_some()).or(product.url.as_ref());
        let mut attributes = Attributes::from_iter(
            [
                ("title", json!(product.title)),
                ("brand", json!(product.brand)),
                ("type", json!(product.product_type)),
                ("color", json!(self.colour)),
                ("group", json!(shared.group)),
                ("handle", json!(product.handle)),
                ("url", json!(url)),
                ("price", json!(offers.iter().filter_map(|&(_, price, _)| price).reduce(f64::min))),
                ("in_stock", json!((!is_stock_unknown).then_some(is_in_stock))),
                ("never_sold_out", json!(is_never_sold_out.then_some(true))),
                ("size", json!(sizes)),
                ("sku", json!(distinct(self.variants.iter().flat_map(|variant| &variant.sku)))),
                ("variant", json!(first.id)),
                ("variants", json!(distinct(self.variants.iter().flat_map(|variant| &variant.id)))),
                ("variant_sizes", json!(self.sizes_of_variants())),
                ("tags", json!(product.tags)),
            ]
            .into_iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(name, value)| (name.to_owned(), value)),
        );
        shared.wearer.add_to(&mut attributes);

        let shop = &shared.source.shop;
        let is_given = |name: &str| attributes.get(name).is_some_and(|value| *value != json!([]));
        let mut keep = Vec::from_iter(shared.partly_known.iter().copied().filter(|name| !is_given(name)));
        keep.extend(shop.currency.is_none().then_some("currency"));
        keep.extend(shop.url.is_none().then_some("url"));
        keep.extend(shared.only_guessed);
        // `size` lists the sizes in stock. Without quantities, the sizes that the catalog has are the better guess.
        keep.extend(is_stock_unknown.then_some("size"));

        let photo = self.photo().ok_or_else(|| format!("{:?} has no photo", product.title))?;
        let mut event = upsert(&self.id, shared.category.clone(), photo, Some(product.is_active), attributes)?;
        if let Event::ItemUpsert(upsert) = &mut event {
            upsert.keep.extend(keep.into_iter().map(str::to_owned));
        }
        Ok(event)
    }
}

fn distinct<'a>(texts: impl Iterator<Item = &'a String>) -> Vec<&'a String> {
    let mut seen = HashSet::new();
    texts.filter(|&text| seen.insert(text)).collect()
}
