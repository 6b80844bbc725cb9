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
    /// SigLIP 2's vector for the photo, which can be compared with a text's.
    Pooled,
    /// The means of SigLIP 2's tokens at three depths.
    Depths,
    /// SigLIP 2's vector for the title. An item may have none.
    Title,
    /// Which words of the model's vocabulary the item has. They are never stored.
    Words,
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
            Self::Pooled => ("siglip2", 0..768),
            Self::Depths => ("siglip2", 768..3072),
            Self::Title => ("siglip2-title", 0..768),
            Self::Words => ("words", 0..1024),
        }
    }

    pub fn extractor(self) -> &'static str {
        self.location().0
    }

    /// Whether its values are counts or come from a ReLU, so that their square roots are better spread.
    pub(crate) fn is_skewed(self) -> bool {
        matches!(self, Self::Blocks | Self::Conv5 | Self::GarmentColour | Self::FrameColour)
    }

    /// Whether only its direction has a meaning.
    pub(crate) fn is_direction(self) -> bool {
        matches!(self, Self::Pooled | Self::Title)
    }

    pub fn is_in(self, features: &Features) -> bool {
        features.get(self.extractor()).is_some()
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
