//! Simple ways of ranking, which a model must be seen beside. Each is a style vector and a distance.

use candle_core::Device;
use goeswith_events::{Distance, Embedding, Hit};

use super::Holdout;
use crate::training::inputs::fc7_components;
use crate::training::random::Random;
use crate::training::training_set::Graph;
use crate::{Item, Model, Part, Projection, Result};

const NEIGHBOUR_COMPONENTS: usize = 128;
const RANDOM_WIDTH: usize = 64;

pub struct Baseline {
    pub name: &'static str,
    /// Scores the points, and cannot make them.
    pub model: Model,
    pub points: Vec<Hit>,
}

/// `graph` has the pairs that a validation model learns from.
pub fn all(holdout: &Holdout, graph: &Graph) -> Result<Vec<Baseline>> {
    let features = Vec::from_iter(holdout.items.iter().map(|item| &item.features));
    let random = Random::new(0, "chance").uniform((features.len(), RANDOM_WIDTH), 1.0, &Device::Cpu)?;
    // The query's own count only scales its scores, so the candidate's decides.
    let uses = holdout.indices.iter().map(|&index| vec![1.0 + graph.partners[index as usize].len() as f32]);
    let colour = Projection { part: Part::GarmentColour, square_root: true, width: 0 };
    let colours = colour.compress(&colour.read(&features, &Device::Cpu)?)?;
    let components = fc7_components(&holdout.items, NEIGHBOUR_COMPONENTS, &Device::Cpu)?.apply(&features)?;

    let baseline = |name, distance, styles: Vec<Vec<f32>>| {
        let hit = |(item, style): (&Item, _)| item.to_hit(Embedding { style, detail: Vec::new() });
        let model = Model { towers: Vec::new(), distance, ..Model::untrained()? };
        Ok(Baseline { name, model, points: holdout.items.iter().zip(styles).map(hit).collect() })
    };
    [
        baseline("chance", Distance::Dot, random.to_vec2()?),
        baseline("most used", Distance::Dot, uses.collect()),
        baseline("colour", Distance::Euclid, colours.to_vec2()?),
        baseline("nearest neighbour", Distance::Euclid, components.to_vec2()?),
    ]
    .into_iter()
    .collect()
}
