//! Four integers modulo 2^255 − 19 at once, each the sum of six floating-point numbers.
//!
//! AVX2 multiplies only 32 bits by 32 as integers, but two fused multiply-adds give both halves of a
//! product of 53 bits. All values here are whole numbers, and every step is either exact or rounds on
//! purpose. None is subnormal, so no step's time depends on its operands.
//!
//! Limb `k` is a multiple of 2^`offset(k)`, of either sign. Its *width* is 2^`offset(k + 1)`.
//!
//! - A *tight* limb is within half its width, and less than a millionth more. *Raw* is the same. A
//!   sum or a difference is within one width, and `scale_and_add` gives at most 1.6 widths.
//! - A column of a product of such limbs is within 156 × 2^42 × 1.6² < 2^51 widths. So adding it to
//!   [`rounder`] rounds it to a multiple of the width, and what is lost has at most 43 bits.

use std::arch::x86_64::*;

use super::mulx::from_limbs;
use super::token::Avx2;
use super::vector::{from_doubles, from_words, opaque, to_doubles};
use crate::backend::field::Field;

macro_rules! limbs {
    (|$k:ident| $body:expr) => {
        unrolled!(|$k in 0 1 2 3 4 5| $body)
    };
}

/// Limb `k` of all four is in register `k`.
#[derive(Clone, Copy)]
pub(crate) struct Elements([__m256d; 6]);

const ZERO: __m256d = splat(0.0);
/// Takes a multiple of 2^255 to the equivalent multiple of 19.
const WRAP: __m256d = splat(19.0 / power_of_two(255));

impl Default for Elements {
    fn default() -> Self {
        Self([ZERO; 6])
    }
}

impl Field<4> for Avx2 {
    type Elements = Elements;
    type Mask = __m256d;

    const ONE: Elements = Elements([splat(1.0), ZERO, ZERO, ZERO, ZERO, ZERO]);

    #[inline(always)]
    fn vectorized<T>(self, work: impl FnOnce() -> T) -> T {
        #[target_feature(enable = "avx2,fma")]
        fn with_fma<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: `self` proves the CPU features.
        unsafe { with_fma(work) }
    }

    fn encode(self, value: &Elements, out: &mut [[u8; 32]]) {
        let (limbs, mulx) = (value.0.map(to_doubles), self.mulx());
        for (lane, out) in out.chunks_mut(1).enumerate() {
            let whole = |k: usize| {
                // In this sum the last bit of the mantissa stands for 2^`offset(k)`.
                let origin = 1.5 * power_of_two(offset(k) + 52);
                ((limbs[k][lane] + origin).to_bits()).wrapping_sub(origin.to_bits()) as i64
            };
            mulx.encode(&from_limbs::<6>(std::array::from_fn(whole), offset), out);
        }
    }

    #[inline(always)]
    fn zero_lanes(self, value: &Elements) -> __m256d {
        let (mut encoded, mut bits, mulx) = ([[0; 32]; 4], 0, self.mulx());
        self.encode(value, &mut encoded);
        for (lane, bytes) in encoded.iter().enumerate() {
            bits |= (mulx.zero_lanes(&mulx.decode([bytes])) as u8 & 1) << lane;
        }
        self.mask(bits)
    }

    #[inline(always)]
    fn tighten(self, raw: Elements) -> Elements {
        raw
    }

    methods! {
        decode(encoded: [&[u8; 32]; 4]) -> Elements = decode(encoded);
        mask(bits: u8) -> __m256d = mask(bits);
        select(a: &Elements, b: &Elements, lanes: __m256d) -> Elements = {
            let mut out = *a;
            // The optimiser would turn a blend into a masked store, whose mask must not be secret.
            limbs!(|k| {
                let change = _mm256_and_pd(_mm256_xor_pd(a.0[k], b.0[k]), lanes);
                out.0[k] = _mm256_xor_pd(a.0[k], change);
            });
            out
        };
        sum(a: &Elements, b: &Elements) -> Elements = {
            let mut out = *a;
            limbs!(|k| out.0[k] = _mm256_add_pd(a.0[k], b.0[k]));
            out
        };
        difference(a: &Elements, b: &Elements) -> Elements = {
            let mut out = *a;
            limbs!(|k| out.0[k] = _mm256_sub_pd(a.0[k], b.0[k]));
            out
        };
        multiply_raw(a: &Elements, b: &Elements) -> Elements = product::<false>(a, b);
        square_raw(a: &Elements) -> Elements = product::<true>(a, a);
        multiply(a: &Elements, b: &Elements) -> Elements = product::<false>(a, b);
        square(a: &Elements) -> Elements = product::<true>(a, a);
        scale_and_add(a: &Elements, factor: u32, b: &Elements) -> Elements = {
            let (mut low, mut high, factor) = (a.0, a.0, splat(factor.into()));
            limbs!(|k| {
                high[k] = _mm256_sub_pd(_mm256_fmadd_pd(a.0[k], factor, rounder(k)), rounder(k));
                low[k] = _mm256_add_pd(_mm256_fmsub_pd(a.0[k], factor, high[k]), b.0[k]);
            });
            joined(low, high)
        };
    }
}

const fn offset(limb: usize) -> usize {
    (85 * limb).div_ceil(2)
}

const fn power_of_two(exponent: usize) -> f64 {
    f64::from_bits((1023 + exponent as u64) << 52)
}

const fn splat(value: f64) -> __m256d {
    from_doubles([value; 4])
}

/// A number whose last bit stands for the width of this limb.
#[inline(always)]
const fn rounder(limb: usize) -> __m256d {
    splat(1.5 * power_of_two(offset(limb + 1) + 52))
}

#[target_feature(enable = "avx2,fma")]
fn decode(encoded: [&[u8; 32]; 4]) -> Elements {
    let mut limbs = [ZERO; 6];
    limbs!(|k| {
        let (start, origin) = ((offset(k) / 8).min(24), power_of_two(offset(k) + 52));
        let mut lanes = [0.0; 4];
        for (lane, bytes) in lanes.iter_mut().zip(encoded) {
            let word = u64::from_le_bytes(std::array::from_fn(|at| bytes[start + at]));
            let bits = word >> (offset(k) - 8 * start) & ((1 << (offset(k + 1) - offset(k))) - 1);
            *lane = f64::from_bits(origin.to_bits() | bits) - origin;
        }
        limbs[k] = from_doubles(lanes);
    });
    carried(limbs)
}

#[inline]
#[target_feature(enable = "avx2")]
fn mask(bits: u8) -> __m256d {
    let places = from_words([1, 2, 4, 8]);
    let set = _mm256_and_si256(opaque(from_words([bits.into(); 4])), places);
    _mm256_castsi256_pd(opaque(_mm256_cmpeq_epi64(set, places)))
}

/// With `SQUARE`, `b` must be `a`. A ladder that inlines these is slower.
#[inline(never)]
#[target_feature(enable = "avx2,fma")]
fn product<const SQUARE: bool>(Elements(a): &Elements, Elements(b): &Elements) -> Elements {
    let (mut wrapped, mut low, mut high) = (*b, *a, *a);
    limbs!(|k| (wrapped[k], high[k]) = (_mm256_mul_pd(b[k], WRAP), rounder(k)));
    limbs!(|i| {
        let twice = _mm256_add_pd(a[i], a[i]);
        limbs!(|j| if !SQUARE || j >= i {
            let left = if SQUARE && i != j { twice } else { a[i] };
            let (right, k) = (if i + j < 6 { b[j] } else { wrapped[j] }, (i + j) % 6);
            let rounded = _mm256_fmadd_pd(left, right, high[k]);
            let lost = _mm256_fmadd_pd(left, right, _mm256_sub_pd(high[k], rounded));
            high[k] = rounded;
            low[k] = if i == 0 {
                lost
            } else {
                _mm256_add_pd(low[k], lost)
            };
        });
    });
    limbs!(|k| high[k] = _mm256_sub_pd(high[k], rounder(k)));
    carried(joined(low, high).0)
}

/// Makes limbs of up to 53 bits tight.
#[inline]
#[target_feature(enable = "avx2,fma")]
fn carried(limbs: [__m256d; 6]) -> Elements {
    let (mut low, mut high) = (limbs, limbs);
    limbs!(|k| {
        high[k] = _mm256_sub_pd(_mm256_add_pd(limbs[k], rounder(k)), rounder(k));
        low[k] = _mm256_sub_pd(limbs[k], high[k]);
    });
    joined(low, high)
}

/// Adds each of `high` to the next of `low`.
#[inline]
#[target_feature(enable = "avx2,fma")]
fn joined(mut low: [__m256d; 6], high: [__m256d; 6]) -> Elements {
    low[0] = _mm256_fmadd_pd(high[5], WRAP, low[0]);
    unrolled!(|k in 1 2 3 4 5| low[k] = _mm256_add_pd(low[k], high[k - 1]));
    Elements(low)
}

#[cfg(test)]
mod tests {
    use num_bigint::BigInt;
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::backend::tests::residue;

    /// Limbs of about `widths` widths, with random low bits and the signs in `signs`.
    fn extremes(widths: f64, signs: usize, rng: &mut StdRng) -> Elements {
        Elements(std::array::from_fn(|k| {
            let largest = (widths * power_of_two(offset(k + 1) - offset(k))).floor();
            let unit = [1.0, -1.0][signs >> k & 1] * power_of_two(offset(k));
            from_doubles(
                [0, 1, rng.random(), rng.random()]
                    .map(|less: u32| (largest - f64::from(less)) * unit),
            )
        }))
    }

    fn exact(value: &Elements, lane: usize) -> BigInt {
        let whole = |k| to_doubles(value.0[k])[lane] / power_of_two(offset(k));
        (0..6)
            .map(|k| BigInt::from(whole(k) as i64) << offset(k))
            .sum()
    }

    fn within(widths: f64, value: &Elements) -> bool {
        let fits = |k, limb: f64| limb.abs() <= widths * power_of_two(offset(k + 1));
        (0..6).all(|k| to_doubles(value.0[k]).into_iter().all(|it| fits(k, it)))
    }

    #[test]
    fn limbs_at_their_bounds_give_exact_results_within_bounds() {
        let Some(f) = Avx2::detect() else {
            return eprintln!("SKIPPED: this CPU lacks AVX2");
        };
        let rng = &mut StdRng::seed_from_u64(1);
        for signs in (0..1 << 12).step_by(3) {
            let (a, b) = (&extremes(1.6, signs, rng), &extremes(1.6, signs >> 6, rng));
            let c = &extremes(1.000_002, signs >> 6, rng);
            let tight = [f.multiply(a, b), f.square(a)];
            let scaled = f.scale_and_add(c, u32::MAX, c);
            assert!(tight.iter().all(|it| within(0.500_001, it)) && within(1.6, &scaled));
            let mut encoded = [[[0; 32]; 4]; 2];
            (0..2).for_each(|at| f.encode(&tight[at], &mut encoded[at]));
            for (lane, (product, square)) in encoded[0].iter().zip(encoded[1]).enumerate() {
                let [a, b, c] = [a, b, c].map(|it| exact(it, lane));
                assert_eq!([*product, square], [&a * b, &a * &a].map(residue));
                assert_eq!(residue(exact(&scaled, lane)), residue(c << 32));
            }
        }
    }
}
