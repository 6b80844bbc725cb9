//! Writes a batch of events, or of purchases, with all that follows from it in the same transaction.

use std::collections::{BTreeSet, HashMap, HashSet};

use goeswith_events::ItemId;

use super::credit::{Click, Order};
use super::event::{Action, Feedback};
use super::totals::{Slot, Totals};
use super::{DAY, Recorder, day_of, now, participants};
use crate::catalog::feedback::{FeedbackWrite, RawEvent, VisitorKey};
use crate::fault::Result;
use crate::telemetry;

const PURCHASES_AT_ONCE: i64 = 200;

fn raw(event: &Feedback) -> Result<RawEvent> {
    let Feedback { visitor, id, time, .. } = *event;
    let click = event.item.map(|at| serde_json::to_string(&Click { visitor, time, slot: Slot::new(&event.trace, at) }));
    Ok(RawEvent { visitor, id, time, click: click.transpose()? })
}

fn distinct(visitors: impl Iterator<Item = VisitorKey>) -> Vec<VisitorKey> {
    BTreeSet::from_iter(visitors).into_iter().collect()
}

impl Recorder {
    /// Writing the same events twice counts them once.
    pub(super) async fn write_events(&self, events: &[Feedback]) -> Result<()> {
        let running = self.running_experiments().await?;
        // A repeat of an older event could not be told from a new one.
        let oldest = self.oldest_kept();
        let recent = Vec::from_iter(events.iter().filter(|event| event.time >= oldest));
        let rows = recent.iter().copied().map(raw).collect::<Result<Vec<_>>>()?;
        let mut write = self.store.write().await?;
        let mut added = write.add_events(&rows).await?;
        let (new, repeats): (Vec<_>, Vec<_>) =
            recent.into_iter().partition(|event| added.remove(&(event.visitor, event.id)));
        // A click that is repeated is not counted again, but can earn a later order. One is kept for each day.
        let clicked_again = Vec::from_iter(repeats.into_iter().filter(|event| event.item.is_some()));
        let for_its_day =
            |event: &&Feedback| Ok(RawEvent { id: event.id.wrapping_add(day_of(event.time)), ..raw(event)? });
        write.add_events(&clicked_again.iter().map(for_its_day).collect::<Result<Vec<_>>>()?).await?;

        // Their orders may have come first.
        let may_matter =
            new.iter().chain(&clicked_again).filter(|event| event.item.is_some() || event.trace.arm.is_some());
        let earlier = write.orders_of::<Order>(&distinct(may_matter.map(|event| event.visitor))).await?;
        let credited = self.credit(&mut write, &earlier).await?;
        let mut totals = Totals::default();
        for (before, after) in earlier.iter().zip(&credited).filter(|(before, after)| before != after) {
            before.add_to(&mut totals, -1);
            after.add_to(&mut totals, 1);
            write.save_order(&after.id, after.visitor, after.time, after).await?;
        }
        new.iter().for_each(|event| totals.add_event(event));
        participants::update(&mut write, &new, &credited, &running).await?;

        let today = day_of(now());
        let mut shown_today = self.shown_today.lock().await;
        if shown_today.0 != today {
            *shown_today = (today, HashSet::new());
        }
        let shown = new.iter().filter(|event| event.action == Action::Shown).flat_map(|event| &event.trace.items);
        let unmarked = BTreeSet::from_iter(shown.map(|traced| &traced.0).filter(|item| !shown_today.1.contains(*item)));
        write.mark_shown(&Vec::from_iter(unmarked.iter().copied()), today).await?;
        totals.commit(write, today).await?;
        shown_today.1.extend(unmarked.into_iter().cloned());
        telemetry::feedback_not_counted("repeated", events.len() - new.len());
        Ok(())
    }

    /// Returns whether there may be more.
    pub(super) async fn write_purchases(&self) -> Result<bool> {
        if self.catalog.queued_purchases(1).await?.is_empty() {
            return Ok(false);
        }
        let running = self.running_experiments().await?;
        let mut write = self.store.write().await?;
        // Read under the lock, so that a replica cannot put an order's older form over its newer one.
        let queued = self.catalog.queued_purchases(PURCHASES_AT_ONCE).await?;
        let earlier = write.take_orders::<Order>(&Vec::from_iter(queued.iter().map(|it| it.id.as_str()))).await?;
        let events = Vec::from_iter(queued.iter().filter_map(|purchase| purchase.order.as_ref()));
        let names = Vec::from_iter(events.iter().flat_map(|(_, event)| event.items.iter().cloned()));
        let ids = self.catalog.ids_for(&names, false).await?;
        let mut rest: &[ItemId] = &ids;
        let mut orders = Vec::new();
        for (visitor, event) in events {
            let ids = rest.split_off(..event.items.len()).expect("each name has an id");
            let before = earlier.iter().find(|order| order.id == event.id.as_str());
            let order = Order::new(event, ids, *visitor, before);
            // An order that is no longer kept may have been counted.
            if before.is_some() || order.time >= self.oldest_kept() {
                orders.push(order);
            }
        }
        let orders = self.credit(&mut write, &orders).await?;
        let mut totals = Totals::default();
        earlier.iter().for_each(|order| order.add_to(&mut totals, -1));
        for order in &orders {
            order.add_to(&mut totals, 1);
            write.save_order(&order.id, order.visitor, order.time, order).await?;
        }
        participants::update(&mut write, &[], &orders, &running).await?;
        totals.commit(write, day_of(now())).await?;
        self.catalog.dequeue_purchases(&queued).await?;
        Ok(queued.len() as i64 == PURCHASES_AT_ONCE)
    }

    async fn credit(&self, write: &mut FeedbackWrite, orders: &[Order]) -> Result<Vec<Order>> {
        let mut clicks = HashMap::<VisitorKey, Vec<Click>>::new();
        for click in write.clicks_of::<Click>(&distinct(orders.iter().map(|order| order.visitor))).await? {
            clicks.entry(click.visitor).or_default().push(click);
        }
        let window = i64::from(self.settings.window_days.get()) * DAY;
        let credited = |order: &Order| order.credited(clicks.get(&order.visitor).map_or(&[], Vec::as_slice), window);
        Ok(orders.iter().map(credited).collect())
    }
}
