//! A short basis of an NTRU lattice, and Gaussian preimages drawn with it. All in variable time.
//!
//! Results must never differ between machines, so floating point is kept to the operations that
//! IEEE 754 fixes to the last bit: the four basic ones, square roots and rounding.

mod fft;
mod gaussian;
mod solve;
#[cfg(test)]
mod tests;

use zeroize::Zeroizing;

use self::fft::{Complex, Fft};
use self::solve::Small;
use crate::ring::{N, Poly, Q};
use crate::xof::Xof;

/// No Gram-Schmidt vector of the basis is longer than this many times the root of `Q`.
const QUALITY: f64 = 1.17;
/// The smoothing parameter of the integers, as a deviation: Falcon-1024's, for 2^64 samples.
const SMOOTHING: f64 = 1.298_280_334_344_292;
/// The variance of each coefficient of an extracted key.
const VARIANCE: f64 = QUALITY * QUALITY * SMOOTHING * SMOOTHING * Q as f64;
/// A key is at most 1.1 times as long as expected.
pub(crate) const MAX_NORM_SQUARED: i64 = (1.21 * VARIANCE * 2.0 * N as f64) as i64;

/// The basis with rows `(g, -f)` and `(G, -F)`, where `f G - g F = q`. It spans the pairs
/// `(a, b)` with `a + b h = 0` modulo `q`, for `h = g / f`.
pub(crate) struct Trapdoor {
    f: Small,
    g: Small,
    big_f: Small,
    big_g: Small,
}

impl Trapdoor {
    /// A trapdoor and its `h`.
    pub(crate) fn generate_vartime(coins: &mut Xof) -> (Self, Poly) {
        let deviation = QUALITY * (f64::from(Q) / (2 * N) as f64).sqrt();
        let mut draw = || {
            let coefficients = (0..N).map(|_| gaussian::integer(0.0, deviation, coins) as i32);
            Zeroizing::new(coefficients.collect())
        };
        loop {
            if let Some(found) = Self::complete(draw(), draw()) {
                return found;
            }
        }
    }

    fn complete(f: Small, g: Small) -> Option<(Self, Poly)> {
        // The longest Gram-Schmidt vector is the first of one half of the basis or of the other.
        let q = f64::from(Q);
        let power = Fft::of_integers(&f).zip(&Fft::of_integers(&g), |f, g| {
            Complex::real(f.norm_squared() + g.norm_squared())
        });
        let first = power.0.iter().map(|p| p.re).sum::<f64>() / N as f64;
        let second = power.0.iter().map(|p| q * q / p.re).sum::<f64>() / N as f64;
        if first.max(second) > QUALITY * QUALITY * q {
            return None;
        }
        let f_inverse = Poly::from_signed(&f).ntt().invert_vartime()?;
        let h = Poly::from_signed(&g).ntt().mul(&f_inverse).into_poly();
        let (big_f, big_g) = solve::ntru(&f, &g)?;
        Some((Self { f, g, big_f, big_g }, h))
    }

    /// `s2` of a short Gaussian pair with `s1 + s2 h = target`.
    pub(crate) fn preimage_vartime(&self, target: &Poly, coins: &mut Xof) -> Poly {
        loop {
            let (s1, s2) = self.sample(target, &mut |center, deviation| {
                gaussian::integer(center, deviation, coins)
            });
            if is_short(&s1, &s2) {
                return s2;
            }
        }
    }

    /// The sampling itself. `integer` draws an integer, given a center and a deviation. It is a
    /// parameter so that tests can pass faulty samplers.
    fn sample(&self, target: &Poly, integer: &mut dyn FnMut(f64, f64) -> f64) -> (Poly, Poly) {
        // (target, 0) has coordinates (-target F / q, target f / q). Only their fractional parts
        // matter, and taking those exactly keeps the precision for the sampler.
        let target = target.ntt();
        let fraction = |factor: &[i32], sign: f64| {
            let product = target.mul(&Poly::from_signed(factor).ntt()).into_poly();
            let scaled = product
                .centered()
                .map(|c| sign * f64::from(c) / f64::from(Q));
            Fft::of(&scaled.collect::<Vec<_>>())
        };
        let (t0, t1) = (fraction(&self.big_f, -1.0), fraction(&self.f, 1.0));

        let [f, g, big_f, big_g] =
            [&self.f, &self.g, &self.big_f, &self.big_g].map(|poly| Fft::of_integers(poly));
        let gram = [
            &Fft::inner([&f, &g], [&f, &g]),
            &Fft::inner([&f, &g], [&big_f, &big_g]),
            &Fft::inner([&big_f, &big_g], [&big_f, &big_g]),
        ];
        let (d0, d1) = gaussian::offsets(&t0, &t1, gram, &mut |center, length_squared| {
            integer(center, (VARIANCE / length_squared).sqrt())
        });

        let combine = |first: &Fft, second: &Fft, sign: f64| {
            let sum =
                (d0.zip(first, |d, b| d * b)).zip(&d1.zip(second, |d, b| d * b), |a, b| a + b);
            let rounded = sum
                .coefficients()
                .into_iter()
                .map(|c| (sign * c).round() as i32);
            Poly::from_signed(&Zeroizing::new(rounded.collect::<Vec<_>>()))
        };
        (combine(&g, &big_g, 1.0), combine(&f, &big_f, -1.0))
    }
}

/// Whether a pair is short enough to be a key. Only the answer depends on the pair.
pub(crate) fn is_short(s1: &Poly, s2: &Poly) -> bool {
    let coefficients = s1.centered().chain(s2.centered()).map(i64::from);
    coefficients.map(|c| c * c).sum::<i64>() <= MAX_NORM_SQUARED
}
