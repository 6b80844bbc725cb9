//! fc6 and fc7. Their time goes into reading weights, so those are kept as 16-bit integers, and only
//! those of inputs that are not zero are read.

use std::borrow::Cow;

use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;

use super::arithmetic::Floats;
use super::maps::Aligned;
use super::product::{PANEL, Rows, multiply, pack, prefetch};
use super::rounding::round_row;
use crate::vision::layers::Layer;

/// Inputs whose weights are widened at once: they stay in the first-level cache.
const WIDENED_INPUTS: usize = 64;
/// How many inputs ahead weights are asked for.
const AHEAD: usize = 24;

pub struct Dense {
    arch: Arch,
    inputs: usize,
    panels: Vec<Panel>,
    biases: Vec<f32>,
}

struct Panel {
    weights: Vec<[i16; PANEL]>,
    /// What a unit of each output is worth.
    units: Vec<f32>,
}

impl Dense {
    pub fn new(arch: Arch, layer: &Layer, [weights, biases]: &[Cow<[f32]>; 2]) -> Self {
        let inputs = layer.fan_in();
        let panels = weights.par_chunks(PANEL * inputs).map_init(Vec::new, |rounded, weights| {
            rounded.resize(weights.len(), 0);
            let rows = weights.chunks(inputs).zip(rounded.chunks_mut(inputs));
            let units = rows.map(|(row, rounded)| arch.dispatch(|| round_row(row, rounded))).collect();
            let mut weights = bytemuck::zeroed_vec::<[i16; PANEL]>(inputs);
            pack(rounded, inputs, weights.as_flattened_mut());
            Panel { weights, units }
        });
        Self { arch, inputs, panels: panels.collect(), biases: biases.to_vec() }
    }

    /// One row of outputs for each row of inputs.
    pub fn forward(&self, values: &[f32]) -> Vec<f32> {
        let (rows, count) = (|| values.chunks_exact(self.inputs), values.len() / self.inputs);
        let live = &Vec::from_iter((0..self.inputs).filter(|&input| rows().any(|row| row[input] != 0.0)));
        let by_part =
            live.chunks(WIDENED_INPUTS).flat_map(|part| rows().flat_map(|row| part.iter().map(|&at| row[at])));
        let values = &Vec::from_iter(by_part);
        let sums = |panel: &Panel| self.arch.dispatch(PanelProduct { values, count, live, weights: &panel.weights });
        let sums = Vec::<Vec<f32>>::from_par_iter(self.panels.par_iter().map(sums));
        let row = |at: usize| {
            let panels = self.panels.iter().zip(&sums);
            let outputs = panels.flat_map(move |(panel, sums)| sums[at * PANEL..].iter().zip(&panel.units));
            outputs.zip(&self.biases).map(|((sum, unit), bias)| (sum * unit + bias).max(0.0))
        };
        (0..count).flat_map(row).collect()
    }
}

struct PanelProduct<'a> {
    /// For each part of the `live` inputs, `count` rows.
    values: &'a [f32],
    count: usize,
    live: &'a [usize],
    weights: &'a [[i16; PANEL]],
}

impl WithSimd for PanelProduct<'_> {
    type Output = Vec<f32>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Vec<f32> {
        let Self { values, count, live, weights } = self;
        let (mut sums, mut wide) = (vec![0.0; count * PANEL], Aligned::zeros(WIDENED_INPUTS * PANEL));
        let mut ahead = live.iter().skip(AHEAD);
        for (part, values) in live.chunks(WIDENED_INPUTS).zip(values.chunks(WIDENED_INPUTS * count)) {
            for (wide, &input) in wide.as_chunks_mut::<PANEL>().0.iter_mut().zip(part) {
                if let Some(&later) = ahead.next() {
                    prefetch(&weights[later][0]);
                    prefetch(&weights[later][PANEL / 2]);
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
