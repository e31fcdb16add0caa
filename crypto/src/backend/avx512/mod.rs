//! The back end for x86-64 with AVX-512: 32 coefficients, 8 Keccak lanes or 8 points at once.
//!
//! It needs the extensions that came with Ice Lake and Zen 4. Kernels that run only once for a
//! whole batch are left to the AVX2 back end. A secret is never used as the mask of a load or
//! store, because a mask can decide which memory is touched.

mod arithmetic;
mod base;
mod field;
mod keccak;
mod ladder;
mod lone;
mod ntt;
mod packing;
mod token;
mod vector;

use curve25519_dalek::Scalar;
use curve25519_dalek::scalar::clamp_integer;
use subtle::Choice;

pub(crate) use self::token::Avx512;
use super::kernels::{
    Equation, KeccakStates, Kernels, UNIFORM_BLOCK_LEN, UniformCandidates, Weight,
};
use super::poly::{Multiplier, Poly};
use super::{avx2, batch, verify};

impl Kernels<8> for Avx512 {
    forward! {
        keccak::permute(states: &mut KeccakStates<8>);
        keccak::xor_words(words: &mut [[u64; 8]], inputs: [&[[u8; 8]]; 8]);
        keccak::read_words(words: &[[u64; 8]], outputs: [&mut [[u8; 8]]; 8]);
        arithmetic::add(poly: &mut Poly, other: &Poly);
        arithmetic::select(options: [&Poly; 2], choice: Choice, out: &mut Poly);
        arithmetic::dot(vector: &[Poly], fixed: &[Multiplier], out: &mut Poly);
        arithmetic::compress(poly: &mut Poly, bits: usize);
        arithmetic::binomial(poly: &mut Poly, eta: usize);
        ntt::inverse_ntt(poly: &mut Poly);
        packing::decode(bytes: &[u8], bits: usize, out: &mut Poly);
        packing::accept_uniform_vartime(block: &[u8; UNIFORM_BLOCK_LEN], out: &mut UniformCandidates);
    }

    fn x25519_base(self, scalar: &[u8; 32]) -> [u8; 32] {
        let point = base::in_words(self, &clamp_integer(*scalar));
        avx2::base::montgomery(self.avx2().mulx(), &point)
    }

    fn ed25519_base(self, scalar: &Scalar) -> [u8; 32] {
        let point = base::in_words(self, scalar.as_bytes());
        avx2::base::edwards(self.avx2().mulx(), &point)
    }

    fn x25519(self, scalar: &[u8; 32], points: &[[u8; 32]], out: &mut [[u8; 32]]) {
        // One point that is left over takes half as long on a ladder of its own.
        let full = points.len() - usize::from(points.len() % 8 == 1);
        super::ladder::x25519(self, scalar, &points[..full], &mut out[..full]);
        if let Some(point) = points.get(full) {
            out[full] = ladder::x25519(self, scalar, point);
        }
    }

    fn ed25519_each_holds_vartime(self, equations: &[Equation]) -> Vec<bool> {
        match equations.len() {
            ..4 => Vec::from_iter(equations.iter().map(|it| lone::holds_vartime(self, it))),
            _ => verify::each_holds_vartime(self, equations),
        }
    }

    fn ed25519_all_hold_vartime(self, equations: &[Equation], weights: &[Weight]) -> bool {
        batch::all_hold_vartime(self, self, equations, weights)
    }

    fn is_reduced(self, vector: &[u8]) -> bool {
        // SAFETY: the function is safe but for the CPU features it needs, which `self` proves.
        unsafe { packing::is_reduced(vector) }
    }

    fn subtract(self, poly: &mut Poly, other: &Poly) {
        self.avx2().subtract(poly, other);
    }

    fn ntt(self, poly: &mut Poly) {
        self.avx2().ntt(poly);
    }

    fn decompress(self, poly: &mut Poly, bits: usize) {
        self.avx2().decompress(poly, bits);
    }

    #[inline]
    fn encode(self, poly: &Poly, bits: usize, out: &mut [u8]) {
        match bits {
            // SAFETY: the function is safe but for the CPU features it needs, which `self` proves.
            4 => unsafe { packing::encode_nibbles(poly, out) },
            _ => self.avx2().encode(poly, bits, out),
        }
    }
}
