//! A stream with its own handles and buffers, which takes one batch from bytes to features.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use candle_core::Result;
use candle_core::cuda::cudarc::cublas::sys::cublasOperation_t::{CUBLAS_OP_N, CUBLAS_OP_T};
use candle_core::cuda::cudarc::cublas::{CudaBlas, Gemm, GemmConfig};
use candle_core::cuda::cudarc::cudnn::Cudnn;
use candle_core::cuda::cudarc::driver::sys::CUevent_flags::CU_EVENT_BLOCKING_SYNC;
use candle_core::cuda::cudarc::driver::{CudaContext, CudaSlice, CudaStream};
use half::f16;

use super::convolution::Convolution;
use super::kernels::{Kernels, Pooled};
use super::memory::{Buffers, FRAME_BYTES, RESULT_LEN, zeros};
use super::{Parameters, failure};
use crate::photo::{Frame, SIDE};
use crate::vgg16::Activations;
use crate::vgg16::layers::{BLOCK_STATISTICS, BLOCKS, DENSE};

pub struct Lane {
    stream: Arc<CudaStream>,
    cudnn: Arc<Cudnn>,
    blas: CudaBlas,
    plans: HashMap<usize, Plan>,
    /// For the largest batch so far.
    memory: Option<(Buffers, CudaSlice<u8>)>,
    shortages_seen: usize,
}

// SAFETY: a cuDNN handle may be used by any one thread at a time, and every reference to this one,
// those in its descriptors too, moves with the lane.
unsafe impl Send for Lane {}

/// Every block's convolutions, for one batch size.
struct Plan {
    blocks: Vec<Vec<Convolution>>,
    workspace_bytes: usize,
}

impl Plan {
    fn new(cudnn: &Arc<Cudnn>, photos: usize) -> Result<Self> {
        // CUDA refuses to allocate nothing.
        let mut plan = Self { blocks: Vec::new(), workspace_bytes: 1 };
        for (pools, layers) in BLOCKS.into_iter().enumerate() {
            let block = layers.iter().map(|layer| Convolution::new(cudnn, layer, photos, SIDE >> pools));
            let block = block.collect::<std::result::Result<Vec<_>, _>>().map_err(failure)?;
            for convolution in &block {
                plan.workspace_bytes = plan.workspace_bytes.max(convolution.workspace_bytes().map_err(failure)?);
            }
            plan.blocks.push(block);
        }
        Ok(plan)
    }
}

/// cuDNN takes a while over each new shape, so batches are padded to one of a few sizes.
fn padded(photos: usize) -> usize {
    if photos <= 16 { photos.next_power_of_two() } else { photos.next_multiple_of(16) }
}

impl Lane {
    pub fn new(context: &Arc<CudaContext>) -> Result<Self> {
        let stream = context.new_stream().map_err(failure)?;
        let (cudnn, blas) =
            (Cudnn::new(stream.clone()).map_err(failure)?, CudaBlas::new(stream.clone()).map_err(failure)?);
        Ok(Self { stream, cudnn, blas, plans: HashMap::new(), memory: None, shortages_seen: 0 })
    }

    /// Frees its buffers if any lane has run out of memory since it last looked, for batches are smaller now.
    pub fn give_way(&mut self, shortages: usize) {
        if std::mem::replace(&mut self.shortages_seen, shortages) != shortages {
            self.memory = None;
        }
    }

    pub fn run(&mut self, parameters: &Parameters, kernels: &Kernels, frames: &[Frame]) -> Result<Vec<Activations>> {
        // cuDNN and cuBLAS work on whichever card the calling thread is bound to.
        self.stream.context().bind_to_thread().map_err(failure)?;
        let queued = self.queue(parameters, kernels, frames);
        // Even after a failure, since a queued copy may still be using the pinned buffers. The flag
        // lets this thread sleep where it would spin.
        let finished = self.stream.record_event(Some(CU_EVENT_BLOCKING_SYNC)).and_then(|end| end.synchronize());
        if let Err(error) = queued.and(finished.map_err(failure)) {
            self.memory = None;
            return Err(error);
        }
        let results = self.memory.as_ref().expect("queued").0.host_results.as_slice().map_err(failure)?;
        let (rows, _) = results.as_chunks::<RESULT_LEN>();
        let photos = rows.iter().take(frames.len()).map(|row| row.split_at(BLOCK_STATISTICS));
        Ok(photos.map(|(blocks, fc7)| Activations { blocks: blocks.to_vec(), fc7: fc7.to_vec() }).collect())
    }

    /// Puts the whole pass on the stream. Photos that only pad the batch are whatever was there before.
    fn queue(&mut self, parameters: &Parameters, kernels: &Kernels, frames: &[Frame]) -> Result<()> {
        let (stream, photos) = (&self.stream, padded(frames.len()));
        let plan = match self.plans.entry(photos) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(Plan::new(&self.cudnn, photos)?),
        };
        let (buffers, workspace) = match self.memory.take().filter(|(buffers, _)| buffers.photos >= photos) {
            Some((buffers, workspace)) if workspace.len() >= plan.workspace_bytes => {
                self.memory.insert((buffers, workspace))
            }
            Some((buffers, _)) => self.memory.insert((buffers, zeros(stream, plan.workspace_bytes)?)),
            None => self.memory.insert((Buffers::new(stream, photos)?, zeros(stream, plan.workspace_bytes)?)),
        };

        let staged = &mut buffers.host_pixels.as_mut_slice().map_err(failure)?[..frames.len() * FRAME_BYTES];
        for (slot, frame) in staged.as_chunks_mut::<FRAME_BYTES>().0.iter_mut().zip(frames) {
            slot.copy_from_slice(frame.pixels().as_flattened());
        }
        stream.memcpy_htod(&*staged, &mut buffers.pixels).map_err(failure)?;
        kernels.normalise(stream, buffers, photos)?;

        let mut pooled = Pooled { photos, side: SIDE, channels: 0, first_statistic: 0 };
        for (layers, convolutions) in BLOCKS.into_iter().zip(&plan.blocks) {
            for (layer, convolution) in layers.iter().zip(convolutions) {
                // SAFETY: the plan follows `BLOCKS`, and the workspace suits its largest need.
                unsafe { convolution.run(&parameters[layer.name], &mut buffers.maps, workspace) }?;
                buffers.maps.reverse();
            }
            let first_statistic = pooled.first_statistic + 2 * pooled.channels;
            pooled = Pooled { photos, side: pooled.side / 2, channels: layers[0].outputs, first_statistic };
            kernels.pool(stream, buffers, pooled)?;
            buffers.maps.reverse();
        }

        for layer in &DENSE {
            let ([weights, biases], [rows, sums]) = (&parameters[layer.name], &mut buffers.maps);
            let [m, n, k] = [layer.outputs, photos, layer.fan_in()].map(|size| size as i32);
            // cuBLAS reads by columns, so it sees Wᵀ and a column for each photo, and writes one for each.
            let alpha = f16::ONE;
            let beta = f16::ZERO;
            let product =
                GemmConfig { transa: CUBLAS_OP_T, transb: CUBLAS_OP_N, m, n, k, alpha, lda: k, ldb: k, beta, ldc: m };
            // SAFETY: the weights are m × k, and a map has room for far more than k or m values a photo.
            unsafe { self.blas.gemm(product, weights, &*rows, sums) }.map_err(failure)?;
            buffers.maps.reverse();
            kernels.activate(stream, buffers, biases, photos)?;
        }
        let results = buffers.results.slice(..frames.len() * RESULT_LEN);
        let host_results = &mut buffers.host_results.as_mut_slice().map_err(failure)?[..results.len()];
        stream.memcpy_dtoh(&results, host_results).map_err(failure)
    }
}
