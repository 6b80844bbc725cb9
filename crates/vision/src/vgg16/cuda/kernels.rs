//! Launches the kernels of `kernels.cu`. Each launcher checks the lengths that its kernel relies on.

use std::sync::Arc;

use candle_core::Result;
use candle_core::cuda::cudarc::driver::{
    CudaContext, CudaFunction, CudaSlice, CudaStream, CudaViewMut, LaunchArgs, LaunchConfig, PushKernelArg,
};
use half::f16;

use super::memory::{Buffers, RESULT_LEN};
use super::{OCTET, failure};
use crate::photo::SIDE;
use crate::vgg16::layers::{BLOCK_STATISTICS, DEVIATION, FC7, MEAN};

/// As in `kernels.cu`.
pub const RUN: usize = 49;
const BLOCK_THREADS: u32 = 256;
const STRIDE: u32 = RESULT_LEN as u32;

pub struct Kernels {
    normalise: CudaFunction,
    pool: CudaFunction,
    summarise: CudaFunction,
    activate: CudaFunction,
}

/// A block's output, once pooled.
#[derive(Clone, Copy)]
pub struct Pooled {
    pub photos: usize,
    pub side: usize,
    pub channels: usize,
    /// Where its statistics start in a photo's results.
    pub first_statistic: usize,
}

/// # Safety
/// The arguments must be the kernel's, and its buffers long enough for so many `threads`.
unsafe fn launch(arguments: &mut LaunchArgs, threads: u32) -> Result<()> {
    let grid_dim = (threads.div_ceil(BLOCK_THREADS), 1, 1);
    // SAFETY: the caller's promise.
    let launched =
        unsafe { arguments.launch(LaunchConfig { grid_dim, block_dim: (BLOCK_THREADS, 1, 1), shared_mem_bytes: 0 }) };
    launched.map(drop).map_err(failure)
}

impl Kernels {
    pub fn load(context: &Arc<CudaContext>) -> Result<Self> {
        let module =
            context.load_module(include_str!(concat!(env!("OUT_DIR"), "/kernels.ptx")).into()).map_err(failure)?;
        let kernel = |name| module.load_function(name).map_err(failure);
        Ok(Self {
            normalise: kernel("normalise")?,
            pool: kernel("pool")?,
            summarise: kernel("summarise")?,
            activate: kernel("activate")?,
        })
    }

    /// From `pixels` into the first of the maps.
    pub fn normalise(&self, stream: &CudaStream, buffers: &mut Buffers, photos: usize) -> Result<()> {
        assert!(photos <= buffers.photos);
        let threads = (photos * SIDE * SIDE) as u32;
        let mut arguments = stream.launch_builder(&self.normalise);
        arguments.arg(&threads).arg(&buffers.pixels).arg(&mut buffers.maps[0]).arg(&MEAN).arg(&DEVIATION);
        // SAFETY: `[f32; 3]` is the kernel's `Triple`, and a map has room for far more than an octet a pixel.
        unsafe { launch(&mut arguments, threads) }
    }

    /// From the first of the maps into the second, and its statistics into `results`.
    pub fn pool(&self, stream: &CudaStream, buffers: &mut Buffers, pooled: Pooled) -> Result<()> {
        let Pooled { photos, side, channels, first_statistic } = pooled;
        let (runs, [maps, out]) = (side * side / RUN, &mut buffers.maps);
        assert!(
            runs * RUN == side * side
                && channels.is_multiple_of(OCTET)
                && first_statistic + 2 * channels <= BLOCK_STATISTICS
        );
        assert!(photos <= buffers.photos && 4 * photos * side * side * channels <= maps.len());
        assert!(2 * photos * runs * channels <= buffers.partials.len());

        let [threads, side, octets] =
            [photos * runs * channels / OCTET, side, channels / OCTET].map(|count| count as u32);
        let mut arguments = stream.launch_builder(&self.pool);
        arguments.arg(&threads).arg(&*maps).arg(out).arg(&mut buffers.partials).arg(&side).arg(&octets);
        // SAFETY: the assertions above.
        unsafe { launch(&mut arguments, threads) }?;

        let [threads, runs, channels] = [2 * photos * channels, runs, channels].map(|count| count as u32);
        let mut results = buffers.results.slice_mut(first_statistic..);
        let mut arguments = stream.launch_builder(&self.summarise);
        arguments.arg(&threads).arg(&buffers.partials).arg(&mut results).arg(&STRIDE).arg(&runs).arg(&channels);
        // SAFETY: the assertions above.
        unsafe { launch(&mut arguments, threads) }
    }

    /// Finishes the dense layer whose sums are in the first of the maps. The last one's copy stays in `results`.
    pub fn activate(
        &self,
        stream: &CudaStream,
        buffers: &mut Buffers,
        biases: &CudaSlice<f16>,
        photos: usize,
    ) -> Result<()> {
        assert!(photos <= buffers.photos && biases.len() == FC7);
        let [threads, width] = [photos * FC7, FC7].map(|count| count as u32);
        let mut results: CudaViewMut<f32> = buffers.results.slice_mut(BLOCK_STATISTICS..);
        let mut arguments = stream.launch_builder(&self.activate);
        arguments.arg(&threads).arg(&mut buffers.maps[0]).arg(biases).arg(&mut results).arg(&STRIDE).arg(&width);
        // SAFETY: the assertion above.
        unsafe { launch(&mut arguments, threads) }
    }
}
