//! Infers an item's category, gender and age group from the English words in its title, types and tags.

use goeswith_events::keywords::{garment, words};
use goeswith_events::{Attributes, CategorySource};
use serde_json::json;

use crate::CategoryRules;

const WOMEN: [&str; 7] = ["women", "womens", "woman", "ladies", "female", "girls", "girl"];
const MEN: [&str; 6] = ["men", "mens", "man", "male", "boys", "boy"];
const CHILDREN: [&str; 10] =
    ["kids", "child", "children", "childrens", "girls", "girl", "boys", "boy", "toddler", "baby"];
/// Words that often say nothing of the wearer, as in "man-made", "baby blue" and "girls night out".
///
/// They count only as a whole tag or level, as in "Girls dresses", or as a possessive at the start.
const AMBIGUOUS: [&str; 7] = ["man", "girls", "girl", "boys", "boy", "baby", "child"];
const POSSESSIVES: [&str; 4] = ["girls'", "girl's", "boys'", "boy's"];

/// The text that a feed has about an item.
#[derive(Default)]
pub struct ItemText<'a> {
    /// Product types and taxonomy paths, the most reliable first.
    pub types: Vec<&'a str>,
    pub title: &'a str,
    pub tags: Vec<&'a str>,
}

impl ItemText<'_> {
    /// Adds the category to an upsert's `fields`, if the text tells it. Otherwise the daemon guesses it.
    pub fn infer_category(&self, rules: &CategoryRules, fields: &mut Attributes) {
        if let Some((category, source)) = self.category(rules) {
            fields.insert("category".into(), category.into());
            fields.insert("category_source".into(), json!(source));
        }
    }

    /// By the operator's rules, or else by keywords, or else the shop's own type.
    fn category(&self, rules: &CategoryRules) -> Option<(String, CategorySource)> {
        let mut names = self.types.iter().chain(&self.tags).chain([&self.title]);
        if let Some(category) = names.find_map(|name| rules.find(name)) {
            return Some((category.to_string(), CategorySource::Rule));
        }
        let mut deepest_first = self.types.iter().flat_map(|name| name.rsplit('>'));
        if let Some(category) = deepest_first.find_map(garment) {
            return Some((category.to_owned(), CategorySource::Rule));
        }
        if let Some(category) = std::iter::once(self.title).chain(self.tags.iter().copied()).find_map(garment) {
            return Some((category.to_owned(), CategorySource::Title));
        }
        Some((self.own_type()?.trim().to_lowercase(), CategorySource::Given))
    }

    /// The last level of a type, unless it is only a number.
    fn own_type(&self) -> Option<&str> {
        self.types.iter().filter_map(|name| name.rsplit('>').next()).find(|level| level.contains(char::is_alphabetic))
    }

    /// Adds `gender` and `age_group` to the `attributes`, unless the feed gave them.
    pub fn infer_wearer(&self, attributes: &mut Attributes) {
        let sources = [wearer_words(&self.tags), wearer_words(&self.types), wearer_words(&[self.title])];
        if let Some(gender) = sources.iter().find_map(|words| gender(words)) {
            attributes.entry("gender").or_insert(gender.into());
        }
        if sources.iter().any(|words| has_any(words, &CHILDREN)) {
            attributes.entry("age_group").or_insert("kids".into());
        }
    }
}

fn gender(words: &[String]) -> Option<&'static str> {
    match (has_any(words, &WOMEN), has_any(words, &MEN), has_any(words, &["unisex"])) {
        (false, false, false) => None,
        (true, false, false) => Some("female"),
        (false, true, false) => Some("male"),
        _ => Some("unisex"),
    }
}

fn has_any(words: &[String], wanted: &[&str]) -> bool {
    words.iter().any(|word| wanted.contains(&word.as_str()))
}

/// The words of the `texts` that may tell who wears the item.
fn wearer_words(texts: &[&str]) -> Vec<String> {
    texts.iter().flat_map(|text| text.split('>')).flat_map(unambiguous_words).collect()
}

fn unambiguous_words(name: &str) -> Vec<String> {
    let mut words = words(name);
    let stands_alone = match words.as_slice() {
        [_] => true,
        [first, second] => matches!(first.as_str(), "girls" | "boys") && garment(second).is_some(),
        _ => false,
    };
    if stands_alone {
        return words;
    }
    let name = name.trim_start().to_lowercase().replace('’', "'");
    let possessive = POSSESSIVES.into_iter().find(|possessive| name.starts_with(possessive)).unwrap_or_default();
    words.retain(|word| !AMBIGUOUS.contains(&word.as_str()) || possessive.starts_with(word.as_str()));
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wearer_is_told_from_whole_words() {
        for (title, tags, gender) in [
            ("Shirt", vec!["Women"], Some("female")),
            ("Men's shirt", vec!["garments"], Some("male")),
            ("Shirt", vec!["men", "women"], Some("unisex")),
            ("Snow Man shirt", vec!["man-made"], None),
            ("Kid mohair cardigan", vec!["girls night out", "baby blue"], None),
            ("Girls' party dress", vec![], Some("female")),
            ("Shirt", vec!["Boys"], Some("male")),
        ] {
            let is_for_children = title.starts_with("Girls") || tags == ["Boys"];
            let mut attributes = Attributes::new();
            ItemText { title, tags, ..ItemText::default() }.infer_wearer(&mut attributes);
            assert_eq!(attributes.get("gender").and_then(|found| found.as_str()), gender, "{title}");
            assert_eq!(attributes.contains_key("age_group"), is_for_children, "{title}");
        }
    }
}
