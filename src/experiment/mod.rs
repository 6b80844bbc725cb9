//! Experiments: half of a placement's visitors get it as it is, and half get a variant.

mod control;
mod outcome;
mod sequential;

use goeswith_events::{ModelNumber, VisitorId};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use self::control::{ExperimentError, Experiments, Plan, Standing};
pub use self::outcome::{ArmCounts, Outcome};
use crate::recommend::Placement;

/// It bounds how long a visitor's place in an experiment is kept.
const LONGEST: SignedDuration = SignedDuration::from_hours(180 * 24);
/// It bounds the rows that strangers can add.
const MAX_VISITORS: i64 = 10_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Arm {
    A,
    B,
}

impl Arm {
    /// The top bit of the 32-bit FNV-1a hash of `visitor:experiment`, after MurmurHash3's finaliser. Without that,
    /// two experiments would split visitors much alike. `widget.js` does the same.
    pub fn of(visitor: &VisitorId, experiment: i64) -> Self {
        let step = |hash: u32, byte: u8| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
        let hash = format!("{visitor}:{experiment}").bytes().fold(0x811c_9dc5, step);
        let hash = (hash ^ (hash >> 16)).wrapping_mul(0x85eb_ca6b);
        let hash = (hash ^ (hash >> 13)).wrapping_mul(0xc2b2_ae35);
        if hash >> 31 == 0 { Self::A } else { Self::B }
    }
}

/// What arm B gets.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Variant {
    Model(ModelNumber),
    /// All of them, in place of the placement's own.
    Settings(Placement),
    NoWidget,
}

/// What a visitor must do, at least once, to count as a success.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Goal {
    Clicks,
    Adds,
    /// Any order, with or without a recommended item.
    Orders,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Experiment {
    /// Visitors are assigned by it, so that no two experiments split them alike.
    pub id: i64,
    pub placement: String,
    /// The placement as it was at the start.
    pub a: Placement,
    pub b: Variant,
    pub goal: Goal,
    #[schema(value_type = String, format = DateTime)]
    pub started: Timestamp,
    pub ended: Option<Ending>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct Ending {
    #[schema(value_type = String, format = DateTime)]
    pub time: Timestamp,
    pub kept: Arm,
}

impl Experiment {
    /// Whether visitors are still split and counted.
    pub fn is_running(&self) -> bool {
        self.ended.is_none() && Timestamp::now() < self.started + LONGEST
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn even_numbered_visitors_split_in_half_and_anew_in_each_experiment() {
        let mut counts = [0; 4];
        for number in 0..40_000 {
            let visitor = VisitorId::new(number.to_string()).unwrap();
            let [first, second] =
                [1_799_000_000_000_000, 1_799_000_004_210_733].map(|id| Arm::of(&visitor, id) as usize);
            counts[2 * first + second] += 1;
        }
        assert!(counts.iter().all(|count| (9_700..10_300).contains(count)), "{counts:?}");
    }
}
