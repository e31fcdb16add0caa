//! X25519 with one scalar and many points: the Montgomery ladder on four points at once.

use std::arch::x86_64::*;

use super::field::{Elements, opaque};
use crate::wipe::wipe;

/// (A + 2) / 4 for Curve25519.
const A24: u32 = 121_666;
/// Fours of points that share one inversion.
const BATCH: usize = 64;

/// Four u-coordinates, each as `x / z`.
#[derive(Clone, Copy, Default)]
struct Fractions {
    x: Elements,
    z: Elements,
}

#[target_feature(enable = "avx2")]
pub(super) fn x25519(scalar: &[u8; 32], points: &[[u8; 32]], out: &mut [[u8; 32]]) {
    let mut fractions = vec![Fractions::default(); points.len().div_ceil(4).min(BATCH)];
    for (points, out) in points.chunks(4 * BATCH).zip(out.chunks_mut(4 * BATCH)) {
        // Each x is multiplied by the product of all z before it, so that one inverse serves all.
        let mut product = Elements::ONE;
        for (four, fraction) in points.chunks(4).zip(&mut fractions) {
            let u = Elements::decode(std::array::from_fn(|lane| &four[lane % four.len()]));
            let Fractions { x, z } = ladder(scalar, &u);
            // A point of small order gives z = 0, which would zero the whole product.
            let infinite = z.zero_lanes();
            fraction.x = x.select(&Elements::default(), infinite).multiply(&product);
            fraction.z = z.select(&Elements::ONE, infinite);
            product = product.multiply(&fraction.z);
        }
        let mut inverse = product.invert();
        for (out, fraction) in out.chunks_mut(4).zip(&fractions).rev() {
            fraction.x.multiply(&inverse).encode(out);
            inverse = inverse.multiply(&fraction.z);
        }
    }
    wipe(&mut fractions);
}

/// The multiples of `u` by the clamped scalar.
#[target_feature(enable = "avx2")]
fn ladder(scalar: &[u8; 32], u: &Elements) -> Fractions {
    let bit = |at: usize| match at {
        0..3 | 255 => 0,
        254 => 1,
        _ => scalar[at / 8] >> (at % 8) & 1,
    };
    // The two differ by `u`. The last bit says which is the greater, and addition does not care, so
    // there is nothing to swap: each step only chooses which to double.
    let (mut doubled, mut summed) = (Fractions::default(), Fractions::default());
    (doubled.x, summed.x, summed.z) = (Elements::ONE, *u, Elements::ONE);
    for at in (0..255).rev() {
        let (a, b) = (doubled.x.add(&doubled.z), doubled.x.subtract(&doubled.z));
        let (c, d) = (summed.x.add(&summed.z), summed.x.subtract(&summed.z));
        let changed = opaque(_mm256_set1_epi64x((bit(at) ^ bit(at + 1)).into()));
        let changed = _mm256_sub_epi64(_mm256_setzero_si256(), changed);

        let (da, cb) = (d.multiply(&a), c.multiply(&b));
        let (aa, bb) = (
            a.select(&c, changed).square(),
            b.select(&d, changed).square(),
        );
        summed.x = da.add(&cb).square();
        let (difference, e) = (da.subtract(&cb).square(), aa.subtract(&bb));
        let scaled = e.scale_and_add(A24, &bb);
        doubled.x = aa.multiply(&bb);
        summed.z = difference.multiply(u);
        doubled.z = e.multiply(&scaled);
    }
    // The lowest bit is clamped to zero.
    doubled
}
