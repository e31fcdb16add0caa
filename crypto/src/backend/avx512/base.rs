//! Multiples of the base point. Each lane sums an eighth of the scalar's digits.

use std::sync::OnceLock;

use super::field::Elements;
use super::token::Avx512;
use crate::backend::avx2::Element;
use crate::backend::edwards::{Curve, Multiples, Points, digits};
use crate::backend::field::Field;

/// [`multiple`] as one point in plain words, in which it is encoded sooner.
pub(super) fn in_words(f: Avx512, scalar: &[u8; 32]) -> Points<Element> {
    let (points, mut coordinates) = (multiple(f, scalar), [[0; 32]; 4]);
    f.encode(&across_lanes(f, &points), &mut coordinates);
    let [x, y, z, t] = coordinates.map(|it| f.avx2().mulx().decode([&it]));
    Points { x, y, z, t }
}

/// Takes `x`, `y`, `z` and `t` from one lane each, in both halves of the register.
pub(super) fn across_lanes(f: Avx512, points: &Points<Elements>) -> Elements {
    f.vectorized(
        #[inline(always)]
        || {
            let xy = f.select(&points.x, &points.y, f.mask(0x22));
            let zt = f.select(&points.z, &points.t, f.mask(0x88));
            f.select(&xy, &zt, f.mask(0xcc))
        },
    )
}

/// Multiplies the base point by `scalar`. Every lane of the result holds that product.
pub(super) fn multiple(f: Avx512, scalar: &[u8; 32]) -> Points<Elements> {
    static TABLE: OnceLock<Vec<Multiples<Elements>>> = OnceLock::new();
    let (curve, mut sum) = (Curve::new(f), Curve::<8, Avx512>::identity());
    let table = TABLE.get_or_init(|| table(f));
    for (multiples, digits) in table.iter().zip(digits(scalar).as_chunks().0) {
        curve.add(&mut sum, &curve.pick(multiples, *digits));
    }
    for distance in [4, 2, 1] {
        let others = f.vectorized(
            #[inline(always)]
            || Points {
                x: f.exchanged(&sum.x, distance),
                y: f.exchanged(&sum.y, distance),
                z: f.exchanged(&sum.z, distance),
                t: f.exchanged(&sum.t, distance),
            },
        );
        curve.add(&mut sum, &curve.addends(&others));
    }
    sum
}

/// Row `r` has in lane `l` the multiples of the base times 16^(8r + l): 80 kB in all.
#[inline(never)]
fn table(f: Avx512) -> Vec<Multiples<Elements>> {
    let curve = Curve::new(f);
    let mut power = curve.base();
    let mut next_row = || {
        let mut row = power;
        for lane in 0..8 {
            curve.assign(&mut row, &power, 1 << lane);
            curve.double(&mut power, 4);
        }
        curve.multiples(&row)
    };
    (0..8).map(|_| next_row()).collect()
}
