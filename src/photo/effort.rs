//! How long a photo will take to decode, as far as its header tells. Its size in bytes tells little.

use std::io::Cursor;

use image::{ImageFormat, ImageReader};

use super::avif;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effort {
    /// Up to about 40 ms.
    Small,
    /// Up to about 400 ms, as a phone's photo does.
    Medium,
    Large,
}

impl Effort {
    pub fn of(file: &[u8]) -> Self {
        match nanoseconds(file).unwrap_or(0) + 20 * file.len() as u64 {
            ..40_000_000 => Self::Small,
            40_000_000..400_000_000 => Self::Medium,
            _ => Self::Large,
        }
    }
}

/// `None` if the header is broken, so that decoding fails at once.
fn nanoseconds(file: &[u8]) -> Option<u64> {
    if avif::is_avif(file) {
        return avif::coded_pixels(file).ok().map(|pixels| 40 * pixels);
    }
    let reader = ImageReader::new(Cursor::new(file)).with_guessed_format().ok()?;
    let for_a_pixel = if reader.format()? == ImageFormat::Jpeg { 7 } else { 15 };
    let (width, height) = reader.into_dimensions().ok()?;
    Some(for_a_pixel * u64::from(width.saturating_mul(height)))
}
