//! Eight integers modulo 2^255 − 19 at once, in five limbs of 51 bits.
//!
//! The multiplier reads the low 52 bits of its operands and adds either the low or the high 52 bits
//! of their product to a sum. A high half belongs to the next column, where it counts twice.
//!
//! - Factors have limbs below 2^52, so every half is below 2^52. Counted in halves, the ten columns
//!   of a product are below 1, 4, 7, 10, 13, 14, 11, 8, 5 and 2. The upper five wrap around times
//!   19, so a *raw* limb is below (1 + 19 × 14) × 2^52 = 267 × 2^52.
//! - A difference first adds 2^10 p, whose limbs exceed 511 × 2^52. So it is not negative, and like
//!   a sum it stays below 2^62.
//! - One round of carries, each below 2^11 and the last times 19, then leaves limbs below
//!   2^51 + 2^16. That is *tight*, and here *loose* is the same.

use std::arch::x86_64::*;

use super::token::Avx512;
use super::vector::{blend, from_words, opaque, to_words};
use crate::backend::field::Field;

macro_rules! limbs {
    (|$i:ident| $body:expr) => {
        unrolled!(|$i in 0 1 2 3 4| $body)
    };
}

const MASK: u64 = (1 << 51) - 1;
/// Stands for a zero in [`Avx512::shuffled`].
pub(super) const NOTHING: u64 = 8;
const ZERO: __m512i = splat(0);
/// The limbs of 2^10 p.
const MULTIPLE_OF_P: [__m512i; 5] = {
    let mut limbs = [splat(MASK << 10); 5];
    limbs[0] = splat((MASK - 18) << 10);
    limbs
};

const fn splat(value: u64) -> __m512i {
    from_words([value; 8])
}

/// Limb `i` of all eight is in register `i`.
#[derive(Clone, Copy)]
pub(crate) struct Elements([__m512i; 5]);

impl Default for Elements {
    fn default() -> Self {
        Self([ZERO; 5])
    }
}

/// Defines steps of an instruction or two as methods of the token. A function with `target_feature`
/// cannot be `inline(always)`, and a ladder is fast only if all of its products are inlined.
macro_rules! instructions {
    ($($(#[$doc:meta])* $name:ident($($argument:ident),*) = $body:expr;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        fn $name(self, $($argument: __m512i),*) -> __m512i {
            // SAFETY: these work on registers alone, with CPU features that `self` proves.
            unsafe { $body }
        }
    )*};
}

impl Avx512 {
    instructions! {
        plus(a, b) = _mm512_add_epi64(a, b);
        minus(a, b) = _mm512_sub_epi64(a, b);
        either(a, b, mask) = blend(a, b, mask);
        plus_low(sum, a, b) = _mm512_madd52lo_epu64(sum, a, b);
        plus_high(sum, a, b) = _mm512_madd52hi_epu64(sum, a, b);
        /// Indices from 8 give zero.
        permuted(a, indices) = _mm512_permutex2var_epi64(a, indices, ZERO);
        /// The low 51 bits.
        within(limb) = _mm512_and_si512(limb, splat(MASK));
        /// The bits past those.
        excess(limb) = _mm512_srli_epi64::<51>(limb);
        /// A full 64-bit multiplication, because the value may exceed the multiplier's 52 bits.
        times_19(a) = _mm512_mullo_epi64(a, opaque(splat(19)));
        /// All ones in the lanes where `a` and `b` are equal.
        equal(a, b) = opaque(_mm512_maskz_set1_epi64(_mm512_cmpeq_epi64_mask(a, b), -1));
        /// `a & b`, with `a` hidden from the optimiser.
        common(a, b) = _mm512_and_si512(opaque(a), b);
    }

    /// Rearranges the lower four lanes, and the upper four likewise.
    #[inline(always)]
    pub(super) fn shuffled(self, value: &Elements, [a, b, c, d]: [u64; 4]) -> Elements {
        self.gathered(value, [a, b, c, d, a + 4, b + 4, c + 4, d + 4])
    }

    /// Fills the first six lanes from the given ones, and the others with zero.
    #[inline(always)]
    pub(super) fn arranged(self, value: &Elements, [a, b, c, d, e, f]: [u64; 6]) -> Elements {
        self.gathered(value, [a, b, c, d, e, f, NOTHING, NOTHING])
    }

    /// Each lane gets what the lane with the index `lane ^ distance` had.
    #[inline(always)]
    pub(super) fn exchanged(self, value: &Elements, distance: u64) -> Elements {
        let mut lanes = [0; 8];
        unrolled!(|lane in 0 1 2 3 4 5 6 7| lanes[lane] = lane as u64 ^ distance);
        self.gathered(value, lanes)
    }

    #[inline(always)]
    fn gathered(self, value: &Elements, lanes: [u64; 8]) -> Elements {
        let mut out = *value;
        limbs!(|i| out.0[i] = self.permuted(value.0[i], from_words(lanes)));
        out
    }

    /// `a − b` in the lanes whose bits are set, which are public, and `a + b` in the others.
    #[inline(always)]
    pub(super) fn sum_or_difference(self, a: &Elements, b: &Elements, lanes: u8) -> Elements {
        let (mut out, lanes) = (*a, self.mask(lanes));
        limbs!(|i| {
            let signed = self.either(b.0[i], self.minus(MULTIPLE_OF_P[i], b.0[i]), lanes);
            out.0[i] = self.plus(a.0[i], signed);
        });
        self.tighten(out)
    }

    /// `a + b + c − d`. Three raw limbs and 2^10 p stay below 2^63, so each carry is below 2^12, and
    /// the result is within what a factor may be.
    #[inline(always)]
    pub(super) fn three_less_one(self, [a, b, c, d]: [&Elements; 4]) -> Elements {
        let mut out = *a;
        limbs!(|i| {
            let rest = self.minus(self.plus(c.0[i], MULTIPLE_OF_P[i]), d.0[i]);
            out.0[i] = self.plus(self.plus(a.0[i], b.0[i]), rest);
        });
        self.tighten(out)
    }

    #[inline(always)]
    fn doubled(self, mut columns: [__m512i; 10]) -> [__m512i; 10] {
        unrolled!(|k in 1 2 3 4 5 6 7 8 9| columns[k] = self.plus(columns[k], columns[k]));
        columns
    }

    #[inline(always)]
    fn wrapped(self, columns: [__m512i; 10]) -> Elements {
        let mut out = [ZERO; 5];
        limbs!(|i| out[i] = self.plus(columns[i], self.times_19(columns[i + 5])));
        Elements(out)
    }

    /// The limbs of the least residue of a tight element, which is below twice the modulus.
    #[inline(always)]
    fn canonical(self, value: &Elements) -> [__m512i; 5] {
        // Adding 19 carries out of the top exactly if the modulus has to be taken off.
        let (mut out, mut carry) = (value.0, splat(19));
        limbs!(|i| carry = self.excess(self.plus(out[i], carry)));
        out[0] = self.plus_low(out[0], carry, splat(19));
        unrolled!(|i in 1 2 3 4| out[i] = self.plus(out[i], self.excess(out[i - 1])));
        limbs!(|i| out[i] = self.within(out[i]));
        out
    }
}

impl Field<8> for Avx512 {
    type Elements = Elements;
    type Mask = __m512i;

    const ONE: Elements = Elements([splat(1), ZERO, ZERO, ZERO, ZERO]);

    #[inline(always)]
    fn vectorized<T>(self, work: impl FnOnce() -> T) -> T {
        #[target_feature(enable = "avx512f,avx512dq,avx512ifma")]
        fn with_ifma<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: `self` proves the CPU features.
        unsafe { with_ifma(work) }
    }

    #[inline(always)]
    fn decode(self, encoded: [&[u8; 32]; 8]) -> Elements {
        let mut limbs = [[0; 8]; 5];
        unrolled!(|lane in 0 1 2 3 4 5 6 7| limbs!(|i| {
            let (start, mut word) = ((51 * i / 8).min(24), [0; 8]);
            word.copy_from_slice(&encoded[lane][start..start + 8]);
            limbs[i][lane] = u64::from_le_bytes(word) >> (51 * i - 8 * start) & MASK;
        }));
        let mut out = Elements::default();
        limbs!(|i| out.0[i] = from_words(limbs[i]));
        out
    }

    #[inline(never)]
    fn encode(self, value: &Elements, out: &mut [[u8; 32]]) {
        let limbs = self.vectorized(
            #[inline(always)]
            || self.canonical(value),
        );
        let limbs = limbs.map(to_words);
        for (lane, bytes) in out.iter_mut().enumerate() {
            for (i, bytes) in bytes.as_chunks_mut().0.iter_mut().enumerate() {
                let word = limbs[i][lane] >> (13 * i) | limbs[i + 1][lane] << (51 - 13 * i);
                *bytes = word.to_le_bytes();
            }
        }
    }

    #[inline(always)]
    fn mask(self, bits: u8) -> __m512i {
        let places = from_words([1, 2, 4, 8, 16, 32, 64, 128]);
        self.equal(self.common(splat(bits.into()), places), places)
    }

    #[inline(always)]
    fn zero_lanes(self, value: &Elements) -> __m512i {
        let (limbs, mut total) = (self.canonical(value), ZERO);
        limbs!(|i| total = self.plus(total, limbs[i]));
        self.equal(total, ZERO)
    }

    #[inline(always)]
    fn select(self, a: &Elements, b: &Elements, lanes: __m512i) -> Elements {
        let mut out = *a;
        limbs!(|i| out.0[i] = self.either(a.0[i], b.0[i], lanes));
        out
    }

    #[inline(always)]
    fn sum(self, a: &Elements, b: &Elements) -> Elements {
        let mut out = *a;
        limbs!(|i| out.0[i] = self.plus(a.0[i], b.0[i]));
        self.tighten(out)
    }

    #[inline(always)]
    fn difference(self, a: &Elements, b: &Elements) -> Elements {
        let mut out = Elements(MULTIPLE_OF_P);
        limbs!(|i| out.0[i] = self.minus(self.plus(a.0[i], out.0[i]), b.0[i]));
        self.tighten(out)
    }

    #[inline(always)]
    fn multiply_raw(self, Elements(a): &Elements, Elements(b): &Elements) -> Elements {
        let mut z = [ZERO; 10];
        limbs!(|i| limbs!(|j| z[i + j + 1] = self.plus_high(z[i + j + 1], a[i], b[j])));
        z = self.doubled(z);
        limbs!(|i| limbs!(|j| z[i + j] = self.plus_low(z[i + j], a[i], b[j])));
        self.wrapped(z)
    }

    #[inline(always)]
    fn square_raw(self, Elements(a): &Elements) -> Elements {
        // A product of two different limbs counts twice, so its high half counts four times.
        let mut z = [ZERO; 10];
        limbs!(|i| limbs!(|j| if i < j {
            z[i + j + 1] = self.plus_high(z[i + j + 1], a[i], a[j]);
        }));
        z = self.doubled(z);
        limbs!(|i| limbs!(|j| if i < j {
            z[i + j] = self.plus_low(z[i + j], a[i], a[j]);
        }));
        limbs!(|i| z[2 * i + 1] = self.plus_high(z[2 * i + 1], a[i], a[i]));
        z = self.doubled(z);
        limbs!(|i| z[2 * i] = self.plus_low(z[2 * i], a[i], a[i]));
        self.wrapped(z)
    }

    #[inline(always)]
    fn tighten(self, Elements(raw): Elements) -> Elements {
        let mut out = raw;
        out[0] = self.plus_low(self.within(raw[0]), self.excess(raw[4]), splat(19));
        unrolled!(|i in 1 2 3 4| out[i] = self.plus(self.within(raw[i]), self.excess(raw[i - 1])));
        Elements(out)
    }

    #[inline(always)]
    fn scale_and_add(self, a: &Elements, factor: u32, b: &Elements) -> Elements {
        let (mut out, factor) = (b.0, splat(factor.into()));
        limbs!(|i| {
            // The high half is below 2^32, so 38 times it fits a low half.
            let high = self.plus_high(ZERO, a.0[i], factor);
            let (next, weight) = if i < 4 { (i + 1, 2) } else { (0, 38) };
            out[i] = self.plus_low(out[i], a.0[i], factor);
            out[next] = self.plus_low(out[next], high, splat(weight));
        });
        self.tighten(Elements(out))
    }
}

#[cfg(test)]
mod tests {
    use num_bigint::BigUint;

    use super::*;

    /// Each limb is `largest` or zero, in the patterns `8 * group..8 * (group + 1)`.
    fn extremes(largest: u64, group: usize) -> Elements {
        let limb = |i: usize, lane: usize| largest * ((8 * group + lane) >> i & 1) as u64;
        Elements(std::array::from_fn(|i| {
            from_words(std::array::from_fn(|lane| limb(i, lane)))
        }))
    }

    /// Checks a result against exact arithmetic, and its limbs against their bound.
    fn check(
        f: Avx512,
        (result, bound): (Elements, u64),
        inputs: [&Elements; 2],
        exact: impl Fn(BigUint, BigUint) -> BigUint,
    ) {
        assert!(result.0.into_iter().flat_map(to_words).all(|it| it < bound));
        let mut encoded = [[0; 32]; 8];
        f.encode(&f.tighten(result), &mut encoded);
        for (lane, bytes) in encoded.iter().enumerate() {
            let [a, b] = inputs.map(|Elements(limbs)| {
                let terms = (0..5).map(|i| BigUint::from(to_words(limbs[i])[lane]) << (51 * i));
                terms.sum::<BigUint>() % modulus()
            });
            assert_eq!(BigUint::from_bytes_le(bytes), exact(a, b) % modulus());
        }
    }

    fn modulus() -> BigUint {
        (BigUint::from(1u8) << 255) - 19u8
    }

    #[test]
    fn limbs_at_their_bounds_give_exact_results_within_bounds() {
        const TIGHT: u64 = (1 << 51) + (1 << 16);
        const RAW: u64 = 267 << 52;
        let Some(f) = Avx512::detect() else {
            return eprintln!("SKIPPED: this CPU lacks AVX-512");
        };
        for (left, right) in (0..16).map(|pair| (pair / 4, pair % 4)) {
            for largest in [MASK - 18, MASK, TIGHT - 1, (1 << 52) - 1] {
                let (a, b) = (&extremes(largest, left), &extremes(largest, right));
                check(f, (f.multiply_raw(a, b), RAW), [a, b], |a, b| a * b);
                check(f, (f.square_raw(a), RAW), [a, a], |a, b| a * b);
                let scaled = f.scale_and_add(a, u32::MAX, b);
                check(f, (scaled, TIGHT), [a, b], |a, b| a * u32::MAX + b);
            }
            let (a, b) = (&extremes(RAW - 1, left), &extremes(RAW - 1, right));
            let mixed = f.three_less_one([a, a, a, b]);
            check(f, (mixed, 1 << 52), [a, b], |a, b| a * 3u8 + modulus() - b);
            check(f, (f.sum(a, b), TIGHT), [a, b], |a, b| a + b);
            let difference = f.difference(a, b);
            check(f, (difference, TIGHT), [a, b], |a, b| a + modulus() - b);
        }
    }
}
