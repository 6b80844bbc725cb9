//! Finds the item that a line of an order or of an inventory names.

use std::collections::{BTreeSet, HashMap};

use goeswith_events::{Attributes, ItemId, OutfitId};
use serde_json::Value;

/// What the catalog and the files before this one hold.
#[derive(Default)]
pub struct KnownItems {
    /// `None` for a SKU that several items share.
    by_sku: HashMap<String, Option<ItemId>>,
    by_id: HashMap<ItemId, KnownItem>,
    by_title: HashMap<String, Vec<Product>>,
    /// The outfits that earlier imports have made of the shop's pairings.
    pub pairings: BTreeSet<OutfitId>,
}

pub(crate) struct KnownItem {
    colour: Option<String>,
    /// Whether it is sold whatever its quantity.
    pub is_never_sold_out: bool,
}

impl KnownItem {
    /// An item with no colour stands for all of its product's.
    pub fn has_colour(&self, colour: Option<&str>) -> bool {
        self.colour.is_none() || self.colour == colour.map(normalise)
    }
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

impl KnownItems {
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
        let text = |names: &[&str]| names.iter().find_map(|&name| attributes.get(name)?.as_str()).map(normalise);
        let colour = text(&["color", "colour"]);
        let is_never_sold_out = attributes.get("never_sold_out") == Some(&Value::Bool(true));
        self.by_id.insert(id.clone(), KnownItem { colour: colour.clone(), is_never_sold_out });
        if let Some(title) = text(&["title", "name"]) {
            let product = Product { id: id.clone(), colour, group: text(&["group"]) };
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

    pub(crate) fn get(&self, id: &str) -> Option<&KnownItem> {
        self.by_id.get(id)
    }

    /// The colourway of the product `key` that has a variant with these `options`.
    pub(crate) fn find_variant(&self, key: &str, options: &[&str]) -> Option<(&ItemId, &KnownItem)> {
        let ids = options.iter().map(|option| format!("{key}:{option}")).chain([key.to_owned()]);
        let is_an_option = |colour: &String| options.iter().any(|option| normalise(option) == *colour);
        ids.filter_map(|id| self.by_id.get_key_value(id.as_str()))
            .find(|(_, item)| item.colour.as_ref().is_none_or(is_an_option))
    }

    /// An item's id also counts as its SKU.
    fn find_by_sku(&self, sku: &str) -> Option<&ItemId> {
        let sku = sku.trim_start_matches('\'');
        match self.by_sku.get(sku) {
            Some(owner) => owner.as_ref(),
            None => self.by_id.get_key_value(sku).map(|(id, _)| id),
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
