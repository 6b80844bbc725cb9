//! The matrix product's multiply-add, which is all that differs between processors.
//!
//! A *word* is 32 bits of an operand. x86 multiplies a pair of 16-bit integers in the time of one float, so on x86 a
//! word holds two inputs. Elsewhere it holds one float. Either way, its type is `f32`.

use pulp::{Arch, Simd, WithSimd};

pub type Words<A> = <<A as Arithmetic>::Simd as Simd>::f32s;

pub trait Arithmetic: Copy {
    type Simd: Simd;
    /// Whether a word is a pair of 16-bit integers.
    const PAIRS: bool;

    fn simd(self) -> Self::Simd;
    fn multiply_add(self, a: Words<Self>, b: Words<Self>, sums: Words<Self>) -> Words<Self>;
    fn to_floats(self, sums: Words<Self>) -> Words<Self>;
}

#[derive(Clone, Copy)]
pub struct Floats<S>(pub S);

impl<S: Simd> Arithmetic for Floats<S> {
    type Simd = S;
    const PAIRS: bool = false;

    #[inline(always)]
    fn simd(self) -> S {
        self.0
    }

    #[inline(always)]
    fn multiply_add(self, a: S::f32s, b: S::f32s, sums: S::f32s) -> S::f32s {
        self.0.mul_add_e_f32s(a, b, sums)
    }

    #[inline(always)]
    fn to_floats(self, sums: S::f32s) -> S::f32s {
        sums
    }
}

/// A kernel, written once for every arithmetic.
pub trait Job {
    fn run<A: Arithmetic>(self, arithmetic: A);
}

#[derive(Clone, Copy, Debug)]
pub enum Processor {
    Floats(Arch),
    #[cfg(target_arch = "x86_64")]
    Avx2(pulp::x86::V3),
    #[cfg(target_arch = "x86_64")]
    Avx512(pulp::x86::V4),
    #[cfg(target_arch = "x86_64")]
    Vnni(x86::Vnni),
}

impl Processor {
    /// The instruction sets that this machine has, the fastest first.
    pub fn available() -> Vec<Self> {
        let mut all = Vec::new();
        #[cfg(target_arch = "x86_64")]
        {
            all.extend(x86::Vnni::try_new().map(Self::Vnni));
            all.extend(pulp::x86::V4::try_new().map(Self::Avx512));
            all.extend(pulp::x86::V3::try_new().map(Self::Avx2));
        }
        all.push(Self::Floats(Arch::new()));
        all
    }

    pub fn has_pairs(self) -> bool {
        !matches!(self, Self::Floats(_))
    }

    /// For the layers that stay in floats.
    pub fn arch(self) -> Arch {
        match self {
            Self::Floats(arch) => arch,
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(simd) => Arch::V3(simd),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(simd) | Self::Vnni(x86::Vnni(simd)) => Arch::V4(simd),
        }
    }

    pub fn run(self, job: impl Job) {
        match self {
            Self::Floats(arch) => arch.dispatch(InFloats(job)),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(simd) => Simd::vectorize(simd, x86::InPairs(simd, job)),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(simd) => Simd::vectorize(simd, x86::InPairs(simd, job)),
            #[cfg(target_arch = "x86_64")]
            // SAFETY: a `Vnni` exists only where the processor has those features.
            Self::Vnni(vnni) => unsafe { vnni.run(job) },
        }
    }
}

struct InFloats<J>(J);

impl<J: Job> WithSimd for InFloats<J> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        self.0.run(Floats(simd));
    }
}

#[cfg(target_arch = "x86_64")]
pub mod x86 {
    use std::arch::asm;
    use std::arch::x86_64::*;

    use bytemuck::cast;
    use pulp::x86::{V3, V4};

    use super::*;

    pub struct InPairs<A, J>(pub A, pub J);

    impl<A: Arithmetic, J: Job> WithSimd for InPairs<A, J> {
        type Output = ();

        #[inline(always)]
        fn with_simd<S: Simd>(self, _: S) {
            self.1.run(self.0);
        }
    }

    /// AVX-512 with the instruction that multiplies pairs and adds them up in one.
    #[derive(Clone, Copy, Debug)]
    pub struct Vnni(pub V4);

    impl Vnni {
        pub fn try_new() -> Option<Self> {
            V4::try_new().filter(|_| is_x86_feature_detected!("avx512vnni")).map(Self)
        }

        #[target_feature(enable = "avx512vnni,avx512bw,avx512cd,avx512dq,avx512vl,bmi1,bmi2,lzcnt,popcnt")]
        pub fn run(self, job: impl Job) {
            job.run(self);
        }
    }

    macro_rules! pairs {
        ($token:ty, $simd:ty, |$this:ident, $a:ident, $b:ident, $sums:ident| $of:expr, $multiply_add:expr, $to_floats:ident) => {
            impl Arithmetic for $token {
                type Simd = $simd;
                const PAIRS: bool = true;

                #[inline(always)]
                fn simd(self) -> $simd {
                    let $this = self;
                    $of
                }

                #[inline(always)]
                fn multiply_add(self, a: Words<Self>, b: Words<Self>, sums: Words<Self>) -> Words<Self> {
                    let ($a, $b, $sums) = (cast(a), cast(b), cast(sums));
                    // SAFETY: `self` exists only where the processor has these instructions.
                    cast(unsafe { $multiply_add })
                }

                #[inline(always)]
                fn to_floats(self, sums: Words<Self>) -> Words<Self> {
                    // SAFETY: as above.
                    cast(unsafe { $to_floats(cast(sums)) })
                }
            }
        };
    }

    /// LLVM would split the intrinsic into the two instructions that it replaces, at half the rate.
    #[inline]
    #[target_feature(enable = "avx512vnni")]
    fn dpwssd(mut sums: __m512i, a: __m512i, b: __m512i) -> __m512i {
        // SAFETY: it touches only these registers.
        unsafe {
            asm!("vpdpwssd {}, {}, {}", inout(zmm_reg) sums, in(zmm_reg) a, in(zmm_reg) b, options(pure, nomem, nostack, preserves_flags));
        }
        sums
    }

    pairs!(V3, V3, |v3, a, b, sums| v3, _mm256_add_epi32(sums, _mm256_madd_epi16(a, b)), _mm256_cvtepi32_ps);
    pairs!(V4, V4, |v4, a, b, sums| v4, _mm512_add_epi32(sums, _mm512_madd_epi16(a, b)), _mm512_cvtepi32_ps);
    pairs!(Vnni, V4, |vnni, a, b, sums| vnni.0, dpwssd(sums, a, b), _mm512_cvtepi32_ps);
}
