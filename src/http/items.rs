//! Items: one, a page of them, their photos and their categories.

use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::response::IntoResponse;
use axum::{Extension, Json};
use futures::future::OptionFuture;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::{IntoParams, ToSchema};

use super::access::Access;
use super::extract::{InPath, InQuery};
use super::{Api, Problem};
use crate::catalog::{ItemRecord, ItemState};
use crate::event::attributes::for_each_leaf;
use crate::event::{Attributes, Category, ItemId, PhotoRef};
use crate::fault::Fault;
use crate::photo::Frame;

const PAGE: usize = 60;
const SEARCHED_AT_ONCE: usize = 1000;
/// One request looks through so many batches at most, and its `next` says where it stopped.
const SEARCHED_BATCHES: usize = 20;

#[derive(Serialize, ToSchema)]
pub struct Item {
    id: ItemId,
    category: Category,
    /// With the read token a URL has no query, and a path or a URL that is signed in its path is left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    image: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    image_version: Option<String>,
    active: bool,
    #[schema(value_type = Object)]
    attributes: Attributes,
    state: ItemState,
    /// Why the last attempt at its photo failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
}

impl Item {
    fn new(api: &Api, record: ItemRecord, access: Access) -> Self {
        let reason = if access == Access::Write { record.reason.clone() } else { record.public_reason() };
        let ItemRecord { id, category, photo, active, attributes, state, .. } = record;
        let (image, attributes) = (shown_location(&photo, access), api.recommender.public(&attributes));
        Self { id, category, image, image_version: photo.version, active, attributes, state, reason }
    }

    /// `words` are in lower case. Only what a reply shows is searched.
    fn has_all(&self, words: &[&str]) -> bool {
        let mut text = format!("{} {}", self.id, self.category);
        for_each_leaf(&self.attributes, &mut |_, value| {
            text.extend([" ", &value.as_str().map_or_else(|| value.to_string(), str::to_owned)])
        });
        let text = text.to_lowercase();
        words.iter().all(|word| text.contains(word))
    }
}

fn shown_location(photo: &PhotoRef, access: Access) -> Option<String> {
    let Some(mut url) = photo.url() else { return (access == Access::Write).then(|| photo.location.clone()) };
    let whole = url.clone();
    url.set_username("").and(url.set_password(None)).ok()?;
    if access != Access::Write {
        // Most hosts put a signature in the query, and image services in a folder's name.
        let may_be_signature = |folder: &str| folder.starts_with("s--") || folder.len() >= 22;
        if url.path_segments()?.rev().skip(1).any(may_be_signature) {
            return None;
        }
        url.set_query(None);
        url.set_fragment(None);
    }
    Some(if url == whole { photo.location.clone() } else { url.into() })
}

/// An inactive item may be under embargo, so to the read token it does not exist.
async fn visible_item(api: &Api, id: &ItemId, access: Access) -> Result<Option<ItemRecord>, Problem> {
    Ok(api.catalog.item(id).await?.filter(|item| item.active || access == Access::Write))
}

/// Get an item
#[utoipa::path(get, path = "/v1/items/{id}", params(("id" = String, Path)), responses(
    (status = OK, description = "The item", body = Item),
    (status = "default", description = "An error", body = Problem, content_type = "application/problem+json"),
))]
pub async fn get_item(
    State(api): State<Api>,
    Extension(access): Extension<Access>,
    InPath(id): InPath<String>,
) -> Result<Json<Item>, Problem> {
    let id = ItemId::new(id).map_err(Problem::bad_request)?;
    let unknown = || {
        Problem::new(
            StatusCode::NOT_FOUND,
            format!("The catalog has no item {:?}: check the id, or send an item.upsert.", id.as_str()),
        )
    };
    Ok(Json(Item::new(&api, visible_item(&api, &id, access).await?.ok_or_else(unknown)?, access)))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ItemsPage {
    /// Words that the id, the category or the shown attributes must all have, in any case.
    #[param(max_length = 256)]
    search: Option<String>,
    category: Option<String>,
    /// The last reply's `next`.
    after: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Items {
    items: Vec<Item>,
    /// Where to go on from, until there is no more. A search may give a short page before then.
    next: Option<ItemId>,
}

/// List and search items
///
/// Up to sixty at a time, by id, inactive ones too.
#[utoipa::path(get, path = "/v1/items", params(ItemsPage), responses(
    (status = OK, description = "The items", body = Items),
    (status = "default", description = "An error", body = Problem, content_type = "application/problem+json"),
))]
pub async fn list_items(State(api): State<Api>, InQuery(page): InQuery<ItemsPage>) -> Result<Json<Items>, Problem> {
    let given = |text: Option<String>| text.filter(|text| !text.is_empty());
    let category = given(page.category).map(Category::new).transpose().map_err(Problem::bad_request)?;
    let category = OptionFuture::from(category.map(|name| api.recommender.category_named(name))).await.transpose()?;
    let mut next = given(page.after).map(ItemId::new).transpose().map_err(Problem::bad_request)?;
    let search = page.search.unwrap_or_default();
    if search.chars().count() > 256 {
        return Err(Problem::bad_request("search: the limit is 256 characters"));
    }
    let search = search.to_lowercase();
    let (words, mut items) = (Vec::from_iter(search.split_whitespace()), Vec::new());
    let at_once = if words.is_empty() { PAGE + 1 } else { SEARCHED_AT_ONCE };
    for _ in 0..SEARCHED_BATCHES {
        let batch = api.catalog.items_after(next.as_ref(), category.as_ref(), at_once as i64).await?;
        next = batch.get(at_once - 1).map(|last| last.id.clone());
        items.extend(
            batch.into_iter().map(|item| Item::new(&api, item, Access::Write)).filter(|item| item.has_all(&words)),
        );
        if items.len() > PAGE {
            items.truncate(PAGE);
            next = Some(items[PAGE - 1].id.clone());
        }
        if next.is_none() || items.len() == PAGE {
            break;
        }
    }
    Ok(Json(Items { items, next }))
}

/// Get a small picture of an item
#[utoipa::path(get, path = "/v1/items/{id}/photo", params(("id" = String, Path)), responses(
    (status = OK, description = "The photo as it was encoded", content_type = "image/jpeg"),
    (status = "default", description = "An error", body = Problem, content_type = "application/problem+json"),
))]
pub async fn get_photo(
    State(api): State<Api>,
    Extension(access): Extension<Access>,
    InPath(id): InPath<String>,
) -> Result<impl IntoResponse, Problem> {
    let id = ItemId::new(id).map_err(Problem::bad_request)?;
    let missing =
        || Problem::new(StatusCode::NOT_FOUND, format!("No photo of {} is encoded: see the item's state.", json!(id)));
    visible_item(&api, &id, access).await?.ok_or_else(missing)?;
    let thumbnail = api.catalog.thumbnail(&id).await?.ok_or_else(missing)?;
    let preview = tokio::task::spawn_blocking(move || Frame::preview(&thumbnail)).await.map_err(Fault::from)?;
    Ok(([(CONTENT_TYPE, "image/jpeg"), (CACHE_CONTROL, "private, max-age=300")], preview.map_err(Fault::fatal)?))
}

#[derive(Serialize, ToSchema)]
pub struct Categories {
    categories: Vec<Category>,
}

/// List categories
///
/// Some may have no item left.
#[utoipa::path(get, path = "/v1/categories", responses(
    (status = OK, description = "The categories", body = Categories),
    (status = "default", description = "An error", body = Problem, content_type = "application/problem+json"),
))]
pub async fn list_categories(State(api): State<Api>) -> Result<Json<Categories>, Problem> {
    Ok(Json(Categories { categories: api.catalog.categories().await? }))
}
