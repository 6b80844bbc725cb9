//! How long feedback is kept, and how long a click earns a purchase.

use std::num::{NonZeroU16, NonZeroU32};

use anyhow::ensure;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FeedbackSettings {
    pub window_days: NonZeroU16,
    pub raw_days: NonZeroU16,
    pub max_raw_events: NonZeroU32,
}

impl Default for FeedbackSettings {
    fn default() -> Self {
        Self {
            window_days: const { NonZeroU16::new(7).unwrap() },
            raw_days: const { NonZeroU16::new(30).unwrap() },
            max_raw_events: const { NonZeroU32::new(50_000_000).unwrap() },
        }
    }
}

impl FeedbackSettings {
    pub(super) fn check(&self) -> anyhow::Result<()> {
        ensure!(self.window_days <= self.raw_days, "feedback.window_days must not be more than feedback.raw_days");
        Ok(())
    }
}
