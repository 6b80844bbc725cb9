//! Gradients that are quicker to state than for candle to derive.

use candle_core::backend::BackendStorage;
use candle_core::{CpuStorage, CudaStorage, CustomOp2, Layout, Result, Shape, Tensor};

/// `value`, as a function of `x`. `backward` turns the gradient for `value` into that for `x`.
pub fn with_backward(
    value: &Tensor,
    x: &Tensor,
    backward: impl Fn(&Tensor) -> Result<Tensor> + Send + Sync + 'static,
) -> Result<Tensor> {
    x.apply_op2(&value.detach().force_contiguous()?, CustomGradient(backward))
}

/// A matrix product. candle would work out a gradient for `rows` even where they are only data.
pub fn product(rows: &Tensor, weights: &Tensor) -> Result<Tensor> {
    if rows.track_op() || !weights.track_op() {
        return rows.matmul(weights);
    }
    let columns = rows.t()?;
    with_backward(&rows.matmul(&weights.detach())?, weights, move |outer| columns.matmul(outer))
}

struct CustomGradient<F>(F);

impl<F: Fn(&Tensor) -> Result<Tensor>> CustomOp2 for CustomGradient<F> {
    fn name(&self) -> &'static str {
        "custom-gradient"
    }

    fn cpu_fwd(&self, _: &CpuStorage, _: &Layout, value: &CpuStorage, layout: &Layout) -> Result<(CpuStorage, Shape)> {
        Ok((value.try_clone(layout)?, layout.shape().clone()))
    }

    fn cuda_fwd(
        &self,
        _: &CudaStorage,
        _: &Layout,
        value: &CudaStorage,
        layout: &Layout,
    ) -> Result<(CudaStorage, Shape)> {
        Ok((value.try_clone(layout)?, layout.shape().clone()))
    }

    fn bwd(&self, _: &Tensor, _: &Tensor, _: &Tensor, outer: &Tensor) -> Result<(Option<Tensor>, Option<Tensor>)> {
        Ok((Some(self.0(outer)?), None))
    }
}
