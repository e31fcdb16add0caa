//! Polynomials modulo X^256 + 1, which splits into 128 factors X² - γ as in ML-KEM.

use std::array;
use std::sync::LazyLock;

use crate::field::{self, Element, ProductSum};

/// Coefficients in a polynomial: `d` in the paper.
pub(crate) const DEGREE: usize = 256;
/// Bytes in a polynomial.
pub(crate) const ENCODED_LEN: usize = DEGREE * field::ENCODED_LEN;

/// The least integer that is no square modulo q.
const NON_RESIDUE: i32 = 7;

/// The powers of a primitive 256th root of unity.
static POWERS: LazyLock<[Element; DEGREE]> = LazyLock::new(|| {
    // The exponent (q - 1) / 256 is 206 ones.
    let (one, base) = (Element::small(1), Element::small(NON_RESIDUE));
    let root = (0..206).fold(one, |power, _| power * power * base);
    let mut powers = [one; DEGREE];
    for i in 1..DEGREE {
        powers[i] = powers[i - 1] * root;
    }
    powers
});

/// A polynomial, in either domain. It lives on the heap and is wiped on drop.
pub(crate) struct Poly(Box<[Element; DEGREE]>);

impl Poly {
    pub(crate) fn from_fn(coefficient: impl FnMut(usize) -> Element) -> Self {
        Self(Box::new(array::from_fn(coefficient)))
    }

    pub(crate) fn decode(bytes: &[u8; ENCODED_LEN]) -> Self {
        let encoded = bytes.as_chunks().0;
        Self::from_fn(|i| Element::decode(&encoded[i]))
    }

    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        out.extend(self.0.iter().flat_map(|it| it.encode()));
    }

    pub(crate) fn coefficients(&self) -> &[Element; DEGREE] {
        &self.0
    }

    pub(crate) fn add(mut self, other: &Self) -> Self {
        for (own, &other) in self.0.iter_mut().zip(other.0.iter()) {
            *own = *own + other;
        }
        self
    }

    /// FIPS 203's Algorithm 9 over this field.
    pub(crate) fn ntt(mut self) -> Self {
        for layer in 0..7 {
            self.butterflies(layer, |a, b, exponent| {
                let product = b * POWERS[exponent];
                (a + product, a - product)
            });
        }
        self
    }

    /// Reverses [`Poly::ntt`].
    pub(crate) fn inverse_ntt(mut self) -> Self {
        for layer in (0..7).rev() {
            self.butterflies(layer, |a, b, exponent| {
                (a + b, (a - b) * POWERS[DEGREE - exponent])
            });
        }
        // 1/128 = -(q - 1) / 128 = 2 - 2^207.
        let two = Element::small(2);
        let scale = two - (1..207).fold(two, |power, _| power + power);
        for coefficient in self.0.iter_mut() {
            *coefficient = *coefficient * scale;
        }
        self
    }

    /// Replaces each pair of a layer, given the exponent of its twiddle factor.
    fn butterflies(
        &mut self,
        layer: usize,
        butterfly: impl Fn(Element, Element, usize) -> (Element, Element),
    ) {
        for (index, block) in self.0.chunks_exact_mut(DEGREE >> layer).enumerate() {
            let exponent = reverse_7_bits((1 << layer) + index);
            let (low, high) = block.split_at_mut(block.len() / 2);
            for (a, b) in low.iter_mut().zip(high) {
                (*a, *b) = butterfly(*a, *b, exponent);
            }
        }
    }
}

impl Drop for Poly {
    fn drop(&mut self) {
        self.0.fill(Element::default());
        zeroize::optimization_barrier(&*self.0);
    }
}

/// The inner product of two vectors in the NTT domain.
pub(crate) fn dot(left: &[Poly], right: &[Poly]) -> Poly {
    assert!(left.len() == right.len() && 2 * left.len() <= ProductSum::CAPACITY);
    let mut out = Poly::from_fn(|_| Element::default());
    for (pair, out) in out.0.as_chunks_mut().0.iter_mut().enumerate() {
        let [mut constant, mut linear, mut square]: [ProductSum; 3] = Default::default();
        for (left, right) in left.iter().zip(right) {
            let [[a, b], [c, d]] = [left, right].map(|it| [it.0[2 * pair], it.0[2 * pair + 1]]);
            constant.add(a, c);
            linear.add(a, d);
            linear.add(b, c);
            square.add(b, d);
        }
        constant.add(square.reduce(), POWERS[2 * reverse_7_bits(pair) + 1]);
        *out = [constant.reduce(), linear.reduce()];
    }
    out
}

fn reverse_7_bits(value: usize) -> usize {
    value.reverse_bits() >> (usize::BITS - 7)
}
