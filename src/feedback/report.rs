//! Reports: what was shown, clicked, added and bought, and what to act on.

use std::collections::{BTreeMap, BTreeSet};

use goeswith_events::ItemId;
use goeswith_events::attributes::Traits;
use jiff::civil::{Date, date};
use serde::Serialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::totals::{EMPTY, IGNORED};
use super::{day_of, now};
use crate::catalog::feedback::FeedbackStore;
use crate::catalog::{Catalog, ItemState};
use crate::fault::Result;
use crate::spreadsheet::escape_formulas;

pub const MAX_DAYS: u16 = 731;
const MIN_EMPTY_VIEWS: i64 = 5;
const MIN_IGNORED_VIEWS: i64 = 50;
/// How many items one report looks through for those that were never shown.
const ITEMS_SEARCHED: i64 = 1000;

pub struct ReportQuery {
    /// Today is the last.
    pub days: u16,
    pub placement: Option<String>,
    /// The last report's `next`.
    pub after: Option<ItemId>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Report {
    /// The first day, in UTC.
    pub from: String,
    pub placements: Vec<ReportRow>,
    /// Every day, also one with no feedback.
    pub days: Vec<ReportRow>,
    pub models: Vec<ReportRow>,
    pub reasons: Vec<ReportRow>,
    pub positions: Vec<ReportRow>,
    pub categories: Vec<ReportRow>,
    /// The most viewed pages that have nothing to show. `views` counts from when they last had something.
    pub empty_pages: Vec<FaultyPage>,
    /// The most viewed pages that get no click. `views` counts from their last click.
    pub ignored_pages: Vec<FaultyPage>,
    /// Of a thousand items in order of id, those in stock that no placement has shown in these days.
    pub never_shown: Vec<ItemId>,
    /// Pass it as `after` to look through the next thousand. It is `null` at the end.
    pub next: Option<ItemId>,
}

#[derive(Debug, Default, Serialize, ToSchema)]
pub struct ReportRow {
    /// One field, named for the split, such as `"placement": "matches"`.
    #[serde(flatten)]
    #[schema(value_type = Object)]
    pub label: BTreeMap<&'static str, Value>,
    /// Widgets. By reason, position and category, the items in them.
    pub shown: i64,
    /// Pages on which it had nothing to show.
    pub empty: i64,
    pub clicked: i64,
    pub added: i64,
    pub bought: i64,
    /// By currency.
    pub revenue: BTreeMap<String, f64>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct FaultyPage {
    pub placement: String,
    pub item: ItemId,
    pub views: i64,
}

fn date_of(day: i64) -> Date {
    date(1970, 1, 1).saturating_add(jiff::Span::new().days(day))
}

struct Reader<'a> {
    catalog: &'a Catalog,
    store: &'a FeedbackStore,
    first_day: i64,
    today: i64,
    placement: &'a str,
}

impl Report {
    pub async fn read(catalog: &Catalog, store: &FeedbackStore, query: &ReportQuery) -> Result<Self> {
        let today = day_of(now());
        let first_day = today + 1 - i64::from(query.days);
        let reader =
            Reader { catalog, store, first_day, today, placement: query.placement.as_deref().unwrap_or_default() };
        let (never_shown, next) = reader.never_shown(query.after.as_ref()).await?;
        Ok(Self {
            from: date_of(first_day).to_string(),
            placements: reader.rows("placement").await?,
            days: reader.rows("day").await?,
            models: reader.rows("model").await?,
            reasons: reader.rows("reason").await?,
            positions: reader.rows("position").await?,
            categories: reader.rows("category").await?,
            empty_pages: reader.faulty_pages(EMPTY, MIN_EMPTY_VIEWS).await?,
            ignored_pages: reader.faulty_pages(IGNORED, MIN_IGNORED_VIEWS).await?,
            never_shown,
            next,
        })
    }

    pub fn splits(&self) -> [&[ReportRow]; 6] {
        [&self.placements, &self.days, &self.models, &self.reasons, &self.positions, &self.categories]
    }

    /// The rows of all splits, with a column of revenue for each currency.
    pub fn to_csv(&self) -> anyhow::Result<Vec<u8>> {
        let currencies = BTreeSet::from_iter(self.placements.iter().flat_map(|row| row.revenue.keys()));
        let mut table = csv::Writer::from_writer(Vec::new());
        let columns = ["split", "value", "shown", "empty", "clicked", "added", "bought"].map(str::to_owned);
        table.write_record(columns.into_iter().chain(currencies.iter().map(|code| format!("revenue_{code}"))))?;
        for row in self.splits().into_iter().flatten() {
            let (split, value) = row.label();
            let counts = [row.shown, row.empty, row.clicked, row.added, row.bought].map(|count| count.to_string());
            let revenue = currencies.iter().map(|&code| row.revenue.get(code).unwrap_or(&0.0).to_string());
            table.write_record([split.to_owned(), escape_formulas(&value)].into_iter().chain(counts).chain(revenue))?;
        }
        Ok(table.into_inner()?)
    }
}

impl ReportRow {
    /// The split, and the row's value in it.
    pub fn label(&self) -> (&'static str, String) {
        let (split, value) = self.label.first_key_value().expect("each row has a label");
        (split, value.as_str().map_or_else(|| value.to_string(), str::to_owned))
    }
}

impl Reader<'_> {
    async fn rows(&self, split: &'static str) -> Result<Vec<ReportRow>> {
        let is_numbered = matches!(split, "day" | "model" | "position");
        let mut rows = BTreeMap::<(Option<i64>, String), ReportRow>::new();
        if split == "day" {
            rows.extend((self.first_day..=self.today).map(|day| ((Some(day), day.to_string()), ReportRow::default())));
        }
        for (label, measure, amount) in self.store.totals(split, self.first_day, self.placement).await? {
            let row = rows.entry((label.parse().ok().filter(|_| is_numbered), label)).or_default();
            match measure.as_str() {
                "shown" => row.shown = amount,
                EMPTY => row.empty = amount,
                "clicked" => row.clicked = amount,
                "added" => row.added = amount,
                "bought" => row.bought = amount,
                _ if amount == 0 => {}
                _currency => drop(row.revenue.insert(measure, amount as f64 / 1000.0)),
            }
        }
        let labelled = |((number, text), row): ((Option<i64>, String), ReportRow)| {
            let value = match number {
                Some(day) if split == "day" => json!(date_of(day)),
                Some(number) => json!(number),
                None => json!(text),
            };
            ReportRow { label: BTreeMap::from([(split, value)]), ..row }
        };
        Ok(rows.into_iter().map(labelled).collect())
    }

    /// Without those of items that have left the shop.
    async fn faulty_pages(&self, fault: &str, min_views: i64) -> Result<Vec<FaultyPage>> {
        let rows = self.store.faulty_pages(fault, min_views, self.first_day, self.placement).await?;
        let page = |(placement, item, views): (String, String, i64)| {
            Some(FaultyPage { placement, item: ItemId::new(item).ok()?, views })
        };
        let mut pages: Vec<FaultyPage> = rows.into_iter().filter_map(page).collect();
        let active = self.catalog.items_named(&Vec::from_iter(pages.iter().map(|page| &page.item)), true).await?;
        pages.retain(|page| active.contains_key(&page.item));
        Ok(pages)
    }

    async fn never_shown(&self, after: Option<&ItemId>) -> Result<(Vec<ItemId>, Option<ItemId>)> {
        let mut items = self.catalog.items_after(after, None, ITEMS_SEARCHED).await?;
        let next = items.last().filter(|_| items.len() as i64 == ITEMS_SEARCHED).map(|item| item.id.clone());
        items.retain(|item| item.state == ItemState::Indexed && Traits::of(&item.attributes).in_stock);
        let ids = Vec::from_iter(items.iter().map(|item| item.id.as_str()));
        let shown = self.store.shown_since(&ids, self.first_day).await?;
        Ok((items.into_iter().map(|item| item.id).filter(|id| !shown.contains(id.as_str())).collect(), next))
    }
}
