//! A linear layer, whose weights are rounded and packed once. Each row of inputs is rounded with a scale of its own.

use std::cell::RefCell;

use pulp::Simd;

use super::elementwise::gelu;
use crate::cpu::Aligned;
use crate::cpu::arithmetic::{Arithmetic, Job, Processor};
#[cfg(target_arch = "x86_64")]
use crate::cpu::bytes::{self, Bytes};
use crate::cpu::product::{PANEL, ROWS, Rows, multiply, pack};
use crate::cpu::rounding::{round_inputs, round_weights};

/// Their sums stay in the first-level cache.
const ROWS_AT_ONCE: usize = 6 * ROWS;

#[derive(Clone, Copy, Debug)]
pub enum Precision {
    /// 16-bit integers on x86, and floats elsewhere.
    Words(Processor),
    #[cfg(target_arch = "x86_64")]
    Bytes(Bytes),
}

impl Precision {
    pub fn fastest() -> Self {
        match Processor::available()[0] {
            #[cfg(target_arch = "x86_64")]
            Processor::Vnni(vnni) => Self::Bytes(Bytes(vnni)),
            other => Self::Words(other),
        }
    }

    fn inputs_in_word(self) -> usize {
        match self {
            Self::Words(processor) => 1 + usize::from(processor.has_pairs()),
            #[cfg(target_arch = "x86_64")]
            Self::Bytes(_) => 4,
        }
    }
}

/// What becomes of a layer's results.
#[derive(Clone, Copy)]
pub enum Output {
    Store,
    Add,
    Gelu,
}

pub struct Linear {
    precision: Precision,
    inputs: usize,
    panels: Vec<Panel>,
}

/// An output is (sum − offset) × the row's unit × its own unit + bias.
struct Panel {
    words: Aligned,
    offsets: [f32; PANEL],
    units: [f32; PANEL],
    biases: [f32; PANEL],
}

impl Panel {
    fn new(precision: Precision, weights: &[f32], biases: [f32; PANEL]) -> Self {
        let inputs = weights.len() / PANEL;
        let words = Aligned::zeros(weights.len() / precision.inputs_in_word());
        let mut panel = Self { words, offsets: [0.0; PANEL], units: [1.0; PANEL], biases };
        match precision {
            Precision::Words(processor) if processor.has_pairs() => {
                let mut packed = vec![0.0; weights.len()];
                pack(weights, inputs, &mut packed);
                panel.units = round_weights(&packed, &mut panel.words);
            }
            Precision::Words(_) => pack(weights, inputs, &mut panel.words),
            #[cfg(target_arch = "x86_64")]
            Precision::Bytes(arithmetic) => {
                let mut rotated = vec![0.0; inputs];
                let mut words = vec![0.0_f32; panel.words.len()];
                let rounded_rows = bytemuck::cast_slice_mut::<_, u8>(&mut words).chunks_mut(inputs);
                for (output, (row, rounded)) in weights.chunks(inputs).zip(rounded_rows).enumerate() {
                    panel.units[output] = arithmetic.round(row, &mut rotated, rounded);
                    // Weights are signed, and inputs keep their offset.
                    rounded.iter_mut().for_each(|weight| *weight = weight.wrapping_sub(bytes::OFFSET));
                    let sum: i32 = rounded.iter().map(|weight| i32::from(weight.cast_signed())).sum();
                    panel.offsets[output] = (sum * i32::from(bytes::OFFSET)) as f32;
                }
                pack(&words, words.len() / PANEL, &mut panel.words);
            }
        }
        panel
    }
}

thread_local! {
    static SCRATCH: RefCell<[Aligned; 2]> = RefCell::default();
}

impl Linear {
    /// `weights` has a row for each output.
    pub fn new(precision: Precision, weights: &[f32], biases: &[f32]) -> Self {
        let inputs = weights.len() / biases.len();
        let panels = weights.chunks(PANEL * inputs).zip(biases.as_chunks().0);
        let panels = panels.map(|(weights, &biases)| Panel::new(precision, weights, biases)).collect();
        Self { precision, inputs, panels }
    }

    pub fn forward(&self, rows: &[f32], out: &mut [f32], output: Output) {
        SCRATCH.with_borrow_mut(|[words, floats]| {
            let stride = self.inputs / self.precision.inputs_in_word();
            let count = rows.len() / self.inputs;
            let words = words.at_least(count * stride);
            let mut units = vec![1.0; count];
            match self.precision {
                Precision::Words(processor) => {
                    processor.run(Rounding { rows, words, units: &mut units });
                    let rows = Rows { values: words, count, stride };
                    processor.run(Product { panels: &self.panels, rows, units: &units, out, output, scratch: floats });
                }
                #[cfg(target_arch = "x86_64")]
                Precision::Bytes(arithmetic) => {
                    let rotated = floats.at_least(self.inputs);
                    for ((row, words), unit) in rows.chunks(self.inputs).zip(words.chunks_mut(stride)).zip(&mut units) {
                        *unit = arithmetic.round(row, rotated, bytemuck::cast_slice_mut(words));
                    }
                    let rows = Rows { values: words, count, stride };
                    arithmetic.run(Product { panels: &self.panels, rows, units: &units, out, output, scratch: floats });
                }
            }
        });
    }
}

struct Rounding<'a> {
    rows: &'a [f32],
    words: &'a mut [f32],
    units: &'a mut [f32],
}

impl Job for Rounding<'_> {
    #[inline(always)]
    fn run<A: Arithmetic>(self, arithmetic: A) {
        if !A::PAIRS {
            return self.words.copy_from_slice(self.rows);
        }
        let rows = A::Simd::as_simd_f32s(self.rows).0;
        let width = rows.len() / self.units.len();
        let words = A::Simd::as_mut_simd_f32s(self.words).0.chunks_mut(width / 2);
        for ((row, words), unit) in rows.chunks(width).zip(words).zip(self.units) {
            *unit = round_inputs(arithmetic.simd(), row, width, words, 0);
        }
    }
}

struct Product<'a> {
    panels: &'a [Panel],
    rows: Rows<'a>,
    units: &'a [f32],
    out: &'a mut [f32],
    output: Output,
    scratch: &'a mut Aligned,
}

impl Job for Product<'_> {
    #[inline(always)]
    fn run<A: Arithmetic>(self, arithmetic: A) {
        let Self { panels, rows, units, out, output, scratch } = self;
        let simd = arithmetic.simd();
        let sums = scratch.at_least(ROWS_AT_ONCE * PANEL);
        for (at, panel) in panels.iter().enumerate() {
            let offsets = A::Simd::as_simd_f32s(&panel.offsets).0;
            let own_units = A::Simd::as_simd_f32s(&panel.units).0;
            let biases = A::Simd::as_simd_f32s(&panel.biases).0;
            // Each batch of rows prefetches its share of the next panel.
            let next_panel = panels.get(at + 1).map_or(&[][..], |next| &next.words);
            let mut upcoming = next_panel.chunks(panel.words.len().div_ceil(rows.count.div_ceil(ROWS_AT_ONCE)));
            for first in (0..rows.count).step_by(ROWS_AT_ONCE) {
                let count = ROWS_AT_ONCE.min(rows.count - first);
                let batch = Rows { values: &rows.values[first * rows.stride..], count, ..rows };
                multiply::<_, false>(arithmetic, batch, &panel.words, sums, upcoming.next().unwrap_or_default());
                for (row, sums) in (first..first + count).zip(sums.as_chunks::<PANEL>().0) {
                    let sums = A::Simd::as_simd_f32s(sums).0;
                    let out = A::Simd::as_mut_simd_f32s(&mut out[(row * panels.len() + at) * PANEL..][..PANEL]).0;
                    for lane in 0..out.len() {
                        let sum = simd.sub_f32s(arithmetic.to_floats(sums[lane]), offsets[lane]);
                        let unit = simd.mul_f32s(simd.splat_f32s(units[row]), own_units[lane]);
                        let value = simd.mul_add_e_f32s(sum, unit, biases[lane]);
                        out[lane] = match output {
                            Output::Store => value,
                            Output::Add => simd.add_f32s(out[lane], value),
                            Output::Gelu => gelu(simd, value),
                        };
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::vgg16::cosine;

    #[test]
    fn every_precision_keeps_the_small_channels_beside_a_huge_one() {
        const INPUTS: usize = 768;
        let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
        let mut draw = |count: usize| Vec::from_iter((0..count).map(|_| random.random::<f32>() - 0.5));
        let mut weights = draw(2 * PANEL * INPUTS);
        let biases = draw(2 * PANEL);
        let mut rows = draw((ROWS_AT_ONCE + 5) * INPUTS);
        rows.iter_mut().step_by(INPUTS).for_each(|input| *input = 40.0);
        weights.iter_mut().step_by(INPUTS).for_each(|weight| *weight = 0.0);
        let mut expected = Vec::new();
        for row in rows.chunks(INPUTS) {
            for (weights, bias) in weights.chunks(INPUTS).zip(&biases) {
                expected.push(bias + row.iter().zip(weights).map(|(x, w)| x * w).sum::<f32>());
            }
        }
        for precision in Processor::available().into_iter().map(Precision::Words).chain([Precision::fastest()]) {
            let mut found = vec![0.0; expected.len()];
            Linear::new(precision, &weights, &biases).forward(&rows, &mut found, Output::Store);
            let worst = found.iter().zip(&expected).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max);
            assert!(cosine(&found, &expected) > 0.999 && worst < 0.4, "{precision:?}: {worst}");
        }
    }
}
