//! Integers modulo q = 2^214 - 255, without a branch or an index that depends on their values.

use std::array;
use std::ops::{Add, Mul, Sub};

/// Bytes in an element, little-endian.
pub(crate) const ENCODED_LEN: usize = 27;

const BITS: u32 = 54;
const TOP_BITS: u32 = 214 - 3 * BITS;
const MASK: i64 = (1 << BITS) - 1;
const TOP_MASK: i64 = (1 << TOP_BITS) - 1;
/// 2^214 modulo q.
const WRAP: i64 = 255;

/// An integer in base 2^54, least significant limb first. Limbs may be negative or too large.
type Limbs = [i64; 4];

const MODULUS: Limbs = [-WRAP, 0, 0, 1 << TOP_BITS];
/// (q - 1) / 4.
const QUARTER: Limbs = [-(WRAP + 1) / 4, 0, 0, 1 << (TOP_BITS - 2)];

/// A value in `0..q`, with every limb in `0..2^54`.
#[derive(Clone, Copy, Default)]
#[cfg_attr(test, derive(Debug, PartialEq))]
pub(crate) struct Element(Limbs);

impl Element {
    /// `value` may be negative.
    pub(crate) fn small(value: i32) -> Self {
        Self::reduce([i64::from(value) - WRAP, 0, 0, 1 << TOP_BITS])
    }

    /// The low 214 bits modulo q. From uniform bytes, that is within 2^-206 of uniform.
    #[inline]
    pub(crate) fn decode(bytes: &[u8; ENCODED_LEN]) -> Self {
        let word = |at: usize| u64::from_le_bytes(array::from_fn(|i| bytes[at + i]));
        // The limbs start at bits 0, 54, 108 and 162.
        Self::reduce([
            word(0) as i64 & MASK,
            (word(6) >> 6) as i64 & MASK,
            (word(13) >> 4) as i64 & MASK,
            (word(19) >> 10) as i64 & TOP_MASK,
        ])
    }

    #[inline]
    pub(crate) fn encode(self) -> [u8; ENCODED_LEN] {
        let [a, b, c, d] = self.0.map(|limb| limb as u128);
        let (low, high) = (a | b << 54 | c << 108, c >> 20 | d << 34);
        let mut bytes = [0; ENCODED_LEN];
        bytes[..16].copy_from_slice(&low.to_le_bytes());
        bytes[16..].copy_from_slice(&high.to_le_bytes()[..ENCODED_LEN - 16]);
        bytes
    }

    /// The paper's Rnd: 1 from q/4 to 3q/4, and otherwise 0.
    pub(crate) fn round(self) -> u8 {
        let above =
            |quarters: i64| top(array::from_fn(|i| quarters * QUARTER[i] - self.0[i])) >> 63;
        (above(1) ^ above(3)) as u8 & 1
    }

    /// Reduces a value in `0..2q`.
    #[inline]
    fn reduce(mut limbs: Limbs) -> Self {
        // The value is at least q exactly if adding 255 reaches 2^214, which is then masked away.
        let excess = top([limbs[0] + WRAP, limbs[1], limbs[2], limbs[3]]) >> TOP_BITS;
        limbs[0] += WRAP * excess;
        for i in 0..3 {
            limbs[i + 1] += limbs[i] >> BITS;
            limbs[i] &= MASK;
        }
        limbs[3] &= TOP_MASK;
        Self(limbs)
    }
}

/// The most significant limb once all carries have reached it.
#[inline]
fn top(limbs: Limbs) -> i64 {
    limbs.iter().fold(0, |below, limb| limb + (below >> BITS))
}

impl Add for Element {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self::reduce(array::from_fn(|i| self.0[i] + other.0[i]))
    }
}

impl Sub for Element {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        Self::reduce(array::from_fn(|i| self.0[i] + MODULUS[i] - other.0[i]))
    }
}

impl Mul for Element {
    type Output = Self;

    #[inline]
    fn mul(self, other: Self) -> Self {
        let mut product = ProductSum::default();
        product.add(self, other);
        product.reduce()
    }
}

/// A sum of at most [`ProductSum::CAPACITY`] products, which is reduced once.
#[derive(Default)]
pub(crate) struct ProductSum([u128; 7]);

impl ProductSum {
    /// Each product adds less than 3,061 · 2^108 to a folded column, which has 128 bits.
    pub(crate) const CAPACITY: usize = 256;

    #[inline]
    pub(crate) fn add(&mut self, a: Element, b: Element) {
        for (i, a) in a.0.into_iter().enumerate() {
            for (j, b) in b.0.into_iter().enumerate() {
                self.0[i + j] += u128::from(a as u64) * u128::from(b as u64);
            }
        }
    }

    #[inline]
    pub(crate) fn reduce(self) -> Element {
        let mut columns = self.0;
        for i in 0..3 {
            // Four limbs are 2^216, which is 4 · 255.
            columns[i] += 4 * WRAP as u128 * columns[i + 4];
        }
        for i in 0..3 {
            columns[i + 1] += columns[i] >> BITS;
        }
        // Below 2^85, so the whole is below 2q.
        let wrapped = WRAP as u128 * (columns[3] >> TOP_BITS);
        Element::reduce([
            (columns[0] as i64 & MASK) + (wrapped as i64 & MASK),
            (columns[1] as i64 & MASK) + (wrapped >> BITS) as i64,
            columns[2] as i64 & MASK,
            columns[3] as i64 & TOP_MASK,
        ])
    }
}
