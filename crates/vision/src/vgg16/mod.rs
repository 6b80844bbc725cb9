//! VGG-16. Its vector is fc7, then the block statistics.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
mod extractor;
pub mod layers;
mod plain;
pub mod self_test;
mod tiny;
mod trunk;
mod weights;

use std::sync::Arc;

pub use cpu::FastCpu;
pub use extractor::Vgg16;
pub use plain::Plain;
pub use trunk::Trunk;
pub use weights::{Filters, Weights};

use crate::{Download, Frame, NetworkChoice, Registration, Settings};

pub const REGISTRATION: Registration = Registration {
    name: "vgg16",
    is_on: |_| true,
    download: |settings| if settings.network == NetworkChoice::Tiny { None } else { download(settings) },
    load: |downloaded, settings, compute| Ok(Arc::new(Vgg16::load(downloaded, settings, compute)?)),
};

static PUBLISHED: Download = Download {
    title: "VGG-16",
    url_path: "timm/vgg16.tv_in1k/resolve/b8d8aa2dd860af9233c8c67385a8097fd6c35d3f/model.safetensors",
    file_name: "vgg16.tv_in1k.safetensors",
    setting: "vision.weights",
    bytes: 553_432_986,
    sha256: "57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8",
};

/// The published weights, unless the settings name a file.
pub fn download(settings: &Settings) -> Option<&'static Download> {
    settings.weights.is_none().then_some(&PUBLISHED)
}

/// What VGG-16 makes of one frame.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Activations {
    /// After each of the five pools: every channel's mean, then every channel's maximum.
    pub blocks: Vec<f32>,
    /// After ReLU.
    pub fc7: Vec<f32>,
}

/// A way to run VGG-16. A frame's activations do not depend on the rest of its batch.
pub trait Network: Send + Sync {
    fn forward(&self, frames: &[Frame]) -> candle_core::Result<Vec<Activations>>;

    /// How many calls at once it takes to keep the device busy.
    fn lanes(&self) -> usize {
        1
    }
}

pub fn cosine(a: &[f32], b: &[f32]) -> f64 {
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(&x, &y)| f64::from(x) * f64::from(y)).sum::<f64>();
    dot(a, b) / (dot(a, a) * dot(b, b)).sqrt()
}
