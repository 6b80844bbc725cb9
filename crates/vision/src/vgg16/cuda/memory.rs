//! A lane's buffers, on the card and pinned in host memory.

use std::sync::Arc;

use candle_core::Result;
use candle_core::cuda::cudarc::driver::sys::CUdeviceptr;
use candle_core::cuda::cudarc::driver::{
    CudaSlice, CudaStream, DevicePtr, DevicePtrMut, DeviceRepr, DeviceSlice, PinnedHostSlice, SyncOnDrop,
    ValidAsZeroBits,
};
use half::f16;

use super::failure;
use super::kernels::RUN;
use crate::photo::SIDE;
use crate::vgg16::layers::{BLOCK_STATISTICS, BLOCKS, FC7};

pub const FRAME_BYTES: usize = SIDE * SIDE * 3;
/// A photo's block statistics, then its fc7.
pub const RESULT_LEN: usize = BLOCK_STATISTICS + FC7;
/// The first block has the largest maps, and the most partial sums.
const MAP_LEN: usize = SIDE * SIDE * BLOCKS[0][0].outputs;
const PARTIALS_LEN: usize = 2 * MAP_LEN / 4 / RUN;

/// CUDA aligns every allocation to 256 bytes, which is more than cuDNN and the kernels ask for.
pub struct Buffers {
    pub photos: usize,
    pub host_pixels: PinnedHostSlice<u8>,
    pub host_results: PinnedHostSlice<f32>,
    pub pixels: CudaSlice<u8>,
    /// Each layer reads one and writes the other.
    pub maps: [CudaSlice<f16>; 2],
    pub partials: CudaSlice<f32>,
    pub results: CudaSlice<f32>,
}

impl Buffers {
    pub fn new(stream: &Arc<CudaStream>, photos: usize) -> Result<Self> {
        Ok(Self {
            photos,
            maps: [zeros(stream, photos * MAP_LEN)?, zeros(stream, photos * MAP_LEN)?],
            pixels: zeros(stream, photos * FRAME_BYTES)?,
            partials: zeros(stream, photos * PARTIALS_LEN)?,
            results: zeros(stream, photos * RESULT_LEN)?,
            host_pixels: pinned(stream, photos * FRAME_BYTES)?,
            host_results: pinned(stream, photos * RESULT_LEN)?,
        })
    }
}

pub fn zeros<T: DeviceRepr + ValidAsZeroBits>(stream: &Arc<CudaStream>, len: usize) -> Result<CudaSlice<T>> {
    stream.alloc_zeros(len).map_err(failure)
}

/// Without cudarc's default flag, write-combining, under which the host reads very slowly.
fn pinned<T: DeviceRepr + ValidAsZeroBits>(stream: &CudaStream, len: usize) -> Result<PinnedHostSlice<T>> {
    // SAFETY: all `len` values are set to zero, which is valid for `T`, before anything reads them.
    unsafe {
        let mut memory = stream.context().alloc_pinned_with_flags::<T>(len, 0).map_err(failure)?;
        memory.as_mut_ptr().map_err(failure)?.write_bytes(0, len);
        Ok(memory)
    }
}

/// A buffer that can be named twice in one call. cuDNN's fused convolution always takes a tensor to
/// add, which may be its output but not its input, and cudarc's own views cannot alias.
#[derive(Clone, Copy)]
pub struct Aliased<'a>(pub &'a CudaSlice<f16>);

impl DeviceSlice<f16> for Aliased<'_> {
    fn len(&self) -> usize {
        self.0.len()
    }

    fn stream(&self) -> &Arc<CudaStream> {
        self.0.stream()
    }
}

impl DevicePtr<f16> for Aliased<'_> {
    fn device_ptr<'a>(&'a self, stream: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
        self.0.device_ptr(stream)
    }
}

impl DevicePtrMut<f16> for Aliased<'_> {
    fn device_ptr_mut<'a>(&'a mut self, stream: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
        self.0.device_ptr(stream)
    }
}
