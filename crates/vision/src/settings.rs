//! The `[vision]` settings.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::Compute;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub weights: Option<PathBuf>,
    pub siglip2_weights: Option<PathBuf>,
    pub batch_size: Option<NonZeroUsize>,
    pub network: NetworkChoice,
}

impl Settings {
    /// cuDNN takes tensors of up to 2³¹ values, which the first layer's output for 668 photos is.
    pub const MAX_BATCH_SIZE: usize = 512;

    pub fn batch_size_on(&self, compute: &Compute) -> usize {
        self.batch_size.map_or(if compute.device().is_cpu() { 32 } else { 128 }, usize::from)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NetworkChoice {
    #[default]
    Fast,
    /// candle's own operations in f32.
    Plain,
    /// A stand-in that needs no weights, for tests of all that surrounds the network.
    Tiny,
}
