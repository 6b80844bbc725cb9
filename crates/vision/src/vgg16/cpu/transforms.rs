//! The three matrices of Winograd's F(4, 3), from interpolation at 0, ±√½, ±√2 and infinity.
//!
//! These points magnify rounding errors half as much as the usual 0, ±1 and ±2.

use std::f32::consts::{FRAC_1_SQRT_2 as NEAR, SQRT_2 as FAR};

use pulp::Simd;

/// Outputs along a tile's side, and the inputs that they depend on.
pub const TILE: usize = 4;
pub const SPAN: usize = TILE + 2;
pub const POSITIONS: usize = SPAN * SPAN;

/// G g, for many kernels at once.
pub fn of_kernels<const N: usize>([a, b, c]: [&[f32; N]; 3]) -> [[f32; N]; SPAN] {
    let at = |x: f32, scale: f32| std::array::from_fn(|n| (a[n] + b[n] * x + c[n] * (x * x)) * scale);
    [*a, at(NEAR, -2.0 / 3.0), at(-NEAR, -2.0 / 3.0), at(FAR, 1.0 / 6.0), at(-FAR, 1.0 / 6.0), *c]
}

/// `scale × a + b`
#[inline(always)]
fn scaled<S: Simd>(simd: S, scale: f32, a: S::f32s, b: S::f32s) -> S::f32s {
    simd.mul_add_e_f32s(simd.splat_f32s(scale), a, b)
}

/// Bᵀ d
#[inline(always)]
pub fn of_inputs<S: Simd>(simd: S, d: [S::f32s; SPAN]) -> [S::f32s; SPAN] {
    let (even_near, odd_near) = (scaled(simd, -2.0, d[2], d[4]), scaled(simd, -2.0, d[1], d[3]));
    let (even_far, odd_far) = (scaled(simd, -0.5, d[2], d[4]), scaled(simd, -0.5, d[1], d[3]));
    [
        simd.add_f32s(d[0], scaled(simd, -2.5, d[2], d[4])),
        scaled(simd, NEAR, odd_near, even_near),
        scaled(simd, -NEAR, odd_near, even_near),
        scaled(simd, FAR, odd_far, even_far),
        scaled(simd, -FAR, odd_far, even_far),
        simd.add_f32s(d[1], scaled(simd, -2.5, d[3], d[5])),
    ]
}

/// Aᵀ m
#[inline(always)]
pub fn of_products<S: Simd>(simd: S, m: [S::f32s; SPAN]) -> [S::f32s; TILE] {
    let (even_near, odd_near) = (simd.add_f32s(m[1], m[2]), simd.sub_f32s(m[1], m[2]));
    let (even_far, odd_far) = (simd.add_f32s(m[3], m[4]), simd.sub_f32s(m[3], m[4]));
    [
        simd.add_f32s(m[0], simd.add_f32s(even_near, even_far)),
        scaled(simd, FAR, odd_far, simd.mul_f32s(simd.splat_f32s(NEAR), odd_near)),
        scaled(simd, 2.0, even_far, simd.mul_f32s(simd.splat_f32s(0.5), even_near)),
        scaled(simd, 2.0 * FAR, odd_far, scaled(simd, NEAR / 2.0, odd_near, m[5])),
    ]
}

/// Row `y` of a tile that is kept by columns.
#[inline(always)]
pub fn row<T: Copy, const HEIGHT: usize>([a, b, c, d, e, f]: &[[T; HEIGHT]; SPAN], y: usize) -> [T; SPAN] {
    [a[y], b[y], c[y], d[y], e[y], f[y]]
}
