//! The category generators: s = (W + G[category]) h, the first paper's Eq. 5 with a shared part.

use candle_core::{Result, Tensor};
use serde::{Deserialize, Serialize};

use super::Params;
use super::backward::product;
use goeswith_events::Category;

/// Its tensors are `shared` (W), `category.N` (G) and, if h is not the input itself, `hidden.weight`,
/// `hidden.bias` and `bias`. With no `shared`, the style is the input, less its category's row of
/// `centres` if there is one.
#[derive(Clone, Serialize, Deserialize)]
pub struct Generators {
    /// Those with a G of their own, in order. Any other uses W alone.
    pub categories: Vec<Category>,
    pub width: usize,
    pub unit_length: bool,
    #[serde(skip)]
    pub params: Params,
}

impl Generators {
    pub fn own_name(slot: usize) -> String {
        format!("category.{slot}")
    }

    /// The matrix that `category` is mapped by.
    pub fn matrix(&self, category: &Category) -> Result<Option<Tensor>> {
        let slot = self.categories.binary_search(category).ok();
        let own = slot.and_then(|slot| self.params.find(&Self::own_name(slot)));
        Ok(match (self.params.find("shared"), own) {
            (Some(shared), Some(own)) if self.params.find("hidden.weight").is_some() => Some((shared + own)?),
            // Linear generators, as published, share nothing.
            (shared, own) => own.or(shared).cloned(),
        })
    }

    /// A style for each row of `inputs`. `dropout` acts on the hidden layer. It is quickest
    /// when equal `categories` are adjacent.
    pub fn forward(
        &self,
        inputs: &Tensor,
        categories: &[&Category],
        dropout: &mut dyn FnMut(Tensor) -> Result<Tensor>,
    ) -> Result<Tensor> {
        let slots = Vec::from_iter(categories.iter().map(|category| self.categories.binary_search(category).ok()));
        let mut styles = Vec::new();
        let mut first = 0;
        for run in slots.chunk_by(PartialEq::eq) {
            let mut h = inputs.narrow(0, first, run.len())?;
            if let Some(centres) = self.params.find("centres")
                && let Some(slot) = run[0]
            {
                h = h.broadcast_sub(&centres.get(slot)?)?;
            }
            if let Some(weight) = self.params.find("hidden.weight") {
                let hidden = product(&h, weight)?.broadcast_add(self.params.get("hidden.bias")?)?;
                h = dropout(hidden.gelu_erf()?)?;
            }
            styles.push(self.matrix(categories[first])?.map_or(Ok(h.clone()), |matrix| product(&h, &matrix))?);
            first += run.len();
        }
        let mut styles = Tensor::cat(&styles, 0)?;
        if let Some(bias) = self.params.find("bias") {
            styles = styles.broadcast_add(bias)?;
        }
        if self.unit_length {
            styles.broadcast_div(&(styles.sqr()?.sum_keepdim(1)? + 1e-12)?.sqrt()?)
        } else {
            Ok(styles)
        }
    }
}
