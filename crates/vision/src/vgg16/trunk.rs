//! The four blocks below the last, which stay frozen while that one is fine-tuned.

use candle_core::{Device, Result, Tensor};

use super::{FastCpu, Plain, Weights};
use crate::{Frame, SIDE};

/// The side of the maps that the last block works on.
const MAP_SIDE: usize = SIDE >> 4;

pub enum Trunk {
    Cpu(Box<FastCpu>),
    Card(Box<Plain>),
}

impl Trunk {
    pub fn new(weights: &Weights, device: &Device) -> Result<Self> {
        Ok(if device.is_cpu() {
            Self::Cpu(FastCpu::new(weights).into())
        } else {
            Self::Card(Plain::new(weights, device)?.into())
        })
    }

    /// Laid out photos × rows × columns × channels.
    pub fn forward(&self, frames: &[Frame]) -> Result<Tensor> {
        match self {
            Self::Cpu(network) => Tensor::from_vec(
                network.last_block_inputs(frames),
                (frames.len(), MAP_SIDE, MAP_SIDE, ()),
                &Device::Cpu,
            ),
            Self::Card(network) => network.last_block_inputs(frames),
        }
    }
}
