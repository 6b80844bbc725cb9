//! A 3×3 convolution by Winograd's F(4×4, 3×3), fused with its bias, ReLU and any pooling.
//!
//! After Lavin and Gray, a 4×4 tile of outputs is Aᵀ[(G g Gᵀ) ⊙ (Bᵀ d B)]A for the kernel g and the
//! 6×6 inputs d: 36 multiplications in place of 144. Summed over channels, each of the 36 positions
//! is one matrix product.

use std::cell::RefCell;

use pulp::Simd;
use rayon::prelude::*;

use super::maps::{Maps, Source};
use super::tile::{Band, Outputs, Sums, pixels, read_tile, repeats_its_neighbour};
use super::transforms::{self, POSITIONS, SPAN, TILE};
use crate::cpu::Aligned;
use crate::cpu::arithmetic::{Arithmetic, Job, Processor};
use crate::cpu::product::{PANEL, ROWS, Rows, multiply};
use crate::cpu::rounding::{round_inputs, round_weights};
use crate::vgg16::layers::Layer;

/// Added to the distance between positions, or all 36 would compete for one cache set.
const SKEW: usize = 16;

thread_local! {
    static SCRATCH: RefCell<[Aligned; 4]> = RefCell::default();
}

pub struct Winograd {
    processor: Processor,
    inputs: usize,
    /// The words that a pixel's inputs take.
    depth: usize,
    pools: bool,
    /// G g Gᵀ: for each [`PANEL`] outputs, a panel for each position.
    panels: Aligned,
    /// For each panel and output, the factor that turns its integer weights back into floats.
    units: Aligned,
    biases: Vec<f32>,
}

impl Winograd {
    pub fn new(processor: Processor, layer: &Layer, [weights, biases]: &[Vec<f32>; 2], pools: bool) -> Self {
        let inputs = layer.inputs;
        let depth = if processor.has_pairs() { inputs / 2 } else { inputs };
        let [mut panels, mut units] = [depth, 1].map(|each| Aligned::zeros(POSITIONS * each * layer.outputs));
        let groups = panels.par_chunks_mut(POSITIONS * depth * PANEL).zip(units.par_chunks_mut(POSITIONS * PANEL));
        groups.zip(weights.par_chunks(PANEL * inputs * 9)).for_each(|((panels, units), weights)| {
            let exact = transformed_kernels(weights, inputs);
            if !processor.has_pairs() {
                panels.copy_from_slice(&exact);
                return;
            }
            let positions = exact.chunks(inputs * PANEL).zip(panels.chunks_mut(depth * PANEL));
            for ((exact, panel), units) in positions.zip(units.as_chunks_mut().0) {
                *units = round_weights(exact, panel);
            }
        });
        Self { processor, inputs, depth, pools, panels, units, biases: biases.to_vec() }
    }

    pub fn forward(&self, source: &impl Source) -> Maps {
        let [photos, side] = source.photos_and_side();
        let shrink = if self.pools { 2 } else { 1 };
        let mut output = Maps::uncleared(photos, side / shrink, self.biases.len());
        let photo_len = output.photo_len();
        let row_len = output.side * output.channels;
        let mut bands = Vec::new();
        for (photo, out) in output.values_mut().chunks_mut(photo_len).enumerate() {
            let rows = out.chunks_mut(TILE / shrink * row_len).enumerate();
            bands.extend(rows.map(|(at, out)| Band { photo, top: at * TILE, out }));
        }
        // Wide layers need many tiles to pay for reading their weights; narrow ones few, to stay in cache.
        let tiles_at_once = match self.inputs * self.biases.len() {
            ..=8192 => 4 * ROWS,
            8193..=65536 => 7 * ROWS,
            _ => 14 * ROWS,
        };
        let across = side.div_ceil(TILE);
        let bands_in_task = (tiles_at_once / across).max(3).min(bands.len().div_ceil(rayon::current_num_threads()));
        bands.par_chunks_mut(bands_in_task).for_each(|bands| {
            SCRATCH.with_borrow_mut(|scratch| {
                self.processor.run(Task { layer: self, source, bands, tiles_at_once, scratch });
            });
        });
        output
    }
}

/// A panel for each position, from the kernels of [`PANEL`] outputs.
fn transformed_kernels(weights: &[f32], inputs: usize) -> Vec<f32> {
    let mut panels = vec![0.0; POSITIONS * inputs * PANEL];
    for input in 0..inputs {
        let mut taps = [[0.0; PANEL]; 9];
        for (output, kernels) in weights.chunks_exact(inputs * 9).enumerate() {
            taps.iter_mut().zip(&kernels[input * 9..]).for_each(|(tap, &weight)| tap[output] = weight);
        }
        let columns = [0, 1, 2].map(|x| transforms::of_kernels([&taps[x], &taps[3 + x], &taps[6 + x]]));
        for y in 0..SPAN {
            for (x, outputs) in transforms::of_kernels(columns.each_ref().map(|column| &column[y])).iter().enumerate() {
                panels[((y * SPAN + x) * inputs + input) * PANEL..][..PANEL].copy_from_slice(outputs);
            }
        }
    }
    panels
}

struct Task<'a, 'b, S> {
    layer: &'a Winograd,
    source: &'a S,
    bands: &'a mut [Band<'b>],
    tiles_at_once: usize,
    scratch: &'a mut [Aligned; 4],
}

impl<S: Source> Job for Task<'_, '_, S> {
    #[inline(always)]
    fn run<A: Arithmetic>(self, arithmetic: A) {
        let Self { layer, source, bands, tiles_at_once, scratch: [source_rows, exact, transformed, products] } = self;
        let simd = arithmetic.simd();
        let lanes = A::Simd::F32_LANES;
        let [_, side] = source.photos_and_side();
        let across = side.div_ceil(TILE);
        let exact = exact.at_least(POSITIONS * layer.inputs);
        let input_gap = tiles_at_once * layer.depth + SKEW;
        let product_gap = tiles_at_once * PANEL + SKEW;
        let transformed = transformed.at_least(POSITIONS * input_gap);
        let products = products.at_least(POSITIONS * product_gap);
        let panel_len = layer.depth * PANEL;
        let mut rows = [&[][..]; SPAN];
        let mut tiles = Vec::with_capacity(tiles_at_once);
        let mut repeats = Vec::new();
        let outputs = Outputs { units: &layer.units, biases: &layer.biases, pools: layer.pools };
        let mut places = (0..bands.len() * across).map(|tile| (tile / across, tile % across * TILE));
        while places.len() > 0 {
            while tiles.len() < tiles_at_once
                && let Some((band, left)) = places.next()
            {
                if left == 0 {
                    rows = source.rows(bands[band].photo, bands[band].top, band > 0, source_rows);
                }
                if repeats_its_neighbour(&rows, left, layer.inputs) {
                    repeats.push((band, left));
                    continue;
                }
                let pixels = pixels(&rows, left, layer.inputs);
                let words = &mut transformed[tiles.len() * layer.depth..];
                let unit = if A::PAIRS {
                    read_tile(simd, &pixels, exact, layer.inputs);
                    let exact = A::Simd::as_simd_f32s(exact).0;
                    let words = A::Simd::as_mut_simd_f32s(words).0;
                    round_inputs(simd, exact, layer.inputs / lanes, words, input_gap / lanes)
                } else {
                    read_tile(simd, &pixels, words, input_gap);
                    1.0
                };
                tiles.push((band, left, unit));
            }
            for group in 0..layer.biases.len() / PANEL {
                for position in 0..POSITIONS {
                    let rows =
                        Rows { values: &transformed[position * input_gap..], count: tiles.len(), stride: layer.depth };
                    let (panel, later) = layer.panels[(group * POSITIONS + position) * panel_len..].split_at(panel_len);
                    let upcoming = later.get(..panel_len).unwrap_or_default();
                    multiply::<A, false>(arithmetic, rows, panel, &mut products[position * product_gap..], upcoming);
                }
                for (tile, &(band, left, unit)) in tiles.iter().enumerate() {
                    let sums = Sums { values: &products[tile * PANEL..], gap: product_gap, unit };
                    bands[band].write_tile(arithmetic, &outputs, [side, left, group * PANEL], sums);
                }
            }
            tiles.clear();
        }
        let column_len = layer.biases.len() / if layer.pools { 2 } else { 1 };
        for (band, left) in repeats {
            for row in bands[band].out.chunks_exact_mut(side * column_len) {
                row.copy_within((left - TILE) * column_len..left * column_len, left * column_len);
            }
        }
    }
}
