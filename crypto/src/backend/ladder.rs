//! X25519 with one scalar and many points: the Montgomery ladder on a point in each lane.

use super::field::{Field, Fractions, divide};
use crate::base::wipe::wipe;

/// (A + 2) / 4 for Curve25519.
pub(super) const A24: u32 = 121_666;
/// How many points share one inversion.
const BATCH: usize = 256;

pub(super) fn x25519<const LANES: usize, F: Field<LANES>>(
    f: F,
    scalar: &[u8; 32],
    points: &[[u8; 32]],
    out: &mut [[u8; 32]],
) {
    let mut fractions = vec![Fractions::default(); points.len().min(BATCH).div_ceil(LANES)];
    for (points, out) in points.chunks(BATCH).zip(out.chunks_mut(BATCH)) {
        for (group, fraction) in points.chunks(LANES).zip(&mut fractions) {
            let u = f.decode(std::array::from_fn(|lane| &group[lane % group.len()]));
            *fraction = f.vectorized(
                #[inline(always)]
                || ladder(f, scalar, &u),
            );
        }
        divide(f, &mut fractions[..points.len().div_ceil(LANES)], out);
    }
    wipe(&mut fractions);
}

/// All ones if this bit of the clamped scalar differs from the one above it, and else zero.
#[inline(always)]
pub(super) fn changes_at(scalar: &[u8; 32], at: usize) -> u8 {
    let bit = |at: usize| match at {
        0..3 | 255 => 0,
        254 => 1,
        _ => scalar[at / 8] >> (at % 8) & 1,
    };
    (bit(at) ^ bit(at + 1)).wrapping_neg()
}

/// The multiples of `u` by the clamped scalar, tight.
#[inline(always)]
fn ladder<const LANES: usize, F: Field<LANES>>(
    f: F,
    scalar: &[u8; 32],
    u: &F::Elements,
) -> Fractions<F::Elements> {
    // The ladder keeps two points that differ by `u`. The usual form swaps them at each bit.
    // Addition does not care about their order, so here each step only chooses which one to double.
    let (mut doubled, mut summed) = (Fractions::default(), Fractions::default());
    (doubled.x, summed.x, summed.z) = (F::ONE, *u, F::ONE);
    for at in (0..255).rev() {
        let changed = f.mask(changes_at(scalar, at));
        let a = f.sum(&doubled.x, &doubled.z);
        let b = f.difference(&doubled.x, &doubled.z);
        let c = f.sum(&summed.x, &summed.z);
        let d = f.difference(&summed.x, &summed.z);

        let (da, cb) = (f.multiply_raw(&d, &a), f.multiply_raw(&c, &b));
        let aa = f.square(&f.select(&a, &c, changed));
        let bb = f.square(&f.select(&b, &d, changed));
        summed.x = f.square_raw(&f.sum(&da, &cb));
        let (gap, e) = (f.square(&f.difference(&da, &cb)), f.difference(&aa, &bb));
        let scaled = f.scale_and_add(&e, A24, &bb);
        doubled.x = f.multiply_raw(&aa, &bb);
        summed.z = f.multiply_raw(&gap, u);
        doubled.z = f.multiply_raw(&e, &scaled);
    }
    // The lowest bit is clamped to zero.
    Fractions {
        x: f.tighten(doubled.x),
        z: f.tighten(doubled.z),
    }
}
