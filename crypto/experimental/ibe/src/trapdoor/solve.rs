//! NTRUSolve by field norms (Pornin and Prest): `F` and `G` with `f G - g F = q`.

use num_bigint::{BigInt, BigUint};
use num_integer::Integer;
use num_traits::{One, ToPrimitive, Zero};
use zeroize::Zeroizing;

use super::fft::Fft;
use crate::ring::Q;

/// A secret polynomial with small coefficients.
pub(super) type Small = Zeroizing<Vec<i32>>;

/// Bits of the quotient that one step of the reduction removes.
const STEP_BITS: i64 = 30;

/// Fails if the resultants of `f` and `g` share a factor, or if floating point is too coarse.
pub(super) fn ntru(f: &[i32], g: &[i32]) -> Option<(Small, Small)> {
    let widen = |poly: &[i32]| poly.iter().map(|&c| c.into()).collect::<Vec<BigInt>>();
    let narrow = |poly: &[BigInt]| {
        let small = |c: &BigInt| c.to_i32().filter(|c| c.unsigned_abs() < Q);
        poly.iter()
            .map(small)
            .collect::<Option<_>>()
            .map(Zeroizing::new)
    };
    let [big_f, big_g] = solve(&widen(f), &widen(g))?;
    Some((narrow(&big_f)?, narrow(&big_g)?))
}

fn solve(f: &[BigInt], g: &[BigInt]) -> Option<[Vec<BigInt>; 2]> {
    if let ([f], [g]) = (f, g) {
        let bezout = f.extended_gcd(g);
        return (bezout.gcd.is_one()).then(|| [vec![-bezout.y * Q], vec![bezout.x * Q]]);
    }
    // f(x) f(-x) is a polynomial in x^2: the norm of f in the subring of half the degree.
    let (f_mirror, g_mirror) = (mirror(f), mirror(g));
    let norm = |a, b| multiply(a, b).into_iter().step_by(2).collect::<Vec<_>>();
    let [half_f, half_g] = solve(&norm(f, &f_mirror), &norm(g, &g_mirror))?;
    let lift = |half: Vec<BigInt>, other| {
        let spread = half.into_iter().flat_map(|c| [c, BigInt::zero()]);
        multiply(&spread.collect::<Vec<_>>(), other)
    };
    reduce(f, g, [lift(half_f, &g_mirror), lift(half_g, &f_mirror)])
}

/// Babai's rounding: takes from the solution the nearest multiple of `(f, g)`, top bits first.
fn reduce(f: &[BigInt], g: &[BigInt], mut solution: [Vec<BigInt>; 2]) -> Option<[Vec<BigInt>; 2]> {
    let ([f_top, g_top], dropped) = approximate([f, g]);
    let power = Fft::inner([&f_top, &g_top], [&f_top, &g_top]);
    let mut previous = i64::MAX;
    loop {
        let ([big_f, big_g], big_dropped) = approximate([&solution[0], &solution[1]]);
        let quotient = Fft::inner([&big_f, &big_g], [&f_top, &g_top])
            .zip(&power, |product, power| product.over(power.re))
            .coefficients();
        // The true quotient is 2^scale times this one, and below 2^size.
        let scale = big_dropped - dropped;
        let largest = quotient.iter().fold(0.0, |max: f64, c| max.max(c.abs()));
        let size = (largest.to_bits() >> 52) as i64 - 1022 + scale;
        if size <= 0 {
            return Some(solution);
        }
        if size >= previous || !largest.is_normal() {
            return None;
        }
        previous = size;

        let shift = (size - STEP_BITS).max(0);
        let factor = f64::from_bits(((1023 + scale - shift) as u64) << 52);
        let rounded = quotient
            .iter()
            .map(|c| ((c * factor).round() as i64).into());
        let rounded: Vec<BigInt> = rounded.collect();
        for (big, small) in solution.iter_mut().zip([f, g]) {
            for (coefficient, multiple) in big.iter_mut().zip(multiply(&rounded, small)) {
                *coefficient -= multiple << shift;
            }
        }
    }
}

/// The top 62 bits of a pair, and how many bits were dropped.
fn approximate(pair: [&[BigInt]; 2]) -> ([Fft; 2], i64) {
    let dropped = bits(pair[0]).max(bits(pair[1])).saturating_sub(62);
    let top = |c: &BigInt| (c >> dropped).to_i64().expect("62 bits are left") as f64;
    let transform = |poly: &[BigInt]| Fft::of(&poly.iter().map(top).collect::<Vec<_>>());
    (pair.map(transform), dropped as i64)
}

/// `poly(-x)`.
fn mirror(poly: &[BigInt]) -> Vec<BigInt> {
    let pairs = poly.as_chunks().0.iter();
    pairs.flat_map(|[even, odd]| [even.clone(), -odd]).collect()
}

fn bits(poly: &[BigInt]) -> u64 {
    poly.iter().map(BigInt::bits).max().unwrap_or(0)
}

/// The product modulo x^n + 1, as one product of integers (Kronecker substitution).
fn multiply(a: &[BigInt], b: &[BigInt]) -> Vec<BigInt> {
    let n = a.len();
    let words = (bits(a) + bits(b) + u64::from(n.ilog2()) + 1).div_ceil(32) as usize;
    // Half a slot added to each coefficient keeps a negative one from borrowing from the next.
    // It cancels when the upper half is folded onto the lower.
    let mut bias = vec![0; 2 * n * words];
    (bias.iter_mut().skip(words - 1).step_by(words)).for_each(|top| *top = 1 << 31);
    let product = pack(a, 32 * words) * pack(b, 32 * words) + BigInt::from(BigUint::new(bias));
    let mut digits = product.magnitude().to_u32_digits();
    digits.resize(2 * n * words, 0);
    let slot = |at: usize| BigInt::from(BigUint::from_slice(&digits[at * words..][..words]));
    (0..n).map(|at| slot(at) - slot(at + n)).collect()
}

/// `poly(2^width)`.
fn pack(poly: &[BigInt], width: usize) -> BigInt {
    if let [constant] = poly {
        return constant.clone();
    }
    let (low, high) = poly.split_at(poly.len() / 2);
    pack(low, width) + (pack(high, width) << (width * low.len()))
}
