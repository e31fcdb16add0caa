//! Loads and stores, and reductions of 32 coefficients at once.
//!
//! All raw memory access of the back end is here.

use std::arch::{asm, x86_64::*};
use std::mem::transmute;
use std::ptr;

use crate::backend::kernels::KeccakStates;
use crate::backend::poly::{Poly, Q};

const _: () = assert!(align_of::<Poly>() >= 64 && size_of::<Poly>() == 8 * 64);
const _: () = assert!(align_of::<KeccakStates<8>>() >= 64);

#[inline(always)]
pub(super) fn registers(poly: &Poly) -> &[__m512i; 8] {
    // SAFETY: size and alignment are asserted above, and both types take any bit pattern.
    unsafe { &*ptr::from_ref(&poly.0).cast() }
}

#[inline(always)]
pub(super) fn registers_mut(poly: &mut Poly) -> &mut [__m512i; 8] {
    // SAFETY: as in `registers`; the result takes over the exclusive borrow.
    unsafe { &mut *ptr::from_mut(&mut poly.0).cast() }
}

#[inline(always)]
pub(super) fn words_mut(states: &mut KeccakStates<8>) -> &mut [__m512i; 25] {
    // SAFETY: as in `registers_mut`; `repr(C)` puts the 25 times 64 bytes at the aligned start.
    unsafe { &mut *ptr::from_mut(&mut states.0).cast() }
}

/// Defines conversions between a register and arrays.
macro_rules! conversions {
    ($($name:ident: $from:ty => $to:ty;)*) => {$(
        #[inline(always)]
        pub(super) const fn $name(value: $from) -> $to {
            // SAFETY: the sizes are equal, and both types take any bit pattern.
            unsafe { transmute::<$from, $to>(value) }
        }
    )*};
}

conversions! {
    from_bytes: [u8; 64] => __m512i;
    from_coefficients: [i16; 32] => __m512i;
    from_indices: [u32; 16] => __m512i;
    from_words: [u64; 8] => __m512i;
    to_words: __m512i => [u64; 8];
    to_bytes: __m128i => [u8; 16];
}

/// Up to 63 bytes, followed by zeros.
#[inline]
#[target_feature(enable = "avx512bw")]
pub(super) fn load(bytes: &[u8]) -> __m512i {
    assert!(bytes.len() < 64);
    // SAFETY: the mask keeps the load within the slice, and it needs no alignment.
    unsafe { _mm512_maskz_loadu_epi8((1 << bytes.len()) - 1, bytes.as_ptr().cast()) }
}

/// Fills `out` with the first coefficients, at most 32.
#[inline]
#[target_feature(enable = "avx512bw")]
pub(super) fn store(value: __m512i, out: &mut [i16]) {
    assert!(out.len() <= 32);
    let mask = ((1u64 << out.len()) - 1) as u32;
    // SAFETY: the mask keeps the store within the slice, and it needs no alignment.
    unsafe { _mm512_mask_storeu_epi16(out.as_mut_ptr(), mask, value) }
}

/// Up to eight words, followed by zeros.
#[inline]
#[target_feature(enable = "avx512f")]
pub(super) fn load_words(words: &[[u8; 8]]) -> __m512i {
    assert!(words.len() <= 8);
    // SAFETY: the mask keeps the load within the slice, and it needs no alignment.
    unsafe { _mm512_maskz_loadu_epi64(((1u32 << words.len()) - 1) as u8, words.as_ptr().cast()) }
}

/// Fills `out` with the first words, at most eight.
#[inline]
#[target_feature(enable = "avx512f")]
pub(super) fn store_words(value: __m512i, out: &mut [[u8; 8]]) {
    assert!(out.len() <= 8);
    let mask = ((1u32 << out.len()) - 1) as u8;
    // SAFETY: the mask keeps the store within the slice, and it needs no alignment.
    unsafe { _mm512_mask_storeu_epi64(out.as_mut_ptr().cast(), mask, value) }
}

/// Hides a value from the optimiser, which would turn a multiplication into several slower steps, or a
/// secret choice into a branch or a masked load.
#[inline]
#[target_feature(enable = "avx512f")]
pub(super) fn opaque(mut value: __m512i) -> __m512i {
    // SAFETY: there is no instruction.
    unsafe {
        asm!("/* {} */", inout(zmm_reg) value, options(pure, nomem, nostack, preserves_flags));
    }
    value
}

/// The bits of `b` where `mask` has ones, and of `a` elsewhere.
#[inline]
#[target_feature(enable = "avx512f")]
pub(super) fn blend(a: __m512i, b: __m512i, mask: __m512i) -> __m512i {
    _mm512_ternarylogic_epi64::<0xd8>(a, b, mask)
}

#[inline]
#[target_feature(enable = "avx512bw")]
pub(super) fn splat(value: i16) -> __m512i {
    _mm512_set1_epi16(value)
}

/// Ends a Montgomery reduction, given a value's high half and its low half over `Q` modulo 2^16.
#[inline]
#[target_feature(enable = "avx512bw")]
pub(super) fn montgomery(high: __m512i, quotient: __m512i) -> __m512i {
    _mm512_sub_epi16(high, _mm512_mulhi_epi16(quotient, splat(Q)))
}

/// Reduces from `-Q..Q` to `0..Q`. A negative value, read as unsigned, is larger than that value
/// plus `Q`, so the minimum is the right one.
#[inline]
#[target_feature(enable = "avx512bw")]
pub(super) fn lift(values: __m512i) -> __m512i {
    _mm512_min_epu16(values, _mm512_add_epi16(values, splat(Q)))
}
