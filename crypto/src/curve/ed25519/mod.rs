//! Ed25519 (RFC 8032), with one rule of validity on every CPU.
//!
//! RFC 8032 leaves verifiers some freedom on crafted signatures. If two members of a group ever
//! judged one differently, the group would fork. So every signature goes through [`search`], which
//! accepts a signature `R | s` of the message `M` under the key `A` exactly if:
//!
//! 1. `A` has 32 bytes, and the signature has 64;
//! 2. `s` is less than the group order `L`;
//! 3. `A` decodes to a point of the curve, and neither `A` nor `R` has small order;
//! 4. `R` is the canonical encoding of `[s]B − [k]A`, where `k` is SHA-512(`R | A | M`) modulo `L`.
//!
//! A back end only decodes the points and tests that equation. `docs/crypto.md` says more.

use std::collections::VecDeque;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use curve25519_dalek::Scalar;
use curve25519_dalek::constants::EIGHT_TORSION;
use curve25519_dalek::edwards::CompressedEdwardsY;
use curve25519_dalek::scalar::clamp_integer;
use sha2::{Digest, Sha512};
use subtle::ConstantTimeEq;
use zeroize::Zeroizing;

use crate::backend::{Engine, Equation, Kernels, dispatch, encoding};
use crate::base::error::as_array;
use crate::base::sealed::Sealed;
use crate::base::signatures::{Signatures, Signed, Signer, first_invalid};
use crate::base::wipe::{MEDIUM, scrubbed};
use crate::base::{Error, Secret};

const KEY_LEN: usize = 32;
const SIGNATURE_LEN: usize = 64;
/// How many of its latest signatures a key pair recognises.
const REMEMBERED: usize = 128;
/// From this many signatures on, checking all together is faster than checking each.
#[cfg(target_arch = "x86_64")]
const BATCH: usize = 256;

/// The signature scheme. A seed is what RFC 8032 calls the private key.
pub(crate) struct Ed25519;

impl Sealed for Ed25519 {}

impl Signatures for Ed25519 {
    fn public_key_len(&self) -> usize {
        KEY_LEN
    }

    fn signature_len(&self) -> usize {
        SIGNATURE_LEN
    }

    fn check_key(&self, key: &[u8]) -> Result<(), Error> {
        let key = *as_array("a signature key", key)?;
        match CompressedEdwardsY(key).decompress() {
            None => Err(Error::NotOnCurve),
            Some(_) if has_small_order(key) => Err(Error::WeakKey),
            Some(_) => Ok(()),
        }
    }

    fn signer(&self, seed: &Secret) -> Box<dyn Signer> {
        scrubbed::<MEDIUM, _>(|| Box::new(KeyPair::expand(seed)))
    }

    fn verify(&self, key: &[u8], message: &[u8], signature: &[u8]) -> Result<(), Error> {
        let signed = Signed {
            key,
            message,
            signature,
        };
        if search(Engine::current(), &[signed]).is_none() {
            return Ok(());
        }
        // The verdict is settled. The rest only finds the cause.
        as_array::<SIGNATURE_LEN>("a signature", signature)?;
        self.check_key(key).and(Err(Error::Signature))
    }

    fn first_invalid(&self, signed: &[Signed<'_>]) -> Option<usize> {
        first_invalid(signed, |job| search(Engine::current(), job))
    }
}

/// Finds the first invalid signature. Only its own equation can refuse one.
fn search(engine: Engine, signed: &[Signed<'_>]) -> Option<usize> {
    let equations = Vec::from_iter(signed.iter().map_while(equation));
    let malformed = (equations.len() < signed.len()).then_some(equations.len());
    #[cfg(target_arch = "x86_64")]
    if equations.len() >= BATCH
        && engine.backend() >= crate::backend::Backend::Avx2
        && all_hold(engine, &equations)
    {
        return malformed;
    }
    let holds = |some| dispatch!(engine, |kernels| kernels.ed25519_each_holds_vartime(some));
    let failed = equations.chunks(128).flat_map(holds).position(|it| !it);
    failed.or(malformed)
}

/// The weights are a hash of all the equations. So the verdict is the same on every device, and
/// finding a failing equation that passes takes about 2^128 tries.
#[cfg(target_arch = "x86_64")]
fn all_hold(engine: Engine, equations: &[Equation]) -> bool {
    use crate::backend::Weight;
    use crate::symmetric::hash::{hash_each, shake256};

    let parts = |it: &Equation| {
        [
            it.key,
            it.commitment,
            it.challenge.to_bytes(),
            it.response.to_bytes(),
        ]
    };
    let parts = Vec::from_iter(equations.iter().flat_map(parts));
    let pieces = Vec::from_iter(parts.as_flattened().chunks(4096));
    let hashes = hash_each("ed25519-equations", &[], &pieces);
    let len = size_of::<Weight>() * equations.len();
    let weights = shake256(Some("ed25519-weights"), len, &[hashes.as_flattened()]);
    let (weights, _) = weights.expose().as_chunks();
    dispatch!(engine, |kernels| kernels
        .ed25519_all_hold_vartime(equations, weights))
}

/// Applies the parts of the rule that need no curve arithmetic, and gives `None` if one fails.
/// The code calls `R` the commitment, `k` the challenge and `s` the response.
fn equation(signed: &Signed<'_>) -> Option<Equation> {
    let key: [u8; 32] = signed.key.try_into().ok()?;
    let (commitment, response) = signed.signature.split_first_chunk()?;
    let response = Scalar::from_canonical_bytes(response.try_into().ok()?).into_option()?;
    if has_small_order(key) || has_small_order(*commitment) || is_unreduced(commitment) {
        return None;
    }
    Some(Equation {
        key,
        commitment: *commitment,
        challenge: hash_to_scalar(&[commitment, &key, signed.message]),
        response,
    })
}

fn hash_to_scalar(parts: &[&[u8]]) -> Scalar {
    let hash = parts.iter().fold(Sha512::new(), Sha512::chain_update);
    Scalar::from_bytes_mod_order_wide(&hash.finalize().into())
}

fn multiply_base(scalar: &Scalar) -> [u8; 32] {
    dispatch!(Engine::current(), |kernels| kernels.ed25519_base(scalar))
}

/// Whether the `y` of `point` is 2^255 − 19 or more. The only other encodings that are not canonical
/// give a sign to an `x` of zero, and those points have small order.
fn is_unreduced(point: &[u8; 32]) -> bool {
    point[0] >= 0xed && point[1..31] == [0xff; 30] && point[31] & 0x7f == 0x7f
}

/// Whether `point` is any encoding, canonical or not, of a point of order 1, 2, 4 or 8.
fn has_small_order(mut point: [u8; 32]) -> bool {
    static ORDINATES: LazyLock<Vec<[u8; 32]>> = LazyLock::new(|| {
        // p and p + 1 encode 0 and 1 again.
        let unreduced = [18, 17].map(|below| encoding(u128::MAX >> 1, u128::MAX - below));
        let reduced = EIGHT_TORSION.map(|point| point.compress().to_bytes());
        [&reduced[..], &unreduced].concat()
    });
    point[31] &= 0x7f;
    ORDINATES.contains(&point)
}

/// Signing is written out here, because `ed25519-dalek` cannot use a back end's faster
/// multiplication of the base point. The tests compare the two byte for byte.
///
/// The public key is always computed from the scalar. Signing one message under two different
/// public keys would reveal the scalar.
struct KeyPair {
    scalar: Zeroizing<Scalar>,
    /// The secret from which each message's nonce is derived.
    prefix: Zeroizing<[u8; 32]>,
    public: [u8; KEY_LEN],
    /// The latest signatures that have not been recognised yet, the newest first.
    made: Mutex<VecDeque<Made>>,
}

/// The two halves of a signature, and its challenge. They would confirm a guess of the message.
type Made = Box<Zeroizing<[[u8; 32]; 3]>>;

impl KeyPair {
    /// RFC 8032, section 5.1.5. The caller clears the stack afterwards.
    fn expand(seed: &Secret) -> Self {
        let hash = Zeroizing::new(Sha512::digest(seed.expose()).0);
        let (halves, _) = hash.as_chunks();
        let scalar = Zeroizing::new(Scalar::from_bytes_mod_order(clamp_integer(halves[0])));
        Self {
            public: multiply_base(&scalar),
            prefix: Zeroizing::new(halves[1]),
            scalar,
            made: Mutex::default(),
        }
    }

    fn made(&self) -> MutexGuard<'_, VecDeque<Made>> {
        self.made.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Sealed for KeyPair {}

impl Signer for KeyPair {
    fn public_key(&self) -> &[u8] {
        &self.public
    }

    /// RFC 8032, section 5.1.6.
    fn sign(&self, message: &[u8]) -> Vec<u8> {
        scrubbed::<MEDIUM, _>(|| {
            let nonce = hash_to_scalar(&[&*self.prefix, message]);
            let commitment = multiply_base(&nonce);
            let challenge = hash_to_scalar(&[&commitment, &self.public, message]);
            let signature = [commitment, (challenge * *self.scalar + nonce).to_bytes()];
            let mut made = self.made();
            made.truncate(REMEMBERED - 1);
            made.push_front(Box::new(
                [signature[0], signature[1], challenge.to_bytes()].into(),
            ));
            signature.concat()
        })
    }

    /// With the same signature and the same challenge, the equation is one that is known to hold.
    fn recognises(&self, message: &[u8], signature: &[u8]) -> bool {
        let ([commitment, response], []) = signature.as_chunks() else {
            return false;
        };
        let challenge = hash_to_scalar(&[commitment, &self.public, message]);
        let wanted = [*commitment, *response, challenge.to_bytes()];
        // Some of these may never have been sent, so the time must not tell how much of one matches.
        let same = |known: &Made| {
            let pairs = known.as_flattened().iter().zip(wanted.as_flattened());
            let difference = pairs.fold(0u8, |difference, (a, b)| difference | (a ^ b));
            difference.ct_eq(&0).into()
        };
        let mut made = self.made();
        let place = made.iter().position(same);
        place.and_then(|place| made.remove(place)).is_some()
    }
}

#[cfg(test)]
mod tests;
