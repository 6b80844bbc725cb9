//! From a file's bytes to a frame.

use std::io::Cursor;

use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, Limits};
use moxcms::ColorProfile;

use super::{DecodeError, Frame, avif, child_process, colour};

/// A small file can hold a colour profile or text that inflates to hundreds of megabytes.
const MAX_PNG_METADATA_BYTES: u64 = 16 << 20;
const MIN_SIDE: u32 = 16;
pub(super) const MAX_PIXELS: u64 = 64_000_000;

fn broken(error: impl std::fmt::Display) -> DecodeError {
    DecodeError::Invalid(format!("the photo is truncated or broken: {error}"))
}

impl Frame {
    pub fn decode(bytes: &[u8]) -> Result<Self, DecodeError> {
        if avif::is_avif(bytes) {
            return child_process::decode_avif(bytes);
        }
        let mut reader = ImageReader::with_format(Cursor::new(bytes), format(bytes)?);
        if reader.format() == Some(ImageFormat::Png) {
            let mut limits = Limits::default();
            limits.max_alloc = Some(MAX_PNG_METADATA_BYTES);
            reader.limits(limits);
        }
        let mut decoder = reader.into_decoder().map_err(broken)?;
        let size = decoder.dimensions();
        check_size(size)?;
        let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
        let profile = decoder.icc_profile().ok().flatten().and_then(|icc| ColorProfile::new_from_slice(&icc).ok());
        let mut photo = match profile.as_ref().and_then(|profile| colour::from_cmyk(bytes, profile, size)) {
            Some(photo) => photo.into(),
            None => DynamicImage::from_decoder(decoder).map_err(broken)?,
        };
        photo.apply_orientation(orientation);
        Ok(Self::of(&colour::to_srgb_on_white(photo, profile.as_ref())))
    }

    pub(super) fn from_avif(bytes: &[u8]) -> Result<Self, DecodeError> {
        let (photo, profile) = avif::decode(bytes).map_err(|error| error.downcast().unwrap_or_else(broken))?;
        Ok(Self::of(&colour::to_srgb_on_white(photo, profile.as_ref())))
    }
}

fn format(bytes: &[u8]) -> Result<ImageFormat, DecodeError> {
    let problem = match image::guess_format(bytes) {
        Ok(ImageFormat::Jpeg) if is_cut_short(bytes) => "the JPEG is truncated".to_owned(),
        Ok(format) if format.reading_enabled() => return Ok(format),
        Ok(format) => format!("got {}, expected JPEG, PNG, WebP, AVIF or GIF", format.to_mime_type()),
        Err(_) if bytes.is_empty() => "the file is empty".to_owned(),
        Err(_) if bytes.trim_ascii_start().starts_with(b"<") => "got a web page or XML, expected a photo".to_owned(),
        Err(_) => "the file is not a JPEG, PNG, WebP, AVIF or GIF".to_owned(),
    };
    Err(DecodeError::Invalid(problem))
}

/// The decoder fills a missing end with grey, which would give wrong features in silence.
fn is_cut_short(jpeg: &[u8]) -> bool {
    const START_OF_SCAN: u8 = 0xDA;
    const END_OF_IMAGE: [u8; 2] = [0xFF, 0xD9];
    // Step over the header segments, since an EXIF thumbnail has an end marker of its own.
    let mut rest = &jpeg[2..];
    loop {
        rest = match *rest {
            [0xFF, 0xFF, ..] => &rest[1..],
            [0xFF, marker, high, low, ..] if marker != START_OF_SCAN => {
                rest.get(2 + usize::from(u16::from_be_bytes([high, low]))..).unwrap_or_default()
            }
            _ => return !rest.windows(2).rev().any(|pair| pair == END_OF_IMAGE),
        };
    }
}

pub(super) fn check_size((width, height): (u32, u32)) -> Result<(), DecodeError> {
    let problem = if width.min(height) < MIN_SIDE {
        format!("a placeholder: a photo has at least {MIN_SIDE} each way")
    } else if u64::from(width) * u64::from(height) > MAX_PIXELS {
        format!("over the limit of {} million", MAX_PIXELS / 1_000_000)
    } else {
        return Ok(());
    };
    Err(DecodeError::Invalid(format!("{width}×{height} pixels is {problem}")))
}

#[cfg(test)]
mod tests {
    use image::codecs::jpeg::JpegEncoder;
    use image::codecs::png::PngEncoder;
    use image::{ImageEncoder, Rgb, RgbImage, Rgba, RgbaImage};

    use super::*;
    use crate::photo::SIDE;

    fn saved(photo: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
        let mut file = Cursor::new(Vec::new());
        photo.into().write_to(&mut file, format).unwrap();
        file.into_inner()
    }

    fn red_over_blue() -> RgbImage {
        RgbImage::from_fn(300, 400, |_, y| if y < 390 { Rgb([250, 0, 0]) } else { Rgb([0, 0, 250]) })
    }

    fn assert_near(frame: &Frame, (x, y): (usize, usize), expected: [u8; 3]) {
        let pixel = frame.pixels()[y * SIDE + x];
        assert!(pixel.iter().zip(expected).all(|(a, b)| a.abs_diff(b) < 12), "{pixel:?} at {x},{y}");
    }

    #[test]
    fn every_format_keeps_the_whole_frame() {
        for format in [ImageFormat::Jpeg, ImageFormat::Png, ImageFormat::WebP, ImageFormat::Gif] {
            let frame = Frame::decode(&saved(red_over_blue(), format)).unwrap();
            assert_near(&frame, (0, 0), [250, 0, 0]);
            assert_near(&frame, (100, SIDE - 1), [0, 0, 250]);
        }
    }

    #[test]
    fn transparency_becomes_white() {
        let photo = RgbaImage::from_fn(64, 64, |x, _| Rgba([0, 0, 0, if x < 32 { 0 } else { 128 }]));
        let frame = Frame::decode(&saved(photo, ImageFormat::Png)).unwrap();
        assert_eq!((frame.pixels()[0], frame.pixels()[SIDE - 1]), ([255; 3], [127; 3]));
    }

    #[test]
    fn exif_orientation_is_applied() {
        let upside_down = b"MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x03\0\0\0\0\0\0";
        let mut jpeg = Vec::new();
        let mut encoder = JpegEncoder::new_with_quality(&mut jpeg, 95);
        encoder.set_exif_metadata(upside_down.to_vec()).unwrap();
        encoder.encode_image(&red_over_blue()).unwrap();
        assert_near(&Frame::decode(&jpeg).unwrap(), (100, 0), [0, 0, 250]);
    }

    #[test]
    fn a_colour_profile_is_applied() {
        let mut png = Vec::new();
        let dull_red = RgbImage::from_pixel(32, 32, Rgb([200, 60, 60]));
        let mut encoder = PngEncoder::new(&mut png);
        encoder.set_icc_profile(ColorProfile::new_adobe_rgb().encode().unwrap()).unwrap();
        dull_red.write_with_encoder(encoder).unwrap();
        assert_near(&Frame::decode(&png).unwrap(), (0, 0), [231, 57, 57]);
    }

    #[test]
    fn a_preview_has_the_photos_proportions() {
        let thumbnail = Frame::decode(&saved(red_over_blue(), ImageFormat::Png)).unwrap().thumbnail();
        let preview = image::load_from_memory(&Frame::preview(&thumbnail).unwrap()).unwrap();
        assert_eq!((preview.width(), preview.height()), (240, 320));
    }

    #[test]
    fn what_is_not_a_photo_fails_with_its_reason() {
        let jpeg = saved(red_over_blue(), ImageFormat::Jpeg);
        let mut huge = jpeg.clone();
        let size_at = huge.windows(2).position(|pair| pair == [0xFF, 0xC0]).unwrap() + 5;
        huge[size_at..size_at + 4].copy_from_slice(&[0x30, 0, 0x30, 0]);
        for (bytes, reason) in [
            (&jpeg[..jpeg.len() / 2], "truncated"),
            (&huge, "over the limit"),
            (b"\n<!doctype html><title>Not found</title>", "web page"),
            (b"", "empty"),
            (&saved(RgbImage::new(1, 1), ImageFormat::Gif), "placeholder"),
        ] {
            let error = Frame::decode(bytes).unwrap_err();
            assert!(!error.is_transient() && error.to_string().contains(reason), "{error}");
        }
    }
}
