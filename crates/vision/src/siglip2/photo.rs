//! The photo tower as an extractor.

use std::path::Path;

use rayon::prelude::*;

use super::cpu::FastPhotos;
use super::plain::PlainPhotos;
use super::weights::Weights;
use crate::photo::FRAME_VERSION;
use crate::{Compute, Extractor, Frame, Result, Settings};

pub struct PhotoTower {
    network: Network,
    weights: Weights,
    batch_size: usize,
}

enum Network {
    Fast(Box<FastPhotos>),
    Plain(Box<PlainPhotos>),
}

impl PhotoTower {
    pub fn load(downloaded: Option<&Path>, settings: &Settings, compute: &Compute) -> Result<Self> {
        let weights = Weights::load(downloaded, settings)?;
        let network = if settings.uses_cpu_kernels(compute) {
            Network::Fast(FastPhotos::new(&weights)?.into())
        } else {
            Network::Plain(PlainPhotos::new(&weights, compute.device())?.into())
        };
        Ok(Self { network, weights, batch_size: settings.batch_size_on(compute) })
    }
}

impl Extractor for PhotoTower {
    fn fingerprint(&self) -> String {
        format!("sha256:{} {FRAME_VERSION}", self.weights.checksum())
    }

    fn extract(&self, frames: &[Frame]) -> Result<Vec<Vec<f32>>> {
        match &self.network {
            Network::Fast(network) => {
                Ok(frames.par_iter().with_max_len(1).map(|frame| network.forward(frame)).collect())
            }
            Network::Plain(network) => network.forward(frames),
        }
    }

    fn batch_size(&self) -> usize {
        self.batch_size
    }
}
