//! Reads paths such as `Apparel & Accessories > Shoes`, in a standard taxonomy or in a shop's own.

use goeswith_events::keywords::{garment, normalised_words};

use super::google_numbers;

/// The top levels of Google's, Shopify's and Meta's taxonomies under which nothing is worn.
const NOT_WORN: [&str; 18] = [
    "animals and pet supplies",
    "arts and entertainment",
    "baby and toddler",
    "baby products",
    "cameras and optics",
    "electronics",
    "food and beverages",
    "food beverages and tobacco",
    "furniture",
    "gift cards",
    "hardware",
    "health and beauty",
    "home and garden",
    "media",
    "office supplies",
    "pet supplies",
    "software",
    "toys and games",
];
/// Under those, the few things that are worn or carried all the same.
const EXCEPTIONS: [&str; 6] = ["umbrellas", "eyeglasses", "glasses", "sunglasses", "watches", "clothing"];
/// Those with gloves and shoes, but also with boxing rings and punching bags. With them are the translations of those
/// above, whose exceptions would go unnoticed.
const DOUBTFUL: &str = "business and industrial,mature,religious and ceremonial,sporting goods,vehicles and parts,\
    salud y belleza,bebés y niños pequeños,juegos y juguetes,juguetes y juegos,casa y jardín,mobiliario,electrónica,\
    santé et beauté,bébés et tout petits,jeux et jouets,maison et jardin,meubles,appareils électroniques,\
    gesundheit and schönheit,baby and kleinkind,spielzeuge and spiele,heim and garten,möbel,elektronik,\
    salute e bellezza,neonati e bambini,giochi e giocattoli,casa e giardino,arredamento,elettronica";

/// What a place in a standard taxonomy says of an item.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Category(&'static str),
    NotWorn,
    /// It is not filed under clothing, so only its photo can tell whether it is worn.
    Doubtful,
    /// It says no more than that it may be clothing.
    Broad,
}

/// Google's number, also where the path follows it.
pub fn number(text: &str) -> Option<u32> {
    text.split(" - ").next()?.trim().parse().ok()
}

pub fn place(text: &str) -> Place {
    if let Some(number) = number(text) {
        return match google_numbers::category(number) {
            Some(category) => Place::Category(category),
            None if google_numbers::is_broad(number) => Place::Broad,
            None => Place::Doubtful,
        };
    }
    let (top, below) = text.split_once('>').unwrap_or((text, ""));
    let top = normalised_words(top).join(" ");
    if NOT_WORN.contains(&top.as_str()) {
        let is_exception = normalised_words(below).iter().any(|word| EXCEPTIONS.contains(&word.as_str()));
        // Baby shops file their clothes under the top level alone.
        return if below.is_empty() || is_exception { Place::Doubtful } else { Place::NotWorn };
    }
    if DOUBTFUL.split(',').any(|name| name == top) {
        return Place::Doubtful;
    }
    let levels = if top == "luggage and bags" && !below.is_empty() { below } else { text };
    category_of_path(levels, garment_of_listing).map_or(Place::Broad, Place::Category)
}

/// The category of the deepest level that names one.
pub fn category_of_path(path: &str, garment_of: fn(&str) -> Option<&'static str>) -> Option<&'static str> {
    let mut categories = Vec::new();
    for level in path.rsplit('>') {
        match categories_of_level(level, garment_of).as_slice() {
            [] => {}
            [category] => categories.push(*category),
            // "Dresses & skirts" is more exact than any level above it, and still does not say which.
            _ if categories.is_empty() => return None,
            _ => {}
        }
    }
    match categories.as_slice() {
        // "Swimwear > Tops" are bikini tops.
        ["tops" | "bottoms" | "dresses", .., upper @ ("swimwear" | "underwear" | "nightwear")] => Some(upper),
        _ => categories.first().copied(),
    }
}

fn categories_of_level(level: &str, garment_of: fn(&str) -> Option<&'static str>) -> Vec<&'static str> {
    let names = level.split(['&', '/']).flat_map(|name| name.split(" and "));
    let mut categories = Vec::from_iter(names.filter_map(garment_of));
    categories.dedup();
    categories
}

/// A listing's name must end in the garment, since "Top sellers" are not tops.
pub fn garment_of_listing(name: &str) -> Option<&'static str> {
    let words = normalised_words(name);
    let (last, before) = words.split_last()?;
    let ends_in_other_word = garment(last).is_none() && garment(&before.join(" ")) == garment(name);
    if ends_in_other_word { None } else { garment(name) }
}
