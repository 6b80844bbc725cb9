//! The twelve transformer layers, which have the same shape in both towers.

use std::cell::RefCell;
use std::ops::Range;

use pulp::Arch;
use rayon::prelude::*;

use super::attention::attend;
use super::elementwise::LayerNorm;
use super::linear::{Linear, Output, Precision};
use crate::Result;
use crate::cpu::Aligned;
use crate::cpu::product::Rows;
use crate::siglip2::weights::Weights;
use crate::siglip2::{LAYERS, WIDTH};

const HIDDEN_WIDTH: usize = 4 * WIDTH;
/// In 8 bits, these would cause more error than all the later ones together.
const PRECISE_LAYERS: usize = 2;

/// Makes layers from the file's tensors, by name.
#[derive(Clone, Copy)]
pub struct Loader<'a> {
    pub weights: &'a Weights,
    pub precision: Precision,
}

impl Loader<'_> {
    /// Layers that read the same inputs, as one whose outputs are theirs side by side.
    pub fn linear(self, names: &[impl AsRef<str>], inputs: usize, outputs: usize) -> Result<Linear> {
        let mut weights = Vec::new();
        let mut biases = Vec::new();
        for name in names.iter().map(AsRef::as_ref) {
            weights.extend(self.weights.values(&format!("{name}.weight"), inputs * outputs)?);
            biases.extend(self.weights.values(&format!("{name}.bias"), outputs)?);
        }
        Ok(Linear::new(self.precision, &weights, &biases))
    }

    pub fn norm(self, name: &str) -> Result<Norm> {
        let scales = self.weights.values(&format!("{name}.weight"), WIDTH)?;
        Ok(Norm { scales, shifts: self.weights.values(&format!("{name}.bias"), WIDTH)? })
    }

    pub fn mlp(self, name: &str) -> Result<Mlp> {
        let widen = self.linear(&[format!("{name}.fc1")], WIDTH, HIDDEN_WIDTH)?;
        Ok(Mlp { widen, narrow: self.linear(&[format!("{name}.fc2")], HIDDEN_WIDTH, WIDTH)? })
    }
}

pub struct Norm {
    scales: Vec<f32>,
    shifts: Vec<f32>,
}

impl Norm {
    pub fn forward(&self, rows: &[f32], out: &mut [f32]) {
        Arch::new().dispatch(LayerNorm { rows, scales: &self.scales, shifts: &self.shifts, out });
    }
}

pub struct Mlp {
    widen: Linear,
    narrow: Linear,
}

impl Mlp {
    /// Adds its output for the `rows` to `sums`.
    pub fn add(&self, rows: &[f32], sums: &mut [f32], scratch: &mut Aligned) {
        let hidden = scratch.at_least(rows.len() / WIDTH * HIDDEN_WIDTH);
        self.widen.forward(rows, hidden, Output::Gelu);
        self.narrow.forward(hidden, sums, Output::Add);
    }
}

struct Layer {
    attention_norm: Norm,
    /// Gives the queries, keys and values.
    attention_inputs: Linear,
    attention_output: Linear,
    mlp_norm: Norm,
    mlp: Mlp,
}

pub struct Encoder(Vec<Layer>);

thread_local! {
    static SCRATCH: RefCell<[Aligned; 2]> = RefCell::default();
}

impl Encoder {
    /// Only the first layers get the `loader`'s precision.
    pub fn new(loader: Loader, name: &str) -> Result<Self> {
        let layer = |number: usize| {
            let loader =
                if number < PRECISE_LAYERS { loader } else { Loader { precision: Precision::fastest(), ..loader } };
            let part = |part: &str| format!("{name}.layers.{number}.{part}");
            let projections = ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"].map(part);
            Ok(Layer {
                attention_norm: loader.norm(&part("layer_norm1"))?,
                attention_inputs: loader.linear(&projections, WIDTH, WIDTH)?,
                attention_output: loader.linear(&[part("self_attn.out_proj")], WIDTH, WIDTH)?,
                mlp_norm: loader.norm(&part("layer_norm2"))?,
                mlp: loader.mlp(&part("mlp"))?,
            })
        };
        (0..LAYERS).into_par_iter().map(layer).collect::<Result<_>>().map(Self)
    }

    /// Runs some `layers` on `tokens`, which are whole sequences of `sequence_len`.
    pub fn forward(&self, layers: Range<usize>, tokens: &mut [f32], sequence_len: usize) {
        SCRATCH.with_borrow_mut(|[narrow, wide]| {
            let rows = narrow.at_least(tokens.len());
            for layer in &self.0[layers] {
                layer.attention_norm.forward(tokens, rows);
                let projected = wide.at_least(3 * tokens.len());
                layer.attention_inputs.forward(rows, projected, Output::Store);
                for (sequence, out) in
                    projected.chunks(3 * WIDTH * sequence_len).zip(rows.chunks_mut(WIDTH * sequence_len))
                {
                    let part =
                        |at: usize| Rows { values: &sequence[at * WIDTH..], count: sequence_len, stride: 3 * WIDTH };
                    attend(part(0), part(1), part(2), out);
                }
                layer.attention_output.forward(rows, tokens, Output::Add);
                layer.mlp_norm.forward(tokens, rows);
                layer.mlp.add(rows, tokens, wide);
            }
        });
    }
}
