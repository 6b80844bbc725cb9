//! Tells an item's category where the text is enough. Otherwise the daemon guesses it, with the photo.

use goeswith_events::keywords::{garment, kind, normalised_words, title_without};
use goeswith_events::{Attributes, CategorySource, Kind};
use serde_json::json;

use super::ItemText;
use super::taxonomy::{self, Place, category_of_path, garment_of_listing};
use super::wearer::names_only_a_wearer;
use crate::CategoryRules;

/// As a product type, each of these may also be something that is not worn.
const AMBIGUOUS_TYPES: [&str; 8] = ["pump", "pumps", "slide", "slides", "pendant", "pendants", "tank", "tanks"];
/// Words that say too little, or are a garment in one language and another in the next.
const USELESS_TYPES: &str = "robe robes uncategorized uncategorised default clothing apparel and new in arrivals sale \
    nouveautés soldes vêtements neu neuheiten bekleidung novedades rebajas ropa novità saldi abbigliamento";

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
        let by_plain_type = by_type.filter(|_| self.product_type.is_some_and(is_plain));
        match (by_plain_type, place) {
            // The shop contradicts itself.
            (Some(_), Place::NotWorn) => None,
            (None, Place::NotWorn) => Some(self.not_worn()),
            (Some(category), _) | (None, Place::Category(category)) => {
                Some(Inferred::new(category, CategorySource::Rule))
            }
            (None, Place::Doubtful) => self.by_own_type(),
            (None, Place::Broad) => match self.by_collections() {
                Some(category) if self.collections.iter().any(|path| ends_in_garment(path)) => {
                    Some(Inferred::new(category, CategorySource::Rule))
                }
                by_upper_level => self.guess(by_type.or(by_upper_level)).or_else(|| self.by_own_type()),
            },
        }
    }

    /// Only if all that name a category name the same.
    fn by_collections(&self) -> Option<&'static str> {
        let mut categories = self.collections.iter().filter_map(|path| category_of_path(path, garment_of_listing));
        let first = categories.next()?;
        categories.all(|other| other == first).then_some(first)
    }

    fn guess(&self, by_path: Option<&'static str>) -> Option<Inferred> {
        let title = title_without(self.title, self.brand.iter().chain(&self.colours).copied());
        let mut names = self.product_type.into_iter().chain([title.as_str()]);
        if names.any(|name| kind(name) == Some(Kind::NOT_APPAREL)) {
            return None;
        }
        let category = garment(&title).or(by_path).or_else(|| self.own_tags().find_map(garment_of_listing))?;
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

/// "Dresses > Midi" may be dresses, but "Dresses > Accessories" are not.
fn ends_in_garment(path: &str) -> bool {
    path.rsplit('>').next().and_then(|level| category_of_path(level, garment_of_listing)).is_some()
}

/// Whether a product type that has a word for a garment leaves no doubt.
fn is_plain(product_type: &str) -> bool {
    let (upper, last) = product_type.rsplit_once('>').unwrap_or(("", product_type));
    let is_ambiguous = normalised_words(last).last().is_some_and(|word| AMBIGUOUS_TYPES.contains(&word.as_str()));
    category_of_path(last, garment).is_some() && (!is_ambiguous || category_of_path(upper, garment).is_some())
}

/// The last level of a path, unless it does not say what the item is.
fn own_name(path: &str) -> Option<String> {
    let name = path.rsplit('>').next()?.trim().to_lowercase();
    let is_telling = |word: &String| {
        word.len() > 1
            && word.contains(char::is_alphabetic)
            && !USELESS_TYPES.split(' ').any(|useless| useless == word)
            && !names_only_a_wearer(word)
    };
    normalised_words(&name).iter().any(is_telling).then_some(name)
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
            ("Outdoor > Slides", "1253", "Tobogán", ""),
            ("Shoes > Pumps", "", "", "shoes by rule"),
            ("", "Salud y belleza > Salud", "Termómetro Cape", ""),
            ("Dresses > Accessories", "", "Leather belt", "accessories by title"),
            ("Dresses > Midi", "", "Aurora", "dresses by title"),
            ("Nouveautés femme", "", "Aurora", ""),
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
