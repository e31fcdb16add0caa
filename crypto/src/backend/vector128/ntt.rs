//! The NTT and its inverse, with the same bounds as in the portable back end.
//!
//! A register holds 8 coefficients. The four layers with the widest spans are done two at a time,
//! on four registers. The other three are done together on two neighbouring registers, which trade
//! pieces so that one holds all low inputs and the other all high ones.

use super::instructions::{Vector, add, subtract, trade_2, trade_4};
use super::vector::{Factor, lift, reduce, vectors_mut};
use crate::backend::poly::{INVERSE_128, Poly, reduces_sums, twiddle};

type Pair = (Vector, Vector);

pub(super) fn ntt(poly: &mut Poly) {
    let registers = vectors_mut(poly);
    two_layers::<128, 64, false>(registers);
    two_layers::<32, 16, false>(registers);
    for (step, [a, b]) in registers.as_chunks_mut().0.iter_mut().enumerate() {
        let (low, high) = butterflies::<8, false>((*a, *b), step);
        let (low, high) = butterflies::<4, false>(trade_4(low, high), step);
        let (low, high) = butterflies::<2, false>(trade_2(low, high), step);
        let (low, high) = trade_2(lift(reduce(low)), lift(reduce(high)));
        (*a, *b) = trade_4(low, high);
    }
}

pub(super) fn inverse_ntt(poly: &mut Poly) {
    let registers = vectors_mut(poly);
    for (step, [a, b]) in registers.as_chunks_mut().0.iter_mut().enumerate() {
        let (low, high) = trade_4(*a, *b);
        let (low, high) = butterflies::<2, true>(trade_2(low, high), step);
        let (low, high) = butterflies::<4, true>(trade_2(low, high), step);
        (*a, *b) = butterflies::<8, true>(trade_4(low, high), step);
    }
    two_layers::<32, 16, true>(registers);
    two_layers::<128, 64, true>(registers);
    for register in registers {
        *register = lift(const { Factor::new([INVERSE_128; 8]) }.multiply(*register));
    }
}

/// The layers with the spans `WIDE` and `NARROW`, which is half of it.
#[inline(always)]
fn two_layers<const WIDE: usize, const NARROW: usize, const INVERSE: bool>(
    registers: &mut [Vector; 32],
) {
    let distance = NARROW / 8;
    for (group, registers) in registers.chunks_exact_mut(4 * distance).enumerate() {
        // All butterflies of a group have one twiddle factor, so its first step stands for all.
        let step = 2 * distance * group;
        for at in 0..distance {
            let mut r = [registers[at]; 4];
            unrolled!(|i in 1 2 3| r[i] = registers[at + i * distance]);
            if !INVERSE {
                unrolled!(|i in 0 1| (r[i], r[i + 2]) = butterflies::<WIDE, false>((r[i], r[i + 2]), step));
            }
            (r[0], r[1]) = butterflies::<NARROW, INVERSE>((r[0], r[1]), step);
            (r[2], r[3]) = butterflies::<NARROW, INVERSE>((r[2], r[3]), step + distance);
            if INVERSE {
                unrolled!(|i in 0 1| (r[i], r[i + 2]) = butterflies::<WIDE, true>((r[i], r[i + 2]), step));
            }
            unrolled!(|i in 0 1 2 3| registers[at + i * distance] = r[i]);
        }
    }
}

/// Butterflies `8 * step..8 * (step + 1)` of a layer.
#[inline(always)]
fn butterflies<const SPAN: usize, const INVERSE: bool>((a, b): Pair, step: usize) -> Pair {
    let zeta = &const { &twiddles(SPAN, INVERSE) }[step];
    if INVERSE {
        let (sum, product) = (add(a, b), zeta.multiply(subtract(b, a)));
        (if reduces_sums(SPAN) { reduce(sum) } else { sum }, product)
    } else {
        let product = zeta.multiply(b);
        (add(a, product), subtract(a, product))
    }
}

const fn twiddles(span: usize, inverse: bool) -> [Factor; 16] {
    let (mut factors, mut step) = ([Factor::new([0; 8]); 16], 0);
    while step < 16 {
        let (mut zetas, mut lane) = ([0; 8], 0);
        while lane < 8 {
            zetas[lane] = twiddle(span, inverse, (8 * step + lane) / span);
            lane += 1;
        }
        factors[step] = Factor::new(zetas);
        step += 1;
    }
    factors
}
