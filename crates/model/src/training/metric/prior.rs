//! The matrix-variate normal prior on a layer's weights: Eq. 8's tr(W Λ⁻¹ Wᵀ), and Λ's update (Eq. 9).
//!
//! Λ = (WᵀW + εI)^½ ÷ its trace is inputs × inputs, but equals √ε ÷ trace outside the span of W's few
//! rows. So only that span is kept, found from the small Gram matrix W Wᵀ.

use candle_core::{Result, Tensor};

use crate::training::components::eigen;

const EPSILON: f64 = 1e-2;

/// Λ⁻¹ = `outside` × I − `span` `span`ᵀ.
pub struct Covariance {
    outside: f64,
    span: Tensor,
}

impl Covariance {
    /// The closed-form minimiser for the present weights. `w` holds Wᵀ: a row for each input.
    pub fn fit(w: &Tensor) -> Result<Self> {
        let w = w.detach();
        let (u, squares) = eigen(&w.t()?.matmul(&w)?, 1e-6)?;
        let roots = Vec::from_iter(squares.iter().map(|square| (square + EPSILON).sqrt()));
        let trace = roots.iter().sum::<f64>() + (w.dim(0)? - roots.len()) as f64 * EPSILON.sqrt();
        let outside = trace / EPSILON.sqrt();
        // Wᵀu ÷ its singular value is a unit vector of the span, along which Λ⁻¹ is trace ÷ root.
        let scales = squares.iter().zip(&roots).map(|(square, root)| ((outside - trace / root) / square).sqrt());
        let scales = Tensor::from_iter(scales, w.device())?.to_dtype(w.dtype())?;
        Ok(Self { outside, span: w.matmul(&u.broadcast_mul(&scales)?)? })
    }

    pub fn penalty(&self, w: &Tensor) -> Result<Tensor> {
        let fixed = w.detach();
        let inverse_times_w = ((&fixed * self.outside)? - self.span.matmul(&self.span.t()?.matmul(&fixed)?)?)?;
        crate::training::gradients::with_gradient(&(&fixed * &inverse_times_w)?.sum_all()?, w, (inverse_times_w * 2.0)?)
    }
}

#[cfg(test)]
mod tests {
    use candle_core::{DType, Device, Var};
    use nalgebra::DMatrix;

    use super::*;
    use crate::training::gradients::{assert_gradients, scalar};
    use crate::training::random::Random;

    fn weights(seed: u64) -> Tensor {
        Random::new(seed, "weights").uniform((9, 4), 1.0, &Device::Cpu).unwrap().to_dtype(DType::F64).unwrap()
    }

    /// W, with a row for each output.
    fn matrix(w: &Tensor) -> DMatrix<f64> {
        DMatrix::from_vec(4, 9, w.flatten_all().unwrap().to_vec1().unwrap())
    }

    #[test]
    fn the_penalty_is_that_of_the_full_closed_form() {
        let fitted = weights(1);
        let later = weights(2);
        let mut root =
            (matrix(&fitted).transpose() * matrix(&fitted) + DMatrix::identity(9, 9) * EPSILON).symmetric_eigen();
        root.eigenvalues.apply(|value| *value = value.sqrt());
        let lambda = root.recompose() / root.eigenvalues.sum();
        assert!((lambda.trace() - 1.0).abs() < 1e-12);

        let inverse = lambda.try_inverse().unwrap();
        for w in [&fitted, &later] {
            let expected = (matrix(w) * &inverse * matrix(w).transpose()).trace();
            let found = scalar(&Covariance::fit(&fitted).unwrap().penalty(w).unwrap()).unwrap();
            assert!((found / expected - 1.0).abs() < 1e-9, "{found} is not {expected}");
        }
    }

    #[test]
    fn the_update_lowers_the_penalty() {
        let w = weights(1);
        let under = |fitted: &Tensor| scalar(&Covariance::fit(fitted).unwrap().penalty(&w).unwrap()).unwrap();
        assert!((2..10).all(|seed| under(&w) < under(&weights(seed))));
    }

    #[test]
    fn the_penalty_has_the_gradient_that_finite_differences_give() {
        let covariance = Covariance::fit(&weights(1)).unwrap();
        let w = Var::from_tensor(&weights(2)).unwrap();
        assert_gradients(std::slice::from_ref(&w), || covariance.penalty(&w));
    }
}
