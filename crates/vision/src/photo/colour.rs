//! From a file's own colours to sRGB on white, as a browser shows them.

use image::{DynamicImage, ImageBuffer, Pixel, RgbImage};
use moxcms::{ColorProfile, DataColorSpace, Layout, TransformOptions};
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

/// Like a browser, it goes on without a profile that is broken or is for other channels.
pub fn to_srgb_on_white(photo: DynamicImage, profile: Option<&ColorProfile>) -> RgbImage {
    let profile = profile.filter(|profile| profile.color_space == DataColorSpace::Rgb);
    if !photo.color().has_alpha() {
        return in_srgb(photo.into_rgb8(), Layout::Rgb, profile);
    }
    let photo = in_srgb(photo.into_rgba8(), Layout::Rgba, profile);
    let blend = |&[red, green, blue, alpha]: &[u8; 4]| {
        [red, green, blue].map(|channel| 255 - ((u32::from(255 - channel) * u32::from(alpha) + 127) / 255) as u8)
    };
    let pixels = photo.as_chunks().0.iter().flat_map(blend).collect();
    RgbImage::from_raw(photo.width(), photo.height(), pixels).expect("three bytes for each pixel")
}

fn in_srgb<P: Pixel<Subpixel = u8>>(
    photo: ImageBuffer<P, Vec<u8>>,
    layout: Layout,
    profile: Option<&ColorProfile>,
) -> ImageBuffer<P, Vec<u8>> {
    profile.and_then(|profile| convert(&photo, layout, profile, photo.dimensions(), layout)).unwrap_or(photo)
}

fn convert<P: Pixel<Subpixel = u8>>(
    pixels: &[u8],
    from: Layout,
    profile: &ColorProfile,
    (width, height): (u32, u32),
    to: Layout,
) -> Option<ImageBuffer<P, Vec<u8>>> {
    let transform = profile.create_transform_8bit(from, &ColorProfile::new_srgb(), to, TransformOptions::default());
    let mut converted = ImageBuffer::<P, _>::new(width, height);
    transform.ok()?.transform(pixels, &mut converted).ok().map(|()| converted)
}

/// A print JPEG through its own profile. `image` would turn its inks into RGB without it.
pub fn from_cmyk(jpeg: &[u8], profile: &ColorProfile, size: (u32, u32)) -> Option<RgbImage> {
    if profile.color_space != DataColorSpace::Cmyk {
        return None;
    }
    let options = DecoderOptions::default().jpeg_set_out_colorspace(ColorSpace::CMYK);
    let options = options.set_max_width(usize::MAX).set_max_height(usize::MAX);
    let mut inks = JpegDecoder::new_with_options(ZCursor::new(jpeg), options).decode().ok()?;
    // Adobe's programs store 255 for no ink.
    inks.iter_mut().for_each(|ink| *ink = 255 - *ink);
    convert(&inks, Layout::Rgba, profile, size, Layout::Rgb)
}
