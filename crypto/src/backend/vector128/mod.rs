//! The back ends for NEON and for WebAssembly's SIMD: 8 coefficients, 2 Keccak lanes or 2 points at
//! once.
//!
//! The kernels are written once, on the instructions that `neon` and `wasm` both provide. Neither
//! needs detection, since the module is built only for targets that always have the instructions.

mod arithmetic;
#[cfg_attr(target_arch = "aarch64", path = "neon.rs")]
#[cfg_attr(target_arch = "wasm32", path = "wasm.rs")]
mod instructions;
mod ntt;
mod packing;
mod vector;

use subtle::Choice;

use super::kernels::{Equation, KeccakStates, Kernels, UNIFORM_BLOCK_LEN, UniformCandidates};
use super::poly::{Multiplier, Poly};
use super::portable::Portable;
use super::{ladder, verify};

#[derive(Clone, Copy)]
pub(crate) struct Vector128;

impl Kernels<2> for Vector128 {
    fn permute(self, states: &mut KeccakStates<2>) {
        instructions::permute(states);
    }

    fn x25519(self, scalar: &[u8; 32], points: &[[u8; 32]], out: &mut [[u8; 32]]) {
        // Two lanes take longer for one point than the portable code does.
        match points {
            [_] => Portable.x25519(scalar, points, out),
            _ => ladder::x25519(self, scalar, points, out),
        }
    }

    fn ed25519_each_holds_vartime(self, equations: &[Equation]) -> Vec<bool> {
        // In WebAssembly two lanes gain less than the portable code does by skipping additions.
        // Elsewhere they do so only for a few signatures.
        if cfg!(target_arch = "wasm32") || equations.len() < 4 {
            Portable.ed25519_each_holds_vartime(equations)
        } else {
            verify::each_holds_vartime(self, equations)
        }
    }

    fn add(self, poly: &mut Poly, other: &Poly) {
        arithmetic::add_polys(poly, other);
    }

    fn subtract(self, poly: &mut Poly, other: &Poly) {
        arithmetic::subtract_polys(poly, other);
    }

    fn select(self, options: [&Poly; 2], choice: Choice, out: &mut Poly) {
        arithmetic::select(options, choice, out);
    }

    fn ntt(self, poly: &mut Poly) {
        ntt::ntt(poly);
    }

    fn inverse_ntt(self, poly: &mut Poly) {
        ntt::inverse_ntt(poly);
    }

    fn dot(self, vector: &[Poly], fixed: &[Multiplier], out: &mut Poly) {
        arithmetic::dot(vector, fixed, out);
    }

    fn compress(self, poly: &mut Poly, bits: usize) {
        arithmetic::compress(poly, bits as u32);
    }

    fn decompress(self, poly: &mut Poly, bits: usize) {
        arithmetic::decompress(poly, bits as u32);
    }

    fn encode(self, poly: &Poly, bits: usize, out: &mut [u8]) {
        packing::encode(poly, bits, out);
    }

    fn decode(self, bytes: &[u8], bits: usize, out: &mut Poly) {
        packing::decode(bytes, bits, out);
    }

    fn binomial(self, poly: &mut Poly, eta: usize) {
        arithmetic::binomial(poly, eta as u32);
    }

    fn accept_uniform_vartime(self, block: &[u8; UNIFORM_BLOCK_LEN], out: &mut UniformCandidates) {
        packing::accept_uniform_vartime(block, out);
    }
}
