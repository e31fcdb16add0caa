//! One integer modulo 2^255 − 19 in four words, for work that cannot fill a vector's lanes.
//!
//! A *tight* element is below 2^255 + 2^40, and so is a *raw* one. Any four words are *loose*.

use std::arch::{asm, x86_64::*};

use super::inverse;
use crate::backend::field::Field;

macro_rules! words {
    (|$i:ident| $body:expr) => {
        unrolled!(|$i in 0 1 2 3| $body)
    };
}

/// The least significant first.
pub(in crate::backend) type Element = [u64; 4];

const BELOW_TOP: u64 = u64::MAX >> 1;

/// Proof that this CPU has AVX2 and BMI2, which brings the instruction `mulx`.
#[derive(Clone, Copy)]
pub(in crate::backend) struct Mulx(());

impl super::token::Avx2 {
    #[inline(always)]
    pub(in crate::backend) fn mulx(self) -> Mulx {
        Mulx(())
    }
}

impl Field<1> for Mulx {
    type Elements = Element;
    type Mask = u64;

    const ONE: Element = [1, 0, 0, 0];

    #[inline(always)]
    fn vectorized<T>(self, work: impl FnOnce() -> T) -> T {
        #[target_feature(enable = "avx2,bmi2")]
        fn with_bmi2<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: `self` proves the CPU features.
        unsafe { with_bmi2(work) }
    }

    #[inline(always)]
    fn decode(self, [encoded]: [&[u8; 32]; 1]) -> Element {
        let mut out = [0; 4];
        words!(|i| out[i] = u64::from_le_bytes(encoded.as_chunks().0[i]));
        out[3] &= BELOW_TOP;
        out
    }

    fn encode(self, value: &Element, out: &mut [[u8; 32]]) {
        for bytes in out {
            bytes.copy_from_slice(canonical(value).map(u64::to_le_bytes).as_flattened());
        }
    }

    #[inline(always)]
    fn mask(self, bits: u8) -> u64 {
        opaque(u64::from(bits & 1).wrapping_neg())
    }

    #[inline(always)]
    fn zero_lanes(self, value: &Element) -> u64 {
        let any = canonical(value).into_iter().fold(0, |any, word| any | word);
        opaque(((any | any.wrapping_neg()) >> 63).wrapping_sub(1))
    }

    #[inline(always)]
    fn select(self, a: &Element, b: &Element, lanes: u64) -> Element {
        let mut out = *a;
        // Left to itself, the optimiser would move the words through a vector register.
        words!(|i| out[i] = opaque(a[i] ^ (a[i] ^ b[i]) & lanes));
        out
    }

    #[inline(always)]
    fn sum(self, a: &Element, b: &Element) -> Element {
        // After a carry less than 2^41 is left, so 38 more stay within the lowest word.
        let (mut out, carry) = add(*a, *b);
        out[0] = out[0].wrapping_add(self.mask(carry) & 38);
        out
    }

    #[inline(always)]
    fn difference(self, a: &Element, b: &Element) -> Element {
        // After a borrow more than 2^254 is left, so there is no second one.
        let (out, borrow) = subtract(*a, *b);
        subtract(out, [self.mask(borrow) & 38, 0, 0, 0]).0
    }

    #[inline(always)]
    fn multiply_raw(self, a: &Element, b: &Element) -> Element {
        let mut sums = [0; 8];
        sums[..5].copy_from_slice(&row(*a, b[0]));
        unrolled!(|i in 1 2 3| {
            let (sum, _) = add(part(&sums, i), row(*a, b[i]));
            sums[i..i + 5].copy_from_slice(&sum);
        });
        reduced(&sums)
    }

    #[inline(always)]
    fn square_raw(self, a: &Element) -> Element {
        let product = |i: usize, j: usize| a[i].carrying_mul(a[j], 0);
        let (p01, p02, p03) = (product(0, 1), product(0, 2), product(0, 3));
        let (p12, p13, p23) = (product(1, 2), product(1, 3), product(2, 3));
        let highs = [p01.1, p02.1, p03.1, p13.1, p23.1];
        let ([s2, s3, s4, s5, s6], _) = add(highs, [p02.0, p03.0, p13.0, p23.0, 0]);
        let ([s3, s4, s5, s6], _) = add([s3, s4, s5, s6], [p12.0, p12.1, 0, 0]);
        let mixed = [p01.0, s2, s3, s4, s5, s6, 0];

        let mut sums = [0; 8];
        words!(|i| (sums[2 * i], sums[2 * i + 1]) = product(i, i));
        let (upper, _) = add(part(&sums, 1), add(mixed, mixed).0);
        sums[1..].copy_from_slice(&upper);
        reduced(&sums)
    }

    #[inline(always)]
    fn tighten(self, raw: Element) -> Element {
        raw
    }

    #[inline(always)]
    fn scale_and_add(self, a: &Element, factor: u32, b: &Element) -> Element {
        folded(add(row(*a, factor.into()), [b[0], b[1], b[2], b[3], 0]).0)
    }

    fn invert(self, a: &Element) -> Element {
        inverse::invert(canonical(a))
    }
}

/// The tight element that is the sum of each limb times 2^`offset`. That sum must be within 16 times
/// the modulus, and the offsets below 256.
#[inline(always)]
pub(super) fn from_limbs<const N: usize>(limbs: [i64; N], offset: fn(usize) -> usize) -> Element {
    // 16 times the modulus, which is 8 × 2^256 − 304, makes the sum positive.
    let (mut words, mut sum) = ([0; 5], -304i128);
    words!(|word| {
        for (k, &limb) in limbs.iter().enumerate() {
            if offset(k) / 64 == word {
                sum = sum.wrapping_add(i128::from(limb) << (offset(k) % 64));
            }
        }
        words[word] = sum as u64;
        sum >>= 64;
    });
    words[4] = (sum as u64).wrapping_add(8);
    folded(words)
}

/// Hides a value from the optimiser, which would turn a mask back into a branch.
#[inline(always)]
pub(super) fn opaque(mut value: u64) -> u64 {
    // SAFETY: there is no instruction.
    unsafe { asm!("/* {} */", inout(reg) value, options(pure, nomem, nostack, preserves_flags)) };
    value
}

/// The least residue.
#[inline(always)]
fn canonical(&[a, b, c, d]: &Element) -> Element {
    // Adding 19 reaches the top bit exactly if the modulus has to be taken off.
    let value = folded([a, b, c, d, 0]);
    let excess = add(value, [19, 0, 0, 0]).0[3] >> 63;
    let (mut out, _) = add(value, [opaque(excess.wrapping_neg()) & 19, 0, 0, 0]);
    out[3] &= BELOW_TOP;
    out
}

#[inline(always)]
fn reduced(sums: &[u64; 8]) -> Element {
    let [a, b, c, d] = part(sums, 0);
    folded(add(row(part(sums, 4), 38), [a, b, c, d, 0]).0)
}

/// Makes five words tight, of which the last is below 2^34.
#[inline(always)]
fn folded([a, b, c, d, e]: [u64; 5]) -> Element {
    let wrapped = (e << 1 | d >> 63).wrapping_mul(19);
    add([a, b, c, d & BELOW_TOP], [wrapped, 0, 0, 0]).0
}

#[inline(always)]
fn part<const N: usize>(sums: &[u64; 8], start: usize) -> [u64; N] {
    let mut out = [0; N];
    out.copy_from_slice(&sums[start..start + N]);
    out
}

#[inline(always)]
fn row(a: Element, factor: u64) -> [u64; 5] {
    let (mut low, mut high) = ([0; 5], [0; 4]);
    words!(|i| (low[i], high[i]) = a[i].carrying_mul(factor, 0));
    let ([b, c, d, e], _) = add([low[1], low[2], low[3], low[4]], high);
    [low[0], b, c, d, e]
}

/// The intrinsics keep the carry in its flag, which `carrying_add` does not always do.
#[inline(always)]
fn add<const N: usize>(mut a: [u64; N], b: [u64; N]) -> ([u64; N], u8) {
    let mut carry = 0;
    unrolled!(|i in 0 1 2 3 4 5 6| if i < N {
        carry = _addcarry_u64(carry, a[i % N], b[i % N], &mut a[i % N]);
    });
    (a, carry)
}

#[inline(always)]
fn subtract(mut a: Element, b: Element) -> (Element, u8) {
    let mut borrow = 0;
    words!(|i| borrow = _subborrow_u64(borrow, a[i], b[i], &mut a[i]));
    (a, borrow)
}

#[cfg(test)]
mod tests {
    use num_bigint::{BigInt, Sign};
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::super::token::Avx2;
    use super::*;
    use crate::backend::tests::residue;

    fn exact(value: &Element) -> BigInt {
        BigInt::from_bytes_le(Sign::Plus, value.map(u64::to_le_bytes).as_flattened())
    }

    fn is_tight(value: &Element) -> bool {
        exact(value) < (BigInt::from(1) << 255) + (1u64 << 40)
    }

    #[test]
    fn words_at_their_bounds_give_exact_results_within_bounds() {
        let Some(f) = Avx2::detect().map(Avx2::mulx) else {
            return eprintln!("SKIPPED: this CPU lacks AVX2");
        };
        let check = |result: Element, expected: BigInt| {
            let mut encoded = [[0; 32]];
            f.encode(&result, &mut encoded);
            assert_eq!(encoded, [residue(expected)]);
        };
        let rng = &mut StdRng::seed_from_u64(1);
        let mut values = Vec::from_iter((0..8).map(|_| rng.random::<Element>()));
        for low in [0, 1, (1 << 40) - 1, !37, !19, !18, !0] {
            for (second, third) in [(0, 0), (0, !0), (!0, 0), (!0, !0)] {
                values.extend([0, BELOW_TOP, 1 << 63, !0].map(|top| [low, second, third, top]));
            }
        }
        for (a, b) in values
            .iter()
            .flat_map(|a| values.iter().map(move |b| (a, b)))
        {
            let (x, y) = (&exact(a), &exact(b));
            let tight = [f.multiply(a, b), f.square(a), f.scale_and_add(a, !0, b)];
            for (result, expected) in tight.into_iter().zip([x * y, x * x, x * u32::MAX + y]) {
                assert!(is_tight(&result));
                check(result, expected);
            }
            if is_tight(a) && is_tight(b) {
                check(f.sum(a, b), x + y);
                check(f.difference(a, b), x - y);
            }
            let value = f.multiply(a, b);
            let one = u8::from(residue(x * y) != [0; 32]);
            check(f.multiply(&f.invert(&value), &value), one.into());
            assert_eq!(f.zero_lanes(&value), f.mask(one ^ 1));
        }
        check(f.invert(&[0; 4]), 0.into());
    }
}
