//! X25519 of a single point. Its ladder spreads each step over the lanes, as two multiplications.
//!
//! The lanes hold `x` and `z` of the doubled point, the same of the summed one, and those two times
//! `u`. The last pair saves the third multiplication, by `u`.

use super::field::Elements;
use super::token::Avx512;
use crate::backend::field::Field;
use crate::backend::ladder::{A24, changes_at};

pub(super) fn x25519(f: Avx512, scalar: &[u8; 32], point: &[u8; 32]) -> [u8; 32] {
    let (u, mut coordinates) = (f.decode([point; 8]), [[0; 32]; 2]);
    let state = f.vectorized(
        #[inline(always)]
        || {
            let mut state = f.select(&Elements::default(), &Avx512::ONE, f.mask(0b00_10_01));
            state = f.select(&state, &u, f.mask(0b10_01_00));
            state = f.select(&state, &f.square(&u), f.mask(0b01_00_00));
            for at in (0..255).rev() {
                // From (a, b, c, d, uc, ud) to (aa, bb, da, cb, uda, ucb), or cc and dd first.
                let (terms, changed) = (butterflies(f, &state), f.mask(changes_at(scalar, at) & 3));
                let chosen = f.select(&terms, &f.arranged(&terms, [2, 3, 2, 3, 4, 5]), changed);
                let others = f.arranged(&terms, [0, 1, 0, 1, 0, 1]);
                let products = f.multiply_raw(
                    &f.arranged(&chosen, [0, 1, 3, 2, 5, 4]),
                    &f.select(&others, &chosen, changed),
                );

                let (terms, products) = (butterflies(f, &products), f.tighten(products));
                let scaled = f.scale_and_add(&terms, A24, &products);
                let left = f.arranged(&terms, [0, 1, 2, 3, 2, 5]);
                let right = f.arranged(&terms, [0, 1, 2, 5, 4, 5]);
                let right = f.select(&right, &f.arranged(&products, [1; 6]), f.mask(1));
                state = f.multiply_raw(
                    &f.select(&left, &products, f.mask(1)),
                    &f.select(&right, &scaled, f.mask(2)),
                );
            }
            f.tighten(state)
        },
    );
    f.encode(&state, &mut coordinates);

    let mulx = f.avx2().mulx();
    let (x, z) = (
        mulx.decode([&coordinates[0]]),
        mulx.decode([&coordinates[1]]),
    );
    mulx.encode(
        &mulx.square_and_multiply(&x, 0, &mulx.invert(&z)),
        &mut coordinates[..1],
    );
    coordinates[0]
}

/// Turns each pair of lanes into their sum and their difference.
#[inline(always)]
fn butterflies(f: Avx512, pairs: &Elements) -> Elements {
    f.sum_or_difference(&f.shuffled(pairs, [1, 0, 3, 2]), pairs, 0xaa)
}
