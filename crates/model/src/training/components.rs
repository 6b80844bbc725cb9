//! Principal components.

use candle_core::{DType, Device, Result, Tensor};
use nalgebra::DMatrix;

use super::random::Random;
use crate::{InputMap, Item, Part, Projection};

/// What is done to the values before their components are found.
#[derive(Clone, Copy, PartialEq)]
pub enum Preparation {
    Centre,
    /// Each value is also scaled to unit variance.
    Standardise,
    /// The components are those of the differences within each category.
    CentreByCategory,
}

/// Of one part of the features.
pub struct Components {
    projection: Projection,
    mean: Tensor,
    /// One component in each column, with any standardisation folded in.
    directions: Tensor,
    variances: Vec<f64>,
}

impl Components {
    /// The `sample` comes sorted by category. `None` if the part does not vary in it.
    pub fn fit(
        sample: &[Item],
        part: Part,
        most: usize,
        preparation: Preparation,
        device: &Device,
    ) -> Result<Option<Self>> {
        let sample = Vec::from_iter(sample.iter().filter(|item| part.is_in(&item.features)));
        if sample.len() < 2 {
            return Ok(None);
        }
        let mut projection = Projection { part, square_root: part.is_skewed(), width: 0 };
        let features = Vec::from_iter(sample.iter().map(|item| &item.features));
        let x = projection.compress(&projection.read(&features, device)?)?;
        let mean = column_means(&x)?;
        let mut x = x.broadcast_sub(&mean)?;
        if preparation == Preparation::CentreByCategory {
            let mut groups = Vec::new();
            let mut first = 0;
            for members in sample.chunk_by(|a, b| a.category == b.category) {
                let rows = x.narrow(0, first, members.len())?;
                groups.push(rows.broadcast_sub(&column_means(&rows)?)?);
                first += members.len();
            }
            x = Tensor::cat(&groups, 0)?;
        }
        let deviations = column_means(&x.sqr()?)?.sqrt()?;
        if deviations.max(0)?.to_scalar::<f32>()? < 1e-5 {
            return Ok(None);
        }
        let scale =
            if preparation == Preparation::Standardise { (deviations + 1e-3)?.recip()? } else { mean.ones_like()? };
        let (directions, variances) = leading_directions(&x.broadcast_mul(&scale)?, most)?;
        projection.width = variances.len();
        Ok(Some(Self { projection, mean, directions: directions.broadcast_mul(&scale.unsqueeze(1)?)?, variances }))
    }

    pub fn width(&self) -> usize {
        self.projection.width
    }

    /// Adds them to `input`, divided by variance to the power `whitening`, at a root mean square `length`.
    pub fn push(self, input: &mut InputMap, whitening: f64, length: f64) -> Result<()> {
        let scales = Vec::from_iter(self.variances.iter().map(|variance| variance.powf(-whitening)));
        let total: f64 = self.variances.iter().zip(&scales).map(|(variance, scale)| variance * scale * scale).sum();
        let scales =
            Tensor::from_iter(scales.iter().map(|scale| (scale * length / total.sqrt()) as f32), self.mean.device())?;
        input.push(self.projection, self.mean, self.directions.broadcast_mul(&scales)?);
        Ok(())
    }
}

/// As a product, which is much quicker than candle's sums down columns.
pub fn column_means(x: &Tensor) -> Result<Tensor> {
    let rows = x.dim(0)?;
    (Tensor::ones((1, rows), x.dtype(), x.device())? / rows as f64)?.matmul(x)?.squeeze(0)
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
