//! The steps between a transformer's products.

use std::f32::consts::LOG2_E;

use pulp::{Simd, WithSimd};

use crate::cpu::rounding::ROUNDER;

const VARIANCE_FLOOR: f32 = 1e-6;

/// 2ˣ, to about five digits.
#[inline(always)]
pub fn exp2<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
    const EXPONENT_BIAS: u32 = 127;
    const MANTISSA_BITS: u32 = 23;
    /// Of the Taylor series, highest power first.
    const COEFFICIENTS: [f32; 5] = [0.009_618_129, 0.055_504_11, 0.240_226_5, std::f32::consts::LN_2, 1.0];
    let x = simd.min_f32s(simd.max_f32s(x, simd.splat_f32s(-100.0)), simd.splat_f32s(100.0));
    let whole_in_low_bits = simd.add_f32s(x, simd.splat_f32s(ROUNDER));
    let fraction = simd.sub_f32s(x, simd.sub_f32s(whole_in_low_bits, simd.splat_f32s(ROUNDER)));
    let mut series = simd.splat_f32s(COEFFICIENTS[0]);
    for &coefficient in &COEFFICIENTS[1..] {
        series = simd.mul_add_e_f32s(series, fraction, simd.splat_f32s(coefficient));
    }
    let exponent = simd.add_u32s(simd.transmute_u32s_f32s(whole_in_low_bits), simd.splat_u32s(EXPONENT_BIAS));
    let power = simd.wrapping_dyn_shl_u32s(exponent, simd.splat_u32s(MANTISSA_BITS));
    simd.mul_f32s(series, simd.transmute_f32s_u32s(power))
}

/// GELU's tanh form, which is x σ(2 √(2/π) (x + 0.044715 x³)).
#[inline(always)]
pub fn gelu<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
    const SLOPE: f32 = -1.595_769 * LOG2_E;
    let factor = simd.mul_add_e_f32s(simd.mul_f32s(x, x), simd.splat_f32s(0.044_715 * SLOPE), simd.splat_f32s(SLOPE));
    simd.div_f32s(x, simd.add_f32s(simd.splat_f32s(1.0), exp2(simd, simd.mul_f32s(x, factor))))
}

pub struct LayerNorm<'a> {
    pub rows: &'a [f32],
    pub scales: &'a [f32],
    pub shifts: &'a [f32],
    pub out: &'a mut [f32],
}

impl WithSimd for LayerNorm<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let width = self.scales.len() as f32;
        let scales = S::as_simd_f32s(self.scales).0;
        let shifts = S::as_simd_f32s(self.shifts).0;
        let rows = S::as_simd_f32s(self.rows).0.chunks_exact(scales.len());
        for (row, out) in rows.zip(S::as_mut_simd_f32s(self.out).0.chunks_exact_mut(scales.len())) {
            let mut sums = simd.splat_f32s(0.0);
            let mut squares = simd.splat_f32s(0.0);
            for &x in row {
                sums = simd.add_f32s(sums, x);
                squares = simd.mul_add_e_f32s(x, x, squares);
            }
            let mean = simd.reduce_sum_f32s(sums) / width;
            let variance = (simd.reduce_sum_f32s(squares) / width - mean * mean).max(0.0);
            let factor = simd.splat_f32s((variance + VARIANCE_FLOOR).sqrt().recip());
            for (((out, &x), &scale), &shift) in out.iter_mut().zip(row).zip(scales).zip(shifts) {
                let standard = simd.mul_f32s(simd.sub_f32s(x, simd.splat_f32s(mean)), factor);
                *out = simd.mul_add_e_f32s(standard, scale, shift);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gelu_follows_its_definition() {
        for x in (-600..=600).map(|step| step as f32 / 20.0) {
            let exact = 0.5 * x * (1.0 + ((2.0 / std::f32::consts::PI).sqrt() * (x + 0.044_715 * x.powi(3))).tanh());
            assert!((gelu(pulp::Scalar, x) - exact).abs() < 1e-4, "{x}");
        }
    }
}
