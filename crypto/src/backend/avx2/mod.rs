//! The back end for x86-64 with AVX2: 16 coefficients, 4 Keccak lanes or 4 points at once.
//!
//! Every function that uses an intrinsic has `#[target_feature]`, so a default build is as fast
//! as one with AVX2 switched on everywhere. Calls from outside come through [`Avx2`].

mod arithmetic;
mod field;
mod keccak;
mod ntt;
mod packing;
mod token;
mod vector;

use subtle::Choice;

pub(crate) use self::token::Avx2;
use super::kernels::{Equation, KeccakStates, Kernels, UNIFORM_BLOCK_LEN, UniformCandidates};
use super::poly::{Multiplier, Poly};
use super::{ladder, verify};

impl Kernels<4> for Avx2 {
    forward! {
        arithmetic::add(poly: &mut Poly, other: &Poly);
        arithmetic::subtract(poly: &mut Poly, other: &Poly);
        arithmetic::select(options: [&Poly; 2], choice: Choice, out: &mut Poly);
        arithmetic::dot(vector: &[Poly], fixed: &[Multiplier], out: &mut Poly);
        arithmetic::compress(poly: &mut Poly, bits: usize);
        arithmetic::decompress(poly: &mut Poly, bits: usize);
        arithmetic::binomial(poly: &mut Poly, eta: usize);
        ntt::ntt(poly: &mut Poly);
        ntt::inverse_ntt(poly: &mut Poly);
        packing::encode(poly: &Poly, bits: usize, out: &mut [u8]);
        packing::decode(bytes: &[u8], bits: usize, out: &mut Poly);
        packing::accept_uniform_vartime(block: &[u8; UNIFORM_BLOCK_LEN], out: &mut UniformCandidates);
    }

    #[inline]
    fn permute(self, states: &mut KeccakStates<4>) {
        // SAFETY: the function is safe but for the CPU features it needs, which `self` proves.
        unsafe { keccak::permute(self, states) }
    }

    fn x25519(self, scalar: &[u8; 32], points: &[[u8; 32]], out: &mut [[u8; 32]]) {
        ladder::x25519(self, scalar, points, out);
    }

    fn ed25519_commitments_vartime(self, equations: &[Equation]) -> Vec<Option<[u8; 32]>> {
        verify::commitments_vartime(self, equations)
    }
}
