//! Operations that treat each coefficient, or each adjacent pair, on its own.
//!
//! The bounds are those argued in the AVX2 back end.

use std::arch::x86_64::*;

use subtle::Choice;

use super::vector::{blend, lift, montgomery, opaque, registers, registers_mut, splat};
use crate::backend::poly::{Multiplier, Poly, Q, Q_INVERSE};

#[target_feature(enable = "avx512bw")]
pub(super) fn add(poly: &mut Poly, other: &Poly) {
    for (a, b) in registers_mut(poly).iter_mut().zip(registers(other)) {
        let sum = _mm512_add_epi16(*a, *b);
        *a = _mm512_min_epu16(sum, _mm512_sub_epi16(sum, splat(Q)));
    }
}

#[target_feature(enable = "avx512bw")]
pub(super) fn select(options: [&Poly; 2], choice: Choice, out: &mut Poly) {
    let mask = opaque(splat(i16::from(choice.unwrap_u8()).wrapping_neg()));
    let [first, second] = options.map(registers);
    for (i, out) in registers_mut(out).iter_mut().enumerate() {
        *out = blend(first[i], second[i], mask);
    }
}

#[target_feature(enable = "avx512bw")]
pub(super) fn dot(vector: &[Poly], fixed: &[Multiplier], out: &mut Poly) {
    const ODD: u32 = 0xaaaa_aaaa;
    let mut sums = [[_mm512_setzero_si512(); 2]; 8];
    for (poly, fixed) in vector.iter().zip(fixed) {
        for (i, [even, odd]) in sums.iter_mut().enumerate() {
            let times = |other| _mm512_madd_epi16(registers(poly)[i], registers(other)[i]);
            *even = _mm512_add_epi32(*even, times(&fixed.even));
            *odd = _mm512_add_epi32(*odd, times(&fixed.odd));
        }
    }
    for (out, &[even, odd]) in registers_mut(out).iter_mut().zip(&sums) {
        let low = _mm512_mask_blend_epi16(ODD, even, _mm512_slli_epi32::<16>(odd));
        let high = _mm512_mask_blend_epi16(ODD, _mm512_srli_epi32::<16>(even), odd);
        *out = lift(montgomery(high, _mm512_mullo_epi16(low, splat(Q_INVERSE))));
    }
}

#[target_feature(enable = "avx512bw")]
pub(super) fn compress(poly: &mut Poly, bits: usize) {
    let reciprocal = splat(((1 << (bits + 12)) / i32::from(Q)) as i16);
    for c in registers_mut(poly) {
        // The estimate is at most 2 too small, and the remainder tells by how much.
        let mut estimate = _mm512_mulhi_epu16(_mm512_slli_epi16::<4>(*c), reciprocal);
        let scaled = _mm512_sllv_epi16(*c, splat(bits as i16));
        let remainder = _mm512_sub_epi16(scaled, _mm512_mullo_epi16(estimate, splat(Q)));
        for threshold in [Q - Q / 2, 2 * Q - Q / 2] {
            let short = _mm512_cmpge_epi16_mask(remainder, splat(threshold));
            estimate = _mm512_mask_add_epi16(estimate, short, estimate, splat(1));
        }
        *c = _mm512_and_si512(estimate, splat((1 << bits) - 1));
    }
}

#[target_feature(enable = "avx512bw,avx512bitalg")]
pub(super) fn binomial(poly: &mut Poly, eta: usize) {
    let low = splat((1 << eta) - 1);
    for c in registers_mut(poly) {
        let plus = _mm512_popcnt_epi16(_mm512_and_si512(low, *c));
        let minus = _mm512_popcnt_epi16(_mm512_andnot_si512(low, *c));
        *c = lift(_mm512_sub_epi16(plus, minus));
    }
}
