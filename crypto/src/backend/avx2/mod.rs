//! The back end for x86-64 with AVX2: 16 coefficients, 4 Keccak lanes or 4 points at once.
//!
//! Every function that uses an intrinsic has `#[target_feature]`, so a default build is as fast
//! as one with AVX2 switched on everywhere. Calls from outside come through [`Avx2`].

mod arithmetic;
pub(super) mod base;
mod field;
mod inverse;
mod keccak;
mod lone;
mod mulx;
mod ntt;
mod packing;
mod token;
mod vector;

use curve25519_dalek::Scalar;
use curve25519_dalek::scalar::clamp_integer;
use subtle::Choice;

pub(super) use self::mulx::Element;
pub(crate) use self::token::Avx2;
use super::kernels::{
    Equation, KeccakStates, Kernels, UNIFORM_BLOCK_LEN, UniformCandidates, Weight,
};
use super::poly::{Multiplier, Poly};
use super::portable::Portable;
use super::{batch, ladder};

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

    fn permute_first(self, states: &mut KeccakStates<4>) {
        let mut first = KeccakStates(std::array::from_fn(|at| [states.0[at][0]]));
        Portable.permute(&mut first);
        for (words, [word]) in states.0.iter_mut().zip(first.0) {
            words[0] = word;
        }
    }

    fn x25519_base(self, scalar: &[u8; 32]) -> [u8; 32] {
        let scalar = Scalar::from_bytes_mod_order(clamp_integer(*scalar));
        base::montgomery(self.mulx(), &base::multiple(self.mulx(), &scalar))
    }

    fn ed25519_base(self, scalar: &Scalar) -> [u8; 32] {
        base::edwards(self.mulx(), &base::multiple(self.mulx(), scalar))
    }

    fn x25519(self, scalar: &[u8; 32], points: &[[u8; 32]], out: &mut [[u8; 32]]) {
        // One point that is left over takes half as long without lanes.
        let full = points.len() - usize::from(points.len() % 4 == 1);
        ladder::x25519(self, scalar, &points[..full], &mut out[..full]);
        ladder::x25519(self.mulx(), scalar, &points[full..], &mut out[full..]);
    }

    fn ed25519_each_holds_vartime(self, equations: &[Equation]) -> Vec<bool> {
        Vec::from_iter(
            equations
                .iter()
                .map(|it| lone::holds_vartime(self.mulx(), it)),
        )
    }

    fn ed25519_all_hold_vartime(self, equations: &[Equation], weights: &[Weight]) -> bool {
        batch::all_hold_vartime(self, self.mulx(), equations, weights)
    }
}
