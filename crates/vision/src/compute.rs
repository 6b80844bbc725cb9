//! The device that encodes and trains.

use std::sync::Arc;

use anyhow::Context;
use candle_core::{Device, Tensor};

use crate::{DeviceChoice, Result};

#[derive(Clone)]
pub struct Compute {
    device: Device,
    name: Arc<str>,
}

impl Compute {
    pub fn cpu() -> Self {
        Self { device: Device::Cpu, name: "cpu".into() }
    }

    pub fn open(choice: DeviceChoice) -> anyhow::Result<Self> {
        match choice {
            DeviceChoice::Cuda(card) => Self::card(card).with_context(|| format!("device cuda:{card} cannot be used")),
            DeviceChoice::Auto if cfg!(feature = "cuda") => Ok(Self::card(0).unwrap_or_else(|error| {
                tracing::warn!("using the CPU, because there is no usable card: {error:#}");
                Self::cpu()
            })),
            DeviceChoice::Auto | DeviceChoice::Cpu => Ok(Self::cpu()),
        }
    }

    #[cfg(feature = "cuda")]
    fn card(card: usize) -> anyhow::Result<Self> {
        let cards = candle_core::cuda::cudarc::driver::CudaContext::device_count().context("is the driver loaded?")?;
        anyhow::ensure!(card < cards as usize, "CUDA sees {cards} cards, numbered from 0");
        // By default candle gives each thread its own stream, and training hands tensors from thread to thread.
        let device = Device::new_cuda_with_stream(card)?;
        // SAFETY: every tensor stays on that one stream, which puts all work on it in order.
        unsafe { device.as_cuda_device()?.disable_event_tracking() };
        // candle loads its kernels when they are first used, which would be long after start-up.
        let kernels = (Tensor::new(&[1_f32], &device)? + 1.0).and_then(|row| candle_nn::ops::softmax_last_dim(&row));
        kernels.and_then(|row| row.to_vec1::<f32>()).context("was this built with the card's CUDA_COMPUTE_CAP?")?;
        let name = format!("cuda:{card} ({})", device.as_cuda_device()?.cuda_stream().context().name()?);
        Ok(Self { device, name: name.into() })
    }

    #[cfg(not(feature = "cuda"))]
    fn card(_: usize) -> anyhow::Result<Self> {
        anyhow::bail!("this build has no CUDA: build with `--features cuda`, or set device to auto or cpu")
    }

    pub fn device(&self) -> &Device {
        &self.device
    }

    /// `cpu`, or `cuda:N` and the card's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Makes the smallest round trip to the device.
    pub fn probe(&self) -> Result<()> {
        Tensor::new(0_u8, &self.device)?.to_scalar::<u8>()?;
        Ok(())
    }
}
