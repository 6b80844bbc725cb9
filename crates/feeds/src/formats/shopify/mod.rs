//! Shopify's files. Its order export is read by [`super::orders`].

pub mod inventory;
pub mod products_csv;
pub mod products_json;

use crate::KnownItems;
use crate::product::{Product, is_colour_option, is_size_option, place_of};

/// With a colour option of one of these names, each item's id is `handle:Colour`.
///
/// Under any other name, the first colourway's id is the handle, which is what release 0.1 gave the whole product.
const PLAIN_COLOUR_NAMES: [&str; 11] =
    ["color", "colour", "colors", "colours", "farbe", "couleur", "colore", "kleur", "cor", "farve", "färg"];

/// The places of the colour and the size among a product's options.
struct OptionPlaces {
    colour: Option<usize>,
    size: Option<usize>,
    has_plain_colour_name: bool,
}

impl OptionPlaces {
    /// An option may be known only by the metafield that it is linked to.
    fn find(names: &[&str], metafields: &[&str]) -> Self {
        let place = |is_wanted: fn(&str) -> bool| {
            [names, metafields].iter().find_map(|texts| place_of(texts.iter().copied(), is_wanted))
        };
        let plain = names.iter().position(|name| PLAIN_COLOUR_NAMES.contains(&name.to_lowercase().as_str()));
        Self {
            colour: plain.or_else(|| place(is_colour_option)),
            size: place(is_size_option),
            has_plain_colour_name: plain.is_some(),
        }
    }

    /// What follows from the handle and the options.
    fn product(&self, handle: &str) -> Product {
        Product {
            key: handle.to_owned(),
            first_id_is_key: !self.has_plain_colour_name,
            handle: Some(handle.to_owned()),
            names: vec![handle.to_owned()],
            url: Some(format!("/products/{handle}")),
            ..Product::default()
        }
    }
}

fn variant_link(handle: &str, variant_id: &str) -> String {
    format!("/products/{handle}?variant={variant_id}")
}

/// The handle stays with the colour that has it, even if the shop reorders its colours or drops the first.
fn keep_ids(product: &mut Product, known: &KnownItems) {
    if !product.first_id_is_key {
        return;
    }
    let owner = known.get(&product.key);
    let owns_handle = |colour: &Option<String>| owner.is_some_and(|item| item.has_colour(colour.as_deref()));
    product.variants.sort_by_key(|variant| !owns_handle(&variant.colour));
    let Some(first) = product.variants.first() else { return };
    let has_other_id =
        first.colour.as_ref().is_some_and(|colour| known.get(&format!("{}:{colour}", product.key)).is_some());
    product.first_id_is_key = owns_handle(&first.colour) || (owner.is_none() && !has_other_id);
}
