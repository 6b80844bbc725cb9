//! Tells what an item is: its kind, and its category if the shop gave none.

mod examples;
mod kinds;

use goeswith_events::{Category, CategorySource, Kind};

pub use self::examples::{Example, Examples};
pub use self::kinds::{Evidence, KindClassifier, Text};
use crate::{Features, Result};

#[derive(Clone, Debug, PartialEq)]
pub struct Classification {
    pub kind: Option<Kind>,
    /// Only for an item whose category the shop did not give.
    pub guess: Option<(Category, CategorySource)>,
}

/// `given_kind` is the shop's own word. The `examples` are needed only if the evidence has no category.
pub fn classify(
    classifier: &KindClassifier,
    examples: &Examples,
    evidence: &Evidence,
    given_kind: Option<Kind>,
    features: &Features,
) -> Result<Classification> {
    let kind = given_kind.or_else(|| classifier.kind(evidence));
    if evidence.category.is_some() {
        return Ok(Classification { kind, guess: None });
    }
    let built_in = |kind: Kind| Category::new(kind.role().category()).expect("a plain name");
    let Some(kind) = kind else {
        let category = examples.category_of_similar(features)?.unwrap_or_else(|| built_in(Kind::NOT_APPAREL));
        let by_name =
            Evidence { category: Some(Text { text: category.as_str(), vector: None }), ..Evidence::default() };
        return Ok(Classification { kind: classifier.kind(&by_name), guess: Some((category, CategorySource::Photo)) });
    };
    let by_title = classifier.kind(&Evidence { photo: None, ..*evidence });
    let title_agrees = by_title.is_some_and(|other| other.role().category() == kind.role().category());
    let source = if title_agrees { CategorySource::Title } else { CategorySource::Photo };
    let category = examples.category_of_kind(kind, features)?.unwrap_or_else(|| built_in(kind));
    Ok(Classification { kind: Some(kind), guess: Some((category, source)) })
}
