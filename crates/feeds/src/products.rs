//! Finds the item that a line of an order names, by SKU or by title.

use std::collections::{HashMap, HashSet};

use goeswith_events::{Attributes, ItemId};
use serde_json::Value;

/// The items that an order's lines can name.
#[derive(Default)]
pub struct Products {
    /// `None` for a SKU that several items share.
    by_sku: HashMap<String, Option<ItemId>>,
    ids: HashSet<ItemId>,
    by_title: HashMap<String, Vec<Product>>,
}

struct Product {
    id: ItemId,
    colour: Option<String>,
    group: Option<String>,
}

impl Product {
    /// A feed with an item for each size has several for one colourway, and any of them will do.
    fn is_same_colourway(&self, other: &Self) -> bool {
        self.id == other.id || (self.group.is_some() && self.group == other.group && self.colour == other.colour)
    }
}

impl Products {
    pub fn add(&mut self, id: &ItemId, attributes: &Attributes) {
        let skus = match attributes.get("sku") {
            Some(Value::Array(skus)) => skus.as_slice(),
            Some(sku) => std::slice::from_ref(sku),
            None => &[],
        };
        for sku in skus {
            let sku = sku.as_str().map_or_else(|| sku.to_string(), str::to_owned);
            let owner = self.by_sku.entry(sku).or_insert_with(|| Some(id.clone()));
            if owner.as_ref() != Some(id) {
                *owner = None;
            }
        }
        self.ids.insert(id.clone());
        let text = |names: &[&str]| names.iter().find_map(|&name| attributes.get(name)?.as_str()).map(normalise);
        if let Some(title) = text(&["title", "name"]) {
            let product = Product { id: id.clone(), colour: text(&["color", "colour"]), group: text(&["group"]) };
            self.by_title.entry(title).or_default().push(product);
        }
    }

    /// The SKU decides if it names one item, and otherwise the title does. The error says why neither did.
    pub(crate) fn find(&self, sku: Option<&str>, title: &str) -> Result<&ItemId, &'static str> {
        match sku.and_then(|sku| self.find_by_sku(sku)) {
            Some(id) => Ok(id),
            None => self.find_by_title(&normalise(title)),
        }
    }

    /// An item's id also counts as its SKU.
    fn find_by_sku(&self, sku: &str) -> Option<&ItemId> {
        let sku = sku.trim_start_matches('\'');
        match self.by_sku.get(sku) {
            Some(owner) => owner.as_ref(),
            None => self.ids.get(sku),
        }
    }

    fn find_by_title(&self, name: &str) -> Result<&ItemId, &'static str> {
        // Shopify names a line "Title - Red / M", and a title may have a dash of its own.
        let mut title_ends = [name.len()].into_iter().chain(name.rmatch_indices(" - ").map(|(at, _)| at));
        let (products, options) = title_ends
            .find_map(|end| Some((self.by_title.get(&name[..end])?, &name[end..])))
            .ok_or("no item has that SKU or title")?;
        let delimited = format!(" / {} / ", options.trim_start_matches(" - "));
        let is_an_option = |colour: &String| delimited.contains(&format!(" / {colour} / "));
        let mut candidates =
            Vec::from_iter(products.iter().filter(|product| product.colour.as_ref().is_some_and(is_an_option)));
        if candidates.is_empty() {
            candidates.extend(products.iter().filter(|product| options.is_empty() || product.colour.is_none()));
        }
        let first = *candidates.first().ok_or("no item with that title has that colour")?;
        if !candidates.iter().all(|other| first.is_same_colourway(other)) {
            return Err("several items have that title");
        }
        Ok(&first.id)
    }
}

/// Removes the differences that case, spacing and a word processor's punctuation make.
fn normalise(name: &str) -> String {
    Vec::from_iter(name.split_whitespace()).join(" ").to_lowercase().replace(['–', '—'], "-").replace('’', "'")
}
