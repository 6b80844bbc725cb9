//! A 3×3 convolution by Winograd's F(4×4, 3×3), fused with its bias, ReLU and any pooling.
//!
//! After Lavin and Gray, a 4×4 tile of outputs is Aᵀ[(G g Gᵀ) ⊙ (Bᵀ d B)]A for the kernel g and the
//! 6×6 inputs d: 36 multiplications in place of 144. Summed over channels, each of the 36 positions
//! is one matrix product.

#![expect(clippy::needless_range_loop, reason = "constant bounds are what lets the loops unroll into registers")]

use std::cell::RefCell;

use pulp::Simd;
use rayon::prelude::*;

use super::arithmetic::{Arithmetic, Job, Processor};
use super::maps::{Aligned, Maps, Source};
use super::product::{PANEL, ROWS, Rows, multiply};
use super::rounding::{round_inputs, round_weights};
use super::transforms::{self, SPAN, TILE};
use crate::vision::layers::Layer;

const POSITIONS: usize = SPAN * SPAN;
/// Added to the distance between positions, or all 36 would compete for one cache set.
const SKEW: usize = 16;
static PADDING: [f32; 512] = [0.0; 512];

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
    /// For each of the panels, what a unit of each output is worth.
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
                return panels.copy_from_slice(&exact);
            }
            let positions = exact.chunks(inputs * PANEL).zip(panels.chunks_mut(depth * PANEL));
            for ((exact, panel), units) in positions.zip(units.as_chunks_mut().0) {
                *units = round_weights(exact, panel);
            }
        });
        Self { processor, inputs, depth, pools, panels, units, biases: biases.to_vec() }
    }

    pub fn forward(&self, source: &impl Source) -> Maps {
        let ([photos, side], shrink) = (source.photos_and_side(), if self.pools { 2 } else { 1 });
        let mut output = Maps::stale(photos, side / shrink, self.biases.len());
        let (photo_len, row_len) = (output.photo_len(), output.side * output.channels);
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
        for output in 0..PANEL {
            (0..9).for_each(|tap| taps[tap][output] = weights[(output * inputs + input) * 9 + tap]);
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

/// One row of tiles of one photo.
struct Band<'a> {
    photo: usize,
    top: usize,
    out: &'a mut [f32],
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
        let Self { layer, source, bands, tiles_at_once, scratch: [made, exact, transformed, products] } = self;
        let (simd, lanes, [_, side]) = (arithmetic.simd(), A::Simd::F32_LANES, source.photos_and_side());
        let (across, exact) = (side.div_ceil(TILE), exact.at_least(POSITIONS * layer.inputs));
        let (tiles, panel_len) = (bands.len() * across, layer.depth * PANEL);
        let (mut tile_units, mut rows) = (vec![1.0; tiles_at_once], [&[][..]; SPAN]);
        for first in (0..tiles).step_by(tiles_at_once) {
            let count = tiles_at_once.min(tiles - first);
            let (input_gap, product_gap) = (count * layer.depth + SKEW, count * PANEL + SKEW);
            let transformed = transformed.at_least(POSITIONS * input_gap);
            let products = products.at_least(POSITIONS * product_gap);
            for tile in 0..count {
                let (band, left) = (&bands[(first + tile) / across], (first + tile) % across * TILE);
                if left == 0 {
                    rows = source.rows(band.photo, band.top, first + tile > 0, made);
                }
                let (pixels, words) = (pixels(&rows, left, layer.inputs), &mut transformed[tile * layer.depth..]);
                if A::PAIRS {
                    read_tile(simd, &pixels, exact, layer.inputs);
                    let (exact, words) = (A::Simd::as_simd_f32s(exact).0, A::Simd::as_mut_simd_f32s(words).0);
                    tile_units[tile] = round_inputs(simd, exact, layer.inputs / lanes, words, input_gap / lanes);
                } else {
                    read_tile(simd, &pixels, words, input_gap);
                }
            }
            for group in 0..layer.biases.len() / PANEL {
                for position in 0..POSITIONS {
                    let rows = Rows { values: &transformed[position * input_gap..], count, stride: layer.depth };
                    let (panel, later) = layer.panels[(group * POSITIONS + position) * panel_len..].split_at(panel_len);
                    let upcoming = later.get(..panel_len).unwrap_or_default();
                    multiply::<A, false>(arithmetic, rows, panel, &mut products[position * product_gap..], upcoming);
                }
                for tile in 0..count {
                    let (band, left) = (&mut bands[(first + tile) / across], (first + tile) % across * TILE);
                    let sums = Sums { values: &products[tile * PANEL..], gap: product_gap, unit: tile_units[tile] };
                    band.write_tile(arithmetic, layer, [side, left, group * PANEL], sums);
                }
            }
        }
    }
}

/// The channels of each of the 6×6 pixels under the tile at `left`.
#[inline(always)]
fn pixels<'a>(rows: &[&'a [f32]; SPAN], left: usize, channels: usize) -> [&'a [f32]; POSITIONS] {
    let mut pixels = [&PADDING[..channels]; POSITIONS];
    for y in 0..SPAN {
        for x in usize::from(left == 0)..SPAN {
            if let Some(pixel) = rows[y].get((left + x - 1) * channels..(left + x) * channels) {
                pixels[y * SPAN + x] = pixel;
            }
        }
    }
    pixels
}

/// A tile's 36 products for one panel, which lie `gap` apart.
struct Sums<'a> {
    values: &'a [f32],
    gap: usize,
    unit: f32,
}

impl Band<'_> {
    /// Finishes a panel's worth of channels of one tile.
    #[inline(always)]
    fn write_tile<A: Arithmetic>(&mut self, arithmetic: A, layer: &Winograd, place: [usize; 3], sums: Sums) {
        let ([side, left, channel], simd, lanes) = (place, arithmetic.simd(), A::Simd::F32_LANES);
        let (products, out) = (A::Simd::as_simd_f32s(sums.values).0, A::Simd::as_mut_simd_f32s(self.out).0);
        let units = A::Simd::as_simd_f32s(&layer.units[channel * POSITIONS..][..POSITIONS * PANEL]).0;
        let (biases, unit) = (A::Simd::as_simd_f32s(&layer.biases).0, simd.splat_f32s(sums.unit));
        let (gap, first, zero) = (sums.gap / lanes, channel / lanes, simd.splat_f32s(0.0));
        let (height, width) = (TILE.min(side - self.top), TILE.min(side - left));
        assert!((POSITIONS - 1) * gap + PANEL / lanes <= products.len());
        for vector in 0..PANEL / lanes {
            let mut columns = [[zero; TILE]; SPAN];
            for x in 0..SPAN {
                let mut column = [zero; SPAN];
                for y in 0..SPAN {
                    // SAFETY: the assertion above.
                    column[y] = arithmetic.to_floats(unsafe { *products.get_unchecked((y * SPAN + x) * gap + vector) });
                    if A::PAIRS {
                        column[y] = simd.mul_f32s(column[y], units[(y * SPAN + x) * (PANEL / lanes) + vector]);
                    }
                }
                columns[x] = transforms::of_products(simd, column);
            }
            let mut tile = [[zero; TILE]; TILE];
            for y in 0..TILE {
                tile[y] = transforms::of_products(simd, transforms::row(&columns, y));
            }
            let shrink = if layer.pools { 2 } else { 1 };
            if layer.pools {
                for (y, x) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
                    let upper = simd.max_f32s(tile[2 * y][2 * x], tile[2 * y][2 * x + 1]);
                    tile[y][x] =
                        simd.max_f32s(upper, simd.max_f32s(tile[2 * y + 1][2 * x], tile[2 * y + 1][2 * x + 1]));
                }
            }
            let (bias, pooled_side, pooled_left) = (biases[first + vector], side / shrink, left / shrink);
            for y in 0..TILE {
                for x in 0..TILE {
                    if y * shrink < height && x * shrink < width {
                        let at = (y * pooled_side + pooled_left + x) * biases.len() + first + vector;
                        out[at] = simd.max_f32s(simd.mul_add_e_f32s(tile[y][x], unit, bias), zero);
                    }
                }
            }
        }
    }
}

/// Writes Bᵀ d B for every channel of a tile, with the positions `gap` apart.
#[inline(always)]
fn read_tile<S: Simd>(simd: S, pixels: &[&[f32]; POSITIONS], transformed: &mut [f32], gap: usize) {
    let (transformed, gap, zero) = (S::as_mut_simd_f32s(transformed).0, gap / S::F32_LANES, simd.splat_f32s(0.0));
    let vectors = pixels[0].len() / S::F32_LANES;
    assert!(pixels.iter().all(|pixel| pixel.len() == pixels[0].len()));
    assert!((POSITIONS - 1) * gap + vectors <= transformed.len());
    for vector in 0..vectors {
        let mut columns = [[zero; SPAN]; SPAN];
        for x in 0..SPAN {
            let mut column = [zero; SPAN];
            for y in 0..SPAN {
                // SAFETY: the first assertion.
                column[y] = unsafe { *S::as_simd_f32s(pixels[y * SPAN + x]).0.get_unchecked(vector) };
            }
            columns[x] = transforms::of_inputs(simd, column);
        }
        for y in 0..SPAN {
            let row = transforms::of_inputs(simd, transforms::row(&columns, y));
            for x in 0..SPAN {
                // SAFETY: the second assertion.
                unsafe { *transformed.get_unchecked_mut((y * SPAN + x) * gap + vector) = row[x] };
            }
        }
    }
}
