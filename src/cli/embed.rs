use std::path::PathBuf;

use anyhow::Context;
use candle_core::{Device, Tensor};
use clap::Args;
use rayon::prelude::*;

use super::progress_bar;
use crate::config::Settings;
use crate::inference::load_vgg16;
use goeswith_vision::vgg16::layers::FC7;
use goeswith_vision::{Compute, Frame};

/// Write each photo's fc7 features to a NumPy file
///
/// One f32 row for each photo, in the order given: after ReLU, from the whole frame.
#[derive(Args)]
#[command(after_help = "Examples:
  goeswith embed --out features.npy photos/*.jpg")]
pub struct Embed {
    #[arg(long, value_name = "FILE.npy")]
    out: PathBuf,
    #[arg(required = true, value_name = "PHOTO")]
    photos: Vec<PathBuf>,
}

impl Embed {
    pub async fn run(self, settings: &Settings) -> anyhow::Result<()> {
        let folder = std::path::absolute(&self.out)?.with_file_name("");
        for (path, is_there) in
            self.photos.iter().map(|photo| (photo, photo.is_file())).chain([(&folder, folder.is_dir())])
        {
            anyhow::ensure!(is_there, "{}: not found", path.display());
        }
        let compute = Compute::open(settings.device)?;
        let extractor = load_vgg16(&settings.vision, &compute).await?;
        let decode = |path: &PathBuf| Frame::decode(&std::fs::read(path)?).map_err(anyhow::Error::from);
        let progress = progress_bar("encoding photos", self.photos.len() as u64);
        let batches = extractor.map_batches(&self.photos, |paths| {
            let frames = paths.par_iter().map(|path| decode(path).with_context(|| path.display().to_string()));
            let photos = extractor.forward(&frames.collect::<anyhow::Result<Vec<_>>>()?)?;
            progress.inc(paths.len() as u64);
            Ok(Vec::from_iter(photos.into_iter().flat_map(|photo| photo.fc7)))
        });
        let rows = Vec::from_iter(batches?.into_iter().flatten());
        let written = Tensor::from_vec(rows, ((), FC7), &Device::Cpu)?.write_npy(&self.out);
        written.with_context(|| format!("cannot write {}", self.out.display()))
    }
}
