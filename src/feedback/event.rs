//! One piece of feedback, and the checks that make it believable.

use goeswith_events::{ItemId, VisitorId};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::catalog::feedback::{VisitorKey, keyed_hash, visitor_key};
use crate::experiment::Arm;
use crate::trace::{Signer, Trace};

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// The page asked, whether or not anything came into view. It counts empty pages and visitors in experiments.
    Loaded,
    Shown,
    Clicked,
    Added,
}

impl Action {
    pub fn name(self) -> &'static str {
        match self {
            Self::Loaded => "loaded",
            Self::Shown => "shown",
            Self::Clicked => "clicked",
            Self::Added => "added",
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Sender {
    Stranger,
    /// The shop's own back end, which may say when something happened.
    Shop,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Sent {
    #[serde(rename = "type")]
    action: Action,
    trace: String,
    visitor: VisitorId,
    item: Option<ItemId>,
    time: Option<Timestamp>,
}

pub struct Feedback {
    pub action: Action,
    pub visitor: VisitorKey,
    /// The same for a repeat by that visitor.
    pub id: i64,
    pub time: i64,
    pub trace: Trace,
    /// The place in the trace of the item that was clicked or added.
    pub item: Option<usize>,
}

impl Feedback {
    pub fn read(json: &RawValue, sender: Sender, signer: &Signer) -> Result<Self, String> {
        let sent: Sent = serde_json::from_str(json.get()).map_err(|error| error.to_string())?;
        let trace = signer.verify(&sent.trace).ok_or("trace: it is not one that a reply of this shop had")?;
        if trace.arm.is_some_and(|(experiment, arm)| Arm::of(&sent.visitor, experiment) != arm) {
            return Err("trace: this visitor belongs in the experiment's other arm".to_owned());
        }
        let item = match (sent.action, &sent.item) {
            (Action::Loaded | Action::Shown, None) => None,
            (Action::Loaded | Action::Shown, Some(_)) => return Err("item: only clicked and added have one".to_owned()),
            (Action::Clicked | Action::Added, item) => {
                let place = trace.items.iter().position(|traced| Some(&traced.0) == item.as_ref());
                Some(place.ok_or("item: expected the id of an item that the reply recommended")?)
            }
        };
        let time = match sent.time {
            Some(_) if sender == Sender::Stranger => return Err("time: only /v1/feedback takes one".to_owned()),
            Some(time) => time.as_microsecond().min(super::now()),
            None => super::now(),
        };
        let action = if trace.items.is_empty() { Action::Loaded } else { sent.action };
        let id = keyed_hash(&signer.0, &[action.name(), &sent.trace, sent.item.as_ref().map_or("", ItemId::as_str)]);
        Ok(Self { action, visitor: visitor_key(&signer.0, &sent.visitor), id, time, trace, item })
    }

    /// Whether it tells of a page that had nothing to show. An experiment's arm with no widget is no such page.
    pub fn is_of_empty_page(&self) -> bool {
        let is_hidden = self.trace.arm.is_some() && self.trace.model.is_none();
        self.trace.items.is_empty() && !is_hidden
    }
}
