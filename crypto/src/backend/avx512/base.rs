//! Multiples of the base point. Each lane sums an eighth of the scalar's digits.

use std::sync::OnceLock;

use curve25519_dalek::constants::ED25519_BASEPOINT_COMPRESSED;
use curve25519_dalek::scalar::clamp_integer;

use super::field::Elements;
use super::token::Avx512;
use crate::backend::edwards::{Curve, Multiples, Points, digits};
use crate::backend::field::{Field, Fractions, divide};

pub(super) fn montgomery(f: Avx512, scalar: &[u8; 32]) -> [u8; 32] {
    let Points { y, z, .. } = multiple(f, &clamp_integer(*scalar));
    let (x, z) = f.vectorized(
        #[inline(always)]
        || (f.sum(&z, &y), f.difference(&z, &y)),
    );
    let mut u = [[0; 32]];
    divide(f, &mut [Fractions { x, z }], &mut u);
    u[0]
}

pub(super) fn edwards(f: Avx512, scalar: &[u8; 32]) -> [u8; 32] {
    let Points { x, y, z, .. } = multiple(f, scalar);
    let x = f.vectorized(
        #[inline(always)]
        || f.select(&x, &y, f.mask(0b10)),
    );
    let mut coordinates = [[0; 32]; 2];
    divide(f, &mut [Fractions { x, z }], &mut coordinates);
    let [x, mut y] = coordinates;
    y[31] |= x[0] << 7;
    y
}

/// Multiplies the base point by `scalar`. Every lane of the result holds that product.
fn multiple(f: Avx512, scalar: &[u8; 32]) -> Points<Elements> {
    static TABLE: OnceLock<Vec<Multiples<Elements>>> = OnceLock::new();
    let (curve, mut sum) = (Curve::new(f), Curve::<8, Avx512>::identity());
    let table = TABLE.get_or_init(|| table(f));
    for (multiples, digits) in table.iter().zip(digits(scalar).as_chunks().0) {
        curve.add(&mut sum, &curve.pick(multiples, *digits));
    }
    for distance in [4, 2, 1] {
        let others = curve.addends(&sum.map(|it| it.exchanged(distance)));
        curve.add(&mut sum, &others);
    }
    sum
}

/// Row `r` has in lane `l` the multiples of the base times 16^(8r + l): 80 kB in all.
#[inline(never)]
fn table(f: Avx512) -> Vec<Multiples<Elements>> {
    let curve = Curve::new(f);
    let (mut power, _) = curve.decode_vartime([ED25519_BASEPOINT_COMPRESSED.as_bytes(); 8]);
    let mut next_row = || {
        let mut row = power;
        for lane in 0..8 {
            row = curve.select(&row, &power, 1 << lane);
            curve.times_16(&mut power);
        }
        curve.multiples(&row)
    };
    (0..8).map(|_| next_row()).collect()
}
