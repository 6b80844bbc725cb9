//! Finds the attributes that describe a garment, and the terms that a model will know.
//!
//! An attribute describes the garment if items that share its value look alike. Any other may change from day to day,
//! and each change would move a vector.

use std::collections::{BTreeMap, BTreeSet};

use goeswith_events::attributes::for_each_leaf;
use goeswith_events::keywords::words;

use crate::vectors::{dot, normalised};
use crate::vocabulary::{attribute_terms, title_terms};
use crate::{Item, Part, Result, Vocabulary};

const MIN_ITEMS_WITH_TERM: usize = 5;
/// How many times farther from their categories' means the items of each value must lie than chance would put them.
const MIN_VARIANCE_RATIO: f32 = 2.5;
/// Words, with spaces between them, for how an item is sold and not what it is. Sale items may well look alike, so the
/// photos cannot rule these out.
const ABOUT_SELLING: &str = "stock availability available inventory quantity qty sold soldout size sizes price prices \
    cost margin currency sale sales discount outlet clearance promo promotion campaign offer badge new arrival arrivals \
    bestseller featured trending rank rating status date time created updated id ids sku gtin ean barcode mpn handle \
    group variant variants url link markets warehouse shipping delivery instock lowstock outofstock preorder onsale \
    ausverkauft reduziert angebot neu soldes épuisé nouveau rebajas agotado nuevo saldi esaurito uitverkocht";
/// These count anywhere in an attribute's name, as in `instock`, and in the main European languages.
const IN_NAMES_ABOUT_SELLING: &str =
    "stock avail dispon lager bestand verf voorraad pric prix preis precio prezzo prijs msrp";

/// The `sample` comes sorted by category.
pub fn vocabulary(sample: &[Item]) -> Result<Vocabulary> {
    let residuals = residuals(sample)?;
    let mut counts = BTreeMap::<String, usize>::new();
    for item in sample {
        BTreeSet::from_iter(title_terms(&item.attributes))
            .into_iter()
            .for_each(|term| *counts.entry(term).or_default() += 1);
    }
    let mut attributes = Vec::new();
    for path in candidate_paths(sample) {
        let mut members = BTreeMap::<String, Vec<&[f32]>>::new();
        for (item, residual) in sample.iter().zip(&residuals) {
            for term in BTreeSet::from_iter(attribute_terms(&item.attributes, &path)) {
                members.entry(term).or_default().push(residual);
            }
        }
        members.retain(|term, members| members.len() >= MIN_ITEMS_WITH_TERM && !is_about_selling(term));
        if !members.is_empty() && variance_ratio(&members) >= MIN_VARIANCE_RATIO {
            counts.extend(members.into_iter().map(|(term, members)| (term, members.len())));
            attributes.push(path);
        }
    }
    let is_useful = |(term, count): &(String, usize)| {
        (MIN_ITEMS_WITH_TERM..sample.len()).contains(count) && !is_about_selling(term)
    };
    let mut commonest = Vec::from_iter(counts.into_iter().filter(is_useful));
    commonest.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    let mut terms = Vec::from_iter(commonest.into_iter().take(Part::Words.width()).map(|(term, _)| term));
    terms.sort();
    Ok(Vocabulary { attributes, terms })
}

/// It also splits `stockLevel`.
fn is_about_selling(text: &str) -> bool {
    let mut spaced = String::new();
    for letter in text.chars() {
        if letter.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(letter);
    }
    words(&spaced).iter().any(|word| ABOUT_SELLING.split_whitespace().any(|known| known == word))
}

/// Those that enough items have. The title is read by its words instead.
fn candidate_paths(sample: &[Item]) -> Vec<String> {
    let mut counts = BTreeMap::<String, usize>::new();
    for item in sample {
        for_each_leaf(&item.attributes, &mut |path, _| *counts.entry(path.join(".")).or_default() += 1);
    }
    counts.retain(|path, count| {
        *count >= MIN_ITEMS_WITH_TERM && path != "title" && path != "name" && !is_about_selling(path)
    });
    let has_selling_part =
        |path: &String| IN_NAMES_ABOUT_SELLING.split(' ').any(|part| path.to_lowercase().contains(part));
    counts.into_keys().filter(|path| !has_selling_part(path)).collect()
}

/// How each item's look differs from its category's mean.
fn residuals(sample: &[Item]) -> Result<Vec<Vec<f32>>> {
    let mut all = Vec::new();
    for members in sample.chunk_by(|a, b| a.category == b.category) {
        let mut rows = Vec::new();
        for Item { features, .. } in members {
            let look = if Part::Pooled.is_in(features) { Part::Pooled } else { Part::Conv5 };
            rows.push(normalised(look.values(features)?));
        }
        let total = sum(rows.iter().map(Vec::as_slice));
        for row in &mut rows {
            row.iter_mut().zip(&total).for_each(|(value, total)| *value -= total / members.len() as f32);
        }
        all.extend(rows);
    }
    Ok(all)
}

fn sum<'a>(mut rows: impl Iterator<Item = &'a [f32]>) -> Vec<f32> {
    let mut total = rows.next().unwrap_or_default().to_vec();
    for row in rows {
        total.iter_mut().zip(row).for_each(|(total, value)| *total += value);
    }
    total
}

/// About 1 or less if the values were dealt out by chance.
fn variance_ratio(members: &BTreeMap<String, Vec<&[f32]>>) -> f32 {
    let ratio = |rows: &Vec<&[f32]>| {
        let total = sum(rows.iter().copied());
        dot(&total, &total) / rows.iter().map(|row| dot(row, row)).sum::<f32>().max(1e-12)
    };
    members.values().map(ratio).sum::<f32>() / members.len() as f32
}

#[cfg(test)]
mod tests {
    use goeswith_events::{Category, Features, ItemId};
    use half::f16;
    use rand::RngExt;
    use serde_json::json;

    use super::*;
    use crate::training::random::Random;

    #[test]
    fn only_what_shows_in_the_photos_and_is_not_about_selling_is_read() {
        let mut random = Random::new(1, "items");
        let item = |number: usize| {
            let fabric = number % 2;
            let value = |at: usize| f16::from_f32(f32::from(at % 2 == fabric) + random.0.random::<f32>());
            let mut features = Features::default();
            features.insert(Part::Pooled.extractor(), Vec::from_iter((0..Part::Pooled.width()).map(value)));
            let fabric = ["wool", "silk"][fabric];
            let shelf = ["north", "south", "east"][number % 3];
            let attributes = json!({
                "cloth": {"main": fabric}, "shelf": shelf, "priceBand": fabric, "weight": number % 2,
                "tags": [fabric, if fabric == "wool" { "on sale" } else { "new in" }], "title": format!("{fabric} top"),
            });
            let id = ItemId::new(number.to_string()).unwrap();
            Item {
                id,
                category: Category::new("c").unwrap(),
                kind: None,
                attributes: attributes.as_object().unwrap().clone(),
                features,
            }
        };
        let found = vocabulary(&Vec::from_iter((0..120).map(item))).unwrap();
        assert_eq!(found.attributes, ["cloth.main", "tags"]);
        assert_eq!(found.terms, ["cloth.main=silk", "cloth.main=wool", "silk", "tags=silk", "tags=wool", "wool"]);
    }
}
