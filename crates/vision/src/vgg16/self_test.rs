//! Checks a network against the plain pass on the CPU, so that wrong features are never stored.

use serde::Serialize;

use super::layers::BLOCKS;
use super::{Activations, cosine};
use crate::photo::Frame;

const MIN_COSINE: f64 = 0.999;
/// A cosine is blind to scale, which the models are not.
const MAX_LENGTH_ERROR: f64 = 0.02;

/// A picture with edges, gradients and fine texture in each channel, and with no symmetry.
pub fn test_picture(variant: usize) -> Frame {
    Frame::from_fn(|x, y| {
        let is_in_disc = (x.abs_diff(80 + 9 * variant).pow(2) + y.abs_diff(130).pow(2)) < 3000;
        let stripes = ((x / 9 + y / (5 + variant)) % 2 * 200) as u8;
        if is_in_disc { [220, stripes, 40] } else { [(x * (variant + 1)) as u8, (x * y / 197) as u8, 255 - stripes] }
    })
}

/// How one stretch of the features compares with the reference.
#[derive(Clone, Debug, Serialize)]
pub struct Agreement {
    pub feature: String,
    pub cosine: f64,
    pub length_ratio: f64,
}

impl Agreement {
    fn of(feature: String, found: &[f32], expected: &[f32]) -> Self {
        let length = |values: &[f32]| values.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>().sqrt();
        Self { feature, cosine: cosine(found, expected), length_ratio: length(found) / length(expected) }
    }

    pub fn is_within_tolerance(&self) -> bool {
        self.cosine >= MIN_COSINE && (self.length_ratio - 1.0).abs() <= MAX_LENGTH_ERROR
    }
}

/// One entry for each block's means, each block's maxima, and fc7.
pub fn compare(found: &Activations, expected: &Activations) -> Vec<Agreement> {
    let mut agreements = Vec::new();
    let mut first = 0;
    for (number, block) in (1..).zip(BLOCKS) {
        for statistic in ["means", "maxima"] {
            let part = first..first + block[0].outputs;
            first = part.end;
            let feature = format!("block {number} {statistic}");
            agreements.push(Agreement::of(feature, &found.blocks[part.clone()], &expected.blocks[part]));
        }
    }
    agreements.push(Agreement::of("fc7".to_owned(), &found.fc7, &expected.fc7));
    agreements
}
