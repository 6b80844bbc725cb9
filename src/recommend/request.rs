//! Queries and their replies.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::catalog::ModelNumber;
use crate::event::{Attributes, Category, ItemId, OutfitId};

#[derive(Clone, Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct MatchesRequest {
    /// One item, or a basket.
    #[schema(min_items = 1, max_items = 100)]
    pub items: Vec<ItemId>,
    /// By default, those that complement the items.
    #[serde(default)]
    #[schema(max_items = 100)]
    pub categories: Vec<Category>,
    /// The total, interleaved across categories.
    #[schema(minimum = 1, maximum = 500, default = 10)]
    pub limit: Option<usize>,
    /// For each attribute's dotted path: a value, a list of values, or `gt`, `gte`, `lt` and `lte`.
    #[serde(default)]
    #[schema(value_type = Object)]
    pub filter: Attributes,
    /// Items to leave out.
    #[serde(default)]
    #[schema(max_items = 1000)]
    pub exclude: Vec<ItemId>,
    /// Attributes, by dotted path, that a match must share with one of the items, if any of them has one.
    #[serde(default)]
    #[schema(max_items = 32)]
    pub same: Vec<String>,
    #[serde(default)]
    pub rules: Rules,
    /// Previews this model instead of the live one. The first such request has its index built.
    pub model: Option<ModelNumber>,
}

/// The default rules. `false` lifts one.
#[derive(Clone, Copy, Debug, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Rules {
    pub in_stock: bool,
    pub gender: bool,
    pub age_group: bool,
    /// One match from each `group`, and none from the query's own.
    pub group: bool,
}

impl Default for Rules {
    fn default() -> Self {
        Self { in_stock: true, gender: true, age_group: true, group: true }
    }
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Matches {
    pub model: ModelNumber,
    /// False for model 0, which goes by look and colour alone.
    pub trained: bool,
    /// Each category's best, best first; then each one's second best; and so on.
    pub matches: Vec<Match>,
    pub skipped: Vec<Skipped>,
    /// What in the request can find nothing, such as a category that the catalog does not have.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct PhotoMatches {
    /// What the photo was taken to show.
    pub category: Category,
    #[serde(flatten)]
    pub found: Matches,
}

#[derive(Clone, Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct LooksRequest {
    /// What every look has.
    #[schema(min_items = 1, max_items = 10)]
    pub items: Vec<ItemId>,
    /// The category of each piece to add. By default, those that the shop's outfits add.
    #[serde(default)]
    #[schema(max_items = 10)]
    pub slots: Vec<Category>,
    #[schema(minimum = 1, maximum = 20, default = 3)]
    pub limit: Option<usize>,
    /// For a whole look, the given items too. A piece with no price, or in another currency, is then not added.
    #[schema(minimum = 0)]
    pub max_price: Option<f64>,
    /// For each piece that is added, as for matches.
    #[serde(default)]
    #[schema(value_type = Object)]
    pub filter: Attributes,
    /// Items to leave out.
    #[serde(default)]
    #[schema(max_items = 1000)]
    pub exclude: Vec<ItemId>,
    /// Attributes, by dotted path, that a match must share with one of the items, if any of them has one.
    #[serde(default)]
    #[schema(max_items = 32)]
    pub same: Vec<String>,
    #[serde(default)]
    pub rules: Rules,
    /// Previews this model instead of the live one.
    pub model: Option<ModelNumber>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Looks {
    pub model: ModelNumber,
    pub trained: bool,
    /// The shop's own first.
    pub looks: Vec<Look>,
    pub skipped: Vec<Skipped>,
    /// What in the request can find nothing, such as a category that the catalog does not have.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Look {
    /// Its id, if it is one of the shop's own.
    pub outfit: Option<OutfitId>,
    /// From 0 to 1: between the mean of its pairs and the worst of them.
    pub score: f64,
    /// The total, if every piece shows a price and all have the same currency.
    pub price: Option<f64>,
    /// The given ones first. Each one's score is its mean with the others.
    pub items: Vec<Match>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Match {
    pub id: ItemId,
    pub category: Category,
    /// From 0 to 1.
    pub score: f64,
    #[schema(value_type = Object)]
    pub attributes: Attributes,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Skipped {
    pub id: ItemId,
    pub state: Unusable,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Unusable {
    Unknown,
    Pending,
    Failed,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ScoresRequest {
    /// In each, the first item is the query.
    #[schema(max_items = 1000, value_type = Vec<Vec<ItemId>>)]
    pub pairs: Vec<(ItemId, ItemId)>,
    /// Previews this model instead of the live one.
    pub model: Option<ModelNumber>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Scores {
    pub model: ModelNumber,
    /// `null` for a pair with a skipped item.
    pub scores: Vec<Option<f64>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<Skipped>,
}
