//! Converts a decoded AV1 picture from YUV to RGB.

use image::{GrayImage, Luma, RgbaImage};
use re_rav1d::PixelLayout;
use yuv::{YuvError, YuvGrayImage, YuvPlanarImage, YuvRange, YuvStandardMatrix};

/// The matrix number for planes that hold green, blue and red as they are.
const IDENTITY_MATRIX: u16 = 0;

/// How a picture's samples stand for colours.
#[derive(Clone, Copy, Debug)]
pub struct ColourCoding {
    /// As ITU-T H.273 numbers it.
    pub matrix: u16,
    /// Whether brightness spans 0 to 255, and not video's 16 to 235.
    pub is_full_range: bool,
}

/// One component's samples. A sample of more than 8 bits takes two bytes.
pub struct Plane<'a> {
    pub bytes: &'a [u8],
    /// The bytes from the start of one row to the start of the next.
    pub stride: usize,
}

pub struct YuvImage<'a> {
    pub width: u32,
    pub height: u32,
    /// For each sample: 8, 10 or 12.
    pub bits: usize,
    pub layout: PixelLayout,
    /// Y, U and V, or only Y if the layout is monochrome.
    pub planes: Vec<Plane<'a>>,
}

impl YuvImage<'_> {
    /// Every pixel of the result is opaque.
    pub fn to_rgba(&self, coding: ColourCoding) -> Result<RgbaImage, YuvError> {
        let Self { width, height, .. } = *self;
        let range = if coding.is_full_range { YuvRange::Full } else { YuvRange::Limited };
        let matrix = match coding.matrix {
            1 => YuvStandardMatrix::Bt709,
            9 | 10 => YuvStandardMatrix::Bt2020,
            _ => YuvStandardMatrix::Bt601,
        };
        let mut rgba = RgbaImage::new(width, height);
        let rgba_stride = 4 * width;
        let y = self.plane_in_8_bits(0, [width, height], coding.is_full_range);

        // How many pixels across and down share one sample of U and of V.
        let [across, down] = match self.layout {
            PixelLayout::I400 => {
                let grey = YuvGrayImage { y_plane: y.as_raw(), y_stride: width, width, height };
                yuv::yuv400_to_rgba(&grey, &mut rgba, rgba_stride, range, matrix)?;
                return Ok(rgba);
            }
            PixelLayout::I420 => [2, 2],
            PixelLayout::I422 => [2, 1],
            PixelLayout::I444 => [1, 1],
        };
        let is_identity = coding.matrix == IDENTITY_MATRIX;
        let chroma_size = [width.div_ceil(across), height.div_ceil(down)];
        let [u, v] = [1, 2].map(|index| {
            let plane = self.plane_in_8_bits(index, chroma_size, is_identity && coding.is_full_range);
            if is_identity && self.layout != PixelLayout::I444 {
                // The library converts this matrix only from planes of full size.
                return GrayImage::from_fn(width, height, |column, row| plane[(column / across, row / down)]);
            }
            plane
        });
        let planes = YuvPlanarImage {
            y_plane: y.as_raw(),
            y_stride: y.width(),
            u_plane: u.as_raw(),
            u_stride: u.width(),
            v_plane: v.as_raw(),
            v_stride: v.width(),
            width,
            height,
        };
        match self.layout {
            _ if is_identity => yuv::gbr_to_rgba(&planes, &mut rgba, rgba_stride, range)?,
            PixelLayout::I420 => yuv::yuv420_to_rgba(&planes, &mut rgba, rgba_stride, range, matrix)?,
            PixelLayout::I422 => yuv::yuv422_to_rgba(&planes, &mut rgba, rgba_stride, range, matrix)?,
            _ => yuv::yuv444_to_rgba(&planes, &mut rgba, rgba_stride, range, matrix)?,
        }
        Ok(rgba)
    }

    /// Deeper samples are rounded to 8 bits here because, without SIMD, the library's own conversions from 10 and 12
    /// bits to 8 wrap bright values round to black.
    ///
    /// If `is_full_scale`, the largest sample stands for 255. Otherwise two more bits make each level four times as
    /// large, as they do in limited range and in colour differences.
    fn plane_in_8_bits(&self, index: usize, [width, height]: [u32; 2], is_full_scale: bool) -> GrayImage {
        let Plane { bytes, stride } = self.planes[index];
        let scale = if is_full_scale {
            255.0 / f32::from((1_u16 << self.bits) - 1)
        } else {
            256.0 / f32::from(1_u16 << self.bits)
        };
        GrayImage::from_fn(width, height, |x, y| {
            let row = &bytes[y as usize * stride..];
            let x = x as usize;
            if self.bits == 8 {
                return Luma([row[x]]);
            }
            let sample = u16::from_ne_bytes([row[2 * x], row[2 * x + 1]]);
            Luma([(f32::from(sample) * scale + 0.5) as u8])
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Odd, so that the last column and row have chroma samples to themselves.
    const SIDE: u32 = 5;
    /// With padding after each row.
    const STRIDE: usize = 16;
    const COLOUR_LAYOUTS: [PixelLayout; 3] = [PixelLayout::I420, PixelLayout::I422, PixelLayout::I444];

    /// Converts planes that each hold one of `samples` throughout, and checks every pixel.
    fn assert_converts(layout: PixelLayout, bits: usize, coding: ColourCoding, samples: &[u16], expected: [u8; 3]) {
        let filled = |&sample: &u16| {
            let mut row =
                if bits == 8 { vec![sample as u8] } else { sample.to_ne_bytes().to_vec() }.repeat(SIDE as usize);
            row.resize(STRIDE, 0);
            row.repeat(SIDE as usize)
        };
        let buffers = Vec::from_iter(samples.iter().map(filled));
        let planes = buffers.iter().map(|bytes| Plane { bytes, stride: STRIDE }).collect();
        let rgba = YuvImage { width: SIDE, height: SIDE, bits, layout, planes }.to_rgba(coding).unwrap();
        for pixel in rgba.pixels() {
            let is_close = pixel.0.iter().zip(expected).all(|(found, expected)| found.abs_diff(expected) <= 2);
            assert!(is_close && pixel[3] == 255, "{layout:?}, {bits} bits, {coding:?}, {samples:?}: {pixel:?}");
        }
    }

    #[test]
    fn every_matrix_range_layout_and_depth_gives_the_standard_colour() {
        // The colour (200, 100, 50), by the equations of H.273.
        for (matrix, is_full_range, samples) in [
            (0, true, [100, 50, 200]),
            (0, false, [102, 59, 188]),
            (1, true, [118, 92, 180]),
            (1, false, [117, 96, 174]),
            (6, true, [124, 86, 182]),
            (6, false, [123, 91, 175]),
            (9, true, [123, 89, 180]),
            (9, false, [122, 94, 174]),
        ] {
            let coding = ColourCoding { matrix, is_full_range };
            for layout in COLOUR_LAYOUTS {
                for bits in [8, 10, 12] {
                    let samples = samples.map(|sample: u16| sample << (bits - 8));
                    assert_converts(layout, bits, coding, &samples, [200, 100, 50]);
                }
            }
        }
    }

    #[test]
    fn the_ends_of_the_scale_are_black_and_white_in_colour_and_in_monochrome() {
        for bits in [8, 10, 12] {
            let neutral = 128 << (bits - 8);
            let largest = (1 << bits) - 1;
            for (is_full_range, luma, grey) in [
                (true, 0, 0),
                (true, neutral, 128),
                (true, largest, 255),
                (false, 0, 0),
                (false, 16 << (bits - 8), 0),
                (false, 235 << (bits - 8), 255),
                (false, largest, 255),
            ] {
                let coding = ColourCoding { matrix: 1, is_full_range };
                assert_converts(PixelLayout::I400, bits, coding, &[luma], [grey; 3]);
                assert_converts(PixelLayout::I420, bits, coding, &[luma, neutral, neutral], [grey; 3]);
            }
        }
    }
}
