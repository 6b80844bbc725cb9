//! Into and out of Winograd's domain, one tile at a time.

#![expect(clippy::needless_range_loop, reason = "constant bounds are what lets the loops unroll into registers")]

use pulp::Simd;

use super::transforms::{self, POSITIONS, SPAN, TILE};
use crate::cpu::arithmetic::Arithmetic;
use crate::cpu::product::PANEL;

static PADDING: [f32; 512] = [0.0; 512];

/// How a layer turns its sums into outputs: it scales them by `units`, may pool them, and adds `biases`.
pub struct Outputs<'a> {
    pub units: &'a [f32],
    pub biases: &'a [f32],
    pub pools: bool,
}

/// One row of tiles of one photo.
pub struct Band<'a> {
    pub photo: usize,
    pub top: usize,
    pub out: &'a mut [f32],
}

/// Whether the tile at `left` has the same inputs as the one before it, as it does on a plain backdrop.
#[inline(always)]
pub fn repeats_its_neighbour(rows: &[&[f32]; SPAN], left: usize, channels: usize) -> bool {
    let Some(first) = left.checked_sub(TILE + 1) else { return false };
    rows.iter().filter(|row| !row.is_empty()).all(|row| {
        let both: Option<&[u32]> =
            row.get(first * channels..(first + TILE + SPAN) * channels).map(bytemuck::cast_slice);
        both.is_some_and(|both| both[..SPAN * channels] == both[TILE * channels..])
    })
}

/// The channels of each of the 6×6 pixels under the tile at `left`.
#[inline(always)]
pub fn pixels<'a>(rows: &[&'a [f32]; SPAN], left: usize, channels: usize) -> [&'a [f32]; POSITIONS] {
    let mut pixels = [&PADDING[..channels]; POSITIONS];
    for y in 0..SPAN {
        for x in usize::from(left == 0)..SPAN {
            if let Some(pixel) = rows[y].get((left + x - 1) * channels..(left + x) * channels) {
                pixels[y * SPAN + x] = pixel;
            }
        }
    }
    pixels
}

/// A tile's 36 products for one panel, which lie `gap` apart.
pub struct Sums<'a> {
    pub values: &'a [f32],
    pub gap: usize,
    pub unit: f32,
}

impl Band<'_> {
    /// Writes the outputs of the tile at `left`, for the [`PANEL`] channels from `channel` on. `side` is the input map's.
    #[inline(always)]
    pub fn write_tile<A: Arithmetic>(
        &mut self,
        arithmetic: A,
        layer: &Outputs,
        [side, left, channel]: [usize; 3],
        sums: Sums,
    ) {
        let simd = arithmetic.simd();
        let lanes = A::Simd::F32_LANES;
        let products = A::Simd::as_simd_f32s(sums.values).0;
        let out = A::Simd::as_mut_simd_f32s(self.out).0;
        let units = A::Simd::as_simd_f32s(&layer.units[channel * POSITIONS..][..POSITIONS * PANEL]).0;
        let biases = A::Simd::as_simd_f32s(layer.biases).0;
        let unit = simd.splat_f32s(sums.unit);
        let gap = sums.gap / lanes;
        let first = channel / lanes;
        let zero = simd.splat_f32s(0.0);
        let height = TILE.min(side - self.top);
        let width = TILE.min(side - left);
        assert!((POSITIONS - 1) * gap + PANEL / lanes <= products.len());
        for vector in 0..PANEL / lanes {
            let mut columns = [[zero; TILE]; SPAN];
            for x in 0..SPAN {
                let mut column = [zero; SPAN];
                for y in 0..SPAN {
                    // SAFETY: the assertion above.
                    column[y] = arithmetic.to_floats(unsafe { *products.get_unchecked((y * SPAN + x) * gap + vector) });
                    if A::PAIRS {
                        column[y] = simd.mul_f32s(column[y], units[(y * SPAN + x) * (PANEL / lanes) + vector]);
                    }
                }
                columns[x] = transforms::of_products(simd, column);
            }
            let mut tile = [[zero; TILE]; TILE];
            for y in 0..TILE {
                tile[y] = transforms::of_products(simd, transforms::row(&columns, y));
            }
            let shrink = if layer.pools { 2 } else { 1 };
            if layer.pools {
                for (y, x) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
                    let upper = simd.max_f32s(tile[2 * y][2 * x], tile[2 * y][2 * x + 1]);
                    tile[y][x] =
                        simd.max_f32s(upper, simd.max_f32s(tile[2 * y + 1][2 * x], tile[2 * y + 1][2 * x + 1]));
                }
            }
            let bias = biases[first + vector];
            let pooled_side = side / shrink;
            let pooled_left = left / shrink;
            for y in 0..TILE {
                for x in 0..TILE {
                    if y * shrink < height && x * shrink < width {
                        let at = (y * pooled_side + pooled_left + x) * biases.len() + first + vector;
                        out[at] = simd.max_f32s(simd.mul_add_e_f32s(tile[y][x], unit, bias), zero);
                    }
                }
            }
        }
    }
}

/// Writes Bᵀ d B for every channel of a tile, with the positions `gap` apart.
#[inline(always)]
pub fn read_tile<S: Simd>(simd: S, pixels: &[&[f32]; POSITIONS], transformed: &mut [f32], gap: usize) {
    let transformed = S::as_mut_simd_f32s(transformed).0;
    let gap = gap / S::F32_LANES;
    let zero = simd.splat_f32s(0.0);
    let vectors = pixels[0].len() / S::F32_LANES;
    assert!(pixels.iter().all(|pixel| pixel.len() == pixels[0].len()));
    assert!((POSITIONS - 1) * gap + vectors <= transformed.len());
    for vector in 0..vectors {
        let mut columns = [[zero; SPAN]; SPAN];
        for x in 0..SPAN {
            let mut column = [zero; SPAN];
            for y in 0..SPAN {
                // SAFETY: the first assertion.
                column[y] = unsafe { *S::as_simd_f32s(pixels[y * SPAN + x]).0.get_unchecked(vector) };
            }
            columns[x] = transforms::of_inputs(simd, column);
        }
        for y in 0..SPAN {
            let row = transforms::of_inputs(simd, transforms::row(&columns, y));
            for x in 0..SPAN {
                // SAFETY: the second assertion.
                unsafe { *transformed.get_unchecked_mut((y * SPAN + x) * gap + vector) = row[x] };
            }
        }
    }
}
