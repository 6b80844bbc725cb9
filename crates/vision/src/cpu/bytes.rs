//! Products of 8-bit integers, four to a word, which AVX-512 VNNI does in the time of one float.
//!
//! A transformer's few huge channels would leave no bits for the others. So inputs and weights are first turned by the
//! same Hadamard rotation, which spreads each channel over many and leaves their dot product as it was.

use std::arch::asm;
use std::arch::x86_64::*;

use bytemuck::cast;
use pulp::x86::V4;

use super::arithmetic::x86::Vnni;
use super::arithmetic::{Arithmetic, Job, Words};

/// A row's length must be a multiple of this.
pub const ROTATED_TOGETHER: usize = 256;
/// The instruction takes its first operand unsigned, so this is added to each rounded value.
pub const OFFSET: u8 = 128;
const LANES: usize = 16;

/// Without these, a row's mean would all land on one value.
static SIGNS: [f32; ROTATED_TOGETHER] = {
    let mut signs = [1.0; ROTATED_TOGETHER];
    let mut state = 1_u32;
    let mut at = 0;
    while at < ROTATED_TOGETHER {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        if state >> 31 == 1 {
            signs[at] = -1.0;
        }
        at += 1;
    }
    signs
};

#[derive(Clone, Copy, Debug)]
pub struct Bytes(pub Vnni);

impl Bytes {
    pub fn run(self, job: impl Job) {
        #[target_feature(enable = "avx512vnni,avx512bw,avx512cd,avx512dq,avx512vl,bmi1,bmi2,lzcnt,popcnt")]
        fn with_features(bytes: Bytes, job: impl Job) {
            job.run(bytes);
        }
        // SAFETY: a `Vnni` exists only where the processor has those features.
        unsafe { with_features(self, job) }
    }

    /// Rotates `row` into `rotated`, and rounds that into `rounded`. Returns the float that 1 stands for.
    pub fn round(self, row: &[f32], rotated: &mut [f32], rounded: &mut [u8]) -> f32 {
        // SAFETY: as above.
        unsafe { rotate_and_round(row, rotated, rounded) }
    }
}

#[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl")]
fn rotate_and_round(row: &[f32], rotated: &mut [f32], rounded: &mut [u8]) -> f32 {
    let mut largest = _mm512_set1_ps(1e-20);
    let blocks = row.as_chunks::<ROTATED_TOGETHER>().0;
    for (block, out) in blocks.iter().zip(rotated.as_chunks_mut::<ROTATED_TOGETHER>().0) {
        let vectors = hadamard(cast(*block));
        for vector in vectors {
            largest = _mm512_max_ps(largest, _mm512_abs_ps(vector));
        }
        *out = cast(vectors);
    }
    let scale = f32::from(i8::MAX) / _mm512_reduce_max_ps(largest);
    for (values, out) in rotated.as_chunks::<LANES>().0.iter().zip(rounded.as_chunks_mut::<LANES>().0) {
        let whole = _mm512_cvtps_epi32(_mm512_mul_ps(cast(*values), _mm512_set1_ps(scale)));
        *out = cast(_mm512_cvtepi32_epi8(_mm512_add_epi32(whole, _mm512_set1_epi32(OFFSET.into()))));
    }
    // The transform lengthens a row by the root of its size.
    (scale * (ROTATED_TOGETHER as f32).sqrt()).recip()
}

#[inline]
#[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl")]
fn hadamard(mut vectors: [__m512; ROTATED_TOGETHER / LANES]) -> [__m512; ROTATED_TOGETHER / LANES] {
    // The sum in the lanes of `lower`, and the difference in the others.
    let butterfly = |x, swapped, lower: u16| _mm512_mask_add_ps(_mm512_sub_ps(swapped, x), lower, swapped, x);
    for (vector, signs) in vectors.iter_mut().zip(SIGNS.as_chunks::<LANES>().0) {
        let mut x = _mm512_mul_ps(*vector, cast(*signs));
        x = butterfly(x, _mm512_permute_ps::<0b10_11_00_01>(x), 0x5555);
        x = butterfly(x, _mm512_permute_ps::<0b01_00_11_10>(x), 0x3333);
        x = butterfly(x, _mm512_shuffle_f32x4::<0b10_11_00_01>(x, x), 0x0F0F);
        *vector = butterfly(x, _mm512_shuffle_f32x4::<0b01_00_11_10>(x, x), 0x00FF);
    }
    for gap in [1, 2, 4, 8] {
        for low in 0..vectors.len() {
            if low & gap == 0 {
                let sum = _mm512_add_ps(vectors[low], vectors[low | gap]);
                vectors[low | gap] = _mm512_sub_ps(vectors[low], vectors[low | gap]);
                vectors[low] = sum;
            }
        }
    }
    vectors
}

#[inline]
#[target_feature(enable = "avx512vnni")]
fn dpbusd(mut sums: __m512i, unsigned: __m512i, signed: __m512i) -> __m512i {
    // SAFETY: it touches only these registers.
    unsafe {
        asm!("vpdpbusd {}, {}, {}", inout(zmm_reg) sums, in(zmm_reg) unsigned, in(zmm_reg) signed, options(pure, nomem, nostack, preserves_flags));
    }
    sums
}

impl Arithmetic for Bytes {
    type Simd = V4;
    const PAIRS: bool = false;

    #[inline(always)]
    fn simd(self) -> V4 {
        self.0.0
    }

    #[inline(always)]
    fn multiply_add(self, a: Words<Self>, b: Words<Self>, sums: Words<Self>) -> Words<Self> {
        // SAFETY: `self` exists only where the processor has this instruction.
        cast(unsafe { dpbusd(cast(sums), cast(a), cast(b)) })
    }

    #[inline(always)]
    fn to_floats(self, sums: Words<Self>) -> Words<Self> {
        self.0.to_floats(sums)
    }
}
