//! The equation of a single Ed25519 signature. One signature cannot fill eight lanes, so each lane
//! holds one of a point's four coordinates. The lower four lanes multiply the key while the upper
//! four multiply the base.

use curve25519_dalek::constants::ED25519_BASEPOINT_COMPRESSED;

use super::field::{Elements, NOTHING};
use super::token::Avx512;
use crate::backend::edwards::{Curve, D, digits};
use crate::backend::field::{Field, Fractions, divide};
use crate::backend::kernels::Equation;

const UPPER: u8 = 0xf0;

pub(super) fn commitment_vartime(f: Avx512, equation: &Equation) -> Option<[u8; 32]> {
    let sources = [&equation.key, ED25519_BASEPOINT_COMPRESSED.as_bytes()];
    let (points, on_curve) =
        Curve::new(f).decode_vartime(std::array::from_fn(|lane| sources[lane / 4]));
    on_curve[0].then_some(())?;
    let [challenge, response] =
        [equation.challenge, equation.response].map(|it| digits(it.as_bytes()));
    let d = f.decode([&D; 8]);

    let mut fractions = f.vectorized(
        #[inline(always)]
        || {
            let (zero, one) = (Elements::default(), Avx512::ONE);
            let factors = f.select(&one, &d, f.mask(0x88));
            let factors = f.sum(&factors, &f.shuffled(&factors, [NOTHING, NOTHING, 2, 3]));
            let first = f.select(&points.x, &points.y, f.mask(0x22));
            let first = f.select(&first, &points.z, f.mask(0x44));
            let first = addend(f, &f.select(&first, &points.t, f.mask(0x88)), &factors);
            let identity = f.select(&zero, &one, f.mask(0x66));

            // The multiples of both points, from −8 to 8.
            let (mut multiples, mut multiple) = ([zero; 17], identity);
            for count in 0..=8 {
                let positive = addend(f, &multiple, &factors);
                let swapped = f.shuffled(&positive, [1, 0, 2, 3]);
                multiples[8 - count] =
                    f.select(&swapped, &f.difference(&zero, &swapped), f.mask(0x88));
                multiples[8 + count] = positive;
                multiple = add(f, &multiple, &first);
            }

            let mut sum = identity;
            for (challenge, response) in challenge.into_iter().zip(response).rev() {
                for _ in 0..4 {
                    sum = double(f, &sum);
                }
                let (lower, upper) = (
                    &multiples[(8 - challenge) as usize],
                    &multiples[(8 + response) as usize],
                );
                sum = add(f, &sum, &f.select(lower, upper, f.mask(UPPER)));
            }
            let x = add(f, &sum, &addend(f, &sum, &factors).exchanged(4));
            [Fractions {
                x,
                z: f.shuffled(&x, [2; 4]),
            }]
        },
    );
    let mut coordinates = [[0; 32]; 2];
    divide(f, &mut fractions, &mut coordinates);
    let [x, mut y] = coordinates;
    y[31] |= x[0] << 7;
    Some(y)
}

/// From (x, y, z, t) to (y − x, y + x, z, t).
#[inline(always)]
fn spread(f: Avx512, point: &Elements) -> Elements {
    let (rest, x) = (
        f.shuffled(point, [1, 1, 2, 3]),
        f.shuffled(point, [0, 0, NOTHING, NOTHING]),
    );
    f.select(&f.sum(&rest, &x), &f.difference(&rest, &x), f.mask(0x11))
}

/// `factors` are (1, 1, 2, 2d).
#[inline(always)]
fn addend(f: Avx512, point: &Elements, factors: &Elements) -> Elements {
    f.multiply(&spread(f, point), factors)
}

#[inline(always)]
fn add(f: Avx512, point: &Elements, addend: &Elements) -> Elements {
    let products = f.multiply_raw(&spread(f, point), addend);
    let (left, right) = (
        f.shuffled(&products, [1, 1, 2, 2]),
        f.shuffled(&products, [0, 0, 3, 3]),
    );
    complete(
        f,
        &f.select(
            &f.sum(&left, &right),
            &f.difference(&left, &right),
            f.mask(0x99),
        ),
    )
}

#[inline(always)]
fn double(f: Avx512, point: &Elements) -> Elements {
    // From (xx, yy, zz, xy) to (2xy, yy + xx, yy − xx, 2zz + xx − yy).
    let p = f.multiply_raw(
        &f.shuffled(point, [0, 1, 2, 0]),
        &f.shuffled(point, [0, 1, 2, 1]),
    );
    let sums = f.sum(
        &f.shuffled(&p, [3, 1, 1, 2]),
        &f.shuffled(&p, [3, 0, NOTHING, 2]),
    );
    let xx = f.shuffled(&p, [NOTHING, NOTHING, NOTHING, 0]);
    let differences = f.difference(&xx, &f.shuffled(&p, [NOTHING, NOTHING, 0, 1]));
    complete(f, &f.sum(&sums, &differences))
}

/// From (e, h, g, f) to the point (ef, gh, gf, eh), with which both formulas end.
#[inline(always)]
fn complete(f: Avx512, terms: &Elements) -> Elements {
    f.multiply(
        &f.shuffled(terms, [0, 2, 2, 0]),
        &f.shuffled(terms, [3, 1, 3, 1]),
    )
}
