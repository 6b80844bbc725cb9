//! Writes photos' features to a NumPy file.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use candle_core::{Device, Tensor};
use goeswith_vision::vgg16::layers::FC7;
use goeswith_vision::{Compute, Frame};
use rayon::prelude::*;

use crate::config::Settings;
use crate::inference::load_vgg16;
use crate::progress::Progress;

/// One f32 row of fc7 for each photo, in order.
pub async fn embed(settings: &Settings, photos: &[PathBuf], out: &Path, progress: Progress) -> anyhow::Result<()> {
    for photo in photos {
        ensure!(photo.is_file(), "{}: not found", photo.display());
    }
    let folder = std::path::absolute(out)?.with_file_name("");
    ensure!(folder.is_dir(), "{}: not found", folder.display());
    let network = load_vgg16(&settings.vision, &Compute::open(settings.device)?).await?;
    progress.begin("encoding photos");
    progress.add_steps(photos.len() as u64);
    let batches = network.map_batches(photos, |paths| {
        let frames = paths.par_iter().map(|path| decode(path).with_context(|| path.display().to_string()));
        let activations = network.forward(&frames.collect::<anyhow::Result<Vec<_>>>()?)?;
        progress.step(paths.len() as u64);
        Ok(Vec::from_iter(activations.into_iter().flat_map(|photo| photo.fc7)))
    })?;
    let rows = Tensor::from_vec(batches.concat(), ((), FC7), &Device::Cpu)?;
    rows.write_npy(out).with_context(|| format!("cannot write {}", out.display()))
}

fn decode(path: &Path) -> anyhow::Result<Frame> {
    Ok(Frame::decode(&std::fs::read(path)?)?)
}
