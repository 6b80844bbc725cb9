//! AVIF: a container with AV1 pictures for the colours and for transparency.

use anyhow::{Context, ensure};
use image::imageops::replace;
use image::{DynamicImage, Rgba, RgbaImage};
use moxcms::ColorProfile;
use re_rav1d::pixel::YUVRange;
use re_rav1d::{Decoder, Picture, PixelLayout, PlanarImageComponent, Plane, Settings};
use zenavif_parse::{AV1Metadata, AvifParser, ColorInformation};

use super::decode::{MAX_PIXELS, check_size};

/// ITU-T H.273's numbers.
const IDENTITY_MATRIX: u16 = 0;
const DISPLAY_P3: u16 = 12;

/// Whether the file's first box names AVIF among its brands.
pub fn is_avif(bytes: &[u8]) -> bool {
    let Some((&size, rest)) = bytes.split_first_chunk() else { return false };
    let brands = rest.strip_prefix(b"ftyp").unwrap_or_default().chunks(4);
    brands
        .take((u32::from_be_bytes(size) as usize / 4).saturating_sub(2))
        .any(|brand| matches!(brand, b"avif" | b"avis"))
}

/// The pixels of all the pictures that [`decode`] would decode, by their own headers, which it holds them to.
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
    let (coding, profile) = match file.color_info() {
        Some(&ColorInformation::Nclx { color_primaries, matrix_coefficients, full_range, .. }) => (
            Some((matrix_coefficients, full_range)),
            (color_primaries == DISPLAY_P3).then(ColorProfile::new_display_p3),
        ),
        Some(ColorInformation::IccProfile(profile)) => (None, ColorProfile::new_from_slice(profile).ok()),
        None => (None, None),
    };
    let mut photo = match file.grid_config() {
        None => colours(&picture(&file.primary_data()?, MAX_PIXELS)?, coding),
        Some(grid) => {
            let (size, columns, tiles) =
                ((grid.output_width, grid.output_height), grid.columns, file.grid_tile_count());
            check_size(size)?;
            let mut photo = RgbaImage::new(size.0, size.1);
            for tile in 0..tiles {
                let part = colours(&picture(&file.tile_data(tile)?, 2 * MAX_PIXELS / tiles as u64)?, coding);
                let [x, y] = [tile % usize::from(columns.max(1)), tile / usize::from(columns.max(1))];
                replace(&mut photo, &part, x as i64 * i64::from(part.width()), y as i64 * i64::from(part.height()));
            }
            photo
        }
    };
    check_size(photo.dimensions())?;
    if let Some(alpha) = file.alpha_data() {
        add_alpha(&mut photo, &picture(&alpha?, MAX_PIXELS)?, file.premultiplied_alpha())?;
    }
    // The angle is anticlockwise, and the mirror comes after it.
    let photo = match (DynamicImage::from(photo), file.rotation().map(|rotation| rotation.angle)) {
        (photo, Some(90)) => photo.rotate270(),
        (photo, Some(180)) => photo.rotate180(),
        (photo, Some(270)) => photo.rotate90(),
        (photo, _) => photo,
    };
    let photo = match file.mirror().map(|mirror| mirror.axis) {
        Some(0) => photo.flipv(),
        Some(_) => photo.fliph(),
        None => photo,
    };
    Ok((photo, profile))
}

fn picture(av1: &[u8], most_pixels: u64) -> anyhow::Result<Picture> {
    let mut settings = Settings::new();
    settings.set_n_threads(1);
    settings.set_max_frame_delay(1);
    settings.set_all_layers(false);
    settings.set_frame_size_limit(most_pixels.min(declared_pixels(av1)?).max(1) as u32);
    let mut decoder = Decoder::with_settings(&settings)?;
    // "Again" means that a picture is ready before the data has ended.
    decoder
        .send_data(av1.to_vec(), None, None, None)
        .or_else(|error| if error.is_again() { Ok(()) } else { Err(error) })?;
    decoder.get_picture().context("it holds no whole picture")
}

/// One plane's values: 0 to 1 for brightness and alpha, or ±0.5 for a colour difference.
struct Samples {
    plane: Plane,
    stride: usize,
    is_wide: bool,
    zero: f32,
    scale: f32,
}

impl Samples {
    fn new(picture: &Picture, component: PlanarImageComponent, is_full_range: bool, is_difference: bool) -> Self {
        let bits = picture.bits_per_component().map_or(8, |bits| bits.0);
        let step = (1 << (bits - 8)) as f32;
        let (black, span) = match (is_full_range, is_difference) {
            (true, _) => (0.0, 256.0 * step - 1.0),
            (false, false) => (16.0 * step, 219.0 * step),
            (false, true) => (0.0, 224.0 * step),
        };
        let zero = if is_difference { 128.0 * step } else { black };
        let (plane, stride) = (picture.plane(component), picture.stride(component) as usize);
        Self { plane, stride, is_wide: bits > 8, zero, scale: span.recip() }
    }

    fn reader(&self) -> impl Fn(u32, u32) -> f32 {
        let bytes = &*self.plane;
        move |x, y| {
            let (row, x) = (&bytes[y as usize * self.stride..], x as usize);
            let stored = if self.is_wide { u16::from_ne_bytes([row[2 * x], row[2 * x + 1]]) } else { row[x].into() };
            (f32::from(stored) - self.zero) * self.scale
        }
    }
}

fn byte(value: f32) -> u8 {
    (value * 255.0 + 0.5) as u8
}

/// `coding` is the container's matrix and range, which stand over the picture's own.
fn colours(picture: &Picture, coding: Option<(u16, bool)>) -> RgbaImage {
    use PlanarImageComponent::{U, V, Y};
    let own = || (picture.matrix_coefficients() as u16, picture.color_range() == YUVRange::Full);
    let (matrix, is_full_range) = coding.unwrap_or_else(own);
    let samples = |component, is_difference| Samples::new(picture, component, is_full_range, is_difference);
    let (luma, (width, height)) = (samples(Y, false), (picture.width(), picture.height()));
    let luma = luma.reader();
    let (across, down) = match picture.pixel_layout() {
        PixelLayout::I400 => return RgbaImage::from_fn(width, height, |x, y| opaque([luma(x, y); 3])),
        PixelLayout::I420 => (1, 1),
        PixelLayout::I422 => (1, 0),
        PixelLayout::I444 => (0, 0),
    };
    let (red_share, blue_share) = match matrix {
        1 => (0.2126, 0.0722),
        9 | 10 => (0.2627, 0.0593),
        _ => (0.299, 0.114),
    };
    let planes = [U, V].map(|component| samples(component, matrix != IDENTITY_MATRIX));
    let [u, v] = planes.each_ref().map(Samples::reader);
    RgbaImage::from_fn(width, height, |x, y| {
        let (luma, u, v) = (luma(x, y), u(x >> across, y >> down), v(x >> across, y >> down));
        if matrix == IDENTITY_MATRIX {
            return opaque([v, luma, u]);
        }
        let (red, blue) = (luma + 2.0 * (1.0 - red_share) * v, luma + 2.0 * (1.0 - blue_share) * u);
        opaque([red, (luma - red_share * red - blue_share * blue) / (1.0 - red_share - blue_share), blue])
    })
}

fn opaque([red, green, blue]: [f32; 3]) -> Rgba<u8> {
    Rgba([byte(red), byte(green), byte(blue), 255])
}

fn add_alpha(photo: &mut RgbaImage, alpha: &Picture, is_premultiplied: bool) -> anyhow::Result<()> {
    ensure!((alpha.width(), alpha.height()) == photo.dimensions(), "its transparency has another size");
    let samples = Samples::new(alpha, PlanarImageComponent::Y, alpha.color_range() == YUVRange::Full, false);
    let alpha = samples.reader();
    for (x, y, Rgba([colour @ .., opacity])) in photo.enumerate_pixels_mut() {
        *opacity = byte(alpha(x, y));
        if is_premultiplied {
            *colour = colour.map(|channel| byte(f32::from(channel) / f32::from(*opacity)));
        }
    }
    Ok(())
}
