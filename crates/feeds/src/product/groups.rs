//! Some shops make a product of each colour. Those of one design then share a group, so that a page has only one.

use std::collections::HashMap;

use goeswith_events::colours::name_a_colour;
use goeswith_events::keywords::{garment, normalised_words as words};

use super::Product;
use crate::classify::Wearer;

/// What the colours of one design have in common.
#[derive(PartialEq, Eq, Hash)]
struct Design<'a> {
    title: Vec<String>,
    brand: Option<&'a str>,
    product_type: Option<&'a str>,
    wearer: &'a Wearer,
}

/// For each product, the lowest key among the colours of its design.
pub fn of(products: &[Product], wearers: &[Wearer]) -> Vec<String> {
    let mut designs = HashMap::<Design, Vec<(usize, Vec<String>)>>::new();
    for (index, (product, wearer)) in products.iter().zip(wearers).enumerate() {
        if let Some((title, colour)) = split_off_colour(product) {
            let design = Design {
                title,
                brand: product.brand.as_deref(),
                product_type: product.product_type.as_deref(),
                wearer,
            };
            designs.entry(design).or_default().push((index, colour));
        }
    }
    let mut groups = Vec::from_iter(products.iter().map(|product| &product.key));
    for members in designs.values() {
        if members.iter().any(|(_, colour)| *colour != members[0].1) {
            let lowest = members.iter().map(|&(index, _)| &products[index].key).min().expect("a design has members");
            members.iter().for_each(|&(index, _)| groups[index] = lowest);
        }
    }
    groups.into_iter().cloned().collect()
}

/// The words of the title and of the colour, if the product comes in one colour.
fn split_off_colour(product: &Product) -> Option<(Vec<String>, Vec<String>)> {
    let option = product.variants.first()?.colour.as_deref();
    if product.variants.iter().any(|variant| variant.colour.as_deref() != option) {
        return None;
    }
    let mut title = words(&product.title);
    let colour = match option {
        Some(colour) => words(colour),
        None => colour_in_title(&product.title).or_else(|| colour_in_handle(product.handle.as_deref()?, &title))?,
    };
    title.retain(|word| !colour.contains(word) && word != "in");
    let brand = words(product.brand.as_deref().unwrap_or_default());
    title.iter().any(|word| !brand.contains(word)).then_some((title, colour))
}

/// As in "Linen shirt - Dark blue", "Linen shirt in blue" or "Linen shirt blue".
fn colour_in_title(title: &str) -> Option<Vec<String>> {
    let tail = title.rsplit(" - ").next()?.rsplit(" in ").next()?.rsplit(['|', '–', '—', ',', '(']).next()?;
    let colour = if tail.len() == title.len() { Vec::from_iter(words(title).pop()) } else { words(tail) };
    // In "Norda - Blue shirt", it is more than a colour.
    (name_a_colour(&colour) && garment(&colour.join(" ")).is_none()).then_some(colour)
}

/// As in `linen-shirt-blue`, for the title "Linen shirt".
fn colour_in_handle(handle: &str, title: &[String]) -> Option<Vec<String>> {
    words(handle).strip_prefix(title).filter(|rest| name_a_colour(rest)).map(<[String]>::to_vec)
}
