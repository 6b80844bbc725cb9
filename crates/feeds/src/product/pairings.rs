//! The shop's own pairings, such as complementary products and cross-sells, become outfits of two.
//!
//! A product's partners may be alternatives to each other, so they do not make one outfit.

use std::collections::{HashMap, HashSet};
use std::ops::Bound;

use goeswith_events::OutfitId;
use serde_json::json;

use super::Product;
use super::colourway::Colourway;
use crate::source::{Source, event};
use crate::{Entry, KnownItems};

/// Begins the id of each such outfit.
pub const PAIRING_PREFIX: &str = "pairing:";
const MAX_PARTNERS: usize = 50;

/// A product that a pairing names, and the colour if it names one variant.
#[derive(Clone, Copy)]
struct Partner<'a> {
    index: usize,
    colour: Option<&'a str>,
}

/// An upsert for each pairing, and a deletion for each that these products no longer have.
pub fn entries(products: &[Product], source: &Source, known: &KnownItems) -> Vec<Entry> {
    let has_any = products.iter().any(|product| product.pairings.as_ref().is_some_and(|names| !names.is_empty()));
    if !has_any && known.pairings.is_empty() {
        return Vec::new();
    }
    let by_name = partners_by_name(products);
    let colourways = Vec::from_iter(products.iter().map(Product::colourways));
    let mut by_colour = HashMap::new();
    for (index, colourways) in colourways.iter().enumerate() {
        by_colour.extend(colourways.iter().map(|colourway| ((index, colourway.colour), colourway)));
    }
    let mut entries = Vec::new();
    let mut pairs = HashSet::new();
    let mut unknown = 0;
    let mut surplus = 0;
    for (product, own_colourways) in products.iter().zip(&colourways) {
        let Some(names) = &product.pairings else { continue };
        let mut partners = Vec::from_iter(names.iter().filter_map(|name| by_name.get(name.as_str())));
        let is_complete = partners.len() == names.len();
        unknown += names.len() - partners.len();
        surplus += partners.len().saturating_sub(MAX_PARTNERS);
        partners.truncate(MAX_PARTNERS);
        for Colourway { id, colour, .. } in own_colourways {
            let prefix = format!("{PAIRING_PREFIX}{}-", short_hash(id));
            let mut current = HashSet::new();
            for partner in &partners {
                let same_colour = by_colour.get(&(partner.index, partner.colour.or(*colour)));
                let other = &same_colour.copied().unwrap_or(&colourways[partner.index][0]).id;
                if other != id && pairs.insert((id.min(other), id.max(other))) {
                    let outfit_id = format!("{prefix}{}", short_hash(other));
                    let outfit = json!({"type": "outfit.upsert", "id": outfit_id, "items": [id, other]});
                    entries.push(source.entry(event(outfit), &product.record, None));
                    current.insert(outfit_id);
                }
            }
            // A file of some of the products may lack a partner that the catalog has.
            for earlier in starting_with(known, &prefix).filter(|old| is_complete && !current.contains(old.as_str())) {
                let deletion = json!({"type": "outfit.delete", "id": earlier});
                entries.push(source.entry(event(deletion), &product.record, None));
            }
        }
    }
    entries.extend(Entry::left_out("pairings with a product that is not in the file", unknown));
    entries.extend(Entry::left_out("pairings beyond a product's first 50", surplus));
    entries
}

fn partners_by_name(products: &[Product]) -> HashMap<&str, Partner<'_>> {
    let mut by_name = HashMap::new();
    for (index, product) in products.iter().enumerate() {
        by_name.extend(product.names.iter().map(|name| (name.as_str(), Partner { index, colour: None })));
        for variant in &product.variants {
            if let Some(sku) = &variant.sku {
                by_name.entry(sku).or_insert(Partner { index, colour: variant.colour.as_deref() });
            }
        }
    }
    by_name
}

fn starting_with<'a>(known: &'a KnownItems, prefix: &'a str) -> impl Iterator<Item = &'a OutfitId> {
    let from_prefix = known.pairings.range::<str, _>((Bound::Included(prefix), Bound::Unbounded));
    from_prefix.take_while(move |id| id.as_str().starts_with(prefix))
}

/// Two ids together may be too long for an outfit's.
fn short_hash(id: &str) -> String {
    blake3::hash(id.as_bytes()).to_hex()[..12].to_owned()
}
