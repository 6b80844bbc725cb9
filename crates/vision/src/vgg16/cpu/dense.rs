//! fc6 and fc7. Their time goes into reading weights, so those are kept as bytes, and only
//! those of inputs that are not zero are read.

use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;

use crate::cpu::Aligned;
use crate::cpu::arithmetic::Floats;
use crate::cpu::product::{PANEL, Rows, multiply, pack, prefetch};
use crate::cpu::rounding::round_row;
use crate::vgg16::Weights;
use crate::vgg16::layers::Layer;

/// Inputs whose weights are widened at once: they stay in the first-level cache.
const WIDENED_INPUTS: usize = 64;
/// How many inputs ahead the weights are prefetched.
const PREFETCH_DISTANCE: usize = 24;

pub struct Dense {
    arch: Arch,
    inputs: usize,
    panels: Vec<Panel>,
}

struct Panel {
    weights: Vec<[i8; PANEL]>,
    /// For each output, the factor that turns its integer weights back into floats.
    units: Vec<f32>,
    biases: Vec<f32>,
}

impl Dense {
    pub fn new(arch: Arch, layer: &Layer, file: &Weights) -> Self {
        let inputs = layer.fan_in();
        let panel = |first: usize| {
            let [exact, biases] = file.values_of(layer, first..first + PANEL);
            let mut rounded = vec![0; exact.len()];
            let rows = exact.chunks(inputs).zip(rounded.chunks_mut(inputs));
            let units = rows
                .map(|(row, rounded)| {
                    arch.dispatch(
                        #[inline(always)]
                        || round_row(row, rounded),
                    )
                })
                .collect();
            let mut weights = bytemuck::zeroed_vec::<[i8; PANEL]>(inputs);
            pack(&rounded, inputs, weights.as_flattened_mut());
            Panel { weights, units, biases }
        };
        Self { arch, inputs, panels: (0..layer.outputs).into_par_iter().step_by(PANEL).map(panel).collect() }
    }

    /// One row of outputs for each row of inputs.
    pub fn forward(&self, values: &[f32]) -> Vec<f32> {
        let rows = || values.chunks_exact(self.inputs);
        let count = values.len() / self.inputs;
        let nonzero = &Vec::from_iter((0..self.inputs).filter(|&input| rows().any(|row| row[input] != 0.0)));
        let by_part =
            nonzero.chunks(WIDENED_INPUTS).flat_map(|part| rows().flat_map(|row| part.iter().map(|&at| row[at])));
        let values = &Vec::from_iter(by_part);
        let sums = |panel: &Panel| self.arch.dispatch(PanelProduct { values, count, nonzero, weights: &panel.weights });
        let sums = Vec::<Vec<f32>>::from_par_iter(self.panels.par_iter().map(sums));
        let row = |at: usize| {
            let panels = self.panels.iter().zip(&sums);
            let outputs =
                panels.flat_map(move |(panel, sums)| sums[at * PANEL..].iter().zip(&panel.units).zip(&panel.biases));
            outputs.map(|((sum, unit), bias)| (sum * unit + bias).max(0.0))
        };
        (0..count).flat_map(row).collect()
    }
}

struct PanelProduct<'a> {
    /// For each chunk of [`WIDENED_INPUTS`] of the `nonzero` inputs, `count` rows.
    values: &'a [f32],
    count: usize,
    /// The positions of the inputs that are not zero in every row.
    nonzero: &'a [usize],
    weights: &'a [[i8; PANEL]],
}

impl WithSimd for PanelProduct<'_> {
    type Output = Vec<f32>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Vec<f32> {
        let Self { values, count, nonzero, weights } = self;
        let mut sums = vec![0.0; count * PANEL];
        let mut wide = Aligned::zeros(WIDENED_INPUTS * PANEL);
        let mut ahead = nonzero.iter().skip(PREFETCH_DISTANCE);
        for (part, values) in nonzero.chunks(WIDENED_INPUTS).zip(values.chunks(WIDENED_INPUTS * count)) {
            for (wide, &input) in wide.as_chunks_mut::<PANEL>().0.iter_mut().zip(part) {
                if let Some(&later) = ahead.next() {
                    prefetch(&weights[later][0]);
                }
                for (wide, &weight) in wide.iter_mut().zip(&weights[input]) {
                    *wide = weight.into();
                }
            }
            let rows = Rows { values, count, stride: part.len() };
            multiply::<_, true>(Floats(simd), rows, &wide[..part.len() * PANEL], &mut sums, &[]);
        }
        sums
    }
}
