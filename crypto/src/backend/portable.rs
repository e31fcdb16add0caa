//! The back end for every CPU, in loops that a compiler can vectorise.

use curve25519_dalek::edwards::{CompressedEdwardsY, EdwardsPoint};
use subtle::{Choice, ConditionallySelectable};
use x25519_dalek::{PublicKey, StaticSecret};

use super::kernels::{Equation, KeccakStates, Kernels, UNIFORM_BLOCK_LEN, UniformCandidates};
use super::poly::{
    INVERSE_128, Multiplier, Poly, Q, ZETAS, barrett_reduce, lift, montgomery_multiply,
    montgomery_reduce, reduces_sums,
};
use crate::base::wipe::wipe;

#[derive(Clone, Copy)]
pub(crate) struct Portable;

impl Kernels<1> for Portable {
    fn permute(self, states: &mut KeccakStates<1>) {
        let state = states
            .0
            .as_flattened_mut()
            .try_into()
            .expect("one lane has 25 words");
        keccak::Keccak::new().with_f1600(|f1600| f1600(state));
    }

    fn x25519(self, scalar: &[u8; 32], points: &[[u8; 32]], out: &mut [[u8; 32]]) {
        let scalar = StaticSecret::from(*scalar);
        for (out, point) in out.iter_mut().zip(points) {
            *out = scalar.diffie_hellman(&PublicKey::from(*point)).to_bytes();
        }
    }

    fn ed25519_each_holds_vartime(self, equations: &[Equation]) -> Vec<bool> {
        let holds = |it: &Equation| {
            CompressedEdwardsY(it.key).decompress().is_some_and(|key| {
                let point = EdwardsPoint::vartime_double_scalar_mul_basepoint(
                    &it.challenge,
                    &-key,
                    &it.response,
                );
                point.compress().0 == it.commitment
            })
        };
        equations.iter().map(holds).collect()
    }

    fn add(self, poly: &mut Poly, other: &Poly) {
        for (a, b) in poly.0.iter_mut().zip(&other.0) {
            *a = lift(a.wrapping_add(*b).wrapping_sub(Q));
        }
    }

    fn subtract(self, poly: &mut Poly, other: &Poly) {
        for (a, b) in poly.0.iter_mut().zip(&other.0) {
            *a = lift(a.wrapping_sub(*b));
        }
    }

    fn select(self, [first, second]: [&Poly; 2], choice: Choice, out: &mut Poly) {
        for ((out, a), b) in out.0.iter_mut().zip(&first.0).zip(&second.0) {
            *out = i16::conditional_select(a, b, choice);
        }
    }

    fn ntt(self, poly: &mut Poly) {
        // Each layer adds less than Q to a magnitude, which so stays below 8Q.
        forward_layer::<128>(poly);
        forward_layer::<64>(poly);
        forward_layer::<32>(poly);
        forward_layer::<16>(poly);
        forward_layer::<8>(poly);
        forward_layer::<4>(poly);
        forward_layer::<2>(poly);
        map(poly, |c| lift(barrett_reduce(c).wrapping_sub(Q)));
    }

    fn inverse_ntt(self, poly: &mut Poly) {
        inverse_layer::<2>(poly);
        inverse_layer::<4>(poly);
        inverse_layer::<8>(poly);
        inverse_layer::<16>(poly);
        inverse_layer::<32>(poly);
        inverse_layer::<64>(poly);
        inverse_layer::<128>(poly);
        map(poly, |c| lift(montgomery_multiply(c, INVERSE_128)));
    }

    fn dot(self, vector: &[Poly], fixed: &[Multiplier], out: &mut Poly) {
        // Eight products below Q² sum to less than 2^15 · Q, which reduces into -Q..Q.
        let mut sums = [0i32; 256];
        for (poly, fixed) in vector.iter().zip(fixed) {
            for pair in 0..128 {
                let at = 2 * pair;
                let product = |side: &Poly, i: usize| i32::from(poly.0[i]) * i32::from(side.0[i]);
                let both = |side| product(side, at).wrapping_add(product(side, at + 1));
                sums[at] = sums[at].wrapping_add(both(&fixed.even));
                sums[at + 1] = sums[at + 1].wrapping_add(both(&fixed.odd));
            }
        }
        for (out, sum) in out.0.iter_mut().zip(&sums) {
            *out = lift(montgomery_reduce(*sum));
        }
        wipe(&mut sums);
    }

    fn compress(self, poly: &mut Poly, bits: usize) {
        // Division takes variable time. This product equals it for numerators below 2^23.
        const RECIPROCAL: u64 = (1u64 << 35).div_ceil(Q as u64);
        map(poly, |c| {
            let numerator = (u32::from(c as u16) << bits).wrapping_add(Q as u32 / 2);
            ((u64::from(numerator) * RECIPROCAL) >> 35) as i16 & ((1 << bits) - 1)
        });
    }

    fn decompress(self, poly: &mut Poly, bits: usize) {
        map(poly, |c| {
            ((i32::from(c) * i32::from(Q)).wrapping_add(1 << (bits - 1)) >> bits) as i16
        });
    }

    fn encode(self, poly: &Poly, bits: usize, out: &mut [u8]) {
        let mut words = out.as_chunks_mut::<4>().0.iter_mut();
        let (mut pending, mut pending_bits) = (0u64, 0);
        for &c in &poly.0 {
            pending |= u64::from(c as u16) << pending_bits;
            pending_bits += bits;
            if pending_bits >= 32 {
                *words.next().expect("32 * bits bytes") = (pending as u32).to_le_bytes();
                pending >>= 32;
                pending_bits -= 32;
            }
        }
    }

    fn decode(self, bytes: &[u8], bits: usize, out: &mut Poly) {
        let mut words = bytes.as_chunks::<4>().0.iter();
        let (mut pending, mut pending_bits) = (0u64, 0);
        for c in &mut out.0 {
            if pending_bits < bits {
                let word = u32::from_le_bytes(*words.next().expect("32 * bits bytes"));
                pending |= u64::from(word) << pending_bits;
                pending_bits += 32;
            }
            *c = pending as i16 & ((1 << bits) - 1);
            pending >>= bits;
            pending_bits -= bits;
        }
    }

    fn binomial(self, poly: &mut Poly, eta: usize) {
        // Both halves of a coefficient have their bits counted at once.
        let lowest_bits = 1 | (1 << eta);
        let third_bits = if eta == 3 { lowest_bits } else { 0 };
        map(poly, |c| {
            let counts = (c & lowest_bits)
                .wrapping_add((c >> 1) & lowest_bits)
                .wrapping_add((c >> 2) & third_bits);
            lift((counts & ((1 << eta) - 1)).wrapping_sub(counts >> eta))
        });
    }

    fn accept_uniform_vartime(self, block: &[u8; UNIFORM_BLOCK_LEN], out: &mut UniformCandidates) {
        for &[a, b, c] in block.as_chunks::<3>().0 {
            let both = u32::from_le_bytes([a, b, c, 0]);
            for candidate in [(both & 0xfff) as i16, (both >> 12) as i16] {
                out.values[out.len] = candidate;
                out.len += usize::from(candidate < Q);
            }
        }
    }
}

#[inline(always)]
fn map(poly: &mut Poly, f: impl Fn(i16) -> i16) {
    for c in &mut poly.0 {
        *c = f(*c);
    }
}

fn forward_layer<const SPAN: usize>(poly: &mut Poly) {
    for (group, &zeta) in poly.0.chunks_exact_mut(2 * SPAN).zip(&ZETAS[128 / SPAN..]) {
        let (low, high) = group.split_at_mut(SPAN);
        for (a, b) in low.iter_mut().zip(high) {
            let product = montgomery_multiply(*b, zeta);
            (*a, *b) = (a.wrapping_add(product), a.wrapping_sub(product));
        }
    }
}

fn inverse_layer<const SPAN: usize>(poly: &mut Poly) {
    for (group, &zeta) in poly
        .0
        .chunks_exact_mut(2 * SPAN)
        .zip(ZETAS[..256 / SPAN].iter().rev())
    {
        let (low, high) = group.split_at_mut(SPAN);
        for (a, b) in low.iter_mut().zip(high) {
            let sum = a.wrapping_add(*b);
            *b = montgomery_multiply(b.wrapping_sub(*a), zeta);
            *a = if reduces_sums(SPAN) {
                barrett_reduce(sum)
            } else {
                sum
            };
        }
    }
}
