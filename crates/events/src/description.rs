//! What a shop says that an item is.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Attributes, keywords};

/// Where an item's category comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum CategorySource {
    Given,
    /// The shop's own type, through a rule in the settings or a built-in keyword.
    Rule,
    /// A guess from the title.
    Title,
    /// A guess from the photo.
    Photo,
}

impl CategorySource {
    pub fn is_guess(self) -> bool {
        matches!(self, Self::Title | Self::Photo)
    }
}

pub fn title(attributes: &Attributes) -> Option<&str> {
    first_text(attributes, ["title", "name"])
}

/// The title for keywords to be looked for in. A word in the item's brand or colour is not a garment.
pub fn title_for_keywords(attributes: &Attributes) -> Option<String> {
    let others = ["brand", "color", "colour"].into_iter().filter_map(|name| attributes.get(name)?.as_str());
    Some(keywords::title_without(title(attributes)?, others))
}

/// The shop's finer name for what it is, such as "Ankle boots".
pub fn product_type(attributes: &Attributes) -> Option<&str> {
    first_text(attributes, ["type", "product_type"])
}

fn first_text<'a>(attributes: &'a Attributes, names: [&str; 2]) -> Option<&'a str> {
    names.into_iter().filter_map(|name| attributes.get(name)?.as_str()).map(str::trim).find(|text| !text.is_empty())
}
