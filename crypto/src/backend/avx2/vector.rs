//! Loads and stores, and the arithmetic of [`crate::backend::poly`] on 16 coefficients at once.
//!
//! All raw memory access of the back end is here.

use std::arch::{asm, x86_64::*};
use std::ptr;

use crate::backend::poly::{BARRETT, Poly, Q, Q_INVERSE};

const _: () = assert!(align_of::<Poly>() >= 32 && size_of::<Poly>() == 16 * 32);

#[inline(always)]
pub(super) fn vectors(poly: &Poly) -> &[__m256i; 16] {
    // SAFETY: size and alignment are asserted above, and both types take any bit pattern.
    unsafe { &*ptr::from_ref(&poly.0).cast() }
}

#[inline(always)]
pub(super) fn vectors_mut(poly: &mut Poly) -> &mut [__m256i; 16] {
    // SAFETY: as in `vectors`; the result takes over the exclusive borrow.
    unsafe { &mut *ptr::from_mut(&mut poly.0).cast() }
}

pub(super) const fn from_coefficients(values: [i16; 16]) -> __m256i {
    // SAFETY: the sizes are equal, and both types take any bit pattern.
    unsafe { std::mem::transmute(values) }
}

#[inline(always)]
pub(super) const fn from_words(words: [u64; 4]) -> __m256i {
    // SAFETY: as in `from_coefficients`.
    unsafe { std::mem::transmute(words) }
}

#[inline(always)]
pub(super) const fn to_words(value: __m256i) -> [u64; 4] {
    // SAFETY: as in `from_coefficients`.
    unsafe { std::mem::transmute(value) }
}

#[inline(always)]
pub(super) const fn from_doubles(values: [f64; 4]) -> __m256d {
    // SAFETY: as in `from_coefficients`.
    unsafe { std::mem::transmute(values) }
}

#[inline(always)]
pub(super) const fn to_doubles(value: __m256d) -> [f64; 4] {
    // SAFETY: as in `from_coefficients`.
    unsafe { std::mem::transmute(value) }
}

/// Hides a value from the optimiser, which would turn a mask back into a branch.
#[inline]
#[target_feature(enable = "avx2")]
pub(super) fn opaque(mut value: __m256i) -> __m256i {
    // SAFETY: there is no instruction.
    unsafe {
        asm!("/* {} */", inout(ymm_reg) value, options(pure, nomem, nostack, preserves_flags));
    }
    value
}

/// The first 16 of `bytes`.
#[inline(always)]
pub(super) fn load(bytes: &[u8]) -> __m128i {
    // SAFETY: the slicing checks that 16 bytes are there, and the load needs no alignment.
    unsafe { _mm_loadu_si128(bytes[..16].as_ptr().cast()) }
}

/// Overwrites the first 16 of `out`.
#[inline(always)]
pub(super) fn store_bytes(value: __m128i, out: &mut [u8]) {
    // SAFETY: the slicing checks that 16 bytes are there, and the store needs no alignment.
    unsafe { _mm_storeu_si128(out[..16].as_mut_ptr().cast(), value) }
}

/// Overwrites the first 8 of `out`.
#[inline(always)]
pub(super) fn store_coefficients(value: __m128i, out: &mut [i16]) {
    // SAFETY: the slicing checks that 16 bytes are there, and the store needs no alignment.
    unsafe { _mm_storeu_si128(out[..8].as_mut_ptr().cast(), value) }
}

#[inline]
#[target_feature(enable = "avx2")]
pub(super) fn splat(value: i16) -> __m256i {
    _mm256_set1_epi16(value)
}

/// A shift count that is known only at run time.
#[inline]
#[target_feature(enable = "avx2")]
pub(super) fn count(bits: usize) -> __m128i {
    _mm_cvtsi32_si128(bits as i32)
}

/// A fixed factor in Montgomery form, with its product by the inverse of `Q`.
#[derive(Clone, Copy)]
pub(super) struct Factor {
    value: __m256i,
    times_q_inverse: __m256i,
}

impl Factor {
    pub(super) const fn new(values: [i16; 16]) -> Self {
        let (mut products, mut i) = (values, 0);
        while i < 16 {
            products[i] = values[i].wrapping_mul(Q_INVERSE);
            i += 1;
        }
        Self {
            value: from_coefficients(values),
            times_q_inverse: from_coefficients(products),
        }
    }

    /// The product, in `-Q..Q`.
    #[inline]
    #[target_feature(enable = "avx2")]
    pub(super) fn multiply(&self, values: __m256i) -> __m256i {
        let quotient = _mm256_mullo_epi16(values, self.times_q_inverse);
        _mm256_sub_epi16(
            _mm256_mulhi_epi16(values, self.value),
            _mm256_mulhi_epi16(quotient, splat(Q)),
        )
    }
}

/// Reduces any values to congruent ones in `0..=Q`.
#[inline]
#[target_feature(enable = "avx2")]
pub(super) fn barrett_reduce(values: __m256i) -> __m256i {
    let quotient = _mm256_srai_epi16::<10>(_mm256_mulhi_epi16(values, splat(BARRETT)));
    _mm256_sub_epi16(values, _mm256_mullo_epi16(quotient, splat(Q)))
}

/// Reduces from `-Q..Q` to `0..Q`. A negative value, read as unsigned, is larger than that value
/// plus `Q`, so the minimum is the right one.
#[inline]
#[target_feature(enable = "avx2")]
pub(super) fn lift(values: __m256i) -> __m256i {
    _mm256_min_epu16(values, _mm256_add_epi16(values, splat(Q)))
}

/// Reduces from `0..2Q` to `0..Q`.
#[inline]
#[target_feature(enable = "avx2")]
pub(super) fn lower(values: __m256i) -> __m256i {
    _mm256_min_epu16(values, _mm256_sub_epi16(values, splat(Q)))
}
