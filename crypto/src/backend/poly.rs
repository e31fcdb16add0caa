//! The ring of FIPS 203: its elements, its constants and arithmetic on single coefficients.
//!
//! Operations wrap explicitly, because an overflow check is a branch on a secret.

use crate::base::wipe::wipe;

/// The modulus.
pub(crate) const Q: i16 = 3329;
/// Bytes in a polynomial at 12 bits a coefficient.
pub(crate) const ENCODED_LEN: usize = 384;
/// The inverse of `Q` modulo 2^16.
pub(crate) const Q_INVERSE: i16 = -3327;
/// 2^26 / `Q`, rounded up.
pub(crate) const BARRETT: i16 = 20159;
/// 1/128, the scale that the inverse NTT ends with, in Montgomery form.
pub(crate) const INVERSE_128: i16 = 512;

/// 256 coefficients in `0..Q`, in the order of FIPS 203 whatever the back end. Wiped on drop.
#[derive(Clone)]
#[cfg_attr(test, derive(Debug, PartialEq))]
#[repr(C, align(64))]
pub(crate) struct Poly(pub(crate) [i16; 256]);

impl Poly {
    pub(crate) const fn zero() -> Self {
        Self([0; 256])
    }

    pub(crate) fn zeros(count: usize) -> Vec<Self> {
        (0..count).map(|_| Self::zero()).collect()
    }
}

impl Drop for Poly {
    fn drop(&mut self) {
        wipe(&mut self.0);
    }
}

/// A polynomial in the NTT domain, laid out to be the fixed side of many products.
///
/// Modulo X² - γ, (a + bX)(c + dX) = (ac + b·dγ) + (ad + bc)X. With (c, dγ) and (d, c) stored
/// in Montgomery form, each coefficient of the product is one multiply-add of adjacent pairs.
pub(crate) struct Multiplier {
    /// The pairs (c, dγ), in `-Q..Q`.
    pub(crate) even: Poly,
    /// The pairs (d, c), in `-Q..Q`.
    pub(crate) odd: Poly,
}

impl Multiplier {
    pub(crate) fn new(poly: &Poly) -> Self {
        /// The pairs (1, γ), times 2^32.
        const FACTORS: [i16; 256] = {
            let mut factors = [montgomery_form(montgomery_form(1)); 256];
            let mut pair = 0;
            while pair < 128 {
                let gamma = power_of_17(2 * bit_reverse_7(pair) + 1);
                factors[2 * pair + 1] = montgomery_form(montgomery_form(gamma));
                pair += 1;
            }
            factors
        };

        let (mut even, mut odd) = (Poly::zero(), Poly::zero());
        for (i, factor) in FACTORS.into_iter().enumerate() {
            even.0[i] = montgomery_multiply(poly.0[i], factor);
            odd.0[i] = montgomery_multiply(poly.0[i], FACTORS[0]);
        }
        for pair in odd.0.as_chunks_mut::<2>().0 {
            pair.swap(0, 1);
        }
        Self { even, odd }
    }
}

/// The twiddle factors of FIPS 203, Appendix A, in Montgomery form.
pub(crate) const ZETAS: [i16; 128] = {
    let mut zetas = [0; 128];
    let mut i = 0;
    while i < 128 {
        zetas[i] = montgomery_form(power_of_17(bit_reverse_7(i)));
        i += 1;
    }
    zetas
};

/// The twiddle factor of a group of butterflies in the layer with this span, in Montgomery form.
#[cfg(any(target_arch = "x86_64", vector128))]
pub(crate) const fn twiddle(span: usize, inverse: bool, group: usize) -> i16 {
    ZETAS[if inverse {
        256 / span - 1 - group
    } else {
        128 / span + group
    }]
}

/// Whether the inverse NTT reduces its sums in the layer with this span.
///
/// Sums double in each layer, and 16 bits hold 8`Q`, so at most three layers may pass between
/// reductions.
pub(crate) const fn reduces_sums(span: usize) -> bool {
    span == 8 || span == 64
}

/// `value` / 2^16 modulo `Q`, of magnitude at most |`value`| / 2^16 + `Q` / 2 + 1.
#[inline(always)]
pub(crate) fn montgomery_reduce(value: i32) -> i16 {
    let quotient = (value as i16).wrapping_mul(Q_INVERSE);
    ((value >> 16) as i16).wrapping_sub(high_product(quotient, Q))
}

/// `a` · `b` / 2^16 modulo `Q`. If |`b`| is at most `Q` / 2, the magnitude is below `Q`.
#[inline(always)]
pub(crate) fn montgomery_multiply(a: i16, b: i16) -> i16 {
    let quotient = a.wrapping_mul(b.wrapping_mul(Q_INVERSE));
    high_product(a, b).wrapping_sub(high_product(quotient, Q))
}

/// Reduces any value to a congruent one in `0..=Q`.
#[inline(always)]
pub(crate) fn barrett_reduce(value: i16) -> i16 {
    value.wrapping_sub((high_product(value, BARRETT) >> 10).wrapping_mul(Q))
}

/// Reduces from `-Q..Q` to `0..Q`.
#[inline(always)]
pub(crate) fn lift(value: i16) -> i16 {
    value.wrapping_add((value >> 15) & Q)
}

#[inline(always)]
fn high_product(a: i16, b: i16) -> i16 {
    ((i32::from(a) * i32::from(b)) >> 16) as i16
}

/// `value` · 2^16 modulo `Q`, centred on zero. It divides, so it is for constants only.
const fn montgomery_form(value: i16) -> i16 {
    let reduced = ((value as i32) << 16).rem_euclid(Q as i32) as i16;
    if reduced > Q / 2 {
        reduced - Q
    } else {
        reduced
    }
}

const fn power_of_17(mut exponent: usize) -> i16 {
    let mut power = 1;
    while exponent > 0 {
        power = power * 17 % Q as i32;
        exponent -= 1;
    }
    power as i16
}

const fn bit_reverse_7(value: usize) -> usize {
    ((value as u8).reverse_bits() >> 1) as usize
}
