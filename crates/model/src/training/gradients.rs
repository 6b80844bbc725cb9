//! Optimisers, and gradients that are quicker to state than to derive.

use candle_core::backprop::GradStore;
use candle_core::{CpuStorage, InplaceOp2, InplaceOp3, Layout, Result, Tensor, Var};
use candle_nn::{AdamW, Optimizer, ParamsAdamW};
use rayon::prelude::*;

use crate::backward::with_backward;

/// Takes a step against the gradients, at a share of its full rate.
pub trait Optimiser: Send {
    fn step(&mut self, gradients: &GradStore, share: f64) -> Result<()>;
}

pub struct Adam {
    inner: AdamW,
    rate: f64,
}

impl Adam {
    pub fn new(variables: Vec<Var>, rate: f64, weight_decay: f64) -> Result<Self> {
        Ok(Self { inner: AdamW::new(variables, ParamsAdamW { weight_decay, ..Default::default() })?, rate })
    }
}

impl Optimiser for Adam {
    fn step(&mut self, gradients: &GradStore, share: f64) -> Result<()> {
        self.inner.set_learning_rate(self.rate * share);
        self.inner.step(gradients)
    }
}

/// With PyTorch's constants. A variable that has no gradient in a step is left alone.
pub struct RmsProp {
    /// Each variable with the running mean of its squared gradient.
    variables: Vec<(Var, Tensor)>,
    rate: f64,
}

impl RmsProp {
    const DECAY: f64 = 0.99;
    const FLOOR: f64 = 1e-8;

    pub fn new(variables: Vec<Var>, rate: f64) -> Result<Self> {
        let with_history = |variable: Var| variable.zeros_like().map(|squares| (variable, squares));
        Ok(Self { variables: variables.into_iter().map(with_history).collect::<Result<_>>()?, rate })
    }
}

impl Optimiser for RmsProp {
    fn step(&mut self, gradients: &GradStore, share: f64) -> Result<()> {
        let moved = self
            .variables
            .iter_mut()
            .filter_map(|(variable, squares)| Some((gradients.get(variable)?.detach(), &*variable, squares)));
        Vec::from_iter(moved).into_par_iter().try_for_each(|(gradient, variable, squares)| {
            let rate = self.rate * share;
            if variable.device().is_cpu() {
                // candle would make seven passes and allocate for each, which takes as long as the products do.
                let gradient = gradient.contiguous()?;
                squares.inplace_op2(&gradient, &InPlace(rate))?;
                variable.inplace_op3(&gradient, squares, &InPlace(rate))?;
            } else {
                *squares = ((&*squares * Self::DECAY)? + (gradient.sqr()? * (1.0 - Self::DECAY))?)?;
                variable.set(&(variable.detach() - ((gradient * rate)? / (squares.sqrt()? + Self::FLOOR)?)?)?)?;
            }
            Ok(())
        })
    }
}

/// RMSProp's two updates at this rate, on whole f32 tensors.
struct InPlace(f64);

fn floats(storage: &mut CpuStorage) -> Result<&mut [f32]> {
    match storage {
        CpuStorage::F32(values) => Ok(values),
        _ => candle_core::bail!("RMSProp takes f32"),
    }
}

impl InplaceOp2 for InPlace {
    fn name(&self) -> &'static str {
        "mean-square"
    }

    fn cpu_fwd(&self, squares: &mut CpuStorage, _: &Layout, gradient: &CpuStorage, layout: &Layout) -> Result<()> {
        let kept = RmsProp::DECAY as f32;
        let added = (1.0 - RmsProp::DECAY) as f32;
        for (square, gradient) in floats(squares)?.iter_mut().zip(&gradient.as_slice::<f32>()?[layout.start_offset()..])
        {
            *square = kept * *square + added * gradient * gradient;
        }
        Ok(())
    }
}

impl InplaceOp3 for InPlace {
    fn name(&self) -> &'static str {
        "rms-step"
    }

    fn cpu_fwd(
        &self,
        values: &mut CpuStorage,
        _: &Layout,
        gradient: &CpuStorage,
        layout: &Layout,
        squares: &CpuStorage,
        _: &Layout,
    ) -> Result<()> {
        let values = floats(values)?;
        let gradient = &gradient.as_slice::<f32>()?[layout.start_offset()..];
        let rate = self.0 as f32;
        let floor = RmsProp::FLOOR as f32;
        let squares = squares.as_slice::<f32>()?;
        pulp::Arch::new().dispatch(|| {
            for ((value, gradient), square) in values.iter_mut().zip(gradient).zip(squares) {
                *value -= rate * gradient / (square.sqrt() + floor);
            }
        });
        Ok(())
    }
}

/// The share of the rate at `step` of `steps`: a cosine up for 30% of them, and a cosine down.
pub fn one_cycle(step: usize, steps: usize) -> f64 {
    const RISE: f64 = 0.3;
    let along = (step as f64 - 0.5) / steps as f64;
    let phase = if along < RISE { along / RISE } else { (1.0 - along) / (1.0 - RISE) };
    (1.0 - (std::f64::consts::PI * phase).cos()) / 2.0
}

/// The scalar `value`, as a function of `x` whose gradient is `gradient`.
pub fn with_gradient(value: &Tensor, x: &Tensor, gradient: Tensor) -> Result<Tensor> {
    with_backward(value, x, move |outer| match scalar(outer)? {
        1.0 => Ok(gradient.clone()),
        factor => &gradient * factor,
    })
}

pub fn scalar(tensor: &Tensor) -> Result<f64> {
    tensor.to_dtype(candle_core::DType::F64)?.to_scalar()
}

/// Checks the gradient of `loss` for each of `variables` against finite differences along a random direction.
#[cfg(test)]
pub fn assert_gradients(variables: &[Var], loss: impl Fn() -> Result<Tensor>) {
    const STEP: f64 = 1e-6;
    let check = || -> Result<()> {
        let gradients = loss()?.backward()?;
        let mut random = super::random::Random::new(7, "direction");
        for variable in variables {
            let start = variable.detach().copy()?;
            let direction = random.uniform(start.shape(), 1.0, start.device())?.to_dtype(start.dtype())?;
            let at =
                |distance: f64| variable.set(&(&start + (&direction * distance)?)?).and_then(|()| scalar(&loss()?));
            let measured = (at(STEP)? - at(-STEP)?) / (2.0 * STEP);
            variable.set(&start)?;
            let derived = scalar(&(gradients.get(variable).expect("a gradient") * &direction)?.sum_all()?)?;
            assert!(
                (measured - derived).abs() < 1e-4 * measured.abs() + 1e-7,
                "{:?}: {derived} is not {measured}",
                start.shape()
            );
        }
        Ok(())
    };
    assert!(!variables.is_empty());
    check().unwrap();
}

#[cfg(test)]
mod tests {
    use candle_core::Device;

    use super::*;

    #[test]
    fn rms_prop_follows_its_definition() {
        let variable = Var::new(&[1.0_f32, -2.0], &Device::Cpu).unwrap();
        let mut optimiser = RmsProp::new(vec![variable.clone()], 0.01).unwrap();
        let mut expected = [1.0_f32, -2.0];
        let mut squares = [0.0_f32; 2];
        for _ in 0..5 {
            optimiser.step(&variable.sqr().unwrap().sum_all().unwrap().backward().unwrap(), 1.0).unwrap();
            for (value, square) in expected.iter_mut().zip(&mut squares) {
                let gradient = 2.0 * *value;
                *square = 0.99 * *square + 0.01 * gradient * gradient;
                *value -= 0.01 * gradient / (square.sqrt() + 1e-8);
            }
        }
        assert!(
            variable
                .to_vec1::<f32>()
                .unwrap()
                .iter()
                .zip(expected)
                .all(|(found, expected)| (found - expected).abs() < 1e-5)
        );
    }
}
