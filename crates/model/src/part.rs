//! The parts of the extractors' vectors that a model can read.

use std::ops::Range;

use candle_core::{Error, Result};
use half::f16;
use half::slice::HalfFloatSliceExt;
use serde::{Deserialize, Serialize};

use crate::Features;

/// VGG-16 with a model's own fine-tuned filters. Its vector is laid out as that of `vgg16`.
pub const TUNED_EXTRACTOR: &str = "vgg16-tuned";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    Fc7,
    /// Each channel's mean and maximum after each of VGG-16's five blocks.
    Blocks,
    /// The means of the last block alone.
    Conv5,
    /// The colours of the pixels that differ from the backdrop.
    GarmentColour,
    FrameColour,
}

impl Part {
    /// The extractor that it comes from, and where it lies in that extractor's vector.
    fn location(self) -> (&'static str, Range<usize>) {
        match self {
            Self::Fc7 => ("vgg16", 0..4096),
            Self::Blocks => ("vgg16", 4096..7040),
            Self::Conv5 => ("vgg16", 6016..6528),
            Self::GarmentColour => ("colour", 0..512),
            Self::FrameColour => ("colour", 512..1024),
        }
    }

    pub fn extractor(self) -> &'static str {
        self.location().0
    }

    pub fn width(self) -> usize {
        self.location().1.len()
    }

    /// Its values in the vector of `extractor`, which is its own or one that is laid out alike.
    pub(crate) fn within<'a>(self, extractor: &str, features: &'a Features) -> Result<&'a [f16]> {
        let values = features.get(extractor).and_then(|vector| vector.get(self.location().1));
        values.ok_or_else(|| Error::msg(format!("an item lacks the features of {extractor}")))
    }

    pub fn values(self, features: &Features) -> crate::Result<Vec<f32>> {
        Ok(self.within(self.extractor(), features)?.to_f32_vec())
    }
}
