//! Colour histograms with eight bins for each of red, green and blue.

use std::sync::Arc;

use rayon::prelude::*;

use crate::photo::FRAME_VERSION;
use crate::{Extractor, Frame, Registration, Result, SIDE};

pub const REGISTRATION: Registration =
    Registration { name: "colour", is_on: |_| true, download: |_| None, load: |_, _, _| Ok(Arc::new(Colour)) };

const COLOUR_BINS: usize = 8 * 8 * 8;

/// How far, summed over the channels, a pixel must be from the backdrop to count as garment.
const BACKDROP_DISTANCE: u16 = 24;
/// With fewer pixels than this standing out, the garment has the backdrop's colour.
const MIN_GARMENT_PIXELS: u32 = 100;

/// Its vector is the garment's histogram, then the whole frame's.
struct Colour;

impl Extractor for Colour {
    fn fingerprint(&self) -> String {
        format!("bins:{COLOUR_BINS} {FRAME_VERSION}")
    }

    fn extract(&self, frames: &[Frame]) -> Result<Vec<Vec<f32>>> {
        Ok(frames.par_iter().map(histograms).map(|(garment, whole)| [garment, whole].concat()).collect())
    }
}

/// The garment's histogram and the whole frame's. Each sums to one.
fn histograms(frame: &Frame) -> (Vec<f32>, Vec<f32>) {
    let backdrop = backdrop(frame);
    // A pixel's bin, and whether it stands out, as one number.
    let key = |pixel: &[u8; 3]| {
        let bin = pixel.iter().fold(0, |bin, &channel| bin * 8 + u16::from(channel / 32));
        let distance: u16 = pixel.iter().zip(backdrop).map(|(a, b)| u16::from(a.abs_diff(b))).sum();
        2 * bin + u16::from(distance > BACKDROP_DISTANCE)
    };
    let mut keys = vec![0; SIDE * SIDE];
    pulp::Arch::new().dispatch(
        #[inline(always)]
        || keys.iter_mut().zip(frame.pixels()).for_each(|(slot, pixel)| *slot = key(pixel)),
    );
    // Four counters for each bin, so that neighbouring pixels in one bin do not stall on the same counter.
    let mut tallies = [[0u32; 4]; 2 * COLOUR_BINS];
    for keys in keys.as_chunks::<4>().0 {
        keys.iter().enumerate().for_each(|(tally, &key)| tallies[usize::from(key)][tally] += 1);
    }
    let total = |key: usize| tallies[key].iter().sum::<u32>();
    let garment: [u32; COLOUR_BINS] = std::array::from_fn(|bin| total(2 * bin + 1));
    let whole: [u32; COLOUR_BINS] = std::array::from_fn(|bin| total(2 * bin) + garment[bin]);
    let stands_out = garment.iter().sum::<u32>() >= MIN_GARMENT_PIXELS;
    (shares(if stands_out { &garment } else { &whole }), shares(&whole))
}

/// The median colour along the frame's edges.
fn backdrop(frame: &Frame) -> [u8; 3] {
    let edges = (0..SIDE).flat_map(|at| [at, (SIDE - 1) * SIDE + at, at * SIDE, at * SIDE + SIDE - 1]);
    std::array::from_fn(|channel| {
        let mut values: Vec<u8> = edges.clone().map(|at| frame.pixels()[at][channel]).collect();
        *values.select_nth_unstable(2 * SIDE).1
    })
}

fn shares(counts: &[u32]) -> Vec<f32> {
    let total = counts.iter().sum::<u32>() as f32;
    counts.iter().map(|&count| count as f32 / total).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const RED: usize = 7 * 64;
    const WHITE: usize = COLOUR_BINS - 1;

    #[test]
    fn the_garment_histogram_leaves_out_the_backdrop() {
        let inside = |at| (56..168).contains(&at);
        let frame = Frame::from_fn(|x, y| if inside(x) && inside(y) { [255, 0, 0] } else { [240; 3] });
        let (garment, whole) = histograms(&frame);
        assert_eq!((garment[RED], whole[RED], whole[WHITE]), (1.0, 0.25, 0.75));
    }

    #[test]
    fn white_on_white_is_white() {
        assert_eq!(histograms(&Frame::from_fn(|_, _| [250; 3])).0[WHITE], 1.0);
    }
}
