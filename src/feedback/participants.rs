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

/// The `orders` are the new ones, and all of the visitors that the `events` enter. Only `running` experiments count.
pub async fn update(write: &mut FeedbackWrite, events: &[&Feedback], orders: &[Order], running: &[i64]) -> Result<()> {
    let with_arm = |&event: &&'_ Feedback| Some((event.visitor, event.time, event.action, event.trace.arm?));
    let in_arms = Vec::from_iter(events.iter().filter_map(with_arm).filter(|(.., (id, _))| running.contains(id)));
    let visitors = BTreeSet::from_iter(in_arms.iter().map(|event| event.0).chain(orders.iter().map(|it| it.visitor)));
    let stored = write.participants::<Participant>(&Vec::from_iter(visitors)).await?;
    let mut participants = BTreeMap::from_iter(stored.into_iter().map(|it| ((it.visitor, it.experiment), it)));
    participants.retain(|(_, experiment), _| running.contains(experiment));

    let mut changes = Changes::default();
    for (visitor, time, action, (experiment, arm)) in in_arms {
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
