//! The matrix product under every layer.
//!
//! A general GEMM repacks its operands on each call, which costs as much as the small products of a
//! Winograd convolution themselves. Here the weights are packed once, in panels of [`PANEL`] outputs.

use pulp::Simd;

use super::aligned::LINE_FLOATS;
use super::arithmetic::{Arithmetic, Words};

/// A panel holds, for each word of inputs in turn, the weights of this many outputs.
pub const PANEL: usize = 64;

/// Rows multiplied at once: with two or four vectors of outputs each, they fill the registers.
pub const ROWS: usize = 6;

/// Rows of inputs: `count` of them, `stride` words apart.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub values: &'a [f32],
    pub count: usize,
    pub stride: usize,
}

/// Multiplies `rows` by `panel`, which gives [`PANEL`] sums for each row. They are written to `out`, or added to it
/// if `ADD` is true. Meanwhile `upcoming` is prefetched.
#[inline(always)]
pub fn multiply<A: Arithmetic, const ADD: bool>(
    arithmetic: A,
    rows: Rows,
    panel: &[f32],
    out: &mut [f32],
    upcoming: &[f32],
) {
    if A::Simd::REGISTER_COUNT >= 32 {
        multiply_strips::<A, ADD, 4>(arithmetic, rows, panel, out, upcoming);
    } else {
        multiply_strips::<A, ADD, 2>(arithmetic, rows, panel, out, upcoming);
    }
}

#[inline(always)]
fn multiply_strips<A: Arithmetic, const ADD: bool, const VECTORS: usize>(
    arithmetic: A,
    rows: Rows,
    panel: &[f32],
    out: &mut [f32],
    upcoming: &[f32],
) {
    let panel = A::Simd::as_simd_f32s(panel).0;
    let width = PANEL / A::Simd::F32_LANES;
    let mut ahead = Prefetcher(upcoming);
    for (group, out) in A::Simd::as_mut_simd_f32s(&mut out[..rows.count * PANEL]).0.chunks_mut(ROWS * width).enumerate()
    {
        let inputs = Rows { values: &rows.values[group * ROWS * rows.stride..], count: out.len() / width, ..rows };
        for strip in (0..width).step_by(VECTORS) {
            match inputs.count {
                1 => kernel::<A, ADD, 1, VECTORS>(arithmetic, inputs, panel, strip, out, &mut ahead),
                2 => kernel::<A, ADD, 2, VECTORS>(arithmetic, inputs, panel, strip, out, &mut ahead),
                3 => kernel::<A, ADD, 3, VECTORS>(arithmetic, inputs, panel, strip, out, &mut ahead),
                4 => kernel::<A, ADD, 4, VECTORS>(arithmetic, inputs, panel, strip, out, &mut ahead),
                5 => kernel::<A, ADD, 5, VECTORS>(arithmetic, inputs, panel, strip, out, &mut ahead),
                _ => kernel::<A, ADD, ROWS, VECTORS>(arithmetic, inputs, panel, strip, out, &mut ahead),
            }
        }
    }
}

/// `COUNT` rows by the `VECTORS` vectors of outputs from `strip` on, with all sums in registers.
#[inline(always)]
fn kernel<A: Arithmetic, const ADD: bool, const COUNT: usize, const VECTORS: usize>(
    arithmetic: A,
    rows: Rows,
    panel: &[Words<A>],
    strip: usize,
    out: &mut [Words<A>],
    ahead: &mut Prefetcher,
) {
    let simd = arithmetic.simd();
    let width = PANEL / A::Simd::F32_LANES;
    let depth = panel.len() / width;
    assert!((COUNT - 1) * rows.stride + depth <= rows.values.len() && strip + VECTORS <= width);
    let mut sums = [[simd.splat_f32s(0.0); VECTORS]; COUNT];
    if ADD {
        for row in 0..COUNT {
            sums[row].copy_from_slice(&out[row * width + strip..][..VECTORS]);
        }
    }
    let starts: [_; COUNT] = std::array::from_fn(|row| rows.values[row * rows.stride..].as_ptr());
    macro_rules! add {
        ($input:expr, $weights:expr) => {
            for row in 0..COUNT {
                // SAFETY: the input is below `depth`, so the assertion above covers it.
                let value = simd.splat_f32s(unsafe { *starts[row].add($input) });
                for vector in 0..VECTORS {
                    sums[row][vector] = arithmetic.multiply_add(value, $weights[strip + vector], sums[row][vector]);
                }
            }
        };
    }
    // Two inputs in each iteration, or the loop's own instructions would hold up the arithmetic.
    let (mut next_line, step) = ahead.take(depth / 2);
    for (iteration, weights) in panel.chunks_exact(2 * width).enumerate() {
        prefetch(next_line);
        next_line = next_line.wrapping_add(step);
        add!(2 * iteration, weights);
        add!(2 * iteration + 1, weights[width..]);
    }
    if depth % 2 == 1 {
        add!(depth - 1, panel[(depth - 1) * width..]);
    }
    for row in 0..COUNT {
        out[row * width + strip..][..VECTORS].copy_from_slice(&sums[row]);
    }
}

/// The weights that are needed next and have not been prefetched yet. The late layers' weights fit in no cache.
struct Prefetcher<'a>(&'a [f32]);

impl Prefetcher<'_> {
    /// Takes enough for `iterations` prefetches. Returns the first address, and the step between addresses.
    #[inline(always)]
    fn take(&mut self, iterations: usize) -> (*const f32, usize) {
        if self.0.is_empty() {
            // An empty slice's address may be unmapped, and each prefetch of it would walk the page tables.
            return (std::ptr::from_ref(self).cast(), 0);
        }
        let start = self.0.as_ptr();
        self.0 = self.0.get(iterations * LINE_FLOATS..).unwrap_or_default();
        (start, LINE_FLOATS)
    }
}

#[inline(always)]
pub fn prefetch<T>(_soon: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is only a hint and cannot fault, and every x86-64 processor has it.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(_soon.cast());
    }
}

/// Rearranges up to [`PANEL`] outputs' weights, `depth` for each, into a panel.
pub fn pack<T: Copy>(weights: &[T], depth: usize, panel: &mut [T]) {
    const CACHED_INPUTS: usize = 32;
    for (block, panel) in panel.chunks_mut(CACHED_INPUTS * PANEL).enumerate() {
        for (output, weights) in weights.chunks_exact(depth).enumerate() {
            for (slots, &weight) in panel.as_chunks_mut::<PANEL>().0.iter_mut().zip(&weights[block * CACHED_INPUTS..]) {
                slots[output] = weight;
            }
        }
    }
}
