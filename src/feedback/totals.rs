//! Adds feedback up by day and placement, and by each of the things that reports are split by.

use std::collections::BTreeMap;

use goeswith_events::{Category, ItemId, ModelNumber};
use serde::{Deserialize, Serialize};

use super::day_of;
use super::event::{Action, Feedback};
use crate::catalog::feedback::{FeedbackWrite, PageViews, TotalKey};
use crate::fault::Result;
use crate::recommend::Reason;
use crate::telemetry;
use crate::trace::{Trace, TracedItem};

pub const EMPTY: &str = "empty";
pub const IGNORED: &str = "ignored";

/// Where an item was recommended, and why.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slot {
    placement: String,
    model: Option<ModelNumber>,
    /// From 1.
    position: usize,
    pub item: ItemId,
    category: Category,
    reason: Reason,
}

impl Slot {
    pub fn new(trace: &Trace, at: usize) -> Self {
        let TracedItem(item, category, reason) = trace.items[at].clone();
        Self { placement: trace.placement.clone(), model: trace.model, position: at + 1, item, category, reason }
    }
}

/// A day, a placement and a measure.
type Cell<'a> = (i64, &'a str, &'a str);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Label<'a> {
    Placement,
    Model(ModelNumber),
    Position(usize),
    Category(&'a str),
    Reason(&'static str),
}

#[derive(Default)]
pub struct Totals<'a> {
    amounts: BTreeMap<(Cell<'a>, Label<'a>), i64>,
    pages: BTreeMap<(&'static str, &'a str, &'a ItemId), (bool, i64)>,
}

impl<'a> Totals<'a> {
    pub fn add_event(&mut self, event: &'a Feedback) {
        let trace = &event.trace;
        let measure = match event.action {
            Action::Loaded if event.is_of_empty_page() => EMPTY,
            Action::Loaded => return,
            action => action.name(),
        };
        let cell = (day_of(event.time), trace.placement.as_str(), measure);
        self.add_to_page(cell, trace.model, 1);
        let items = trace.items.iter().enumerate().filter(|&(at, _)| event.item.is_none_or(|item| item == at));
        for (at, TracedItem(_, category, reason)) in items {
            self.add_to_item(cell, at + 1, category, *reason, 1);
        }
        let Some(query) = &trace.query else { return };
        let key = |fault| (fault, trace.placement.as_str(), query);
        let (mended, viewed) = match event.action {
            Action::Loaded => (None, Some(EMPTY)),
            Action::Shown => (Some(EMPTY), Some(IGNORED)),
            Action::Clicked | Action::Added => (Some(IGNORED), None),
        };
        self.pages.extend(mended.map(|fault| (key(fault), (true, 0))));
        if let Some(fault) = viewed {
            self.pages.entry(key(fault)).or_default().1 += 1;
        }
    }

    pub fn add_to_slot(&mut self, day: i64, slot: &'a Slot, measure: &'a str, amount: i64) {
        let cell = (day, slot.placement.as_str(), measure);
        self.add_to_page(cell, slot.model, amount);
        self.add_to_item(cell, slot.position, &slot.category, slot.reason, amount);
    }

    fn add_to_page(&mut self, cell: Cell<'a>, model: Option<ModelNumber>, amount: i64) {
        for label in [Some(Label::Placement), model.map(Label::Model)].into_iter().flatten() {
            *self.amounts.entry((cell, label)).or_default() += amount;
        }
    }

    fn add_to_item(&mut self, cell: Cell<'a>, position: usize, category: &'a Category, reason: Reason, amount: i64) {
        for label in [Label::Position(position), Label::Category(category.as_str()), Label::Reason(name_of(reason))] {
            *self.amounts.entry((cell, label)).or_default() += amount;
        }
    }

    /// Adds them to the store's, and commits.
    pub async fn commit(self, mut write: FeedbackWrite, today: i64) -> Result<()> {
        let mut keys = Vec::new();
        for (((day, placement, measure), label), amount) in self.amounts.into_iter().filter(|&(_, amount)| amount != 0)
        {
            let (split, label) = match label {
                Label::Placement => ("placement", placement.to_owned()),
                Label::Model(number) => ("model", number.to_string()),
                Label::Position(position) => ("position", position.to_string()),
                Label::Category(name) => ("category", name.to_owned()),
                Label::Reason(name) => ("reason", name.to_owned()),
            };
            keys.push((TotalKey { split, day, placement, label, measure }, amount));
        }
        write.add_to_totals(&keys).await?;
        let page = |((fault, placement, item), (starts_again, views))| PageViews {
            fault,
            placement,
            item,
            starts_again,
            views,
        };
        let pages = Vec::from_iter(self.pages.into_iter().map(page));
        write.add_page_views(&pages, today).await?;
        write.commit().await?;
        for (TotalKey { split, placement, label, measure, .. }, amount) in keys {
            telemetry::feedback_counted(placement, (split, label), measure, amount);
        }
        Ok(())
    }
}

fn name_of(reason: Reason) -> &'static str {
    match reason {
        Reason::Pinned => "pinned",
        Reason::Outfit => "outfit",
        Reason::Orders => "orders",
        Reason::Model => "model",
        Reason::Prior => "prior",
    }
}
