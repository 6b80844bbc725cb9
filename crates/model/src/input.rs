//! The fixed map from a photo's features to a network's input.

use candle_core::{Device, Result, Tensor};
use half::slice::HalfFloatSliceExt;
use serde::{Deserialize, Serialize};

use crate::vectors::normalise;
use crate::{Features, Params, Part};

/// Keeps the slope of the square root finite at zero.
const ROOT_FLOOR: f64 = 1e-8;

/// (x or √x − mean) times a matrix, or times a scale for each column.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Projection {
    pub part: Part,
    pub square_root: bool,
    pub width: usize,
}

impl Projection {
    /// The part of each item's features. A direction comes at unit length, and a missing title as zeros.
    pub fn read(&self, photos: &[&Features], device: &Device) -> Result<Tensor> {
        self.read_from(self.part.extractor(), photos, device)
    }

    /// The same, from another extractor whose vectors are laid out alike.
    pub(crate) fn read_from(&self, extractor: &str, photos: &[&Features], device: &Device) -> Result<Tensor> {
        let mut values = vec![0.0; photos.len() * self.part.width()];
        for (row, photo) in values.chunks_exact_mut(self.part.width()).zip(photos) {
            if self.part == Part::Title && !Part::Title.is_in(photo) {
                continue;
            }
            self.part.within(extractor, photo)?.convert_to_f32_slice(row);
            if self.part.is_direction() {
                normalise(row);
            }
        }
        Tensor::from_vec(values, (photos.len(), self.part.width()), device)
    }

    /// Subtracts `mean` from each row. A missing title stays at zero, as an average one would be.
    pub(crate) fn centre(&self, rows: &Tensor, mean: &Tensor) -> Result<Tensor> {
        if self.part != Part::Title {
            return rows.broadcast_sub(mean);
        }
        let one_if_present = rows.sqr()?.sum_keepdim(1)?;
        rows - one_if_present.broadcast_mul(&mean.unsqueeze(0)?)?
    }

    pub fn compress(&self, raw: &Tensor) -> Result<Tensor> {
        if self.square_root { (raw + ROOT_FLOOR)?.sqrt() } else { Ok(raw.clone()) }
    }
}

/// Projections, side by side.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct InputMap {
    pub projections: Vec<Projection>,
    #[serde(skip)]
    pub params: Params,
}

impl InputMap {
    pub fn push(&mut self, projection: Projection, mean: Tensor, factor: Tensor) {
        self.params.insert(format!("{}.mean", self.projections.len()), mean);
        self.params.insert(format!("{}.factor", self.projections.len()), factor);
        self.projections.push(projection);
    }

    pub fn width(&self) -> usize {
        self.projections.iter().map(|projection| projection.width).sum()
    }

    pub fn apply(&self, photos: &[&Features]) -> Result<Tensor> {
        let device = self.params.get("0.mean")?.device();
        self.apply_to(|projection| projection.read(photos, device))
    }

    /// The same, given the `raw` values that each projection starts from.
    pub fn apply_to(&self, raw: impl Fn(&Projection) -> Result<Tensor>) -> Result<Tensor> {
        let project = |(at, projection): (usize, &Projection)| {
            let mean = self.params.get(&format!("{at}.mean"))?;
            let centred = projection.centre(&projection.compress(&raw(projection)?)?, mean)?;
            let factor = self.params.get(&format!("{at}.factor"))?;
            if factor.rank() == 2 { centred.matmul(factor) } else { centred.broadcast_mul(factor) }
        };
        Tensor::cat(&self.projections.iter().enumerate().map(project).collect::<Result<Vec<_>>>()?, 1)
    }
}
