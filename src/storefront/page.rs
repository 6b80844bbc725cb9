//! Makes what a placement shows for an item or a cart.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use axum::http::StatusCode;
use goeswith_events::attributes::Traits;
use goeswith_events::{ItemId, ModelNumber, markets};
use goeswith_model::ranking::MAX_PIECES;
use goeswith_model::ranking::present::Presenter;
use goeswith_vision::Frame;
use serde::Serialize;

use super::cache::PageKey;
use super::images::Images;
use super::item::{ShownItem, ShownLook};
use super::reply::Reply;
use crate::catalog::{Catalog, ItemRecord};
use crate::config::Settings;
use crate::experiment::{Arm, Experiment, Variant};
use crate::fault::{Fault, Result};
use crate::http::Problem;
use crate::recommend::{Match, Placement, PlacementRequest, QueryError, Recommender, Shows};
use crate::trace::{Signer, Trace};

pub struct Pages {
    catalog: Catalog,
    pub recommender: Recommender,
    presenter: Presenter,
    images: Images,
    signer: Signer,
}

/// A placement, and the experiment that is on it.
pub struct Published {
    placement: Placement,
    experiment: Option<Experiment>,
}

#[derive(Serialize)]
struct Page {
    shows: Shows,
    #[serde(flatten)]
    content: Content,
    trace: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    experiment: Option<Box<Arms>>,
}

/// Every visitor gets both, and picks their own, so that the reply can be cached.
#[derive(Serialize)]
struct Arms {
    id: i64,
    a: Page,
    b: Page,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "snake_case")]
enum Content {
    Items(Vec<ShownItem>),
    Looks(Vec<ShownLook>),
}

/// A page whose trace is not yet signed.
#[derive(Clone)]
struct Draft {
    shows: Shows,
    content: Content,
    trace: Trace,
}

/// What the ranking has chosen: one row of matches, or a row for each look.
#[derive(Default)]
struct Ranked {
    model: Option<ModelNumber>,
    rows: Vec<Vec<Match>>,
}

impl Pages {
    pub fn new(settings: &Settings, catalog: &Catalog, recommender: Recommender, signer: Signer) -> Result<Self> {
        Ok(Self {
            catalog: catalog.clone(),
            recommender: recommender.for_the_public(catalog)?,
            presenter: Presenter::new(&settings.http.attributes),
            images: Images::new(&settings.photos).map_err(Fault::Fatal)?,
            signer,
        })
    }

    pub async fn published(&self) -> Result<BTreeMap<String, Arc<Published>>> {
        let experiments = self.catalog.experiments::<Experiment>().await?;
        let publish = |(name, placement): (String, Placement)| {
            let experiment = experiments.values().find(|it| it.placement == name && it.ended.is_none()).cloned();
            (name, Arc::new(Published { placement, experiment }))
        };
        Ok(self.catalog.placements().await?.into_iter().map(publish).collect())
    }

    pub async fn page(&self, key: &PageKey, published: &Published) -> Result<Reply, Problem> {
        let given = self.catalog.ids_for(&key.items, true).await?;
        let draft = self.draft(key, &given, &published.placement, None).await.map_err(hide_settings)?;
        let mut arms = None;
        if let Some(experiment) = published.experiment.as_ref().filter(|experiment| experiment.is_running())
            && draft.trace.model.is_some()
        {
            let b = match &experiment.b {
                Variant::Model(number) => self.draft(key, &given, &published.placement, Some(*number)).await,
                Variant::Settings(settings) => self.draft(key, &given, settings, None).await,
                Variant::NoWidget => {
                    let trace = Trace::new(&key.placement, None, &given, []);
                    Ok(Draft { shows: draft.shows, content: Content::Items(Vec::new()), trace })
                }
            };
            // Until B can be made, as while its index is built, this page enters nobody in either arm.
            let id = experiment.id;
            let sign = |draft, arm| self.sign(draft, Some((id, arm)));
            arms = b.ok().map(|b| Box::new(Arms { id, a: sign(draft.clone(), Arm::A), b: sign(b, Arm::B) }));
        }
        let page = Page { experiment: arms, ..self.sign(draft, None) };
        Ok(Reply::new("application/json", serde_json::to_vec(&page).map_err(Fault::from)?))
    }

    fn sign(&self, Draft { shows, content, trace }: Draft, arm: Option<(i64, Arm)>) -> Page {
        Page { shows, content, trace: self.signer.sign(&Trace { arm, ..trace }), experiment: None }
    }

    async fn draft(
        &self,
        key: &PageKey,
        given: &[ItemId],
        placement: &Placement,
        model: Option<ModelNumber>,
    ) -> Result<Draft, QueryError> {
        let given = if placement.shows == Shows::Looks { &given[..given.len().min(MAX_PIECES)] } else { given };
        let mut request = placement.request(given)?;
        let options = request.options_mut();
        options.model = model;
        options.market = key.market.clone().or(options.market.take());
        let market = options.market.as_deref().map(str::to_ascii_lowercase);
        let shows_sold_out = !options.rules.in_stock || options.filter.contains_key("in_stock");
        let Ranked { model, mut rows } = match self.rank(request).await {
            Err(QueryError::Unusable(_)) => Ranked::default(),
            ranked => ranked?,
        };

        // The index may be seconds behind, so the catalog has the last word on what may be shown.
        let records = self.records(&rows, market.as_deref()).await?;
        let may_show = |found: &Match| {
            let is_in_stock = |item: &ItemRecord| Traits::of(&item.attributes).in_stock;
            records.get(&found.id).is_some_and(|item| is_in_stock(item) || shows_sold_out || given.contains(&found.id))
        };
        let shown = |found: &Match| ShownItem::new(&records[&found.id], &found.category, &self.presenter, &self.images);
        let show = |row: &[Match]| Vec::from_iter(row.iter().map(shown));
        let content = if placement.shows == Shows::Looks {
            rows.retain(|look| look.iter().all(may_show));
            Content::Looks(rows.iter().map(|look| ShownLook::new(show(look))).collect())
        } else {
            rows.iter_mut().for_each(|row| row.retain(may_show));
            Content::Items(rows.iter().flat_map(|row| show(row)).collect())
        };
        Ok(Draft {
            shows: placement.shows,
            content,
            trace: Trace::new(&key.placement, model, given, rows.iter().flatten()),
        })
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

    pub async fn photo(&self, id: &ItemId) -> Result<Reply, Problem> {
        let missing = || Problem::new(StatusCode::NOT_FOUND, "There is no such photo.");
        self.catalog.item(id).await?.filter(|item| item.active).ok_or_else(missing)?;
        let thumbnail = self.catalog.thumbnail(id).await?.ok_or_else(missing)?;
        let preview = tokio::task::spawn_blocking(move || Frame::preview(&thumbnail)).await.map_err(Fault::from)?;
        Ok(Reply::new("image/jpeg", preview.map_err(Fault::fatal)?))
    }
}

/// The message of a bad request may quote the placement's filter, or an attribute that is not public.
fn hide_settings(error: QueryError) -> Problem {
    let QueryError::Invalid(reason) = error else { return error.into() };
    tracing::debug!("a placement cannot be shown: {reason}");
    Problem::bad_request("This placement cannot be shown for these items. Its preview in the console says why.")
}
