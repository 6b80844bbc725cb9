//! What extractors have made of one item.

use std::collections::BTreeMap;
use std::sync::Arc;

use half::f16;

/// A vector in half precision for each extractor, by its name. A clone shares the vectors.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Features(BTreeMap<String, Arc<[f16]>>);

impl Features {
    pub fn insert(&mut self, extractor: &str, values: impl Into<Arc<[f16]>>) {
        self.0.insert(extractor.to_owned(), values.into());
    }

    pub fn get(&self, extractor: &str) -> Option<&[f16]> {
        self.0.get(extractor).map(|values| &**values)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &[f16])> {
        self.0.iter().map(|(extractor, values)| (extractor.as_str(), &**values))
    }
}
