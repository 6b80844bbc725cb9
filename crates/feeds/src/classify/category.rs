//! Tells an item's category where the text is enough. Otherwise the daemon guesses it, with the photo.

use goeswith_events::keywords::{garment, kind, normalised_words, title_without};
use goeswith_events::{Attributes, CategorySource, Kind};
use serde_json::json;

use super::ItemText;
use super::taxonomy::{self, Place, category_of_path, garment_of_listing};
use crate::CategoryRules;

/// As a product type, each of these may also be something that is not worn.
const AMBIGUOUS_TYPES: [&str; 8] = ["pump", "pumps", "slide", "slides", "pendant", "pendants", "tank", "tanks"];
/// These say too little, or are a garment in one language and another in the next.
const USELESS_TYPES: [&str; 8] =
    ["robe", "robes", "uncategorized", "uncategorised", "default", "clothing", "apparel", "apparel & accessories"];

#[derive(Clone)]
pub struct Inferred {
    category: String,
    source: CategorySource,
    is_worn: bool,
}

impl Inferred {
    fn new(category: &str, source: CategorySource) -> Self {
        Self { category: category.to_owned(), source, is_worn: true }
    }

    /// Adds it to an upsert's `fields`.
    pub fn add_to(&self, fields: &mut Attributes) {
        fields.insert("category".into(), json!(self.category));
        fields.insert("category_source".into(), json!(self.source));
        if !self.is_worn {
            fields.insert("kind".into(), json!(Kind::NOT_APPAREL));
        }
    }
}

impl ItemText<'_> {
    /// Adds the category to an upsert's `fields`, if the text tells it.
    pub fn infer_category(&self, rules: &CategoryRules, fields: &mut Attributes) {
        if let Some(inferred) = self.category(rules) {
            inferred.add_to(fields);
        }
    }

    pub fn category(&self, rules: &CategoryRules) -> Option<Inferred> {
        let paths = self.product_type.iter().chain(&self.taxonomy).chain(&self.collections);
        if let Some(category) = paths.chain(&self.tags).chain([&self.title]).find_map(|name| rules.find(name)) {
            return Some(Inferred::new(category.as_str(), CategorySource::Rule));
        }
        let mut places = self.taxonomy.iter().map(|text| taxonomy::place(text));
        let place = places.find(|&place| place != Place::Broad).unwrap_or(Place::Broad);
        let by_type = self.product_type.and_then(|path| category_of_path(path, garment));
        let by_plain_type = by_type.filter(|_| !self.has_ambiguous_type());
        match (by_plain_type, place) {
            // The shop contradicts itself.
            (Some(_), Place::NotWorn) => None,
            (None, Place::NotWorn) => Some(self.not_worn()),
            (Some(category), _) | (None, Place::Category(category)) => {
                Some(Inferred::new(category, CategorySource::Rule))
            }
            (None, Place::Doubtful) => self.by_own_type(),
            (None, Place::Broad) => {
                let by_collections = self.by_collections().map(|found| Inferred::new(found, CategorySource::Rule));
                by_collections.or_else(|| self.guess(by_type)).or_else(|| self.by_own_type())
            }
        }
    }

    fn has_ambiguous_type(&self) -> bool {
        let words = normalised_words(self.product_type.unwrap_or_default());
        !self.product_type.unwrap_or_default().contains('>')
            && words.last().is_some_and(|last| AMBIGUOUS_TYPES.contains(&last.as_str()))
    }

    /// Only if all that name a category name the same.
    fn by_collections(&self) -> Option<&'static str> {
        let mut categories = self.collections.iter().filter_map(|path| category_of_path(path, garment_of_listing));
        let first = categories.next()?;
        categories.all(|other| other == first).then_some(first)
    }

    fn guess(&self, by_type: Option<&'static str>) -> Option<Inferred> {
        let title = title_without(self.title, self.brand.iter().chain(&self.colours).copied());
        let mut names = self.product_type.into_iter().chain([title.as_str()]);
        if names.any(|name| kind(name) == Some(Kind::NOT_APPAREL)) {
            return None;
        }
        let category = by_type.or_else(|| garment(&title)).or_else(|| self.own_tags().find_map(garment_of_listing))?;
        Some(Inferred::new(category, CategorySource::Title))
    }

    fn by_own_type(&self) -> Option<Inferred> {
        let name = own_name(self.product_type?)?;
        // The name of a category that has a garment in it would decide the item's kind.
        garment(&name).is_none().then(|| Inferred::new(&name, CategorySource::Given))
    }

    fn not_worn(&self) -> Inferred {
        let name = self.product_type.iter().chain(&self.taxonomy).find_map(|path| own_name(path));
        let inferred = match name.filter(|name| garment(name).is_none() && name != "accessories") {
            Some(name) => Inferred::new(&name, CategorySource::Given),
            None => Inferred::new(Kind::NOT_APPAREL.role().category(), CategorySource::Rule),
        };
        Inferred { is_worn: false, ..inferred }
    }
}

/// The last level of a path, unless it is only a number.
fn own_name(path: &str) -> Option<String> {
    let name = path.rsplit('>').next()?.trim().to_lowercase();
    (name.contains(char::is_alphabetic) && !USELESS_TYPES.contains(&name.as_str())).then_some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn category(text: ItemText) -> String {
        let describe = |found: Inferred| format!("{} by {}", found.category, json!(found.source).as_str().unwrap());
        text.category(&CategoryRules::default()).map(describe).unwrap_or_default()
    }

    #[test]
    fn the_taxonomy_and_the_type_come_before_the_title() {
        for (product_type, taxonomy, title, expected) in [
            ("Boots", "166", "Denim jacket", "shoes by rule"),
            ("", "2271", "The Boot", "dresses by rule"),
            ("", "1604", "Wool coat", "outerwear by title"),
            ("", "565", "Electric pumps", ""),
            ("Pumps", "", "Stella", "shoes by title"),
            ("Pumps", "Baby & Toddler > Nursing & Feeding > Breast Pumps", "", "other by rule"),
            ("", "Toys & Games > Outdoor Play Equipment > Slides", "Tobogán", "other by rule"),
            ("Termómetros", "Health & Beauty > Health Care", "Termómetro Cape", "termómetros by given"),
            ("Dresses", "Baby & Toddler", "", "dresses by rule"),
            ("Dresses", "Toys & Games > Toys", "", ""),
            ("", "Sporting Goods > Athletics > Boxing > Punching Bags", "Heavy bag", ""),
            ("", "Apparel & Accessories > Shoe Accessories > Shoelaces", "Red", ""),
            ("", "Apparel & Accessories > Clothing > Swimwear > Swim Dresses", "", "swimwear by rule"),
            ("", "Luggage & Bags > Backpacks", "", "bags by rule"),
            ("", "Uncategorized", "Aurora", ""),
            ("Home > Women > Dresses & Skirts", "", "Midi dress", "dresses by title"),
            ("Dresses & Skirts", "", "Aurora", ""),
            ("Coats & Jackets", "", "", "outerwear by rule"),
            ("Breast pumps", "", "Double pumps", "breast pumps by given"),
            ("Hosen", "", "Marlene", "hosen by given"),
        ] {
            let product_type = Some(product_type).filter(|name| !name.is_empty());
            let text = ItemText { product_type, taxonomy: vec![taxonomy], title, ..ItemText::default() };
            assert_eq!(category(text), expected, "{product_type:?}, {taxonomy}, {title}");
        }
    }

    #[test]
    fn a_word_in_a_brand_a_colour_or_a_promotion_is_not_a_garment() {
        let branded = ItemText {
            title: "Top Step Aurora",
            brand: Some("Top Step"),
            tags: vec!["Top Step"],
            ..Default::default()
        };
        let coloured = ItemText { title: "Aurora Chino", colours: vec!["Chino"], ..Default::default() };
        let promoted = ItemText { collections: vec!["Top sellers"], tags: vec!["top rated"], ..Default::default() };
        assert_eq!([branded, coloured, promoted].map(category), ["", "", ""]);
        let listed = ItemText { collections: vec!["Top sellers", "Women > Flip flops"], ..Default::default() };
        assert_eq!(category(listed), "shoes by rule");
    }
}
