//! Gets the weights that the settings call for.

use std::path::PathBuf;

use anyhow::Context;
use goeswith_vision::siglip2::{self, PhotoTower};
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
    let used = EXTRACTORS.iter().filter(|extractor| (extractor.is_on)(settings));
    let mut files = Vec::from_iter(used.filter_map(|extractor| (extractor.download)(settings)));
    if settings.has_siglip2() {
        files.extend(siglip2::tokenizer_download(settings));
    }
    files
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
    let mut found = Vec::new();
    if let Some(path) = &settings.weights {
        Weights::open(path).context("vision.weights")?;
        found.push(path.display().to_string());
    }
    if settings.has_siglip2() {
        siglip2::check_local_files(settings)?;
        found.extend(
            settings.siglip2_weights.iter().chain(&settings.siglip2_tokenizer).map(|path| path.display().to_string()),
        );
    }
    for file in downloads(settings) {
        let Download { title, setting, bytes, .. } = file;
        found.push(if download::is_cached(file)? {
            format!("{title} downloaded")
        } else {
            format!(
                "{title} will be downloaded at the first start ({} MB), unless {setting} names a copy",
                bytes / 1_000_000
            )
        });
    }
    Ok(if found.is_empty() { "not needed".to_owned() } else { found.join("; ") })
}

pub async fn vgg16_weights(settings: &VisionSettings) -> Result<Weights> {
    Ok(Weights::load(fetch(vgg16::download(settings)).await?.as_deref(), settings)?)
}

/// VGG-16 alone, for use without a catalog.
pub async fn load_vgg16(settings: &VisionSettings, compute: &Compute) -> Result<Vgg16> {
    let downloaded = fetch((vgg16::REGISTRATION.download)(settings)).await?;
    Ok(Vgg16::load(downloaded.as_deref(), settings, compute)?)
}

pub async fn load_siglip2(settings: &VisionSettings, compute: &Compute) -> Result<PhotoTower> {
    let downloaded = fetch(siglip2::download(settings)).await?;
    Ok(PhotoTower::load(downloaded.as_deref(), settings, compute)?)
}
