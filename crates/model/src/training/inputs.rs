//! Fits the fixed maps from features to the networks' inputs, and applies them to every item.

use candle_core::{DType, Device, Result, Tensor};
use nalgebra::DMatrix;

use super::Context;
use super::random::Random;
use super::training_set::TrainingSet;
use crate::training::settings::{Colour, ScGanSettings};
use crate::{Features, Part};
use crate::{InputMap, Projection};

const BLOCK_COMPONENTS: usize = 384;
const COLOUR_COMPONENTS: usize = 48;
const COLOUR_WEIGHT: f64 = 0.6;
const WHITENED_COMPONENTS: usize = 256;
/// Brings the histogram's few large entries level with the embedding's many.
const METRIC_COLOUR_SCALE: f64 = 4.0;
const READ_AT_ONCE: usize = 1024;

/// The leading components of the block statistics and of the colours, with unit variance overall.
pub fn for_contrastive(sample: &[&Features], device: &Device) -> Result<InputMap> {
    let blocks = Components::fit(sample, Part::Blocks, BLOCK_COMPONENTS, true, device)?;
    let colour = Components::fit(sample, Part::GarmentColour, COLOUR_COMPONENTS, false, device)?;
    let width = (blocks.projection.width + colour.projection.width) as f64;
    let length = (width / (1.0 + COLOUR_WEIGHT * COLOUR_WEIGHT)).sqrt();
    let mut input = InputMap::default();
    blocks.push(&mut input, 0.0, length)?;
    colour.push(&mut input, 0.0, COLOUR_WEIGHT * length)?;
    Ok(input)
}

pub fn for_sc_gan(sample: &[&Features], settings: &ScGanSettings, device: &Device) -> Result<InputMap> {
    let mut input = InputMap::default();
    if settings.whiten {
        Components::fit(sample, Part::Fc7, WHITENED_COMPONENTS, false, device)?.push(
            &mut input,
            0.5,
            (WHITENED_COMPONENTS as f64).sqrt(),
        )?;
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
pub fn fc7_components(sample: &[&Features], count: usize, device: &Device) -> Result<InputMap> {
    let mut input = InputMap::default();
    Components::fit(sample, Part::Fc7, count, false, device)?.push(&mut input, 0.0, 1.0).map(|()| input)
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
    maps: [&InputMap; MAPS],
) -> crate::Result<[Tensor; MAPS]> {
    let indices = Vec::from_iter(0..set.items.len() as u32);
    let mut rows = maps.map(|map| Vec::<f32>::with_capacity(indices.len() * map.width()));
    for (step, indices) in context.steps(indices.len().div_ceil(READ_AT_ONCE)).zip(indices.chunks(READ_AT_ONCE)) {
        step?;
        let items = context.items(set, indices)?;
        let found = Vec::from_iter(items.iter().flatten().map(|item| &item.features));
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

/// The principal components of one part of the features.
struct Components {
    projection: Projection,
    mean: Tensor,
    /// One component in each column, with any standardisation folded in.
    directions: Tensor,
    variances: Vec<f64>,
}

impl Components {
    fn fit(sample: &[&Features], part: Part, most: usize, standardise: bool, device: &Device) -> Result<Self> {
        let mut projection = Projection { part, square_root: part != Part::Fc7, width: 0 };
        let x = projection.compress(&projection.read(sample, device)?)?;
        let mean = x.mean(0)?;
        let x = x.broadcast_sub(&mean)?;
        let scale = if standardise { (x.sqr()?.mean(0)?.sqrt()? + 1e-3)?.recip()? } else { mean.ones_like()? };
        let (directions, variances) = leading_directions(&x.broadcast_mul(&scale)?, most)?;
        projection.width = variances.len();
        Ok(Self { projection, mean, directions: directions.broadcast_mul(&scale.unsqueeze(1)?)?, variances })
    }

    /// Adds them to `input`, divided by variance to the power `whitening`, at a root mean square `length`.
    fn push(self, input: &mut InputMap, whitening: f64, length: f64) -> Result<()> {
        let scales = Vec::from_iter(self.variances.iter().map(|variance| variance.powf(-whitening)));
        let total: f64 = self.variances.iter().zip(&scales).map(|(variance, scale)| variance * scale * scale).sum();
        let scales =
            Tensor::from_iter(scales.iter().map(|scale| (scale * length / total.sqrt()) as f32), self.mean.device())?;
        input.push(self.projection, self.mean, self.directions.broadcast_mul(&scales)?);
        Ok(())
    }
}

/// Up to `most` directions in which the rows of `x` vary most, and their variances, by subspace iteration.
fn leading_directions(x: &Tensor, most: usize) -> Result<(Tensor, Vec<f64>)> {
    const SPARE: usize = 32;
    const ROUNDS: usize = 3;
    let (rows, columns) = x.dims2()?;
    let mut basis =
        Random::new(0, "components").uniform((columns, (most + SPARE).min(columns).min(rows)), 1.0, x.device())?;
    for _ in 0..ROUNDS {
        // In double precision, because the Gram matrix squares the spread of the variances again.
        let grown = x.t()?.matmul(&x.matmul(&basis)?)?.to_dtype(DType::F64)?;
        let (vectors, values) = eigen(&grown.t()?.matmul(&grown)?, 1e-12)?;
        let unit = Tensor::from_iter(values.iter().map(|value| value.sqrt().recip()), x.device())?;
        basis = grown.matmul(&vectors.broadcast_mul(&unit)?)?.to_dtype(DType::F32)?;
    }
    let projected = x.matmul(&basis)?;
    let (vectors, mut values) = eigen(&(projected.t()?.matmul(&projected)? / rows as f64)?, 1e-6)?;
    values.truncate(most);
    Ok((basis.matmul(&vectors.narrow(1, 0, values.len())?.contiguous()?)?, values))
}

/// A symmetric matrix's eigenvectors, as columns, and its eigenvalues down to `floor` times the largest.
pub fn eigen(matrix: &Tensor, floor: f64) -> Result<(Tensor, Vec<f64>)> {
    let size = matrix.dim(0)?;
    let entries = matrix.to_dtype(DType::F64)?.flatten_all()?.to_vec1::<f64>()?;
    if !entries.iter().all(|entry| entry.is_finite()) || entries.iter().all(|&entry| entry == 0.0) {
        candle_core::bail!("the values do not vary, or are not finite");
    }
    let solved = DMatrix::from_vec(size, size, entries).symmetric_eigen();
    let mut order = Vec::from_iter(0..size);
    order.sort_by(|&a, &b| solved.eigenvalues[b].total_cmp(&solved.eigenvalues[a]));
    let largest = solved.eigenvalues[order[0]];
    order.retain(|&at| solved.eigenvalues[at] > floor * largest);
    let rows = (0..size).flat_map(|row| order.iter().map(move |&column| (row, column)));
    let vectors =
        Tensor::from_vec(rows.map(|at| solved.eigenvectors[at]).collect(), (size, order.len()), matrix.device())?;
    Ok((vectors.to_dtype(matrix.dtype())?, order.iter().map(|&at| solved.eigenvalues[at]).collect()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_leading_directions_are_those_of_the_covariance() {
        let spread = Tensor::from_iter((0..200).map(|column| 0.9_f32.powi(column)), &Device::Cpu).unwrap();
        let x = Random::new(1, "rows").uniform((500, 200), 1.0, &Device::Cpu).unwrap().broadcast_mul(&spread).unwrap();
        let (directions, variances) = leading_directions(&x, 5).unwrap();
        let (exact, exact_variances) = eigen(&(x.t().unwrap().matmul(&x).unwrap() / 500.0).unwrap(), 0.0).unwrap();
        let overlap = directions.t().unwrap().matmul(&exact).unwrap().to_vec2::<f32>().unwrap();
        for at in 0..5 {
            assert!((variances[at] / exact_variances[at] - 1.0).abs() < 1e-3 && overlap[at][at].abs() > 0.999);
        }
    }
}
