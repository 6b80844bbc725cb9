//! The first convolution. With three input channels, Winograd's transforms would cost more than they save.

use pulp::{Arch, Simd, WithSimd};

use super::maps::Source;
use super::transforms::{SPAN, TILE};
use crate::cpu::Aligned;
use crate::cpu::arithmetic::Floats;
use crate::cpu::product::{PANEL, Rows, multiply};
use crate::photo::{Frame, SIDE};
use crate::vgg16::layers::normalise;

const PADDED_ROW: usize = (SIDE + 2) * 3;
/// One row of the kernel: three pixels of three channels, which lie side by side in a frame.
const ROW_TAPS: usize = 9;

pub struct Stem {
    arch: Arch,
    /// One panel for each row of the kernel.
    panels: Aligned,
    biases: Vec<f32>,
}

impl Stem {
    pub fn new(arch: Arch, [weights, biases]: &[Vec<f32>; 2]) -> Self {
        let mut panels = Aligned::zeros(3 * ROW_TAPS * PANEL);
        for (at, &weight) in weights.iter().enumerate() {
            let (output, channel, tap) = (at / 27, at / 9 % 3, at % 9);
            panels[(tap * 3 + channel) * PANEL + output] = weight;
        }
        Self { arch, panels, biases: biases.to_vec() }
    }

    pub fn forward(&self, frame: &Frame) -> StemRows<'_> {
        let mut padded = vec![0.0; (SIDE + 2) * PADDED_ROW];
        let rows = padded.as_chunks_mut::<PADDED_ROW>().0.iter_mut().skip(1);
        for (row, pixels) in rows.zip(frame.pixels().as_chunks::<SIDE>().0) {
            row[3..].as_chunks_mut().0.iter_mut().zip(pixels).for_each(|(slot, &pixel)| *slot = normalise(pixel));
        }
        StemRows { stem: self, padded }
    }
}

/// The stem's output for one frame. It would fill 13 MB, so rows are made as the next layer reads them.
pub struct StemRows<'a> {
    stem: &'a Stem,
    padded: Vec<f32>,
}

impl Source for StemRows<'_> {
    fn photos_and_side(&self) -> [usize; 2] {
        [1, SIDE]
    }

    fn rows<'a>(&'a self, _: usize, top: usize, follows: bool, scratch: &'a mut Aligned) -> [&'a [f32]; SPAN] {
        const ROW: usize = SIDE * PANEL;
        let ring = scratch.at_least(SPAN * ROW);
        let row_at = |y: usize| (top + y).checked_sub(1).filter(|&row| row < SIDE);
        for row in (if follows { SPAN - TILE } else { 0 }..SPAN).filter_map(row_at) {
            let padded = &self.padded[row * PADDED_ROW..];
            let out = &mut ring[row % SPAN * ROW..][..ROW];
            self.stem.arch.dispatch(OutputRow { stem: self.stem, padded, out });
        }
        std::array::from_fn(|y| row_at(y).map_or(&[][..], |row| &ring[row % SPAN * ROW..][..ROW]))
    }
}

struct OutputRow<'a> {
    stem: &'a Stem,
    padded: &'a [f32],
    out: &'a mut [f32],
}

impl WithSimd for OutputRow<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        const CACHED_PIXELS: usize = 48;
        for (part, out) in self.out.chunks_mut(CACHED_PIXELS * PANEL).enumerate() {
            for pixel in out.as_chunks_mut::<PANEL>().0 {
                pixel.copy_from_slice(&self.stem.biases[..PANEL]);
            }
            for (row, panel) in self.stem.panels.as_chunks::<{ ROW_TAPS * PANEL }>().0.iter().enumerate() {
                let values = &self.padded[row * PADDED_ROW + part * CACHED_PIXELS * 3..];
                multiply::<_, true>(
                    Floats(simd),
                    Rows { values, count: out.len() / PANEL, stride: 3 },
                    panel,
                    out,
                    &[],
                );
            }
            for value in S::as_mut_simd_f32s(out).0 {
                *value = simd.max_f32s(*value, simd.splat_f32s(0.0));
            }
        }
    }
}
