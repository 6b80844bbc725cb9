//! Credits each item of an order to the last click on it.

use goeswith_events::{ItemId, OutfitUpsert};
use serde::{Deserialize, Serialize};

use super::day_of;
use super::totals::{Slot, Totals};
use crate::catalog::feedback::VisitorKey;

/// A click is timed when it arrives, and the shop's clock is not ours, so it may seem this much later than its order.
pub const LEEWAY: i64 = 5 * 60 * 1_000_000;

const ERASED: VisitorKey = 0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Click {
    pub visitor: VisitorKey,
    pub time: i64,
    pub slot: Slot,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Order {
    pub id: String,
    pub visitor: VisitorKey,
    pub time: i64,
    currency: Option<String>,
    lines: Vec<Line>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Line {
    item: ItemId,
    /// In thousandths.
    amount: i64,
    credited: Option<Click>,
}

impl Order {
    /// `ids` has the id of each of the event's items, which may be named by SKU or variant.
    pub fn new(event: &OutfitUpsert, ids: &[ItemId], visitor: VisitorKey, earlier: Option<&Self>) -> Self {
        let visitor = if earlier.is_some_and(|earlier| earlier.visitor == ERASED) { ERASED } else { visitor };
        let earlier = earlier.filter(|earlier| earlier.visitor == visitor);
        let mut lines = Vec::<Line>::new();
        for (name, id) in event.items.iter().zip(ids) {
            let amount = event.amounts.get(name).map_or(0, |amount| (1000.0 * amount).round() as i64);
            if let Some(other_size) = lines.iter_mut().find(|line| line.item == *id) {
                other_size.amount += amount;
                continue;
            }
            let earlier_line = earlier.and_then(|order| order.lines.iter().find(|line| line.item == *id));
            lines.push(Line {
                item: id.clone(),
                amount,
                credited: earlier_line.and_then(|line| line.credited.clone()),
            });
        }
        let [ordered, sent] = [event.ordered, event.time].map(|time| time.map(|time| time.as_microsecond()));
        let time = ordered.or(earlier.map(|earlier| earlier.time)).or(sent).unwrap_or(i64::MAX).min(super::now());
        Self { id: event.id.to_string(), visitor, time, currency: event.currency.clone(), lines }
    }

    /// The click that a line has already also competes, since its raw event may have expired.
    pub fn credited(&self, clicks: &[Click], window: i64) -> Self {
        let mut order = self.clone();
        for line in &mut order.lines {
            let is_candidate = |click: &&Click| {
                click.slot.item == line.item && (self.time - window..=self.time + LEEWAY).contains(&click.time)
            };
            let candidates = line.credited.iter().chain(clicks).filter(is_candidate);
            line.credited =
                candidates.min_by_key(|click| (click.time > self.time, (click.time - self.time).abs())).cloned();
        }
        order
    }

    /// It keeps its credit, so that it can still be cancelled, and is not counted again if it is sent again.
    pub fn without_visitor(mut self) -> Self {
        self.visitor = ERASED;
        self.lines.iter_mut().flat_map(|line| &mut line.credited).for_each(|click| click.visitor = ERASED);
        self
    }

    /// `sign` is 1, or -1 to take it back.
    pub fn add_to<'a>(&'a self, totals: &mut Totals<'a>, sign: i64) {
        for line in &self.lines {
            let Some(Click { slot, .. }) = &line.credited else { continue };
            totals.add_to_slot(day_of(self.time), slot, "bought", sign);
            if let Some(currency) = &self.currency {
                totals.add_to_slot(day_of(self.time), slot, currency, sign * line.amount);
            }
        }
    }
}
