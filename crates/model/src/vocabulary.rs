//! The words of titles, and the values of attributes, that a model takes as inputs.

use goeswith_events::attributes::{leaf, yes_or_no};
use goeswith_events::{Attributes, description, keywords, number};
use half::f16;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Features, Part};

/// A longer value is prose or a link.
const MAX_VALUE_CHARS: usize = 48;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Vocabulary {
    /// Dotted paths of the attributes that describe the garment.
    pub attributes: Vec<String>,
    /// Sorted, and no more than [`Part::Words`] is wide. Each is a title's word, or `path=value`.
    pub terms: Vec<String>,
}

impl Vocabulary {
    /// Those that an item has, in order.
    pub(crate) fn indices(&self, attributes: &Attributes) -> Vec<usize> {
        if self.terms.is_empty() {
            return Vec::new();
        }
        let values = self.attributes.iter().flat_map(|path| attribute_terms(attributes, path));
        let terms = title_terms(attributes).into_iter().chain(values);
        let mut indices = Vec::from_iter(terms.filter_map(|term| self.terms.binary_search(&term).ok()));
        indices.sort_unstable();
        indices.dedup();
        indices
    }

    /// The `features` with [`Part::Words`] too.
    pub(crate) fn add_to(&self, mut features: Features, attributes: &Attributes) -> Features {
        if !self.terms.is_empty() {
            let mut words = vec![f16::ZERO; Part::Words.width()];
            self.indices(attributes).into_iter().for_each(|index| words[index] = f16::ONE);
            features.insert(Part::Words.extractor(), words);
        }
        features
    }
}

pub(crate) fn title_terms(attributes: &Attributes) -> Vec<String> {
    description::title(attributes).map(keywords::words).unwrap_or_default()
}

/// Only text counts. A number or a truth value is as a rule a price, a count or a state.
pub(crate) fn attribute_terms(attributes: &Attributes, path: &str) -> Vec<String> {
    let Some(value) = leaf(attributes, path) else { return Vec::new() };
    let texts = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().filter_map(Value::as_str);
    let is_word = |text: &&str| text.chars().nth(MAX_VALUE_CHARS).is_none() && text.contains(char::is_alphabetic);
    let is_state_or_price = |text: &str| yes_or_no(text).is_ok() || number::amount(text, true).is_ok();
    texts
        .filter(is_word)
        .filter(|text| !is_state_or_price(text))
        .map(|text| format!("{path}={}", text.trim().to_lowercase()))
        .collect()
}
