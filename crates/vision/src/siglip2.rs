//! SigLIP 2's image tower, `google/siglip2-base-patch16-224`, in f32.

use std::fs::File;
use std::path::Path;

use anyhow::Context;
use candle_core::{DType, Device, Module, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::siglip::{Config, VisionConfig, VisionModel};
use memmap2::Mmap;
use rayon::prelude::*;

use crate::{Compute, Download, Error, Frame, Result, SIDE, Settings};

static PUBLISHED: Download = Download {
    title: "SigLIP 2",
    url_path: "google/siglip2-base-patch16-224/resolve/75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2/model.safetensors",
    file_name: "siglip2-base-patch16-224.safetensors",
    setting: "vision.siglip2_weights",
    bytes: 1_500_800_904,
    sha256: "612923381c76ec5a9bed335d1c48827e3f2e506ac31b044b63b2031fadee6a0b",
};

/// The published weights, unless the settings name a file.
pub fn download(settings: &Settings) -> Option<&'static Download> {
    settings.siglip2_weights.is_none().then_some(&PUBLISHED)
}

pub struct Siglip2 {
    tower: VisionModel,
    device: Device,
}

impl Siglip2 {
    /// From the file that the settings name, or else the published one, which has been `downloaded`.
    pub fn load(downloaded: Option<&Path>, settings: &Settings, compute: &Compute) -> Result<Self> {
        let path = settings.siglip2_weights.as_deref().or(downloaded);
        let loaded = path.context("the weights have not been downloaded").and_then(|path| Self::open(path, compute));
        loaded.context(PUBLISHED.setting).map_err(Error::Invalid)
    }

    fn open(path: &Path, compute: &Compute) -> anyhow::Result<Self> {
        let file = File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
        // SAFETY: the mapping is read-only, and a download replaces the file by renaming, never in place.
        // The text tower is three quarters of the file, and its pages are never read.
        let bytes = unsafe { Mmap::map(&file) }?;
        // Its image tower has the shape of the first SigLIP's.
        let config = Config::base_patch16_224().vision_config;
        let tensors = VarBuilder::from_slice_safetensors(&bytes, DType::F32, compute.device());
        let network = tensors.and_then(|tensors| Self::new(&config, tensors));
        network.with_context(|| {
            format!("{} is not the model.safetensors of google/siglip2-base-patch16-224", path.display())
        })
    }

    fn new(config: &VisionConfig, tensors: VarBuilder) -> candle_core::Result<Self> {
        let with_pooling_head = true;
        let tower = VisionModel::new(config, with_pooling_head, tensors.pp("vision_model"))?;
        Ok(Self { tower, device: tensors.device().clone() })
    }

    /// Each frame's pooled vector.
    pub fn forward(&self, frames: &[Frame]) -> Result<Vec<Vec<f32>>> {
        if !self.device.is_cpu() {
            return self.forward_batch(frames);
        }
        // candle runs all but its matrix products on one thread, so each core takes photos of its own.
        let vectors = frames.par_chunks(1).map(|frame| self.forward_batch(frame));
        Ok(vectors.collect::<Result<Vec<_>>>()?.concat())
    }

    fn forward_batch(&self, frames: &[Frame]) -> Result<Vec<Vec<f32>>> {
        Ok(self.tower.forward(&pixels(frames, &self.device)?)?.to_vec2()?)
    }
}

/// Laid out photos × channels × rows × columns, from −1 to 1.
fn pixels(frames: &[Frame], device: &Device) -> candle_core::Result<Tensor> {
    let bytes = frames.iter().flat_map(|frame| frame.pixels().as_flattened());
    let values = Vec::from_iter(bytes.map(|&byte| f32::from(byte) / 127.5 - 1.0));
    Tensor::from_vec(values, (frames.len(), SIDE, SIDE, 3), device)?.permute((0, 3, 1, 2))?.contiguous()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pixels_come_by_channel_from_minus_one_to_one() {
        let frame = Frame::from_fn(|x, y| if (x, y) == (5, 2) { [255, 0, 51] } else { [0; 3] });
        let channels = pixels(&[frame], &Device::Cpu).unwrap().squeeze(0).unwrap().to_vec3::<f32>().unwrap();
        assert_eq!([channels[0][2][5], channels[0][5][2], channels[1][2][5]], [1.0, -1.0, -1.0]);
        assert!((channels[2][2][5] + 0.6).abs() < 1e-6);
    }

    #[test]
    fn a_file_of_another_network_is_refused_by_name() {
        let not_weights = Path::new(env!("CARGO_MANIFEST_DIR")).join("Cargo.toml");
        let settings = Settings { siglip2_weights: Some(not_weights), ..Settings::default() };
        let error = Siglip2::load(None, &settings, &Compute::cpu()).err().unwrap().to_string();
        assert!(
            error.starts_with("vision.siglip2_weights: ") && error.contains("is not the model.safetensors"),
            "{error}"
        );
    }
}
