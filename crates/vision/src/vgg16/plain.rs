//! VGG-16 in plain candle operations: slow, and simple enough to be the reference.

use std::collections::HashMap;
use std::ops::Range;

use candle_core::{D, Device, Result, Tensor};

use super::layers::{BLOCKS, DENSE, Layer, normalise};
use super::{Activations, Network, Weights};
use crate::photo::{Frame, SIDE};

/// fc6 is taken in parts, so that a pass from the file needs 13 MB of it at a time and not 400.
const DENSE_OUTPUTS_AT_ONCE: usize = 128;

pub struct Plain {
    source: Source,
    device: Device,
}

enum Source {
    Loaded(HashMap<&'static str, (Tensor, Tensor)>),
    File(Weights),
}

impl Plain {
    pub fn new(weights: &Weights, device: &Device) -> Result<Self> {
        let layers = BLOCKS.into_iter().flatten().chain(&DENSE);
        let loaded = layers.map(|layer| Ok((layer.name, weights.tensors(layer, 0..layer.outputs, device)?)));
        Ok(Self { source: Source::Loaded(loaded.collect::<Result<_>>()?), device: device.clone() })
    }

    /// For a pass or two on the CPU. It reads each layer as it gets there.
    pub fn reference(weights: &Weights) -> Self {
        Self { source: Source::File(weights.clone()), device: Device::Cpu }
    }

    /// What the last block takes in, laid out photos × 14 × 14 × 512, for fine-tuning that block.
    pub fn last_block_inputs(&self, frames: &[Frame]) -> Result<Tensor> {
        self.trunk(frames, BLOCKS.len() - 1, &mut Vec::new())?.permute((0, 2, 3, 1))?.contiguous()
    }

    fn tensors(&self, layer: &Layer, outputs: Range<usize>) -> Result<(Tensor, Tensor)> {
        match &self.source {
            Source::File(weights) => weights.tensors(layer, outputs, &self.device),
            Source::Loaded(layers) => {
                let (weights, biases) = &layers[layer.name];
                Ok((weights.narrow(0, outputs.start, outputs.len())?, biases.narrow(0, outputs.start, outputs.len())?))
            }
        }
    }

    fn trunk(&self, frames: &[Frame], blocks: usize, statistics: &mut Vec<Tensor>) -> Result<Tensor> {
        let pixels: Vec<f32> = frames.iter().flat_map(Frame::pixels).flat_map(|&pixel| normalise(pixel)).collect();
        let x = Tensor::from_vec(pixels, (frames.len(), SIDE, SIDE, 3), &self.device)?;
        let mut x = x.permute((0, 3, 1, 2))?.contiguous()?;
        for block in &BLOCKS[..blocks] {
            for layer in *block {
                let (weights, biases) = self.tensors(layer, 0..layer.outputs)?;
                x = x.conv2d(&weights, 1, 1, 1, 1)?.broadcast_add(&biases.reshape(((), 1, 1))?)?.relu()?;
            }
            x = x.max_pool2d(2)?;
            let channels = x.flatten_from(2)?;
            statistics.extend([channels.mean(D::Minus1)?, channels.max(D::Minus1)?]);
        }
        Ok(x)
    }
}

impl Network for Plain {
    fn forward(&self, frames: &[Frame]) -> Result<Vec<Activations>> {
        let mut statistics = Vec::new();
        let mut x = self.trunk(frames, BLOCKS.len(), &mut statistics)?.flatten_from(1)?;
        for layer in &DENSE {
            let part = |first| {
                let (weights, biases) = self.tensors(layer, first..first + DENSE_OUTPUTS_AT_ONCE)?;
                x.matmul(&weights.flatten_from(1)?.t()?)?.broadcast_add(&biases)?.relu()
            };
            let parts = (0..layer.outputs).step_by(DENSE_OUTPUTS_AT_ONCE).map(part);
            x = Tensor::cat(&parts.collect::<Result<Vec<_>>>()?, 1)?.contiguous()?;
        }
        let rows = Tensor::cat(&statistics, 1)?.to_vec2()?.into_iter().zip(x.to_vec2()?);
        Ok(rows.map(|(blocks, fc7)| Activations { blocks, fc7 }).collect())
    }
}
