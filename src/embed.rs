//! Writes photos' features to a NumPy file.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use candle_core::{Device, Tensor};
use goeswith_vision::{Compute, Extractor, Frame, siglip2};
use rayon::prelude::*;

use crate::config::Settings;
use crate::inference::{load_siglip2, load_vgg16};
use crate::progress::Progress;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Backbone {
    /// fc7 after ReLU: 4,096 values
    Vgg16,
    /// The pooled vector: 768 values
    Siglip2,
}

/// One f32 row for each photo, in order.
pub async fn embed(
    settings: &Settings,
    backbone: Backbone,
    photos: &[PathBuf],
    out: &Path,
    progress: Progress,
) -> anyhow::Result<()> {
    for photo in photos {
        ensure!(photo.is_file(), "{}: not found", photo.display());
    }
    let folder = std::path::absolute(out)?.with_file_name("");
    ensure!(folder.is_dir(), "{}: not found", folder.display());
    let compute = Compute::open(settings.device)?;
    let begin = || {
        progress.begin("encoding photos");
        progress.add_steps(photos.len() as u64);
    };
    let mut batches = Vec::new();
    match backbone {
        Backbone::Vgg16 => {
            let network = load_vgg16(&settings.vision, &compute).await?;
            begin();
            batches = network.map_batches(photos, |paths| {
                let activations = network.forward(&decode_all(paths)?)?;
                progress.step(paths.len() as u64);
                Ok(Vec::from_iter(activations.into_iter().flat_map(|photo| photo.fc7)))
            })?;
        }
        Backbone::Siglip2 => {
            let network = load_siglip2(&settings.vision, &compute).await?;
            begin();
            for paths in photos.chunks(settings.vision.batch_size_on(&compute)) {
                let vectors = network.extract(&decode_all(paths)?)?;
                batches.push(Vec::from_iter(vectors.iter().flat_map(|vector| &vector[..siglip2::WIDTH]).copied()));
                progress.step(paths.len() as u64);
            }
        }
    }
    let rows = Tensor::from_vec(batches.concat(), (photos.len(), ()), &Device::Cpu)?;
    rows.write_npy(out).with_context(|| format!("cannot write {}", out.display()))
}

fn decode_all(paths: &[PathBuf]) -> anyhow::Result<Vec<Frame>> {
    paths.par_iter().map(|path| decode(path).with_context(|| path.display().to_string())).collect()
}

fn decode(path: &Path) -> anyhow::Result<Frame> {
    Ok(Frame::decode(&std::fs::read(path)?)?)
}
