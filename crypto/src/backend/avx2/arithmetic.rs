//! Operations that treat each coefficient, or each adjacent pair, on its own.

use std::arch::x86_64::*;

use subtle::Choice;

use super::vector::{count, lift, lower, splat, vectors, vectors_mut};
use crate::backend::poly::{Multiplier, Poly, Q, Q_INVERSE};

#[target_feature(enable = "avx2")]
pub(super) fn add(poly: &mut Poly, other: &Poly) {
    for (a, b) in vectors_mut(poly).iter_mut().zip(vectors(other)) {
        *a = lower(_mm256_add_epi16(*a, *b));
    }
}

#[target_feature(enable = "avx2")]
pub(super) fn subtract(poly: &mut Poly, other: &Poly) {
    for (a, b) in vectors_mut(poly).iter_mut().zip(vectors(other)) {
        *a = lift(_mm256_sub_epi16(*a, *b));
    }
}

#[target_feature(enable = "avx2")]
pub(super) fn select([first, second]: [&Poly; 2], choice: Choice, out: &mut Poly) {
    let mask = splat(i16::from(choice.unwrap_u8()).wrapping_neg());
    for ((out, a), b) in vectors_mut(out)
        .iter_mut()
        .zip(vectors(first))
        .zip(vectors(second))
    {
        *out = _mm256_xor_si256(*a, _mm256_and_si256(mask, _mm256_xor_si256(*a, *b)));
    }
}

#[target_feature(enable = "avx2")]
pub(super) fn dot(vector: &[Poly], fixed: &[Multiplier], out: &mut Poly) {
    const ODD: i32 = 0b1010_1010;
    for (i, out) in vectors_mut(out).iter_mut().enumerate() {
        // Eight products below Q² sum to less than 2^15 · Q, which reduces into -Q..Q.
        let (mut even, mut odd) = (_mm256_setzero_si256(), _mm256_setzero_si256());
        for (poly, fixed) in vector.iter().zip(fixed) {
            let pairs = vectors(poly)[i];
            even = _mm256_add_epi32(even, _mm256_madd_epi16(pairs, vectors(&fixed.even)[i]));
            odd = _mm256_add_epi32(odd, _mm256_madd_epi16(pairs, vectors(&fixed.odd)[i]));
        }
        // Montgomery reduction, on the low and high halves of the sums in coefficient order.
        let low = _mm256_blend_epi16::<ODD>(even, _mm256_slli_epi32::<16>(odd));
        let high = _mm256_blend_epi16::<ODD>(_mm256_srli_epi32::<16>(even), odd);
        let quotient = _mm256_mullo_epi16(low, splat(Q_INVERSE));
        *out = lift(_mm256_sub_epi16(
            high,
            _mm256_mulhi_epi16(quotient, splat(Q)),
        ));
    }
}

#[target_feature(enable = "avx2")]
pub(super) fn compress(poly: &mut Poly, bits: usize) {
    let reciprocal = splat(((1 << (bits + 12)) / i32::from(Q)) as i16);
    for c in vectors_mut(poly) {
        // The estimate of (c · 2^bits + Q/2) / Q is at most 2 too small. So the remainder is
        // below 3Q, and its low 16 bits tell the correction. A true comparison is -1.
        let estimate = _mm256_mulhi_epu16(_mm256_slli_epi16::<4>(*c), reciprocal);
        let numerator = _mm256_add_epi16(_mm256_sll_epi16(*c, count(bits)), splat(Q / 2));
        let remainder = _mm256_sub_epi16(numerator, _mm256_mullo_epi16(estimate, splat(Q)));
        let correction = _mm256_add_epi16(
            _mm256_cmpgt_epi16(remainder, splat(Q - 1)),
            _mm256_cmpgt_epi16(remainder, splat(2 * Q - 1)),
        );
        *c = _mm256_and_si256(
            _mm256_sub_epi16(estimate, correction),
            splat((1 << bits) - 1),
        );
    }
}

#[target_feature(enable = "avx2")]
pub(super) fn decompress(poly: &mut Poly, bits: usize) {
    for c in vectors_mut(poly) {
        *c = _mm256_mulhrs_epi16(_mm256_sll_epi16(*c, count(15 - bits)), splat(Q));
    }
}

#[target_feature(enable = "avx2")]
pub(super) fn binomial(poly: &mut Poly, eta: usize) {
    // A shuffle within a register counts the bits of a nibble without touching memory.
    let weights = _mm256_broadcastsi128_si256(_mm_setr_epi8(
        0, 1, 1, 2, 1, 2, 2, 3, 0, 0, 0, 0, 0, 0, 0, 0,
    ));
    for c in vectors_mut(poly) {
        let plus = _mm256_shuffle_epi8(weights, _mm256_and_si256(*c, splat((1 << eta) - 1)));
        let minus = _mm256_shuffle_epi8(weights, _mm256_srl_epi16(*c, count(eta)));
        *c = lift(_mm256_sub_epi16(plus, minus));
    }
}
