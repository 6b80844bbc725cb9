//! Makes what a placement shows for an item, with only the fields that anyone may see.

use std::collections::{BTreeSet, HashMap};

use axum::http::StatusCode;
use goeswith_events::attributes::Traits;
use goeswith_events::{Attributes, Category, ItemId, ModelNumber, description, filter, markets};
use goeswith_model::ranking::MAX_PIECES;
use goeswith_model::ranking::present::Presenter;
use goeswith_vision::Frame;
use serde::Serialize;
use serde_json::Value;

use super::cache::PageKey;
use super::images::Images;
use super::reply::Reply;
use crate::catalog::{Catalog, ItemRecord};
use crate::config::Settings;
use crate::fault::{Fault, Result};
use crate::http::Problem;
use crate::recommend::{Match, Placement, PlacementRequest, QueryError, Recommender, Shows};
use crate::trace::{Signer, Trace, TracedItem};

pub struct Pages {
    pub catalog: Catalog,
    pub recommender: Recommender,
    /// An attribute that `http.attributes` leaves out is not shown here either.
    presenter: Presenter,
    images: Images,
    signer: Signer,
}

#[derive(Serialize)]
struct Page {
    shows: Shows,
    #[serde(flatten)]
    content: Content,
    trace: String,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Content {
    Items(Vec<ShownItem>),
    Looks(Vec<ShownLook>),
}

#[derive(Serialize)]
struct ShownLook {
    items: Vec<ShownItem>,
    price: Option<f64>,
    currency: Option<String>,
}

#[derive(Serialize)]
struct ShownItem {
    id: ItemId,
    category: Category,
    title: Option<String>,
    url: Option<String>,
    image: String,
    price: Option<f64>,
    currency: Option<String>,
    variant: Option<String>,
    /// Those in stock, if each has a variant.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    sizes: Vec<Size>,
}

#[derive(Serialize)]
struct Size {
    size: String,
    variant: String,
}

/// What the ranking has chosen: one row of matches, or a row for each look.
#[derive(Default)]
struct Ranked {
    model: Option<ModelNumber>,
    rows: Vec<Vec<Match>>,
}

impl Pages {
    pub async fn new(settings: &Settings, catalog: &Catalog, recommender: Recommender) -> Result<Self> {
        Ok(Self {
            catalog: catalog.clone(),
            recommender: recommender.for_the_public(catalog)?,
            presenter: Presenter::new(&settings.http.attributes),
            images: Images::new(&settings.photos).map_err(Fault::Fatal)?,
            signer: Signer(catalog.signing_key().await?),
        })
    }

    pub async fn page(&self, key: &PageKey, placement: &Placement) -> Result<Reply, Problem> {
        let mut given = self.catalog.ids_for(&key.items, true).await?;
        if placement.shows == Shows::Looks {
            given.truncate(MAX_PIECES);
        }
        let mut request = placement.request(&given).map_err(hide_settings)?;
        let options = request.options_mut();
        options.market = key.market.clone().or(options.market.take());
        let market = options.market.clone();
        let shows_sold_out = !options.rules.in_stock || options.filter.contains_key("in_stock");
        let Ranked { model, mut rows } = match self.rank(request).await {
            Err(QueryError::Unusable(_)) => Ranked::default(),
            ranked => ranked.map_err(hide_settings)?,
        };

        // The index may be seconds behind, so the catalog has the last word on what may be shown.
        let records = self.records(&rows, market.as_deref()).await?;
        let may_show = |found: &Match| {
            let is_in_stock = |item: &ItemRecord| Traits::of(&item.attributes).in_stock;
            records.get(&found.id).is_some_and(|item| is_in_stock(item) || shows_sold_out || given.contains(&found.id))
        };
        let show = |row: &[Match]| Vec::from_iter(row.iter().map(|found| self.shown(found, &records[&found.id])));
        let content = if placement.shows == Shows::Looks {
            rows.retain(|look| look.iter().all(may_show));
            Content::Looks(rows.iter().map(|look| ShownLook::new(show(look))).collect())
        } else {
            rows.iter_mut().for_each(|row| row.retain(may_show));
            Content::Items(rows.iter().flat_map(|row| show(row)).collect())
        };
        let suggested = rows.iter().flatten().filter(|found| !given.contains(&found.id));
        let trace = Trace {
            placement: key.placement.clone(),
            model,
            // The reply for an item that cannot be used must not depend on which it is.
            query: given.first().filter(|_| model.is_some() && given.len() == 1).cloned(),
            items: suggested.map(TracedItem::from).collect(),
        };
        let page = Page { shows: placement.shows, content, trace: self.signer.sign(&trace) };
        Ok(Reply::new("application/json", serde_json::to_vec(&page).map_err(Fault::from)?))
    }

    async fn rank(&self, request: PlacementRequest) -> Result<Ranked, QueryError> {
        let found = match request {
            PlacementRequest::Matches(request) => self.recommender.matches(request).await?,
            PlacementRequest::Similar(request) => self.recommender.similar(request).await?,
            PlacementRequest::Looks(request) => {
                let found = self.recommender.looks(request).await?;
                return Ok(Ranked {
                    model: Some(found.model),
                    rows: found.looks.into_iter().map(|it| it.items).collect(),
                });
            }
        };
        Ok(Ranked { model: Some(found.model), rows: vec![found.matches] })
    }

    /// Of the active items among the `rows`, as they are in the `market`.
    async fn records(&self, rows: &[Vec<Match>], market: Option<&str>) -> Result<HashMap<ItemId, ItemRecord>> {
        let ids = Vec::from_iter(BTreeSet::from_iter(rows.iter().flatten().map(|found| &found.id)));
        let mut items = self.catalog.items(&ids).await?;
        if let Some(market) = market {
            items.iter_mut().for_each(|item| markets::lay_over(&mut item.attributes, market));
        }
        Ok(items.into_iter().filter(|item| item.active).map(|item| (item.id.clone(), item)).collect())
    }

    fn shown(&self, found: &Match, item: &ItemRecord) -> ShownItem {
        let public = self.presenter.public(&item.attributes);
        let is_for_sale = Traits::of(&item.attributes).in_stock;
        let sizes = if is_for_sale { sizes(&item.attributes) } else { Vec::new() };
        // `variant` may be of a size that has sold out since.
        let variant =
            sizes.first().map(|size| size.variant.clone()).or_else(|| item.attributes.get("variant").and_then(text));
        ShownItem {
            id: item.id.clone(),
            category: found.category.clone(),
            title: description::title(&public).map(str::to_owned),
            url: public.get("url").and_then(text).filter(|url| is_web_link(url)),
            image: self.images.location(&item.id, &item.photo),
            price: public.get("price").and_then(Value::as_f64),
            currency: public.get("currency").and_then(text).map(|code| code.trim().to_uppercase()),
            variant: variant.filter(|_| is_for_sale),
            sizes,
        }
    }

    pub async fn photo(&self, id: &ItemId) -> Result<Reply, Problem> {
        let missing = || Problem::new(StatusCode::NOT_FOUND, "There is no such photo.");
        self.catalog.item(id).await?.filter(|item| item.active).ok_or_else(missing)?;
        let thumbnail = self.catalog.thumbnail(id).await?.ok_or_else(missing)?;
        let preview = tokio::task::spawn_blocking(move || Frame::preview(&thumbnail)).await.map_err(Fault::from)?;
        Ok(Reply::new("image/jpeg", preview.map_err(Fault::fatal)?))
    }
}

impl ShownLook {
    fn new(items: Vec<ShownItem>) -> Self {
        let currency = items[0].currency.clone();
        let adds_up = items.iter().all(|item| item.currency == currency);
        let total = items.iter().map(|item| item.price).sum::<Option<f64>>().filter(|_| adds_up);
        Self { price: total.map(|total| (total * 1000.0).round() / 1000.0), currency: total.and(currency), items }
    }
}

/// The message of a bad request may quote the placement's filter, or an attribute that is not public.
fn hide_settings(error: QueryError) -> Problem {
    let QueryError::Invalid(reason) = error else { return error.into() };
    tracing::debug!("a placement cannot be shown: {reason}");
    Problem::bad_request("This placement cannot be shown for these items. Its preview in the console says why.")
}

fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

/// A path counts, since it leads to the page's own site.
fn is_web_link(link: &str) -> bool {
    let page = url::Url::parse("https://shop.example/").expect("it is a URL");
    page.join(link).is_ok_and(|url| matches!(url.scheme(), "http" | "https"))
}

fn sizes(attributes: &Attributes) -> Vec<Size> {
    let list = |name| attributes.get(name).map(filter::listed).unwrap_or_default();
    let mut seen = BTreeSet::new();
    let in_stock = list("variant_sizes").iter().zip(list("variants")).filter(|(size, _)| list("size").contains(size));
    let sizes = in_stock.filter_map(|(size, variant)| Some(Size { size: text(size)?, variant: text(variant)? }));
    sizes.filter(|size| seen.insert(size.size.clone())).collect()
}
