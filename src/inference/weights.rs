//! Gets the weights that the settings call for.

use std::path::PathBuf;

use anyhow::Context;
use goeswith_vision::siglip2::{self, Siglip2};
use goeswith_vision::vgg16::{self, Vgg16, Weights};
use goeswith_vision::{Compute, Download, EXTRACTORS};

use super::download;
use crate::config::VisionSettings;
use crate::fault::Result;

pub(super) async fn fetch(file: Option<&Download>) -> Result<Option<PathBuf>> {
    match file {
        Some(file) => download::cached(file).await.map(Some),
        None => Ok(None),
    }
}

fn downloads(settings: &VisionSettings) -> Vec<&'static Download> {
    EXTRACTORS.iter().filter_map(|extractor| (extractor.download)(settings)).collect()
}

/// Downloads whatever is not in the cache folder yet.
pub async fn download_weights(settings: &VisionSettings) -> Result<()> {
    for file in downloads(settings) {
        download::cached(file).await?;
    }
    Ok(())
}

/// Where the weights will come from. It downloads nothing.
pub fn describe_weights(settings: &VisionSettings) -> anyhow::Result<String> {
    if let Some(path) = &settings.weights {
        Weights::open(path).context("vision.weights")?;
        return Ok(path.display().to_string());
    }
    if downloads(settings).is_empty() {
        return Ok("not needed".to_owned());
    }
    let mut missing_bytes = 0;
    for file in downloads(settings) {
        if !download::is_cached(file)? {
            missing_bytes += file.bytes;
        }
    }
    Ok(match missing_bytes / 1_000_000 {
        0 => "downloaded".to_owned(),
        size => format!("will be downloaded at the first start ({size} MB), unless vision.weights names a copy"),
    })
}

pub async fn vgg16_weights(settings: &VisionSettings) -> Result<Weights> {
    Ok(Weights::load(fetch(vgg16::download(settings)).await?.as_deref(), settings)?)
}

/// VGG-16 alone, for use without a catalog.
pub async fn load_vgg16(settings: &VisionSettings, compute: &Compute) -> Result<Vgg16> {
    let downloaded = fetch((vgg16::REGISTRATION.download)(settings)).await?;
    Ok(Vgg16::load(downloaded.as_deref(), settings, compute)?)
}

pub async fn load_siglip2(settings: &VisionSettings, compute: &Compute) -> Result<Siglip2> {
    let downloaded = fetch(siglip2::download(settings)).await?;
    Ok(Siglip2::load(downloaded.as_deref(), settings, compute)?)
}
