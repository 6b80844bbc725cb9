//! SigLIP 2, `google/siglip2-base-patch16-224`: a tower for photos and one for text, whose vectors can be compared.

mod cpu;
mod photo;
mod plain;
mod text;
mod weights;

use std::sync::Arc;

pub use photo::PhotoTower;
pub use text::TextTower;

use crate::{Download, Registration, Settings};

/// Of a token, a pooled vector and a text's vector.
pub const WIDTH: usize = 768;
/// A photo's vector is its pooled one, then the mean of its normalised tokens after each of these layers.
const DEPTHS: [usize; 3] = [3, 6, 9];
const LAYERS: usize = 12;
/// Every text is padded or cut to this many.
const TEXT_TOKENS: usize = 64;

type Tokens = [u32; TEXT_TOKENS];

pub const REGISTRATION: Registration = Registration {
    name: "siglip2",
    is_on: Settings::has_siglip2,
    download,
    load: |downloaded, settings, compute| Ok(Arc::new(PhotoTower::load(downloaded, settings, compute)?)),
};

static WEIGHTS: Download = Download {
    title: "SigLIP 2",
    url_path: "google/siglip2-base-patch16-224/resolve/75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2/model.safetensors",
    file_name: "siglip2-base-patch16-224.safetensors",
    setting: "vision.siglip2_weights",
    bytes: 1_500_800_904,
    sha256: "612923381c76ec5a9bed335d1c48827e3f2e506ac31b044b63b2031fadee6a0b",
};

static TOKENIZER: Download = Download {
    title: "SigLIP 2 tokenizer",
    url_path: "google/siglip2-base-patch16-224/resolve/75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2/tokenizer.json",
    file_name: "siglip2-base-patch16-224.tokenizer.json",
    setting: "vision.siglip2_tokenizer",
    bytes: 34_363_039,
    sha256: "cb9140fae3ac5122c972d37adf83e1248471a38147ad76f8215c8872c6fd8322",
};

/// The published weights, unless the settings name a file.
pub fn download(settings: &Settings) -> Option<&'static Download> {
    settings.siglip2_weights.is_none().then_some(&WEIGHTS)
}

/// The same for the tokenizer, which only the text tower needs.
pub fn tokenizer_download(settings: &Settings) -> Option<&'static Download> {
    settings.siglip2_tokenizer.is_none().then_some(&TOKENIZER)
}

/// Says what is wrong with the files that the settings name, if anything is.
pub fn check_local_files(settings: &Settings) -> crate::Result<()> {
    if settings.siglip2_weights.is_some() {
        weights::Weights::load(None, settings)?;
    }
    if settings.siglip2_tokenizer.is_some() {
        text::load_tokenizer(None, settings)?;
    }
    Ok(())
}
