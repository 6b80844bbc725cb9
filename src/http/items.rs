//! Items: one, a page of them, their photos and their categories.

use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::response::IntoResponse;
use axum::{Extension, Json};
use goeswith_events::{Attributes, Category, CategorySource, ItemId, Kind, PhotoRef};
use goeswith_vision::Frame;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::{IntoParams, ToSchema};

use super::access::Access;
use super::extract::{InPath, InQuery};
use super::{Api, Problem};
use crate::browse::{self, ItemSearch};
use crate::catalog::{ItemRecord, ItemState};
use crate::fault::Fault;
use crate::photo::may_have_signed_path;

const MAX_SEARCH_CHARS: usize = 256;

#[derive(Serialize, ToSchema)]
pub struct Item {
    id: ItemId,
    /// `null` while it waits to be guessed.
    category: Option<Category>,
    category_source: Option<CategorySource>,
    /// `null` until its photo is encoded, or if it cannot be told.
    kind: Option<Kind>,
    /// The photo's URL or path. The read token sees a URL without its query. It does not see a file path, or a URL
    /// whose path may hold a signature.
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
        let ItemRecord { id, category, kind, photo, active, attributes, state, .. } = record;
        let (category, category_source) = category.unzip();
        let image = shown_location(&photo, access);
        let attributes = api.recommender.public(&attributes);
        Self {
            id,
            category,
            category_source,
            kind,
            image,
            image_version: photo.version,
            active,
            attributes,
            state,
            reason,
        }
    }
}

/// The photo's location as a caller with `access` may see it. Nobody sees a URL's user name or password.
fn shown_location(photo: &PhotoRef, access: Access) -> Option<String> {
    let Some(original) = photo.url() else {
        return (access == Access::Write).then(|| photo.location.clone());
    };
    let mut url = original.clone();
    url.set_username("").ok()?;
    url.set_password(None).ok()?;
    if access != Access::Write {
        if may_have_signed_path(&url) {
            return None;
        }
        url.set_query(None);
        url.set_fragment(None);
    }
    // An unchanged URL keeps the shop's own spelling.
    Some(if url == original { photo.location.clone() } else { url.into() })
}

/// An inactive item may be under embargo, so to the read token it does not exist.
async fn visible_item(api: &Api, name: &ItemId, access: Access) -> Result<Option<ItemRecord>, Problem> {
    let only_active = access != Access::Write;
    let ids = api.catalog.ids_for(std::slice::from_ref(name), only_active).await?;
    Ok(api.catalog.item(&ids[0]).await?.filter(|item| item.active || !only_active))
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
    let Some(record) = visible_item(&api, &id, access).await? else {
        let detail = format!("The catalog has no item {:?}: check the id, or send an item.upsert.", id.as_str());
        return Err(Problem::new(StatusCode::NOT_FOUND, detail));
    };
    Ok(Json(Item::new(&api, record, access)))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ItemsPage {
    /// Words to find, in any case. Each must occur in the item's id, its category or an attribute that replies show.
    #[param(max_length = 256)]
    search: Option<String>,
    category: Option<String>,
    /// The last reply's `next`.
    after: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Items {
    items: Vec<Item>,
    /// Pass it as `after` to get the next page. It is `null` on the last page. A search may give short pages before then.
    next: Option<ItemId>,
}

/// List and search items
///
/// Up to sixty at a time, in order of id. Inactive items are included.
#[utoipa::path(get, path = "/v1/items", params(ItemsPage), responses(
    (status = OK, description = "The items", body = Items),
    (status = "default", description = "An error", body = Problem, content_type = "application/problem+json"),
))]
pub async fn list_items(State(api): State<Api>, InQuery(page): InQuery<ItemsPage>) -> Result<Json<Items>, Problem> {
    let category = match non_empty(page.category) {
        Some(name) => Some(api.recommender.category_named(Category::new(name).map_err(Problem::bad_request)?).await?),
        None => None,
    };
    let after = non_empty(page.after).map(ItemId::new).transpose().map_err(Problem::bad_request)?;
    let text = page.search.unwrap_or_default();
    if text.chars().count() > MAX_SEARCH_CHARS {
        return Err(Problem::bad_request(format!("search: the limit is {MAX_SEARCH_CHARS} characters")));
    }
    let search = ItemSearch { text, category, after };
    let found = browse::search_items(&api.catalog, search, |attributes| api.recommender.public(attributes)).await?;
    let items = found.items.into_iter().map(|record| Item::new(&api, record, Access::Write)).collect();
    Ok(Json(Items { items, next: found.next }))
}

/// A form sends a field that was left blank as an empty value.
fn non_empty(parameter: Option<String>) -> Option<String> {
    parameter.filter(|text| !text.is_empty())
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
    let item = visible_item(&api, &id, access).await?.ok_or_else(missing)?;
    let thumbnail = api.catalog.thumbnail(&item.id).await?.ok_or_else(missing)?;
    let preview = tokio::task::spawn_blocking(move || Frame::preview(&thumbnail)).await.map_err(Fault::from)?;
    Ok(([(CONTENT_TYPE, "image/jpeg"), (CACHE_CONTROL, "private, max-age=300")], preview.map_err(Fault::fatal)?))
}

#[derive(Serialize, ToSchema)]
pub struct Categories {
    categories: Vec<Category>,
}

/// List categories
///
/// A category stays listed after its last item has left it.
#[utoipa::path(get, path = "/v1/categories", responses(
    (status = OK, description = "The categories", body = Categories),
    (status = "default", description = "An error", body = Problem, content_type = "application/problem+json"),
))]
pub async fn list_categories(State(api): State<Api>) -> Result<Json<Categories>, Problem> {
    Ok(Json(Categories { categories: api.catalog.categories().await? }))
}

#[derive(Serialize, ToSchema)]
pub struct Kinds {
    kinds: Vec<Kind>,
}

/// List the kinds of garment
#[utoipa::path(get, path = "/v1/kinds", responses((status = OK, description = "The kinds", body = Kinds)))]
pub async fn list_kinds() -> Json<Kinds> {
    Json(Kinds { kinds: Kind::all().collect() })
}
