//! Counts each visitor of an experiment once, and once more for each goal that they meet.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::credit::{LEEWAY, Order};
use super::event::{Action, Feedback};
use crate::catalog::feedback::{FeedbackWrite, VisitorKey};
use crate::experiment::Arm;
use crate::fault::Result;

#[derive(Serialize, Deserialize)]
struct Participant {
    visitor: VisitorKey,
    experiment: i64,
    arm: Arm,
    entered: i64,
    /// The measures for which they have been counted.
    counted: BTreeSet<String>,
}

#[derive(Default)]
struct Changes {
    participants: BTreeSet<(VisitorKey, i64)>,
    /// By experiment, arm and measure.
    counts: BTreeMap<(i64, i64, &'static str), i64>,
}

impl Changes {
    fn count(&mut self, participant: &mut Participant, measure: &'static str) {
        if participant.counted.insert(measure.to_owned()) {
            self.participants.insert((participant.visitor, participant.experiment));
            *self.counts.entry((participant.experiment, participant.arm as i64, measure)).or_default() += 1;
        }
    }
}

/// `orders` has the new orders, and the earlier ones of the visitors in `events`. Only `running` experiments count.
pub async fn update(write: &mut FeedbackWrite, events: &[&Feedback], orders: &[Order], running: &[i64]) -> Result<()> {
    let in_arms = events.iter().filter(|event| event.trace.arm.is_some());
    let mut visitors = BTreeSet::from_iter(in_arms.map(|event| event.visitor));
    visitors.extend(orders.iter().map(|order| order.visitor));
    let stored = write.participants::<Participant>(&Vec::from_iter(visitors)).await?;
    let mut participants = BTreeMap::from_iter(stored.into_iter().map(|it| ((it.visitor, it.experiment), it)));
    participants.retain(|(_, experiment), _| running.contains(experiment));

    let mut changes = Changes::default();
    for &&Feedback { visitor, time, action, ref trace, .. } in events {
        let Some((experiment, arm)) = trace.arm.filter(|(id, _)| running.contains(id)) else { continue };
        let new = || Participant { visitor, experiment, arm, entered: time, counted: BTreeSet::new() };
        let participant = participants.entry((visitor, experiment)).or_insert_with(new);
        changes.count(participant, "visitors");
        if let Action::Clicked | Action::Added = action {
            changes.count(participant, action.name());
        }
    }
    for order in orders {
        for (_, participant) in participants.range_mut((order.visitor, i64::MIN)..=(order.visitor, i64::MAX)) {
            if order.time + LEEWAY >= participant.entered {
                changes.count(participant, "ordered");
            }
        }
    }
    let mut rows = Vec::new();
    for key in changes.participants {
        rows.push((key.0, key.1, serde_json::to_string(&participants[&key])?));
    }
    write.save_participants(&rows).await?;
    write.add_to_arms(&Vec::from_iter(changes.counts)).await
}
