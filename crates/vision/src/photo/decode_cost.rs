//! How long a photo will take to decode, as far as its header tells. Its size in bytes tells little.

use std::io::Cursor;

use image::{ImageFormat, ImageReader};

use super::avif;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DecodeCost {
    /// Up to about 40 ms.
    Small,
    /// Up to about 400 ms, as a phone's photo does.
    Medium,
    Large,
}

impl DecodeCost {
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
    let format = image::guess_format(file).ok()?;
    let for_a_pixel = if format == ImageFormat::Jpeg { 7 } else { 15 };
    let (width, height) = match format {
        // Its decoder would first inflate the colour profile.
        ImageFormat::Png => {
            let number_at = |at: usize| Some(u32::from_be_bytes(*file.get(at..)?.first_chunk()?));
            (number_at(16)?, number_at(20)?)
        }
        _ => ImageReader::with_format(Cursor::new(file), format).into_dimensions().ok()?,
    };
    Some(for_a_pixel * u64::from(width.saturating_mul(height)))
}
