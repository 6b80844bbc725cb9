//! AVIF: a container with AV1 pictures for the colours and for transparency.

use anyhow::{Context, ensure};
use image::imageops::replace;
use image::{DynamicImage, Rgba, RgbaImage};
use moxcms::ColorProfile;
use re_rav1d::pixel::YUVRange;
use re_rav1d::{Decoder, Picture, PixelLayout, PlanarImageComponent, Settings};
use zenavif_parse::{AV1Metadata, AvifParser, ColorInformation};

use super::decode::{MAX_PIXELS, check_size};
use super::yuv_image::{ColourCoding, Plane, YuvImage};

/// ITU-T H.273's number for these colour primaries.
const DISPLAY_P3: u16 = 12;

/// Whether the file's first box names AVIF among its brands.
pub fn is_avif(bytes: &[u8]) -> bool {
    let Some((&size, rest)) = bytes.split_first_chunk() else { return false };
    let brands = rest.strip_prefix(b"ftyp").unwrap_or_default().chunks(4);
    brands
        .take((u32::from_be_bytes(size) as usize / 4).saturating_sub(2))
        .any(|brand| matches!(brand, b"avif" | b"avis"))
}

/// How many pixels [`decode`] would decode, by the pictures' headers. It refuses a picture that is larger than its
/// header says.
pub fn coded_pixels(bytes: &[u8]) -> anyhow::Result<u64> {
    let file = AvifParser::from_bytes(bytes)?;
    let mut pixels = match file.grid_config() {
        None => declared_pixels(&file.primary_data()?)?,
        Some(grid) => u64::from(grid.output_width.saturating_mul(grid.output_height)),
    };
    let tiles = (0..file.grid_tile_count()).map(|tile| file.tile_data(tile));
    for av1 in tiles.chain(file.alpha_data()) {
        // The pictures before a broken one are decoded all the same.
        pixels += av1.ok().and_then(|av1| declared_pixels(&av1).ok()).unwrap_or(0);
    }
    Ok(pixels)
}

fn declared_pixels(av1: &[u8]) -> anyhow::Result<u64> {
    let header = AV1Metadata::parse_av1_bitstream(av1)?;
    Ok(u64::from(header.max_frame_width.get()) * u64::from(header.max_frame_height.get()))
}

/// The upright photo, and its colour profile.
pub fn decode(bytes: &[u8]) -> anyhow::Result<(DynamicImage, Option<ColorProfile>)> {
    let file = AvifParser::from_bytes(bytes)?;
    let mut photo = decode_colours(&file)?;
    check_size(photo.dimensions())?;
    if let Some(alpha) = file.alpha_data() {
        add_alpha(&mut photo, &decode_av1(&alpha?, MAX_PIXELS)?, file.premultiplied_alpha())?;
    }
    Ok((make_upright(photo.into(), &file), colour_profile(&file)))
}

fn colour_profile(file: &AvifParser) -> Option<ColorProfile> {
    match file.color_info()? {
        ColorInformation::Nclx { color_primaries: DISPLAY_P3, .. } => Some(ColorProfile::new_display_p3()),
        ColorInformation::Nclx { .. } => None,
        ColorInformation::IccProfile(profile) => ColorProfile::new_from_slice(profile).ok(),
    }
}

/// Decodes the file's one picture, or puts its grid of tiles together.
fn decode_colours(file: &AvifParser) -> anyhow::Result<RgbaImage> {
    let coding = match file.color_info() {
        Some(&ColorInformation::Nclx { matrix_coefficients, full_range, .. }) => {
            Some(ColourCoding { matrix: matrix_coefficients, is_full_range: full_range })
        }
        _ => None,
    };
    let Some(grid) = file.grid_config() else {
        return to_rgba(&decode_av1(&file.primary_data()?, MAX_PIXELS)?, coding);
    };
    check_size((grid.output_width, grid.output_height))?;
    let columns = usize::from(grid.columns.max(1));
    let tile_count = file.grid_tile_count();
    let mut photo = RgbaImage::new(grid.output_width, grid.output_height);
    for index in 0..tile_count {
        let tile = to_rgba(&decode_av1(&file.tile_data(index)?, 2 * MAX_PIXELS / tile_count as u64)?, coding)?;
        let left = (index % columns) as i64 * i64::from(tile.width());
        let top = (index / columns) as i64 * i64::from(tile.height());
        replace(&mut photo, &tile, left, top);
    }
    Ok(photo)
}

/// The file's angle is anticlockwise, and its mirroring comes after the rotation.
fn make_upright(photo: DynamicImage, file: &AvifParser) -> DynamicImage {
    let photo = match file.rotation().map(|rotation| rotation.angle) {
        Some(90) => photo.rotate270(),
        Some(180) => photo.rotate180(),
        Some(270) => photo.rotate90(),
        _ => photo,
    };
    match file.mirror().map(|mirror| mirror.axis) {
        Some(0) => photo.flipv(),
        Some(_) => photo.fliph(),
        None => photo,
    }
}

fn decode_av1(av1: &[u8], max_pixels: u64) -> anyhow::Result<Picture> {
    let mut settings = Settings::new();
    settings.set_n_threads(1);
    settings.set_max_frame_delay(1);
    settings.set_all_layers(false);
    settings.set_frame_size_limit(max_pixels.min(declared_pixels(av1)?).max(1) as u32);
    let mut decoder = Decoder::with_settings(&settings)?;
    // "Again" means that a picture is ready before the data has ended.
    if let Err(error) = decoder.send_data(av1.to_vec(), None, None, None)
        && !error.is_again()
    {
        return Err(error.into());
    }
    decoder.get_picture().context("it holds no whole picture")
}

/// The container's `coding`, if it has one, overrides the picture's own.
fn to_rgba(picture: &Picture, coding: Option<ColourCoding>) -> anyhow::Result<RgbaImage> {
    convert(picture, picture.pixel_layout(), coding.unwrap_or_else(|| own_coding(picture)))
}

fn own_coding(picture: &Picture) -> ColourCoding {
    ColourCoding {
        matrix: picture.matrix_coefficients() as u16,
        is_full_range: picture.color_range() == YUVRange::Full,
    }
}

/// `layout` is the picture's own, or monochrome to read only its brightness.
fn convert(picture: &Picture, layout: PixelLayout, coding: ColourCoding) -> anyhow::Result<RgbaImage> {
    use PlanarImageComponent::{U, V, Y};
    let components: &[_] = if layout == PixelLayout::I400 { &[Y] } else { &[Y, U, V] };
    let buffers =
        Vec::from_iter(components.iter().map(|&component| (picture.plane(component), picture.stride(component))));
    let image = YuvImage {
        width: picture.width(),
        height: picture.height(),
        bits: picture.bits_per_component().map_or(8, |bits| bits.0),
        layout,
        planes: buffers.iter().map(|(bytes, stride)| Plane { bytes, stride: *stride as usize }).collect(),
    };
    Ok(image.to_rgba(coding)?)
}

/// The brightness of the picture `alpha` is the photo's opacity.
fn add_alpha(photo: &mut RgbaImage, alpha: &Picture, is_premultiplied: bool) -> anyhow::Result<()> {
    ensure!((alpha.width(), alpha.height()) == photo.dimensions(), "its transparency has another size");
    let alpha = convert(alpha, PixelLayout::I400, own_coding(alpha))?;
    for (Rgba([colour @ .., opacity]), grey) in photo.pixels_mut().zip(alpha.pixels()) {
        *opacity = grey[0];
        if is_premultiplied {
            *colour = colour.map(|channel| (f32::from(channel) / f32::from(*opacity) * 255.0 + 0.5) as u8);
        }
    }
    Ok(())
}
