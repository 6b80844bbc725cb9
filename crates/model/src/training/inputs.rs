//! Fits the fixed maps from features to the networks' inputs, and applies them to every item.

use candle_core::{DType, Device, Result, Tensor};

use super::Context;
use super::components::{Components, Preparation};
use super::training_set::TrainingSet;
use crate::training::settings::{Colour, ScGanSettings};
use crate::{InputMap, Item, Part, Projection, Vocabulary};

/// The default method's inputs: each part, its number of components, and its length beside the others'.
const WITH_SIGLIP2: &[(Part, usize, Preparation, f64)] = &[
    (Part::Pooled, 192, Preparation::Standardise, 1.0),
    (Part::Depths, 128, Preparation::Standardise, 0.8),
    (Part::Blocks, 96, Preparation::Standardise, 0.5),
    (Part::GarmentColour, 48, Preparation::Centre, 0.6),
    (Part::Title, 64, Preparation::Centre, 0.7),
    (Part::Words, 96, Preparation::Centre, 1.1),
];
const WITH_VGG16_ALONE: &[(Part, usize, Preparation, f64)] = &[
    (Part::Blocks, 384, Preparation::Standardise, 1.0),
    (Part::GarmentColour, 48, Preparation::Centre, 0.6),
    (Part::Words, 96, Preparation::Centre, 0.8),
];
const WHITENED_COMPONENTS: usize = 256;
/// Brings the histogram's few large entries level with the embedding's many.
const METRIC_COLOUR_SCALE: f64 = 4.0;
const READ_AT_ONCE: usize = 1024;

/// The leading components of each part that the `sample` has, with unit variance overall.
pub fn for_contrastive(sample: &[Item], device: &Device) -> Result<InputMap> {
    let has_siglip2 = sample.iter().any(|item| Part::Pooled.is_in(&item.features));
    let mut parts = Vec::new();
    for &(part, most, preparation, weight) in if has_siglip2 { WITH_SIGLIP2 } else { WITH_VGG16_ALONE } {
        parts.extend(Components::fit(sample, part, most, preparation, device)?.map(|components| (components, weight)));
    }
    if parts.is_empty() {
        return Err(no_variation());
    }
    let width: usize = parts.iter().map(|(components, _)| components.width()).sum();
    let length = (width as f64 / parts.iter().map(|(_, weight)| weight * weight).sum::<f64>()).sqrt();
    let mut input = InputMap::default();
    for (components, weight) in parts {
        components.push(&mut input, 0.0, weight * length)?;
    }
    Ok(input)
}

fn no_variation() -> candle_core::Error {
    candle_core::Error::msg("the items' features do not vary")
}

pub fn for_sc_gan(sample: &[Item], settings: &ScGanSettings, device: &Device) -> Result<InputMap> {
    let mut input = InputMap::default();
    if settings.whiten {
        let components = Components::fit(sample, Part::Fc7, WHITENED_COMPONENTS, Preparation::Centre, device)?;
        components.ok_or_else(no_variation)?.push(&mut input, 0.5, (WHITENED_COMPONENTS as f64).sqrt())?;
    } else {
        push_scaled(&mut input, Part::Fc7, false, 1.0, device)?;
    }
    Ok(input)
}

pub fn for_metric(colour: Colour, device: &Device) -> Result<InputMap> {
    let mut input = InputMap::default();
    push_scaled(&mut input, Part::Conv5, true, 1.0, device)?;
    match colour {
        Colour::Garment => push_scaled(&mut input, Part::GarmentColour, true, METRIC_COLOUR_SCALE, device)?,
        Colour::Frame => push_scaled(&mut input, Part::FrameColour, true, METRIC_COLOUR_SCALE, device)?,
        Colour::None => {}
    }
    Ok(input)
}

/// The `count` leading components of fc7, for the nearest-neighbour baseline.
pub fn fc7_components(sample: &[Item], count: usize, device: &Device) -> Result<InputMap> {
    let mut input = InputMap::default();
    let components = Components::fit(sample, Part::Fc7, count, Preparation::Centre, device)?;
    components.ok_or_else(no_variation)?.push(&mut input, 0.0, 1.0).map(|()| input)
}

fn push_scaled(input: &mut InputMap, part: Part, square_root: bool, scale: f64, device: &Device) -> Result<()> {
    let mean = Tensor::zeros(part.width(), DType::F32, device)?;
    input.push(Projection { part, square_root, width: part.width() }, mean.clone(), (mean + scale)?);
    Ok(())
}

/// Each map's input for every item, reading the features a part at a time. A purged item gets zeros.
pub fn apply_to_all<const MAPS: usize>(
    context: Context,
    set: &TrainingSet,
    vocabulary: &Vocabulary,
    maps: [&InputMap; MAPS],
) -> crate::Result<[Tensor; MAPS]> {
    let indices = Vec::from_iter(0..set.items.len() as u32);
    let mut rows = maps.map(|map| Vec::<f32>::with_capacity(indices.len() * map.width()));
    for (step, indices) in context.steps(indices.len().div_ceil(READ_AT_ONCE)).zip(indices.chunks(READ_AT_ONCE)) {
        step?;
        let items = context.items(set, indices)?;
        let found = items.iter().flatten().map(|item| vocabulary.add_to(item.features.clone(), &item.attributes));
        let found = Vec::from_iter(found);
        let found = Vec::from_iter(&found);
        for (map, rows) in maps.iter().zip(&mut rows) {
            let mut inputs =
                if found.is_empty() { Vec::new() } else { map.apply(&found)?.to_vec2::<f32>()? }.into_iter();
            for item in &items {
                match item {
                    Some(_) => rows.extend(inputs.next().expect("one for each item that was found")),
                    None => rows.resize(rows.len() + map.width(), 0.0),
                }
            }
        }
    }
    let tensors = rows.into_iter().map(|rows| Tensor::from_vec(rows, (indices.len(), ()), context.device));
    Ok(tensors.collect::<Result<Vec<_>>>()?.try_into().expect("one for each map"))
}
