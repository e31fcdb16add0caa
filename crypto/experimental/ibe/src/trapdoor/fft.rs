//! Real polynomials modulo x^n + 1, as their values at its complex roots.

use std::ops::{Add, Mul, Sub};
use std::sync::LazyLock;

use crate::ring::N;

/// Values `2i` and `2i + 1` are at the two square roots of root `i` of half the degree.
pub(super) struct Fft(pub(super) Vec<Complex>);

impl Fft {
    pub(super) fn of(coefficients: &[f64]) -> Self {
        if let [constant] = coefficients {
            return Self(vec![Complex::real(*constant)]);
        }
        let half = |from: usize| {
            let every_other = coefficients[from..].iter().step_by(2);
            Self::of(&every_other.copied().collect::<Vec<_>>())
        };
        Self::merge(&half(0), &half(1))
    }

    pub(super) fn of_integers(coefficients: &[i32]) -> Self {
        Self::of(&coefficients.iter().map(|&c| c.into()).collect::<Vec<_>>())
    }

    pub(super) fn coefficients(&self) -> Vec<f64> {
        if let [constant] = self.0[..] {
            return vec![constant.re];
        }
        let (even, odd) = self.split();
        let pairs = even.coefficients().into_iter().zip(odd.coefficients());
        pairs.flat_map(<[f64; 2]>::from).collect()
    }

    /// The halves with `self(x) = even(x^2) + x odd(x^2)`.
    pub(super) fn split(&self) -> (Self, Self) {
        let pairs = self.0.as_chunks().0.iter().zip(&ROOTS[self.0.len() / 2..]);
        let (even, odd) = pairs
            .map(|(&[a, b], root)| ((a + b).over(2.0), ((a - b) * root.conjugate()).over(2.0)))
            .unzip();
        (Self(even), Self(odd))
    }

    /// Undoes `split`.
    pub(super) fn merge(even: &Self, odd: &Self) -> Self {
        let triples = even.0.iter().zip(&odd.0).zip(&ROOTS[even.0.len()..]);
        let values = triples.flat_map(|((&a, &b), &root)| [a + b * root, a - b * root]);
        Self(values.collect())
    }

    pub(super) fn zip(&self, other: &Self, join: impl Fn(Complex, Complex) -> Complex) -> Self {
        let pairs = self.0.iter().zip(&other.0);
        Self(pairs.map(|(&a, &b)| join(a, b)).collect())
    }

    /// The Hermitian product of two rows.
    pub(super) fn inner(left: [&Self; 2], right: [&Self; 2]) -> Self {
        let term = |at: usize| left[at].zip(right[at], |a, b| a * b.conjugate());
        term(0).zip(&term(1), |a, b| a + b)
    }
}

/// Entry `n + i` is a square root of root `i` of x^n + 1. Halving angles needs no sine.
static ROOTS: LazyLock<Vec<Complex>> = LazyLock::new(|| {
    let mut roots = vec![Complex::real(1.0), Complex::real(-1.0).unit_root()];
    for parent in 1..N / 2 {
        let root = roots[parent];
        roots.extend([root.unit_root(), root.over(-1.0).unit_root()]);
    }
    roots
});

#[derive(Clone, Copy)]
pub(super) struct Complex {
    pub(super) re: f64,
    im: f64,
}

impl Complex {
    fn new(re: f64, im: f64) -> Self {
        Self { re, im }
    }

    pub(super) fn real(re: f64) -> Self {
        Self::new(re, 0.0)
    }

    pub(super) fn conjugate(self) -> Self {
        Self::new(self.re, -self.im)
    }

    pub(super) fn norm_squared(self) -> f64 {
        self.re * self.re + self.im * self.im
    }

    pub(super) fn over(self, divisor: f64) -> Self {
        Self::new(self.re / divisor, self.im / divisor)
    }

    /// A square root of a point on the unit circle, by whichever formula does not cancel.
    fn unit_root(self) -> Self {
        let larger = ((1.0 + self.re.abs()) / 2.0).sqrt();
        let smaller = self.im / (2.0 * larger);
        if self.re >= 0.0 {
            Self::new(larger, smaller)
        } else {
            Self::new(smaller, larger)
        }
    }
}

impl Add for Complex {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::new(self.re + other.re, self.im + other.im)
    }
}

impl Sub for Complex {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self::new(self.re - other.re, self.im - other.im)
    }
}

impl Mul for Complex {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        Self::new(
            self.re * other.re - self.im * other.im,
            self.re * other.im + self.im * other.re,
        )
    }
}
