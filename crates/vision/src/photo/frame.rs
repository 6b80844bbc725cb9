//! What the network sees of a photo, and what is kept of it.

use fast_image_resize::images::{Image, ImageRef};
use fast_image_resize::{FilterType, PixelType, ResizeAlg, ResizeOptions, Resizer};
use image::RgbImage;
use jpeg_encoder::{ColorType, Encoder, PixelDensity, PixelDensityUnit, SamplingFactor};

use super::DecodeError;

/// The width and height of a frame.
pub const SIDE: usize = 224;

const THUMBNAIL_QUALITY: u8 = 97;
const PREVIEW_QUALITY: u8 = 88;
const PREVIEW_SIDE: u32 = 320;
/// A photo's proportions are kept as its width at this height.
const UNIT_HEIGHT: u16 = 1000;
/// Where JFIF has the pixels' density across and down.
const DENSITY_AT: usize = 14;

/// A whole photo, upright and on white, squeezed to 224×224 RGB. Never cropped: shoes sit at the edge.
#[derive(Clone, Debug, PartialEq)]
pub struct Frame {
    rgb: Vec<u8>,
    width_at_unit_height: u16,
}

impl Frame {
    pub fn from_fn(mut pixel: impl FnMut(usize, usize) -> [u8; 3]) -> Self {
        let rgb = (0..SIDE * SIDE).flat_map(|at| pixel(at % SIDE, at / SIDE)).collect();
        Self { rgb, width_at_unit_height: UNIT_HEIGHT }
    }

    pub(super) fn of(photo: &RgbImage) -> Self {
        let width = (u64::from(UNIT_HEIGHT) * u64::from(photo.width()) / u64::from(photo.height())).clamp(100, 10_000);
        Self { rgb: resize(photo, photo.dimensions(), (SIDE as u32, SIDE as u32)), width_at_unit_height: width as u16 }
    }

    /// Row by row, from the top left.
    pub fn pixels(&self) -> &[[u8; 3]] {
        self.rgb.as_chunks().0
    }

    pub(super) fn into_bytes(self) -> Vec<u8> {
        [self.rgb, self.width_at_unit_height.to_be_bytes().into()].concat()
    }

    pub(super) fn from_bytes(bytes: Vec<u8>) -> Option<Self> {
        let (rgb, &width) = bytes.split_last_chunk().filter(|(rgb, _)| rgb.len() == 3 * SIDE * SIDE)?;
        Some(Self { rgb: rgb.to_vec(), width_at_unit_height: u16::from_be_bytes(width) })
    }

    /// The frame as a JPEG, fine enough to encode from again. Its pixels' aspect ratio has the photo's proportions.
    pub fn thumbnail(&self) -> Vec<u8> {
        jpeg(&self.rgb, (SIDE as u32, SIDE as u32), THUMBNAIL_QUALITY, (UNIT_HEIGHT, self.width_at_unit_height))
    }

    /// A `thumbnail` in its photo's own proportions, for people to look at.
    pub fn preview(thumbnail: &[u8]) -> Result<Vec<u8>, DecodeError> {
        let frame = Self::decode(thumbnail)?;
        let density = |at: usize| u32::from(u16::from_be_bytes([thumbnail[at], thumbnail[at + 1]])).max(1);
        let height = density(DENSITY_AT);
        let width = density(DENSITY_AT + 2);
        let size = [width, height].map(|side| (PREVIEW_SIDE * side).div_ceil(width.max(height))).into();
        Ok(jpeg(&resize(&frame.rgb, (SIDE as u32, SIDE as u32), size), size, PREVIEW_QUALITY, (1, 1)))
    }
}

fn resize(rgb: &[u8], from: (u32, u32), to: (u32, u32)) -> Vec<u8> {
    let source = ImageRef::new(from.0, from.1, rgb, PixelType::U8x3).expect("RGB bytes");
    let mut resized = Image::new(to.0, to.1, PixelType::U8x3);
    let antialiased = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(FilterType::Bilinear));
    Resizer::new().resize(&source, &mut resized, &antialiased).expect("both are RGB");
    resized.into_vec()
}

fn jpeg(rgb: &[u8], (width, height): (u32, u32), quality: u8, density: (u16, u16)) -> Vec<u8> {
    let mut jpeg = Vec::new();
    let mut encoder = Encoder::new(&mut jpeg, quality);
    encoder.set_sampling_factor(SamplingFactor::R_4_4_4);
    encoder.set_density(PixelDensity { density, unit: PixelDensityUnit::PixelAspectRatio });
    encoder.encode(rgb, width as u16, height as u16, ColorType::Rgb).expect("writing to memory cannot fail");
    jpeg
}
