//! VGG-16 on tensor cores: f16 with f32 sums, channels last, and bias and ReLU inside each convolution.

mod convolution;
mod kernels;
mod lane;
mod memory;

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError, mpsc};

use candle_core::cuda::cudarc::driver::{CudaContext, CudaSlice, CudaStream};
use candle_core::{Error, Result};
use half::f16;
use rayon::prelude::*;

use self::kernels::Kernels;
use self::lane::Lane;
use super::layers::{BLOCKS, DENSE, Layer};
use super::{Activations, Network, Weights};
use crate::error::is_out_of_memory;
use crate::photo::Frame;

/// While one batch computes, a second uploads and a third is read back or gathered.
const LANES: usize = 3;
/// Tensor cores take f16 channels in multiples of this, so the photo's three are padded with zeros.
const OCTET: usize = 8;

pub struct FastCuda {
    idle: Mutex<mpsc::Receiver<Lane>>,
    done: mpsc::Sender<Lane>,
    parameters: Parameters,
    kernels: Kernels,
    /// How often memory has run out.
    shortages: AtomicUsize,
}

/// Each layer's weights, laid out outputs × rows × columns × inputs, and its biases.
type Parameters = HashMap<&'static str, [CudaSlice<f16>; 2]>;

fn failure(error: impl std::error::Error + Send + Sync + 'static) -> Error {
    Error::Cuda(Box::new(error))
}

impl FastCuda {
    pub fn new(weights: &Weights, card: usize) -> Result<Self> {
        let context = CudaContext::new(card).map_err(failure)?;
        // SAFETY: the parameters are whole before any lane reads them, and never change. All other
        // memory stays on its lane's stream, which is idle between calls.
        unsafe { context.disable_event_tracking() };
        let stream = context.new_stream().map_err(failure)?;
        let layers = BLOCKS.into_iter().flatten().chain(&DENSE);
        let parameters =
            layers.map(|layer| Ok((layer.name, upload(&stream, weights, layer)?))).collect::<Result<_>>()?;
        let (done, idle) = mpsc::channel();
        for _ in 0..LANES {
            done.send(Lane::new(&context)?).expect("the receiver is at hand");
        }
        Ok(Self { idle: Mutex::new(idle), done, parameters, kernels: Kernels::load(&context)?, shortages: 0.into() })
    }
}

/// In this order fc6's inputs match the last pool's output too.
fn upload(stream: &Arc<CudaStream>, weights: &Weights, layer: &Layer) -> Result<[CudaSlice<f16>; 2]> {
    let ([weights, biases], taps) = (weights.values(layer), layer.kernel * layer.kernel);
    let inputs = layer.inputs.next_multiple_of(OCTET);
    let mut channels_last = vec![f16::ZERO; layer.outputs * taps * inputs];
    channels_last.par_chunks_mut(taps * inputs).zip(weights.par_chunks(layer.fan_in())).for_each(
        |(filter, weights)| {
            for (at, &weight) in weights.iter().enumerate() {
                filter[at % taps * inputs + at / taps] = f16::from_f32(weight);
            }
        },
    );
    let biases = Vec::from_iter(biases.iter().copied().map(f16::from_f32));
    let uploaded = [stream.clone_htod(&channels_last).map_err(failure)?, stream.clone_htod(&biases).map_err(failure)?];
    stream.synchronize().map_err(failure).map(|()| uploaded)
}

impl Network for FastCuda {
    fn forward(&self, frames: &[Frame]) -> Result<Vec<Activations>> {
        let mut lane = self.idle.lock().unwrap_or_else(PoisonError::into_inner).recv().expect("the sender is at hand");
        // Nothing in here may use rayon: a waiting thread takes on other work, which could wait for this lane.
        lane.give_way(self.shortages.load(Ordering::Relaxed));
        let photos = lane.run(&self.parameters, &self.kernels, frames);
        self.shortages.fetch_add(photos.as_ref().is_err_and(is_out_of_memory).into(), Ordering::Relaxed);
        self.done.send(lane).expect("the receiver is at hand");
        photos
    }

    fn lanes(&self) -> usize {
        LANES
    }
}
