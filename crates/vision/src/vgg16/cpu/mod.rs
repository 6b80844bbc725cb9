//! VGG-16 on the CPU's vector units, with the instruction set chosen at run time.

mod dense;
mod maps;
mod stem;
mod tile;
mod transforms;
mod winograd;

use rayon::prelude::*;

use self::dense::Dense;
use self::maps::{Maps, Source};
use self::stem::Stem;
use self::winograd::Winograd;
use super::layers::{BLOCKS, DENSE, FC7};
use super::{Activations, Network, Weights};
use crate::cpu::arithmetic::Processor;
use crate::photo::{Frame, SIDE};

/// Before this block, activations outweigh weights, and a photo is best kept in cache on its own.
/// From it on, the weights dominate and are read once for many photos.
const FIRST_BATCHED_BLOCK: usize = 3;
const MAX_GROUP_PHOTOS: usize = 4;

pub struct FastCpu {
    stem: Stem,
    blocks: Vec<Vec<Winograd>>,
    dense: [Dense; 2],
}

impl FastCpu {
    pub fn new(weights: &Weights) -> Self {
        Self::on(Processor::available()[0], weights)
    }

    fn on(processor: Processor, weights: &Weights) -> Self {
        let arch = processor.arch();
        let block = |layers: &[_]| {
            let pooled = layers.iter().enumerate().map(|(at, layer)| (layer, at + 1 == layers.len()));
            pooled.map(|(layer, pools)| Winograd::new(processor, layer, &weights.values(layer), pools)).collect()
        };
        let (stem, first_block) = BLOCKS[0].split_first().expect("the first block has layers");
        Self {
            stem: Stem::new(arch, &weights.values(stem)),
            blocks: [first_block].iter().chain(&BLOCKS[1..]).map(|layers| block(layers)).collect(),
            dense: DENSE.map(|layer| Dense::new(arch, &layer, weights)),
        }
    }

    /// What the last block takes in, laid out photos × 14 × 14 × 512, for fine-tuning that block.
    pub fn last_block_inputs(&self, frames: &[Frame]) -> Vec<f32> {
        let mut photos = vec![Activations::default(); frames.len()];
        self.trunk(frames, self.blocks.len() - 1, &mut photos, |mut maps| maps.values_mut().to_vec())
    }

    /// Runs at least one frame through the first `blocks` blocks, and returns what `read` makes of their output.
    fn trunk(
        &self,
        frames: &[Frame],
        blocks: usize,
        photos: &mut [Activations],
        read: fn(Maps) -> Vec<f32>,
    ) -> Vec<f32> {
        let (early, late) = self.blocks[..blocks].split_at(FIRST_BATCHED_BLOCK);
        let group_size = frames.len().div_ceil(rayon::current_num_threads()).min(MAX_GROUP_PHOTOS);
        let groups = frames.par_chunks(group_size).zip(photos.par_chunks_mut(group_size)).map(|(frames, photos)| {
            let mut joined =
                Maps::uncleared(frames.len(), SIDE >> FIRST_BATCHED_BLOCK, BLOCKS[FIRST_BATCHED_BLOCK][0].inputs);
            let photo_len = joined.photo_len();
            for ((frame, photo), place) in
                frames.iter().zip(photos.chunks_mut(1)).zip(joined.values_mut().chunks_mut(photo_len))
            {
                place.copy_from_slice(run_blocks(early, self.stem.forward(frame), photo).photo(0));
            }
            read(run_blocks(late, joined, photos))
        });
        Vec::from_par_iter(groups).concat()
    }
}

/// Runs at least one block.
fn run_blocks(blocks: &[Vec<Winograd>], input: impl Source, photos: &mut [Activations]) -> Maps {
    let first = blocks[0][0].forward(&input);
    drop(input);
    let maps = blocks[0][1..].iter().fold(first, |maps, layer| layer.forward(&maps));
    photos.par_iter_mut().enumerate().for_each(|(at, photo)| photo.blocks.extend(maps.statistics(at)));
    if blocks.len() == 1 { maps } else { run_blocks(&blocks[1..], maps, photos) }
}

impl Network for FastCpu {
    fn forward(&self, frames: &[Frame]) -> candle_core::Result<Vec<Activations>> {
        let mut photos = vec![Activations::default(); frames.len()];
        if frames.is_empty() {
            return Ok(photos);
        }
        let pool5 = self.trunk(frames, self.blocks.len(), &mut photos, |maps| maps.channels_first());
        let fc7 = self.dense.iter().fold(pool5, |rows, layer| layer.forward(&rows));
        for (photo, row) in photos.iter_mut().zip(fc7.as_chunks::<FC7>().0) {
            photo.fc7 = row.to_vec();
        }
        Ok(photos)
    }
}

#[cfg(test)]
mod tests {
    use candle_core::Device;

    use super::*;
    use crate::vgg16::Plain;

    fn frame(variant: usize) -> Frame {
        Frame::from_fn(|x, y| {
            if x < 70 || y > 170 {
                return [240, 235, y as u8];
            }
            [(x * (variant + 1)) as u8, (x * y / 7) as u8, ((x / 9 + y / 5 + variant) % 2 * 200) as u8]
        })
    }

    fn assert_close(found: &Activations, expected: &Activations) {
        for (found, expected, share) in [(&found.blocks, &expected.blocks, 4e-3), (&found.fc7, &expected.fc7, 1e-2)] {
            assert_eq!(found.len(), expected.len());
            let largest = expected.iter().copied().fold(0.0, f32::max);
            let worst = found.iter().zip(expected).map(|(a, b)| (a - b).abs() / largest).max_by(f32::total_cmp);
            assert!(worst < Some(share), "{worst:?} of the largest of {}", found.len());
        }
    }

    #[test]
    fn every_instruction_set_and_batch_size_agrees_with_the_plain_pass() {
        let weights = Weights::seeded(1);
        let frames = [frame(0), frame(1)];
        let expected = Plain::new(&weights, &Device::Cpu).unwrap().forward(&frames).unwrap();

        for processor in Processor::available().into_iter().skip(1).chain([Processor::Floats(pulp::Arch::Scalar)]) {
            assert_close(&FastCpu::on(processor, &weights).forward(&frames[..1]).unwrap()[0], &expected[0]);
        }

        let network = FastCpu::new(&weights);
        let batch: Vec<Frame> = frames.iter().cycle().take(7).cloned().collect();
        let together = network.forward(&batch).unwrap();
        together.iter().zip(expected.iter().cycle()).for_each(|(found, expected)| assert_close(found, expected));
        assert_eq!(network.forward(&frames[..1]).unwrap()[0], together[6]);
    }
}
