//! The limbs of four integers modulo 2^255 − 19, each limb in 64 bits.

use std::arch::{asm, x86_64::*};

use super::token::Avx2;
use super::vector::{from_words, to_words};
use crate::backend::limbs::Limbs;

impl Limbs<4> for Avx2 {
    type Limb = __m256i;
    type Wide = __m256i;

    const ZERO: __m256i = from_words([0; 4]);
    const UNIT: __m256i = from_words([1; 4]);

    #[inline(always)]
    fn with_features<T>(self, work: impl FnOnce() -> T) -> T {
        #[target_feature(enable = "avx2")]
        fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: `self` proves the CPU feature.
        unsafe { with_avx2(work) }
    }

    #[inline(always)]
    fn outlined<E, T>(self, a: &E, b: &E, work: impl FnOnce(&E, &E) -> T) -> T {
        #[inline(never)]
        #[target_feature(enable = "avx2")]
        fn with_avx2<E, T>(a: &E, b: &E, work: impl FnOnce(&E, &E) -> T) -> T {
            work(a, b)
        }
        // SAFETY: `self` proves the CPU feature.
        unsafe { with_avx2(a, b, work) }
    }

    #[inline(always)]
    fn wide(self, words: [u64; 4]) -> __m256i {
        from_words(words)
    }

    #[inline(always)]
    fn words(self, value: __m256i) -> [u64; 4] {
        to_words(value)
    }

    #[inline(always)]
    fn narrow(self, value: __m256i) -> __m256i {
        value
    }

    #[inline(always)]
    fn widen(self, limb: __m256i) -> __m256i {
        limb
    }

    methods! {
        plus(a: __m256i, b: __m256i) -> __m256i = _mm256_add_epi64(a, b);
        minus(a: __m256i, b: __m256i) -> __m256i = _mm256_sub_epi64(a, b);
        times_19(limb: __m256i) -> __m256i = product(limb, from_words([19; 4]));
        either(a: __m256i, b: __m256i, lanes: __m256i) -> __m256i = _mm256_blendv_epi8(a, b, lanes);
        zeros(limb: __m256i) -> __m256i = _mm256_cmpeq_epi64(limb, Self::ZERO);
        product(a: __m256i, b: __m256i) -> __m256i = product(a, b);
        add(a: __m256i, b: __m256i) -> __m256i = _mm256_add_epi64(a, b);
        and(a: __m256i, b: __m256i) -> __m256i = _mm256_and_si256(a, b);
        shift_left(value: __m256i, bits: u32) -> __m256i =
            _mm256_sllv_epi64(value, from_words([bits.into(); 4]));
        shift_right(value: __m256i, bits: u32) -> __m256i =
            _mm256_srlv_epi64(value, from_words([bits.into(); 4]));
        opaque(value: __m256i) -> __m256i = opaque(value);
        in_order(sum: __m256i) -> __m256i = opaque(sum);
    }
}

/// Multiplies the low 32 bits of each lane. This is assembly because, given the intrinsic, LLVM
/// merges neighbouring products into 64-bit ones, each of which costs three multiplications.
#[inline]
#[target_feature(enable = "avx2")]
fn product(left: __m256i, right: __m256i) -> __m256i {
    let out;
    // SAFETY: one AVX2 instruction on registers, which touches nothing else.
    unsafe {
        asm!(
            "vpmuludq {}, {}, {}",
            lateout(ymm_reg) out, in(ymm_reg) left, in(ymm_reg) right,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    out
}

/// Hides a value from the optimiser. It is not `pure`, so that calls also keep their order.
#[inline]
#[target_feature(enable = "avx2")]
fn opaque(mut value: __m256i) -> __m256i {
    // SAFETY: there is no instruction.
    unsafe {
        asm!("/* {} */", inout(ymm_reg) value, options(nomem, nostack, preserves_flags));
    }
    value
}
