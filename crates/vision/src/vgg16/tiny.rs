//! A stand-in for VGG-16 that has no weights and takes no time. Its features are a frame's mean colours on a grid.

use super::layers::{BLOCK_STATISTICS, FC7};
use super::{Activations, Network};
use crate::{Frame, SIDE};

const CELLS_ACROSS: usize = 8;
const CELL_SIDE: usize = SIDE / CELLS_ACROSS;

pub struct Tiny;

impl Network for Tiny {
    fn forward(&self, frames: &[Frame]) -> candle_core::Result<Vec<Activations>> {
        Ok(frames.iter().map(activations).collect())
    }
}

fn activations(frame: &Frame) -> Activations {
    let mut cells = [[0.0; 3]; CELLS_ACROSS * CELLS_ACROSS];
    for (at, pixel) in frame.pixels().iter().enumerate() {
        let row = at / SIDE / CELL_SIDE;
        let column = at % SIDE / CELL_SIDE;
        for (mean, &channel) in cells[row * CELLS_ACROSS + column].iter_mut().zip(pixel) {
            *mean += f32::from(channel) / (255 * CELL_SIDE * CELL_SIDE) as f32;
        }
    }
    let repeated = |length| cells.as_flattened().iter().copied().cycle().take(length).collect();
    Activations { blocks: repeated(BLOCK_STATISTICS), fc7: repeated(FC7) }
}
