//! The NTT and its inverse, with the same bounds as in the portable back end.
//!
//! A layer has 128 butterflies, done 16 at a time. For spans of 16 and more their inputs are
//! whole registers. For the others, two neighbouring registers first trade pieces of the span's
//! width, so that one holds all low inputs and the other all high ones.

use std::arch::x86_64::*;

use super::vector::{Factor, barrett_reduce, lift, lower, vectors_mut};
use crate::backend::poly::{INVERSE_128, Poly, reduces_sums, twiddle};

type Pair = (__m256i, __m256i);

#[target_feature(enable = "avx2")]
pub(super) fn ntt(poly: &mut Poly) {
    let registers = vectors_mut(poly);
    wide_layer::<128, false>(registers);
    wide_layer::<64, false>(registers);
    wide_layer::<32, false>(registers);
    wide_layer::<16, false>(registers);
    for (step, [a, b]) in registers.as_chunks_mut().0.iter_mut().enumerate() {
        let pair = butterflies::<8, false>(trade_8((*a, *b)), step);
        let pair = butterflies::<4, false>(trade_4(pair), step);
        let pair = butterflies::<2, false>(trade_2(pair), step);
        let pair = trade_8(trade_4(trade_2(pair)));
        (*a, *b) = (lower(barrett_reduce(pair.0)), lower(barrett_reduce(pair.1)));
    }
}

#[target_feature(enable = "avx2")]
pub(super) fn inverse_ntt(poly: &mut Poly) {
    const SCALE: Factor = Factor::new([INVERSE_128; 16]);
    let registers = vectors_mut(poly);
    for (step, [a, b]) in registers.as_chunks_mut().0.iter_mut().enumerate() {
        let pair = trade_2(trade_4(trade_8((*a, *b))));
        let pair = trade_2(butterflies::<2, true>(pair, step));
        let pair = trade_4(butterflies::<4, true>(pair, step));
        (*a, *b) = trade_8(butterflies::<8, true>(pair, step));
    }
    wide_layer::<16, true>(registers);
    wide_layer::<32, true>(registers);
    wide_layer::<64, true>(registers);
    wide_layer::<128, true>(registers);
    for register in registers {
        *register = lift(SCALE.multiply(*register));
    }
}

#[inline]
#[target_feature(enable = "avx2")]
fn wide_layer<const SPAN: usize, const INVERSE: bool>(registers: &mut [__m256i; 16]) {
    let distance = SPAN / 16;
    for step in 0..8 {
        let low = step / distance * 2 * distance + step % distance;
        let high = low + distance;
        (registers[low], registers[high]) =
            butterflies::<SPAN, INVERSE>((registers[low], registers[high]), step);
    }
}

/// Butterflies `16 * step..16 * (step + 1)` of a layer.
#[inline]
#[target_feature(enable = "avx2")]
fn butterflies<const SPAN: usize, const INVERSE: bool>((a, b): Pair, step: usize) -> Pair {
    let zeta = &const { twiddles(SPAN, INVERSE) }[step];
    if INVERSE {
        let sum = _mm256_add_epi16(a, b);
        let sum = if reduces_sums(SPAN) {
            barrett_reduce(sum)
        } else {
            sum
        };
        (sum, zeta.multiply(_mm256_sub_epi16(b, a)))
    } else {
        let product = zeta.multiply(b);
        (_mm256_add_epi16(a, product), _mm256_sub_epi16(a, product))
    }
}

const fn twiddles(span: usize, inverse: bool) -> [Factor; 8] {
    let mut factors = [Factor::new([0; 16]); 8];
    let (mut zetas, mut butterfly) = ([0; 16], 0);
    while butterfly < 128 {
        zetas[butterfly % 16] = twiddle(span, inverse, butterfly / span);
        factors[butterfly / 16] = Factor::new(zetas);
        butterfly += 1;
    }
    factors
}

// Each trade swaps the odd pieces of the first register with the even pieces of the second, and
// so is its own inverse.

#[inline]
#[target_feature(enable = "avx2")]
fn trade_8((a, b): Pair) -> Pair {
    (
        _mm256_permute2x128_si256::<0x20>(a, b),
        _mm256_permute2x128_si256::<0x31>(a, b),
    )
}

#[inline]
#[target_feature(enable = "avx2")]
fn trade_4((a, b): Pair) -> Pair {
    (_mm256_unpacklo_epi64(a, b), _mm256_unpackhi_epi64(a, b))
}

#[inline]
#[target_feature(enable = "avx2")]
fn trade_2((a, b): Pair) -> Pair {
    const ODD: i32 = 0b1010_1010;
    (
        _mm256_blend_epi32::<ODD>(a, _mm256_slli_epi64::<32>(b)),
        _mm256_blend_epi32::<ODD>(_mm256_srli_epi64::<32>(a), b),
    )
}
