use curve25519_dalek::{EdwardsPoint, Scalar};
use subtle::Choice;

use super::poly::{ENCODED_LEN, Multiplier, Poly, Q};

/// The operations that a back end speeds up. Everything above them is written once.
///
/// `LANES` is how many Keccak states the back end permutes at a time. Polynomials go in and come
/// out fully reduced unless stated otherwise, so all back ends agree after every single call. Only
/// methods with `vartime` in their name may branch on their data or index by it.
pub(crate) trait Kernels<const LANES: usize>: Copy {
    /// Keccak-f\[1600\] on every lane.
    fn permute(self, states: &mut KeccakStates<LANES>);

    /// Like [`Kernels::permute`], but it may leave out all lanes but the first.
    #[inline]
    fn permute_first(self, states: &mut KeccakStates<LANES>) {
        self.permute(states);
    }

    /// XORs each lane's input into `words`. An input has as many words as `words` has.
    #[inline]
    fn xor_words(self, words: &mut [[u64; LANES]], inputs: [&[[u8; 8]]; LANES]) {
        for (lane, input) in inputs.into_iter().enumerate() {
            for (word, bytes) in words.iter_mut().zip(input) {
                word[lane] ^= u64::from_le_bytes(*bytes);
            }
        }
    }

    /// Copies `words` to each lane's output, which has room for as many.
    #[inline]
    fn read_words(self, words: &[[u64; LANES]], outputs: [&mut [[u8; 8]]; LANES]) {
        for (lane, output) in outputs.into_iter().enumerate() {
            for (word, bytes) in words.iter().zip(output) {
                *bytes = word[lane].to_le_bytes();
            }
        }
    }

    /// The X25519 public key of `scalar`.
    fn x25519_base(self, scalar: &[u8; 32]) -> [u8; 32] {
        EdwardsPoint::mul_base_clamped(*scalar).to_montgomery().0
    }

    /// The encoding of `scalar` times Ed25519's base.
    fn ed25519_base(self, scalar: &Scalar) -> [u8; 32] {
        EdwardsPoint::mul_base(scalar).compress().0
    }

    /// X25519 of one scalar and each point, as RFC 7748 has it: zero for a point of small order.
    fn x25519(self, scalar: &[u8; 32], points: &[[u8; 32]], out: &mut [[u8; 32]]);

    /// Whether each equation holds. None does whose key or commitment is not on the curve.
    fn ed25519_each_holds_vartime(self, equations: &[Equation]) -> Vec<bool>;

    /// Whether all equations hold. A back end may err with a probability of 2^−128 over the
    /// weights, of which there is one for each equation.
    #[cfg(target_arch = "x86_64")]
    fn ed25519_all_hold_vartime(self, equations: &[Equation], _weights: &[Weight]) -> bool {
        !self.ed25519_each_holds_vartime(equations).contains(&false)
    }

    fn add(self, poly: &mut Poly, other: &Poly);

    fn subtract(self, poly: &mut Poly, other: &Poly);

    /// Copies `options[choice]` to `out`.
    fn select(self, options: [&Poly; 2], choice: Choice, out: &mut Poly);

    /// FIPS 203, Algorithm 9.
    fn ntt(self, poly: &mut Poly);

    /// FIPS 203, Algorithm 10.
    fn inverse_ntt(self, poly: &mut Poly);

    /// The inner product of two vectors of up to four polynomials in the NTT domain.
    fn dot(self, vector: &[Poly], fixed: &[Multiplier], out: &mut Poly);

    /// Rounds each coefficient to `bits` bits, at most 11.
    fn compress(self, poly: &mut Poly, bits: usize);

    /// Scales coefficients of `bits` bits, at most 11, back to `0..Q`.
    fn decompress(self, poly: &mut Poly, bits: usize);

    /// Packs coefficients of `bits` bits, at most 12, into `32 * bits` bytes.
    fn encode(self, poly: &Poly, bits: usize, out: &mut [u8]);

    /// Reverses [`Kernels::encode`]. At 12 bits a coefficient may come out as `Q` or more.
    fn decode(self, bytes: &[u8], bits: usize, out: &mut Poly);

    /// Whether every 12-bit coefficient of these public polynomials is below `Q`.
    fn is_reduced(self, vector: &[u8]) -> bool {
        let mut poly = Poly::zero();
        vector.chunks_exact(ENCODED_LEN).all(|bytes| {
            self.decode(bytes, 12, &mut poly);
            poly.0.iter().fold(0, |largest, &c| largest.max(c)) < Q
        })
    }

    /// Turns coefficients of `2 * eta` random bits into centred binomial noise (Algorithm 8).
    fn binomial(self, poly: &mut Poly, eta: usize);

    /// Appends the 12-bit values of `block` that are below `Q` (Algorithm 7).
    fn accept_uniform_vartime(self, block: &[u8; UNIFORM_BLOCK_LEN], out: &mut UniformCandidates);
}

/// The equation of an Ed25519 signature: `commitment = response × base − challenge × key`.
pub(crate) struct Equation {
    pub(crate) key: [u8; 32],
    /// If it encodes a point, it is that point's canonical encoding.
    pub(crate) commitment: [u8; 32],
    pub(crate) challenge: Scalar,
    pub(crate) response: Scalar,
}

/// 128 bits that whoever chose an equation could not foresee.
#[cfg(target_arch = "x86_64")]
pub(crate) type Weight = [u8; 16];

/// Keccak states side by side: word `w` of lane `l` is at `[w][l]`.
#[repr(C, align(64))]
pub(crate) struct KeccakStates<const LANES: usize>(pub(crate) [[u64; LANES]; 25]);

/// The rate of SHAKE128.
pub(crate) const UNIFORM_BLOCK_LEN: usize = 168;

/// Coefficients accepted so far. While `len` is below 256, a whole further block fits.
pub(crate) struct UniformCandidates {
    pub(crate) values: [i16; 256 + UNIFORM_BLOCK_LEN * 2 / 3],
    pub(crate) len: usize,
}

impl UniformCandidates {
    pub(crate) const EMPTY: Self = Self {
        values: [0; _],
        len: 0,
    };
}
