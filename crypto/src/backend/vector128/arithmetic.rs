//! Operations that treat each coefficient, or each adjacent pair, on its own.

use subtle::Choice;

use super::instructions::{
    PairSums, add, and, bit_counts, either, greater, high_product, multiply, rounded_product,
    shift_left, shift_right, subtract, trade_1,
};
use super::vector::{lift, splat, vectors, vectors_mut};
use crate::backend::poly::{Multiplier, Poly, Q, Q_INVERSE};

pub(super) fn add_polys(poly: &mut Poly, other: &Poly) {
    for (a, b) in vectors_mut(poly).iter_mut().zip(vectors(other)) {
        *a = lift(subtract(add(*a, *b), splat(Q)));
    }
}

pub(super) fn subtract_polys(poly: &mut Poly, other: &Poly) {
    for (a, b) in vectors_mut(poly).iter_mut().zip(vectors(other)) {
        *a = lift(subtract(*a, *b));
    }
}

pub(super) fn select([first, second]: [&Poly; 2], choice: Choice, out: &mut Poly) {
    let mask = splat(i16::from(choice.unwrap_u8()).wrapping_neg());
    for (i, out) in vectors_mut(out).iter_mut().enumerate() {
        *out = either(vectors(first)[i], vectors(second)[i], mask);
    }
}

pub(super) fn dot(vector: &[Poly], fixed: &[Multiplier], out: &mut Poly) {
    // Two registers at a time, which halves the cost of the inner loop itself.
    for (at, out) in vectors_mut(out)
        .as_chunks_mut::<2>()
        .0
        .iter_mut()
        .enumerate()
    {
        // Eight products below Q² sum to less than 2^15 · Q, which reduces into -Q..Q.
        let (mut even, mut odd) = ([PairSums::ZERO; 2], [PairSums::ZERO; 2]);
        for (poly, fixed) in vector.iter().zip(fixed) {
            unrolled!(|i in 0 1| {
                let pairs = vectors(poly)[2 * at + i];
                even[i].add_products(pairs, vectors(&fixed.even)[2 * at + i]);
                odd[i].add_products(pairs, vectors(&fixed.odd)[2 * at + i]);
            });
        }
        // Montgomery reduction, on the halves of the sums in coefficient order.
        unrolled!(|i in 0 1| {
            let (low, high) = trade_1(even[i].total(), odd[i].total());
            let quotient = multiply(low, splat(Q_INVERSE));
            out[i] = lift(subtract(high, high_product(quotient, Q)));
        });
    }
}

pub(super) fn compress(poly: &mut Poly, bits: u32) {
    let reciprocal = splat(((1 << (bits + 13)) / i32::from(Q)) as i16);
    for c in vectors_mut(poly) {
        // Before it is rounded, the estimate of c · 2^bits / Q is less than a half too small. So
        // it is right or one short, and the remainder's low 16 bits tell which. True is -1.
        let estimate = rounded_product(shift_left(*c, 2), reciprocal);
        let remainder = subtract(shift_left(*c, bits), multiply(estimate, splat(Q)));
        let rounded = subtract(estimate, greater(remainder, splat(Q / 2)));
        *c = and(rounded, splat((1 << bits) - 1));
    }
}

pub(super) fn decompress(poly: &mut Poly, bits: u32) {
    for c in vectors_mut(poly) {
        *c = rounded_product(shift_left(*c, 15 - bits), splat(Q));
    }
}

pub(super) fn binomial(poly: &mut Poly, eta: u32) {
    for c in vectors_mut(poly) {
        let (plus, minus) = (and(*c, splat((1 << eta) - 1)), shift_right(*c, eta));
        *c = lift(subtract(bit_counts(plus), bit_counts(minus)));
    }
}
