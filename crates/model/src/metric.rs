//! The second paper's metric network, which scores a pair from its two items' details.

use candle_core::{Result, Tensor};
use serde::{Deserialize, Serialize};

use super::backward::product;
use crate::{Features, InputMap, Params, Part, Projection, TUNED_EXTRACTOR};

/// Values that replace some of VGG-16's tensors, by name.
pub type Filters = std::collections::HashMap<String, Vec<f32>>;

/// How the two items' details become one input.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Merge {
    Hadamard,
    Concatenation,
}

/// The name and width of each layer. Its tensors are `weight`, then batch norm's `mean`, `variance`,
/// `scale` and `shift`. After them come `readout.weight` and `readout.bias`.
pub const METRIC_LAYERS: [(&str, usize); 2] = [("fc1", 256), ("fc2", 64)];

const SCORED_AT_ONCE: usize = 1024;
const VARIANCE_FLOOR: f64 = 1e-5;

#[derive(Clone, Serialize, Deserialize)]
pub struct MetricNet {
    /// Gives an item's detail: its siamese embedding, then its colour histogram.
    pub input: InputMap,
    pub merge: Merge,
    #[serde(skip)]
    pub params: Params,
    /// VGG-16's last three convolutions if they were fine-tuned, named as in its own file.
    #[serde(skip)]
    pub extractor: Params,
}

impl MetricNet {
    /// The extractor whose vector a projection reads.
    pub(crate) fn extractor_of(&self, projection: &Projection) -> &'static str {
        let is_tuned = projection.part == Part::Conv5 && !self.extractor.is_empty();
        if is_tuned { TUNED_EXTRACTOR } else { projection.part.extractor() }
    }

    pub(crate) fn details(&self, photos: &[&Features]) -> Result<Tensor> {
        let device = self.params.get("readout.weight")?.device();
        self.input.apply_to(|projection| projection.read_from(self.extractor_of(projection), photos, device))
    }

    pub fn filters(&self) -> crate::Result<Filters> {
        self.extractor.iter().map(|(name, tensor)| Ok((name.to_owned(), tensor.flatten_all()?.to_vec1()?))).collect()
    }

    /// Eq. 1's wᵀx for each row. `moments` gives the mean and variance that normalise a layer's outputs.
    pub fn logits(
        &self,
        queries: &Tensor,
        others: &Tensor,
        mut moments: impl FnMut(&str, &Tensor) -> Result<(Tensor, Tensor)>,
    ) -> Result<Tensor> {
        let mut x = match self.merge {
            Merge::Hadamard => (queries * others)?,
            Merge::Concatenation => Tensor::cat(&[queries, others], 1)?,
        };
        for (layer, _) in METRIC_LAYERS {
            let tensor = |name| self.params.get(&format!("{layer}.{name}"));
            x = product(&x, tensor("weight")?)?;
            let (mean, variance) = moments(layer, &x)?;
            let scale = (tensor("scale")? / (variance + VARIANCE_FLOOR)?.sqrt()?)?;
            x = x.broadcast_mul(&scale)?.broadcast_add(&(tensor("shift")? - (mean * scale)?)?)?.relu()?;
        }
        x.matmul(self.params.get("readout.weight")?)?.broadcast_add(self.params.get("readout.bias")?)?.squeeze(1)
    }

    /// The moments that training left.
    pub fn stored_moments(&self, layer: &str) -> Result<(Tensor, Tensor)> {
        Ok((self.params.get(&format!("{layer}.mean"))?.clone(), self.params.get(&format!("{layer}.variance"))?.clone()))
    }

    /// The logit of each pair of details.
    pub fn score(&self, pairs: &[(&[f32], &[f32])]) -> Result<Vec<f32>> {
        let device = self.params.get("readout.weight")?.device();
        let mut logits = Vec::with_capacity(pairs.len());
        for pairs in pairs.chunks(SCORED_AT_ONCE) {
            let (queries, others): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
            let rows =
                |details: Vec<&[f32]>| Tensor::from_vec(details.concat(), (pairs.len(), self.input.width()), device);
            logits.extend(
                self.logits(&rows(queries)?, &rows(others)?, |layer, _| self.stored_moments(layer))?
                    .to_vec1::<f32>()?,
            );
        }
        Ok(logits)
    }
}
