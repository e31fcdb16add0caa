//! The inverse NTT, wholly in registers, with the same bounds as in the portable back end.
//!
//! A layer has 128 butterflies, done 32 at a time. For spans below 32, two neighbouring registers are
//! first regrouped, so that one holds all low inputs and the other all high ones.

use std::arch::x86_64::*;

use super::vector::{from_coefficients, from_indices, lift, montgomery, registers_mut, splat};
use crate::backend::poly::{BARRETT, INVERSE_128, Poly, Q, Q_INVERSE, ZETAS, reduces_sums};

type Pair = [__m512i; 2];

#[target_feature(enable = "avx512bw")]
pub(super) fn inverse_ntt(poly: &mut Poly) {
    let mut all = *registers_mut(poly);
    narrow_layer::<32, 2>(&mut all);
    narrow_layer::<2, 4>(&mut all);
    narrow_layer::<4, 8>(&mut all);
    narrow_layer::<8, 16>(&mut all);
    narrow_layer::<16, 32>(&mut all);
    wide_layer::<64>(&mut all);
    wide_layer::<128>(&mut all);
    for (out, values) in registers_mut(poly).iter_mut().zip(&all) {
        *out = lift(multiply(*values, const { factor([INVERSE_128; 32]) }));
    }
}

/// A layer on registers that are grouped for the span `BEFORE`. FIPS 203's order is that of 32.
#[inline]
#[target_feature(enable = "avx512bw")]
fn narrow_layer<const BEFORE: usize, const SPAN: usize>(all: &mut [__m512i; 8]) {
    let [low, high] = const { regrouping(BEFORE, SPAN) };
    for (step, pair) in all.as_chunks_mut().0.iter_mut().enumerate() {
        let [a, b] = *pair;
        let regrouped = [
            _mm512_permutex2var_epi32(a, low, b),
            _mm512_permutex2var_epi32(a, high, b),
        ];
        *pair = butterflies::<SPAN>(regrouped, step);
    }
}

#[inline]
#[target_feature(enable = "avx512bw")]
fn wide_layer<const SPAN: usize>(all: &mut [__m512i; 8]) {
    let distance = SPAN / 32;
    for step in 0..4 {
        let low = low_input(distance, step);
        [all[low], all[low + distance]] =
            butterflies::<SPAN>([all[low], all[low + distance]], step);
    }
}

/// Butterflies `32 * step..32 * (step + 1)` of a layer.
#[inline]
#[target_feature(enable = "avx512bw")]
fn butterflies<const SPAN: usize>([a, b]: Pair, step: usize) -> Pair {
    let mut sum = _mm512_add_epi16(a, b);
    if reduces_sums(SPAN) {
        let quotient = _mm512_srai_epi16::<10>(_mm512_mulhi_epi16(sum, splat(BARRETT)));
        sum = _mm512_sub_epi16(sum, _mm512_mullo_epi16(quotient, splat(Q)));
    }
    let zetas = const { &twiddles(SPAN) }[step];
    [sum, multiply(_mm512_sub_epi16(b, a), zetas)]
}

/// The product with a [`factor`], in `-Q..Q`.
#[inline]
#[target_feature(enable = "avx512bw")]
fn multiply(values: __m512i, [factor, over_q]: Pair) -> __m512i {
    montgomery(
        _mm512_mulhi_epi16(values, factor),
        _mm512_mullo_epi16(values, over_q),
    )
}

/// Fixed values in Montgomery form, and their products by the inverse of `Q`.
const fn factor(values: [i16; 32]) -> Pair {
    let (mut over_q, mut i) = ([0; 32], 0);
    while i < 32 {
        over_q[i] = values[i].wrapping_mul(Q_INVERSE);
        i += 1;
    }
    [from_coefficients(values), from_coefficients(over_q)]
}

const fn twiddles(span: usize) -> [Pair; 4] {
    let (mut factors, mut zetas, mut butterfly) = ([factor([0; 32]); 4], [0; 32], 0);
    while butterfly < 128 {
        zetas[butterfly % 32] = ZETAS[256 / span - 1 - butterfly / span];
        factors[butterfly / 32] = factor(zetas);
        butterfly += 1;
    }
    factors
}

/// The position of a butterfly's low input. The high one is `span` further.
const fn low_input(span: usize, butterfly: usize) -> usize {
    butterfly / span * 2 * span + butterfly % span
}

/// The permutations, of two coefficients at a time, from one span's grouping to another's.
const fn regrouping(before: usize, span: usize) -> Pair {
    let (mut indices, mut at) = ([[0; 16]; 2], 0);
    while at < 64 {
        let coefficient = low_input(span, at % 32) + at / 32 * span;
        let register = coefficient / before % 2;
        let butterfly = coefficient / (2 * before) * before + coefficient % before;
        indices[at / 32][at % 32 / 2] = (16 * register + butterfly / 2) as u32;
        at += 2;
    }
    [from_indices(indices[0]), from_indices(indices[1])]
}
