//! A placement: the settings of a request, kept under a name, so that a page has only to say which item it shows.

use goeswith_events::{Attributes, ItemId};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::{LooksRequest, MatchesRequest, QueryError, QueryOptions, Recommender, require_within};

const MAX_NAME_BYTES: usize = 64;
/// The storefront's own routes.
const RESERVED_NAMES: [&str; 2] = ["feedback", "photos"];
const MAX_LIMIT: usize = 50;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Shows {
    Matches,
    Looks,
    Similar,
}

/// `shows`, and any fields of that request but `items` and `model`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Placement {
    pub shows: Shows,
    #[serde(flatten)]
    #[schema(value_type = Object)]
    pub settings: Attributes,
}

pub enum PlacementRequest {
    Matches(MatchesRequest),
    Looks(LooksRequest),
    Similar(MatchesRequest),
}

impl PlacementRequest {
    pub fn options_mut(&mut self) -> &mut QueryOptions {
        match self {
            Self::Matches(request) | Self::Similar(request) => &mut request.options,
            Self::Looks(request) => &mut request.options,
        }
    }
}

impl Placement {
    pub fn check_name(name: &str) -> Result<(), String> {
        let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        if is_plain && (1..=MAX_NAME_BYTES).contains(&name.len()) && !RESERVED_NAMES.contains(&name) {
            return Ok(());
        }
        Err(format!(
            "expected a name of up to {MAX_NAME_BYTES} letters, digits, - and _, other than feedback or photos"
        ))
    }

    pub fn request(&self, items: &[ItemId]) -> Result<PlacementRequest, QueryError> {
        Ok(match self.shows {
            Shows::Matches => PlacementRequest::Matches(self.with_items(items)?),
            Shows::Looks => PlacementRequest::Looks(self.with_items(items)?),
            Shows::Similar => PlacementRequest::Similar(self.with_items(items)?),
        })
    }

    fn with_items<T: DeserializeOwned>(&self, items: &[ItemId]) -> Result<T, QueryError> {
        let mut body = json!(self.settings);
        body["items"] = json!(items);
        serde_path_to_error::deserialize(body).map_err(|error| QueryError::Invalid(error.to_string()))
    }
}

impl Recommender {
    /// Checks all that does not depend on the items, so that a mistake shows now and not on the shop's pages.
    pub async fn check_placement(&self, placement: &Placement) -> Result<(), QueryError> {
        if placement.settings.contains_key("items") {
            return Err(QueryError::Invalid("items: leave it out, since the page gives them".to_owned()));
        }
        if placement.settings.contains_key("model") {
            return Err(QueryError::Invalid("model: leave it out, since a placement shows the live one".to_owned()));
        }
        match placement.request(&[])? {
            PlacementRequest::Matches(request) | PlacementRequest::Similar(request) => {
                require_within("limit", request.limit.unwrap_or(1), 1..=MAX_LIMIT)?;
                self.check_matches(&request).await.map(drop)
            }
            PlacementRequest::Looks(request) => self.check_looks(&request).await.map(drop),
        }
    }
}
