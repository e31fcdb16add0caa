//! Discrete Gaussians: over the integers, and over a lattice by fast Fourier sampling (Ducas and
//! Prest), which is Klein's algorithm in an order that follows the ring's tower of subfields.

use std::f64::consts::LN_2;

use super::fft::{Complex, Fft};
use crate::xof::Xof;

/// Draws an integer, given a center and the squared length of a Gram-Schmidt vector.
type Leaf<'a> = dyn FnMut(f64, f64) -> f64 + 'a;

/// `t - z` for a lattice point `z` drawn around `t`, in a basis of two rows whose Gram matrix has
/// the entries 00, 01 and 11 given.
pub(super) fn offsets(t0: &Fft, t1: &Fft, gram: [&Fft; 3], leaf: &mut Leaf<'_>) -> (Fft, Fft) {
    // The LDL* decomposition: the second row is `slope` times the first, plus an orthogonal rest.
    let [g00, g01, g11] = gram;
    let slope = g01.zip(g00, |g01, g00| g01.conjugate().over(g00.re));
    let rest = g11.zip(&slope.zip(g01, |l, g01| l * g01), |a, b| a - b);

    let d1 = offset(t1, &rest, leaf);
    let carried = d1.zip(&slope, |d, l| d * l);
    let d0 = offset(&t0.zip(&carried, |t, c| t + c), g00, leaf);
    (d0.zip(&carried, |d, c| d - c), d1)
}

/// The same for one row, which is two rows over the subring of half the degree.
fn offset(t: &Fft, gram: &Fft, leaf: &mut Leaf<'_>) -> Fft {
    if let ([t], [gram]) = (&t.0[..], &gram.0[..]) {
        return Fft(vec![Complex::real(t.re - leaf(t.re, gram.re))]);
    }
    let ((t0, t1), (even, odd)) = (t.split(), gram.split());
    let (d0, d1) = offsets(&t0, &t1, [&even, &odd, &even], leaf);
    Fft::merge(&d0, &d1)
}

/// An integer drawn around `center`, by rejection from a window of at least ten deviations on
/// each side. The mass beyond is under 2^-70.
pub(super) fn integer(center: f64, deviation: f64, coins: &mut Xof) -> f64 {
    let radius = ((10.0 * deviation) as u16 + 2).next_power_of_two();
    loop {
        let step = u16::from_le_bytes(coins.array()) % (2 * radius);
        let candidate = center.floor() + f64::from(step) - f64::from(radius);
        let distance = (candidate - center) / deviation;
        if bernoulli_exp(distance * distance / 2.0, coins) {
            return candidate;
        }
    }
}

/// True with probability `e^-x = 2^-halvings e^-rest`. Taking the factors apart keeps the
/// relative error small in the tails too.
fn bernoulli_exp(x: f64, coins: &mut Xof) -> bool {
    let halvings = (x / LN_2).floor();
    let mut flips = halvings as u32;
    while flips > 0 {
        let taken = flips.min(8);
        if u8::from_le_bytes(coins.array()).trailing_zeros() < taken {
            return false;
        }
        flips -= taken;
    }
    let rest = x - halvings * LN_2;
    let taylor = (1..=18)
        .rev()
        .fold(1.0, |sum, k| 1.0 - sum * rest / f64::from(k));
    ((u64::from_le_bytes(coins.array()) >> 11) as f64) < taylor * (1u64 << 53) as f64
}
