//! Turns words such as "for a winter wedding" into a shift of a query's style vector.
//!
//! One section of the style vector is the photo's SigLIP 2 vector in its principal components. Adding the text's vector
//! to the query's section makes the dot product favour the items that the text describes, so the index ranks by it too.

use candle_core::Tensor;
use serde::{Deserialize, Serialize};

use crate::vectors::normalised;
use crate::{Model, Result};

/// The log-odds that an item gains for suiting the text one standard deviation better than its category does.
const STRENGTH: f32 = 2.0;

#[derive(Clone, Serialize, Deserialize)]
pub struct Steering {
    /// The tower that makes the section.
    pub tower: usize,
    /// What every text about clothes has in common.
    pub neutral: Vec<f32>,
    /// Of each of the section's values within a category, before the tower's weight.
    pub variances: Vec<f32>,
}

impl Steering {
    /// What the text tower is given for a request's words.
    pub fn prompt(text: &str) -> String {
        format!("clothing, {}", text.trim())
    }

    pub(crate) const NEUTRAL_PROMPT: &str = "clothing";
}

impl Model {
    /// What to add to a query's style vector, given the vector of its [`Steering::prompt`].
    pub(crate) fn shift_towards(&self, text: Vec<f32>) -> Result<Vec<f32>> {
        let mut shift = vec![0.0; self.shape().style];
        let Some(Steering { tower, neutral, variances }) = &self.steering else { return Ok(shift) };
        let start: usize = self.towers[..*tower].iter().map(|tower| tower.generators.width).sum();
        let tower = &self.towers[*tower];
        let factor = tower.input.params.get("0.factor")?;
        let direction = normalised(text).into_iter().zip(neutral).map(|(value, neutral)| value - neutral);
        let projected = Tensor::from_iter(direction, factor.device())?.unsqueeze(0)?.matmul(factor)?.squeeze(0)?;
        // The items' components are scaled, and this undoes that in the dot product.
        let direction: Vec<f32> = (projected / factor.sqr()?.sum(0)?)?.to_vec1()?;
        let variance: f32 = direction.iter().zip(variances).map(|(value, variance)| value * value * variance).sum();
        let scale = STRENGTH / (self.slope() * (tower.weight * variance).sqrt().max(1e-9));
        shift[start..].iter_mut().zip(direction).for_each(|(shift, value)| *shift = scale * value);
        Ok(shift)
    }
}
