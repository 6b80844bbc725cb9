//! One convolution with its bias and ReLU, described to cuDNN for one batch size.

use std::sync::Arc;

use candle_core::cuda::cudarc::cudnn::sys::{
    cudnnActivationMode_t, cudnnConvolutionFwdAlgo_t, cudnnConvolutionMode_t, cudnnMathType_t, cudnnNanPropagation_t,
    cudnnTensorFormat_t,
};
use candle_core::cuda::cudarc::cudnn::{
    ActivationDescriptor, ConvBiasActivationForward, ConvDescriptor, Cudnn, CudnnError, FilterDescriptor,
    TensorDescriptor,
};
use candle_core::cuda::cudarc::driver::CudaSlice;
use half::f16;

use super::memory::Aliased;
use super::{OCTET, failure};
use crate::vgg16::layers::Layer;

/// The one algorithm that takes channels-last f16 to the tensor cores. cuDNN picks its tiling by shape.
const ALGORITHM: cudnnConvolutionFwdAlgo_t =
    cudnnConvolutionFwdAlgo_t::CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM;
const CHANNELS_LAST: cudnnTensorFormat_t = cudnnTensorFormat_t::CUDNN_TENSOR_NHWC;

pub struct Convolution {
    /// Its type is that of the sums.
    conv: ConvDescriptor<f32>,
    relu: ActivationDescriptor<f16>,
    x: TensorDescriptor<f16>,
    w: FilterDescriptor<f16>,
    bias: TensorDescriptor<f16>,
    y: TensorDescriptor<f16>,
    largest_map: usize,
}

impl Convolution {
    /// Sizes are given in the order N, C, H, W whatever the layout.
    pub fn new(cudnn: &Arc<Cudnn>, layer: &Layer, photos: usize, side: usize) -> Result<Self, CudnnError> {
        let inputs = layer.inputs.next_multiple_of(OCTET);
        let [n, c, k, s] = [photos, inputs, layer.outputs, side].map(|size| size as i32);
        // PyTorch's convolution does not flip its kernel.
        let mut conv = cudnn.create_conv2d([1, 1], [1, 1], [1, 1], cudnnConvolutionMode_t::CUDNN_CROSS_CORRELATION)?;
        conv.set_math_type(cudnnMathType_t::CUDNN_TENSOR_OP_MATH)?;
        let (relu, nan) =
            (cudnnActivationMode_t::CUDNN_ACTIVATION_RELU, cudnnNanPropagation_t::CUDNN_NOT_PROPAGATE_NAN);
        Ok(Self {
            conv,
            relu: cudnn.create_activation(relu, nan, 0.0)?,
            x: cudnn.create_4d_tensor(CHANNELS_LAST, [n, c, s, s])?,
            w: cudnn.create_4d_filter(CHANNELS_LAST, [k, c, 3, 3])?,
            bias: cudnn.create_4d_tensor(CHANNELS_LAST, [1, k, 1, 1])?,
            y: cudnn.create_4d_tensor(CHANNELS_LAST, [n, k, s, s])?,
            largest_map: photos * side * side * inputs.max(layer.outputs),
        })
    }

    fn operation(&self) -> ConvBiasActivationForward<'_, f16, f32, f16, f16> {
        let Self { conv, relu, x, w, bias, y, .. } = self;
        ConvBiasActivationForward { conv, act: relu, x, w, z: y, bias, y }
    }

    pub fn workspace_bytes(&self) -> Result<usize, CudnnError> {
        self.operation().get_workspace_size(ALGORITHM)
    }

    /// From the first of the `maps` into the second.
    ///
    /// # Safety
    /// The parameters must be this layer's, and the workspace hold [`Self::workspace_bytes`].
    pub unsafe fn run(
        &self,
        [weights, biases]: &[CudaSlice<f16>; 2],
        maps: &mut [CudaSlice<f16>; 2],
        workspace: &mut CudaSlice<u8>,
    ) -> candle_core::Result<()> {
        assert!(maps.iter().all(|map| map.len() >= self.largest_map));
        // y = ReLU(1 × conv(x) + 0 × z + bias). z is y's old content, which starts as zeros and stays finite.
        let (x, z, mut y, scales) = (Aliased(&maps[0]), Aliased(&maps[1]), Aliased(&maps[1]), (f16::ONE, f16::ZERO));
        // SAFETY: the caller's promise and the assertion. cuDNN allows z to be y, and `maps` is borrowed mutably.
        let launched = unsafe {
            self.operation().launch(ALGORITHM, Some(workspace), scales, &x, weights, &z, &Aliased(biases), &mut y)
        };
        launched.map_err(failure)
    }
}
