//! Model 0, which needs no outfits: items are near if their colours are, and a little if they look alike.

use std::f32::consts::PI;

use candle_core::{DType, Device, Tensor};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::{Generators, InputMap, Model, Params, Part, Projection, Result};
use goeswith_events::Distance;

/// Cosine waves along each of red, green and blue. Only slow ones, so that neighbouring shades count as alike.
const DCT_FREQUENCIES: usize = 4;
const WAVE_DAMPING: f32 = 0.04;
const APPEARANCE_WIDTH: usize = 32;
/// Makes appearance count about a tenth as much as the colour.
const APPEARANCE_SCALE: f32 = 0.003;

impl Model {
    pub fn untrained() -> Result<Self> {
        let mut input = InputMap::default();
        let mut project = |part: Part, width, matrix: Vec<f32>| {
            let mean = Tensor::zeros(part.width(), DType::F32, &Device::Cpu)?;
            input.push(
                Projection { part, square_root: true, width },
                mean,
                Tensor::from_vec(matrix, (part.width(), width), &Device::Cpu)?,
            );
            Ok::<_, crate::Error>(())
        };
        project(Part::GarmentColour, DCT_FREQUENCIES.pow(3), colour_waves())?;
        let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
        let signs = (0..Part::Conv5.width() * APPEARANCE_WIDTH)
            .map(|_| if random.random() { APPEARANCE_SCALE } else { -APPEARANCE_SCALE });
        project(Part::Conv5, APPEARANCE_WIDTH, signs.collect())?;
        let generators =
            Generators { categories: Vec::new(), width: input.width(), unit_length: true, params: Params::default() };
        Ok(Self { is_prior: true, ..Self::new(input, generators, Distance::Dot) })
    }

    /// Whether it has learned from outfits. Model 0 of format 1 does not say so itself, but has no generator.
    pub fn is_trained(&self) -> bool {
        !self.is_prior && self.towers.iter().any(|tower| !tower.generators.params.is_empty())
    }
}

/// The slowest part of the orthonormal discrete cosine transform of the colour cube.
fn colour_waves() -> Vec<f32> {
    let along = |bin: usize, wave: usize| {
        let size = if wave == 0 { 1.0 / 8.0 } else { 2.0_f32 / 8.0 };
        size.sqrt() * (PI * (bin as f32 + 0.5) * wave as f32 / 8.0).cos() * (-WAVE_DAMPING * (wave * wave) as f32).exp()
    };
    let entry = |bin: usize, wave: usize| {
        (0..3)
            .map(|axis| along(bin / 8_usize.pow(axis) % 8, wave / DCT_FREQUENCIES.pow(axis) % DCT_FREQUENCIES))
            .product()
    };
    (0..Part::GarmentColour.width())
        .flat_map(|bin| (0..DCT_FREQUENCIES.pow(3)).map(move |wave| entry(bin, wave)))
        .collect()
}
