//! From floats to pairs of 16-bit integers: a word has an input from each half of the channels.
//!
//! A dot product is at most the product of its two vectors' lengths. Each vector is scaled to a set
//! length, so no sum can leave 32 bits, whatever the photo and the weights, and nothing needs calibrating.
//!
//! A *unit* is the float that the integer 1 stands for.

use pulp::Simd;

use super::product::PANEL;

/// These leave room for what rounding adds to the length of 3,072 values.
const INPUT_LENGTH: f32 = 32_700.0;
const WEIGHT_LENGTH: f32 = 65_000.0;
/// Adding it rounds to a whole number, and leaves that in the low bits.
pub const ROUNDER: f32 = (3 << 22) as f32;
/// Keeps the scale of a vector of zeros finite.
const SHORTEST: f32 = 1e-20;

#[inline(always)]
fn pair<S: Simd>(simd: S, scale: S::f32s, halves: [S::f32s; 2]) -> S::f32s {
    let low = simd.transmute_u32s_f32s(simd.mul_add_e_f32s(halves[0], scale, simd.splat_f32s(ROUNDER)));
    let high = simd.transmute_u32s_f32s(simd.mul_add_e_f32s(halves[1], scale, simd.splat_f32s(ROUNDER)));
    let low = simd.and_u32s(low, simd.splat_u32s(0xFFFF));
    simd.transmute_f32s_u32s(simd.or_u32s(low, simd.wrapping_dyn_shl_u32s(high, simd.splat_u32s(16))))
}

/// Rounds the rows of `width` vectors with one scale, into rows that lie `gap` apart. Returns the unit.
#[inline(always)]
pub fn round_inputs<S: Simd>(simd: S, rows: &[S::f32s], width: usize, words: &mut [S::f32s], gap: usize) -> f32 {
    let zero = simd.splat_f32s(0.0);
    let half = width / 2;
    // Each lane keeps its largest sum of squares over the rows. The total of the lanes then bounds every row's squared
    // length, and takes only one sum across lanes.
    let mut shares = zero;
    for row in rows.chunks_exact(width) {
        let mut low_squares = zero;
        let mut high_squares = zero;
        for (&low, &high) in row.iter().zip(&row[half..]) {
            low_squares = simd.mul_add_e_f32s(low, low, low_squares);
            high_squares = simd.mul_add_e_f32s(high, high, high_squares);
        }
        shares = simd.max_f32s(shares, simd.add_f32s(low_squares, high_squares));
    }
    let unit = simd.reduce_sum_f32s(shares).sqrt().max(SHORTEST) / INPUT_LENGTH;
    let scale = simd.splat_f32s(1.0 / unit);
    for (at, row) in rows.chunks_exact(width).enumerate() {
        for ((word, &low), &high) in words[at * gap..][..half].iter_mut().zip(row).zip(&row[half..]) {
            *word = pair(simd, scale, [low, high]);
        }
    }
    unit
}

/// Rounds a `panel` into `words`, which is half as long. Returns each output's unit.
pub fn round_weights(panel: &[f32], words: &mut [f32]) -> [f32; PANEL] {
    let inputs = panel.as_chunks::<PANEL>().0;
    let mut squares = [0.0; PANEL];
    let mut largest = [SHORTEST; PANEL];
    for weights in inputs {
        for ((square, largest), weight) in squares.iter_mut().zip(&mut largest).zip(weights) {
            *square += weight * weight;
            *largest = largest.max(weight.abs());
        }
    }
    let units: [f32; PANEL] =
        std::array::from_fn(|at| (squares[at].sqrt() / WEIGHT_LENGTH).max(largest[at] / INPUT_LENGTH));
    let scales = units.map(f32::recip);
    for ((words, low), high) in words.as_chunks_mut::<PANEL>().0.iter_mut().zip(inputs).zip(&inputs[inputs.len() / 2..])
    {
        *words = std::array::from_fn(|at| pair(pulp::Scalar, scales[at], [low[at], high[at]]));
    }
    units
}

/// Rounds `row` for sums in floats, which cannot overflow. Returns the unit.
#[inline(always)]
pub fn round_row(row: &[f32], rounded: &mut [i8]) -> f32 {
    // Floats that are not negative sort as their bits do, and integers compare faster.
    let largest = f32::from_bits(row.iter().fold(SHORTEST.to_bits(), |most, value| most.max(value.abs().to_bits())));
    let scale = f32::from(i8::MAX) / largest;
    for (rounded, value) in rounded.iter_mut().zip(row) {
        *rounded = (value * scale + ROUNDER).to_bits() as i8;
    }
    scale.recip()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_worst_sums_fit_32_bits_and_keep_their_value() {
        let spike = |at| if at == 7 { -3e4 } else { 0.0 };
        for values in [[0.37; 512], [-1e-6; 512], std::array::from_fn(spike), std::array::from_fn(|at| at as f32)] {
            let mut inputs = [0.0; 256];
            let mut weights = vec![0.0; 256 * PANEL];
            let unit = round_inputs(pulp::Scalar, &values, 512, &mut inputs, 0);
            let units = round_weights(values.map(|value| [value; PANEL]).as_flattened(), &mut weights);
            let halves = |word: &f32| bytemuck::cast::<f32, [i16; 2]>(*word).map(i64::from);
            let pairs = inputs.iter().flat_map(halves).zip(weights.iter().step_by(PANEL).flat_map(halves));
            let sum = i32::try_from(pairs.map(|(a, b)| a * b).sum::<i64>()).unwrap();
            let exact: f32 = values.iter().map(|value| value * value).sum();
            assert!((sum as f32 * unit * units[0] / exact - 1.0).abs() < 1e-3);
        }
    }
}
