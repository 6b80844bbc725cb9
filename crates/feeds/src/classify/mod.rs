//! Infers an item's category and wearer from the text that a feed has about it.

mod category;
mod google_numbers;
mod taxonomy;
mod wearer;

pub use category::Inferred;
pub use wearer::{Wearer, is_age_field, is_gender_field};

/// The text that a feed has about an item.
#[derive(Default)]
pub struct ItemText<'a> {
    pub title: &'a str,
    pub brand: Option<&'a str>,
    pub colours: Vec<&'a str>,
    /// The shop's own name for what it is, which may be a path.
    pub product_type: Option<&'a str>,
    /// Its places in Google's, Shopify's or Meta's taxonomy, as paths or as Google's numbers.
    pub taxonomy: Vec<&'a str>,
    /// The paths of the shop's listing pages that show it, such as `Women > Dresses` and `New in`.
    pub collections: Vec<&'a str>,
    pub tags: Vec<&'a str>,
    pub sizes: Vec<&'a str>,
    /// As a field of its own gives it, in any language.
    pub gender: Option<&'a str>,
    /// The same.
    pub age_group: Option<&'a str>,
}

impl ItemText<'_> {
    /// Its tags, but for those that only repeat its brand or colour.
    fn own_tags(&self) -> impl Iterator<Item = &str> {
        let repeats = |tag: &str| self.brand.iter().chain(&self.colours).any(|other| other.eq_ignore_ascii_case(tag));
        self.tags.iter().copied().filter(move |tag| !repeats(tag))
    }
}
