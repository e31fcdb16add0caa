//! The equation of a single Ed25519 signature. One signature cannot fill eight lanes, so each lane
//! holds one of a point's four coordinates. The lower four lanes multiply the key while the upper
//! four multiply the commitment.

use super::base::{self, across_lanes};
use super::field::{Elements, NOTHING};
use super::token::Avx512;
use crate::backend::edwards::{Curve, D, digits};
use crate::backend::field::Field;
use crate::backend::kernels::Equation;
use crate::backend::short::Short;

const UPPER: u8 = 0xf0;

pub(super) fn holds_vartime(f: Avx512, equation: &Equation) -> bool {
    let short = Short::of_vartime(equation);
    let terms = [short.key, short.commitment];
    let (points, on_curve) =
        Curve::new(f).decode_vartime(std::array::from_fn(|lane| &terms[lane / 4].0));
    if on_curve.contains(&false) {
        return false;
    }
    let (points, of_base) = (
        across_lanes(f, &points),
        across_lanes(f, &base::multiple(f, short.base.as_bytes())),
    );
    let [lower, upper] = terms.map(|(_, factor)| digits(&factor));
    let places = lower.into_iter().zip(upper).rev();
    let places = places.skip_while(|digits| *digits == (0, 0));
    let d = f.decode([&D; 8]);

    let sum = f.vectorized(
        #[inline(always)]
        || {
            let (zero, one) = (Elements::default(), Avx512::ONE);
            let factors = f.select(&one, &d, f.mask(0x88));
            let factors = f.sum(&factors, &f.shuffled(&factors, [NOTHING, NOTHING, 2, 3]));
            let first = addend(f, &points, &factors);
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
            for (lower, upper) in places {
                for _ in 0..4 {
                    sum = double(f, &sum);
                }
                let (lower, upper) = (
                    &multiples[(8 + lower) as usize],
                    &multiples[(8 + upper) as usize],
                );
                sum = add(f, &sum, &f.select(lower, upper, f.mask(UPPER)));
            }
            sum = add(f, &sum, &f.exchanged(&addend(f, &sum, &factors), 4));
            add(f, &sum, &addend(f, &of_base, &factors))
        },
    );
    // The identity is the only point whose `y` is its `z`.
    let mut coordinates = [[0; 32]; 3];
    f.encode(&sum, &mut coordinates);
    coordinates[1] == coordinates[2]
}

/// From (x, y, z, t) to (y − x, y + x, z, t).
#[inline(always)]
fn spread(f: Avx512, point: &Elements) -> Elements {
    let (rest, x) = (
        f.shuffled(point, [1, 1, 2, 3]),
        f.shuffled(point, [0, 0, NOTHING, NOTHING]),
    );
    f.sum_or_difference(&rest, &x, 0x11)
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
    complete(f, &f.sum_or_difference(&left, &right, 0x99))
}

#[inline(always)]
fn double(f: Avx512, point: &Elements) -> Elements {
    // From (xx, yy, zz, xy) to (2xy, yy + xx, yy − xx, 2zz + xx − yy).
    let p = f.multiply_raw(
        &f.shuffled(point, [0, 1, 2, 0]),
        &f.shuffled(point, [0, 1, 2, 1]),
    );
    let terms = f.three_less_one([
        &f.shuffled(&p, [3, 1, 1, 2]),
        &f.shuffled(&p, [3, 0, NOTHING, 2]),
        &f.shuffled(&p, [NOTHING, NOTHING, NOTHING, 0]),
        &f.shuffled(&p, [NOTHING, NOTHING, 0, 1]),
    ]);
    complete(f, &terms)
}

/// From (e, h, g, f) to the point (ef, gh, gf, eh), with which both formulas end.
#[inline(always)]
fn complete(f: Avx512, terms: &Elements) -> Elements {
    f.multiply(
        &f.shuffled(terms, [0, 2, 2, 0]),
        &f.shuffled(terms, [3, 1, 3, 1]),
    )
}
