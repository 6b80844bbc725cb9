//! Queries and their replies.

use goeswith_events::{Attributes, Category, ItemId, ModelNumber};
use goeswith_model::ranking::present::{Look, Match};
use goeswith_model::ranking::{QueryOptions, Rules};
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;
use utoipa::openapi::{RefOr, Schema};

/// Declares a request with these fields and [`QueryOptions`], which lie side by side in its JSON.
///
/// serde's `flatten` would do the same, but its errors no longer name the field that is wrong.
macro_rules! request_with_options {
    ($name:ident in $json:ident { $($(#[$($attribute:tt)*])* $field:ident: [$($kind:tt)*],)* }) => {
        #[derive(Clone, Debug, Default)]
        pub struct $name {
            $(pub $field: $($kind)*,)*
            pub options: QueryOptions,
        }

        mod $json {
            use super::*;

            #[derive(Deserialize, ToSchema)]
            #[serde(deny_unknown_fields)]
            pub struct $name {
                $($(#[$($attribute)*])* pub $field: $($kind)*,)*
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
                /// Words in any language that steer the reply, such as "for a winter wedding".
                #[schema(max_length = 200)]
                pub text: Option<String>,
                /// Its stock, prices, links and titles count, where an item has them under `attributes.markets`.
                pub market: Option<String>,
                /// Previews this model instead of the live one. The first such request has its index built.
                pub model: Option<ModelNumber>,
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(body: D) -> Result<Self, D::Error> {
                let $json::$name { $($field,)* filter, exclude, same, rules, text, market, model } = Deserialize::deserialize(body)?;
                Ok(Self { $($field,)* options: QueryOptions { filter, exclude, same, rules, text, market, model } })
            }
        }

        impl utoipa::PartialSchema for $name {
            fn schema() -> RefOr<Schema> {
                <$json::$name as utoipa::PartialSchema>::schema()
            }
        }

        impl ToSchema for $name {
            fn schemas(schemas: &mut Vec<(String, RefOr<Schema>)>) {
                $json::$name::schemas(schemas);
            }
        }
    };
}

request_with_options!(MatchesRequest in matches_json {
    /// One item, or a basket. A handle, a SKU or a variant id also names an item.
    #[schema(min_items = 1, max_items = 100)]
    items: [Vec<ItemId>],
    /// By default, a page of all that is worn with the items.
    #[serde(default)]
    #[schema(max_items = 100)]
    categories: [Vec<Category>],
    /// The total, interleaved across categories.
    #[schema(minimum = 1, maximum = 500, default = 10)]
    limit: [Option<usize>],
});

request_with_options!(LooksRequest in looks_json {
    /// What every look has.
    #[schema(min_items = 1, max_items = 10)]
    items: [Vec<ItemId>],
    /// The category of each piece to add. By default, what makes the look whole, and what the shop's outfits add.
    #[serde(default)]
    #[schema(max_items = 10)]
    slots: [Vec<Category>],
    #[schema(minimum = 1, maximum = 20, default = 3)]
    limit: [Option<usize>],
    /// For a whole look, the given items too. A piece with no price, or in another currency, is then not added.
    #[schema(minimum = 0)]
    max_price: [Option<f64>],
});

#[derive(Debug, Serialize, ToSchema)]
pub struct Matches {
    pub model: ModelNumber,
    /// False for a model that has learned from no outfit.
    pub trained: bool,
    /// Each category's best, best first; then each one's second best; and so on. A default page goes by roles instead.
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
