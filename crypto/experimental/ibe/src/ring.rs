//! The ring Z_q[x] / (x^1024 + 1), in constant time.

use std::sync::LazyLock;

use zeroize::Zeroizing;

use crate::xof::Xof;

pub(crate) const N: usize = 1024;
/// 2^23 - 2^13 + 1. A larger modulus would weaken the scheme; `pke` shows that this one suffices.
pub(crate) const Q: u32 = 8_380_417;
const BITS: usize = 23;
pub(crate) const POLY_LEN: usize = N * BITS / 8;

/// Coefficients in `0..Q`.
#[derive(Clone)]
pub(crate) struct Poly(pub(crate) Zeroizing<Vec<u32>>);

/// A polynomial's values at the roots of x^N + 1, in Montgomery form.
#[derive(Clone)]
pub(crate) struct Ntt(Zeroizing<Vec<u32>>);

impl Poly {
    fn collect(coefficients: impl Iterator<Item = u32>) -> Self {
        let mut all = Zeroizing::new(Vec::with_capacity(N));
        all.extend(coefficients);
        Self(all)
    }

    /// From coefficients of magnitude below `Q`.
    pub(crate) fn from_signed(coefficients: &[i32]) -> Self {
        Self::collect((coefficients.iter()).map(|&c| lift(c as u32)))
    }

    /// The representatives nearest to zero.
    pub(crate) fn centered(&self) -> impl Iterator<Item = i32> {
        self.0.iter().map(|&c| center(c))
    }

    /// A uniform polynomial, by rejection. The stream must be public.
    pub(crate) fn uniform_vartime(xof: &mut Xof) -> Self {
        let draws = std::iter::repeat_with(|| u32::from_le_bytes(xof.array()) >> (32 - BITS));
        Self::collect(draws.filter(|&c| c < Q).take(N))
    }

    /// Coefficients -1, 0 and 1, each with probability within 2^-16 of a third.
    pub(crate) fn ternary(xof: &mut Xof) -> Self {
        let coins = xof.secret(2 * N);
        Self::collect(coins.as_chunks().0.iter().map(|&pair| {
            let third = u32::from(u16::from_le_bytes(pair)).wrapping_mul(3) >> 16;
            lift(third.wrapping_sub(1))
        }))
    }

    pub(crate) fn add(&self, other: &Self) -> Self {
        Self::collect(self.0.iter().zip(&*other.0).map(|(&a, &b)| add(a, b)))
    }

    pub(crate) fn sub(&self, other: &Self) -> Self {
        Self::collect(self.0.iter().zip(&*other.0).map(|(&a, &b)| sub(a, b)))
    }

    pub(crate) fn ntt(&self) -> Ntt {
        let mut values = Self::collect(self.0.iter().map(|&c| mul(c, R_SQUARED))).0;
        for blocks in (0..N.ilog2()).map(|layer| 1 << layer) {
            for (block, &root) in values.chunks_mut(N / blocks).zip(&ROOTS[blocks..]) {
                let (low, high) = block.split_at_mut(N / blocks / 2);
                for (a, b) in low.iter_mut().zip(high) {
                    let product = mul(*b, root);
                    (*a, *b) = (add(*a, product), sub(*a, product));
                }
            }
        }
        Ntt(values)
    }

    /// 23 bits for each coefficient, least significant first.
    pub(crate) fn encode(&self) -> Zeroizing<Vec<u8>> {
        let mut bytes = Zeroizing::new(Vec::with_capacity(POLY_LEN));
        let (mut pending, mut count) = (0u32, 0);
        for &coefficient in self.0.iter() {
            pending |= coefficient << count;
            count += BITS;
            while count >= 8 {
                bytes.push(pending as u8);
                (pending, count) = (pending >> 8, count - 8);
            }
        }
        bytes
    }

    /// Reduces what is out of range, so only encoding again shows whether `bytes` were canonical.
    pub(crate) fn decode(bytes: &[u8; POLY_LEN]) -> Self {
        Self::collect((0..N).map(|index| {
            let window = bytes[index * BITS / 8..].iter().take(4).rev();
            let word = window.fold(0, |word, &byte| word << 8 | u32::from(byte));
            sub((word >> (index * BITS % 8)) & ((1 << BITS) - 1), Q)
        }))
    }
}

impl Ntt {
    pub(crate) fn mul(&self, other: &Self) -> Self {
        Self(Poly::collect(self.0.iter().zip(&*other.0).map(|(&a, &b)| mul(a, b))).0)
    }

    /// The multiplicative inverse, if there is one.
    pub(crate) fn invert_vartime(&self) -> Option<Self> {
        let inverses = self.0.iter().map(|&value| pow(value, Q - 2));
        (!self.0.contains(&0)).then(|| Self(Poly::collect(inverses).0))
    }

    pub(crate) fn into_poly(self) -> Poly {
        let mut values = self.0;
        for blocks in (0..N.ilog2()).rev().map(|layer| 1 << layer) {
            // The inverse of a layer's root is minus its mirror image in the layer.
            let roots = ROOTS[blocks..2 * blocks].iter().rev();
            for (block, &root) in values.chunks_mut(N / blocks).zip(roots) {
                let (low, high) = block.split_at_mut(N / blocks / 2);
                for (a, b) in low.iter_mut().zip(high) {
                    (*a, *b) = (add(*a, *b), mul(sub(*b, *a), root));
                }
            }
        }
        const N_INVERSE: u32 = Q - (Q - 1) / N as u32;
        values.iter_mut().for_each(|c| *c = mul(*c, N_INVERSE));
        Poly(values)
    }
}

const R: u32 = ((1 << 32) % Q as u64) as u32;
const R_SQUARED: u32 = (R as u64 * R as u64 % Q as u64) as u32;
/// The inverse of `Q` modulo 2^32.
const Q_INVERSE: u32 = 58_728_449;

/// Powers of a primitive 2N-th root of unity, in bit-reversed order. 10 generates the units.
static ROOTS: LazyLock<[u32; N]> = LazyLock::new(|| {
    let root = pow(mul(10, R_SQUARED), (Q - 1) / (2 * N as u32));
    std::array::from_fn(|at| pow(root, (at as u32).reverse_bits() >> (32 - N.ilog2())))
});

/// Takes a two's-complement value in `-Q..Q` to `0..Q`.
fn lift(value: u32) -> u32 {
    value.wrapping_add(Q & ((value as i32) >> 31) as u32)
}

pub(crate) fn center(value: u32) -> i32 {
    (lift(value.wrapping_sub(Q.div_ceil(2))) as i32).wrapping_sub((Q / 2) as i32)
}

fn add(a: u32, b: u32) -> u32 {
    sub(a.wrapping_add(b), Q)
}

pub(crate) fn sub(a: u32, b: u32) -> u32 {
    lift(a.wrapping_sub(b))
}

/// Montgomery's product: a * b / 2^32.
fn mul(a: u32, b: u32) -> u32 {
    let product = u64::from(a).wrapping_mul(b.into());
    let multiple = u64::from((product as u32).wrapping_mul(Q_INVERSE)).wrapping_mul(Q.into());
    sub((product >> 32) as u32, (multiple >> 32) as u32)
}

/// In Montgomery form. The exponent is public.
fn pow(base: u32, exponent: u32) -> u32 {
    (0..BITS).rev().fold(R, |power, bit| {
        let factor = if exponent >> bit & 1 == 1 { base } else { R };
        mul(mul(power, power), factor)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn products_match_the_schoolbook() {
        let xof = &mut Xof::new("test", &[]);
        let (a, b) = (Poly::uniform_vartime(xof), Poly::uniform_vartime(xof));
        let mut expected = vec![0i64; N];
        for (i, &x) in a.0.iter().enumerate() {
            for (j, &y) in b.0.iter().enumerate() {
                let sign = if i + j < N { 1 } else { -1 };
                expected[(i + j) % N] += sign * i64::from(x) * i64::from(y);
            }
        }
        let expected = expected.iter().map(|c| c.rem_euclid(Q.into()) as u32);
        assert!(expected.eq(a.ntt().mul(&b.ntt()).into_poly().0.iter().copied()));
    }

    #[test]
    fn encoding_round_trips_and_decoding_reduces() {
        let poly = Poly::uniform_vartime(&mut Xof::new("test", &[]));
        let decoded = Poly::decode(poly.encode()[..].try_into().unwrap());
        assert_eq!(decoded.0, poly.0);
        assert_eq!(*Poly::decode(&[0xff; POLY_LEN]).0, [(1 << BITS) - 1 - Q; N]);
    }

    #[test]
    fn centering_splits_the_range_in_the_middle() {
        let half = (Q / 2) as i32;
        assert_eq!(
            [0, Q / 2, Q / 2 + 1, Q - 1].map(center),
            [0, half, -half, -1]
        );
    }

    #[test]
    fn noise_takes_three_values_evenly() {
        let xof = &mut Xof::new("test", &[]);
        let mut counts = [0i32; 3];
        for _ in 0..30 {
            (Poly::ternary(xof).centered()).for_each(|c| counts[(c + 1) as usize] += 1);
        }
        assert!(counts.iter().all(|count| (count - 10_240).abs() < 400));
    }
}
