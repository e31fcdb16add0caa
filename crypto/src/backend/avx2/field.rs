//! Four integers modulo 2^255 − 19 at once, in ten limbs of 26 and 25 bits by turns.
//!
//! An element is *tight* if each limb is at most a few thousandths past its width, and *loose* if it
//! is within three times that. Products and squares take loose elements and give tight ones; sums
//! and differences take tight ones and give loose ones. So 19 times a limb fits the multiplier's 32
//! bits, and the sum of a column, at most 9 × 124.5 × 2^52, fits 64. A *raw*
//! element is tight already.

use std::arch::{asm, x86_64::*};

use super::token::Avx2;
use super::vector::{from_words, to_words};
use crate::backend::field::Field;

macro_rules! limbs {
    (|$i:ident| $body:expr) => {
        unrolled!(|$i in 0 1 2 3 4 5 6 7 8 9| $body)
    };
}

const fn width(limb: usize) -> usize {
    26 - limb % 2
}

const fn offset(limb: usize) -> usize {
    (51 * limb).div_ceil(2)
}

const fn mask(limb: usize) -> u64 {
    (1 << width(limb)) - 1
}

const fn splat(value: u64) -> __m256i {
    from_words([value; 4])
}

/// Limb `i` of all four is in register `i`.
#[derive(Clone, Copy)]
pub(crate) struct Elements([__m256i; 10]);

impl Default for Elements {
    fn default() -> Self {
        Self([splat(0); 10])
    }
}

/// Implements each method by the given expression.
macro_rules! methods {
    ($($name:ident($($argument:ident: $type:ty),*) -> $result:ty = $body:expr;)*) => {$(
        #[inline(always)]
        fn $name(self, $($argument: $type),*) -> $result {
            // SAFETY: the expression is safe but for the CPU features it needs, which `self` proves.
            unsafe { $body }
        }
    )*};
}

impl Field<4> for Avx2 {
    type Elements = Elements;
    type Mask = __m256i;

    const ONE: Elements = {
        let mut limbs = [splat(0); 10];
        limbs[0] = splat(1);
        Elements(limbs)
    };

    #[inline(always)]
    fn vectorized<T>(self, work: impl FnOnce() -> T) -> T {
        #[target_feature(enable = "avx2")]
        fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: `self` proves the CPU feature.
        unsafe { with_avx2(work) }
    }

    fn decode(self, encoded: [&[u8; 32]; 4]) -> Elements {
        Elements::decode(encoded)
    }

    #[inline(always)]
    fn tighten(self, raw: Elements) -> Elements {
        raw
    }

    methods! {
        encode(value: &Elements, out: &mut [[u8; 32]]) -> () = value.encode(out);
        mask(bits: u8) -> __m256i = lanes(bits);
        zero_lanes(value: &Elements) -> __m256i = value.zero_lanes();
        select(a: &Elements, b: &Elements, lanes: __m256i) -> Elements = a.select(b, lanes);
        sum(a: &Elements, b: &Elements) -> Elements = a.add(b);
        difference(a: &Elements, b: &Elements) -> Elements = a.subtract(b);
        multiply_raw(a: &Elements, b: &Elements) -> Elements = a.multiply(b);
        multiply(a: &Elements, b: &Elements) -> Elements = a.multiply(b);
        square_raw(a: &Elements) -> Elements = a.square();
        square(a: &Elements) -> Elements = a.square();
        scale_and_add(a: &Elements, factor: u32, b: &Elements) -> Elements = a.scale_and_add(factor, b);
    }
}

impl Elements {
    /// Ignores the top bit of each, as RFC 7748 asks. The result is tight.
    fn decode(encoded: [&[u8; 32]; 4]) -> Self {
        Self(std::array::from_fn(|i| {
            from_words(encoded.map(|bytes| {
                // A limb and the bits below it in its first byte are at most 32.
                let word = std::array::from_fn(|at| bytes[offset(i) / 8 + at]);
                u64::from(u32::from_le_bytes(word) >> (offset(i) % 8)) & mask(i)
            }))
        }))
    }

    /// Writes as many tight elements as `out` has room for, each fully reduced.
    #[target_feature(enable = "avx2")]
    fn encode(&self, out: &mut [[u8; 32]]) {
        let limbs = self.canonical().0.map(to_words);
        for (lane, bytes) in out.iter_mut().enumerate() {
            *bytes = [0; 32];
            for (i, limb) in limbs.iter().enumerate() {
                let word = (limb[lane] as u32) << (offset(i) % 8);
                for (byte, part) in bytes[offset(i) / 8..].iter_mut().zip(word.to_le_bytes()) {
                    *byte |= part;
                }
            }
        }
    }

    /// All ones in the lanes where a tight element is zero.
    #[target_feature(enable = "avx2")]
    fn zero_lanes(&self) -> __m256i {
        let (limbs, mut any) = (self.canonical().0, splat(0));
        limbs!(|i| any = _mm256_or_si256(any, limbs[i]));
        _mm256_cmpeq_epi64(any, splat(0))
    }

    /// `other` in the lanes where `lanes` is all ones, and `self` where it is zero.
    #[inline]
    #[target_feature(enable = "avx2")]
    fn select(&self, other: &Self, lanes: __m256i) -> Self {
        let mut out = *self;
        limbs!(|i| out.0[i] = _mm256_blendv_epi8(self.0[i], other.0[i], lanes));
        out
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    fn add(&self, other: &Self) -> Self {
        let mut out = *self;
        limbs!(|i| out.0[i] = _mm256_add_epi64(self.0[i], other.0[i]));
        out
    }

    /// Adds twice the modulus first, so that no limb goes below zero.
    #[inline]
    #[target_feature(enable = "avx2")]
    fn subtract(&self, other: &Self) -> Self {
        let mut out = *self;
        limbs!(|i| {
            let twice = splat(2 * (mask(i) - if i == 0 { 18 } else { 0 }));
            out.0[i] = _mm256_sub_epi64(_mm256_add_epi64(self.0[i], twice), other.0[i]);
        });
        out
    }

    #[inline(never)]
    #[target_feature(enable = "avx2")]
    fn multiply(&self, other: &Self) -> Self {
        let mut wrapped = other.0;
        limbs!(|j| wrapped[j] = product(other.0[j], splat(19)));
        let mut sums = [splat(0); 10];
        limbs!(|i| {
            let (once, twice) = (self.0[i], _mm256_add_epi64(self.0[i], self.0[i]));
            limbs!(|j| {
                // Two odd limbs each stand half a bit below their place.
                let left = if i & j & 1 == 1 { twice } else { once };
                let right = if i + j < 10 { other.0[j] } else { wrapped[j] };
                accumulate(&mut sums[(i + j) % 10], left, right, i == 0);
            });
        });
        Self::carried(sums)
    }

    #[inline(never)]
    #[target_feature(enable = "avx2")]
    fn square(&self) -> Self {
        let mut wrapped = self.0;
        unrolled!(|j in 5 6 7 8 9| wrapped[j] = product(self.0[j], splat(19)));
        let mut sums = [splat(0); 10];
        limbs!(|i| {
            let twice = _mm256_add_epi64(self.0[i], self.0[i]);
            let multiples = [self.0[i], twice, _mm256_add_epi64(twice, twice)];
            limbs!(|j| if j >= i {
                let left = multiples[usize::from(i != j) + (i & j & 1)];
                let right = if i + j < 10 { self.0[j] } else { wrapped[j] };
                accumulate(&mut sums[(i + j) % 10], left, right, i == 0);
            });
        });
        Self::carried(sums)
    }

    /// `self × factor + addend`, tight, for loose elements.
    #[inline]
    #[target_feature(enable = "avx2")]
    fn scale_and_add(&self, factor: u32, addend: &Self) -> Self {
        let mut sums = addend.0;
        limbs!(|i| accumulate(&mut sums[i], self.0[i], splat(factor.into()), false));
        Self::carried(sums)
    }

    /// Propagates carries, which turns the column sums of a product into a tight element. Two
    /// chains of carries run side by side.
    #[inline]
    #[target_feature(enable = "avx2")]
    fn carried(mut limbs: [__m256i; 10]) -> Self {
        unrolled!(|i in 0 5 1 6 2 7 3 8 4 9 5 0| {
            let mut carry = excess(limbs[i], i);
            limbs[i] = _mm256_and_si256(limbs[i], splat(mask(i)));
            if i == 9 {
                carry = times_19(carry);
            }
            limbs[(i + 1) % 10] = _mm256_add_epi64(limbs[(i + 1) % 10], carry);
        });
        Self(limbs)
    }

    /// The least residue of a tight element, which is below twice the modulus.
    #[target_feature(enable = "avx2")]
    fn canonical(&self) -> Self {
        // Adding 19 carries out of the top exactly if the modulus has to be taken off.
        let (mut limbs, mut carry) = (self.0, splat(19));
        limbs!(|i| carry = excess(_mm256_add_epi64(limbs[i], carry), i));
        carry = times_19(carry);
        for (i, limb) in limbs.iter_mut().enumerate() {
            let sum = _mm256_add_epi64(*limb, carry);
            (*limb, carry) = (_mm256_and_si256(sum, splat(mask(i))), excess(sum, i));
        }
        Self(limbs)
    }
}

/// All ones in the lanes whose bits are set.
#[inline]
#[target_feature(enable = "avx2")]
fn lanes(bits: u8) -> __m256i {
    let places = from_words([1, 2, 4, 8]);
    _mm256_cmpeq_epi64(_mm256_and_si256(opaque(splat(bits.into())), places), places)
}

/// The bits past the width of limb `i`.
#[inline]
#[target_feature(enable = "avx2")]
fn excess(limb: __m256i, i: usize) -> __m256i {
    match width(i) {
        26 => _mm256_srli_epi64::<26>(limb),
        _ => _mm256_srli_epi64::<25>(limb),
    }
}

/// Multiplies by 19 with shifts and additions, because the value may exceed the multiplier's 32
/// bits.
#[inline]
#[target_feature(enable = "avx2")]
fn times_19(value: __m256i) -> __m256i {
    let thrice = opaque(_mm256_add_epi64(value, _mm256_add_epi64(value, value)));
    _mm256_add_epi64(thrice, _mm256_slli_epi64::<4>(value))
}

/// Adds a product to `sum`, or with `first` starts it.
#[inline]
#[target_feature(enable = "avx2")]
fn accumulate(sum: &mut __m256i, left: __m256i, right: __m256i, first: bool) {
    let product = product(left, right);
    *sum = if first {
        product
    } else {
        opaque(_mm256_add_epi64(*sum, product))
    };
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

/// Hides a value from the optimiser, which would reorder sums until they no longer fit the registers,
/// or turn a mask back into a branch.
#[inline]
#[target_feature(enable = "avx2")]
fn opaque(mut value: __m256i) -> __m256i {
    // SAFETY: there is no instruction.
    unsafe {
        asm!("/* {} */", inout(ymm_reg) value, options(pure, nomem, nostack, preserves_flags));
    }
    value
}
