use std::fmt;

use rand_core::CryptoRng;
use sha3::{Digest, Sha3_256, Sha3_512};
use subtle::{ConditionallySelectable, ConstantTimeEq};

use super::k_pke;
use super::mac::Mac;
use crate::backend::{Engine, dispatch, dispatch_secret};
use crate::base::error::check_len;
use crate::base::wipe::{SHALLOW, scrubbed};
use crate::base::{Error, Level, Secret, SecretBytes};
use crate::symmetric::hash::shake256;

/// ML-KEM+ at one level with one MAC.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MlKemPlus {
    pub(super) level: Level,
    mac: Mac,
}

impl MlKemPlus {
    /// The paper's main setting: Poly1305 at level 512, and KMAC above.
    pub const fn new(level: Level) -> Self {
        match level {
            Level::L512 => Self::with_mac(level, Mac::Poly1305),
            Level::L768 | Level::L1024 => Self::with_mac(level, Mac::Kmac),
        }
    }

    /// Any setting. Only KMAC's tag grows with the level; the others have 128 bits.
    pub const fn with_mac(level: Level, mac: Mac) -> Self {
        Self { level, mac }
    }

    /// Bytes in a public key, which is encoded like ML-KEM's.
    pub const fn public_key_len(self) -> usize {
        self.level.public_key_len()
    }

    /// Bytes in a ciphertext: K-PKE's, then the tag.
    pub const fn ciphertext_len(self) -> usize {
        k_pke::ciphertext_len(self.level) + self.mac.tag_len(self.level)
    }

    /// Draws a key pair, in one read of 64 bytes. `rng` must never repeat.
    pub fn generate(self, rng: &mut dyn CryptoRng) -> OneTimeKey {
        let coins = two_seeds(rng);
        let expanded = g(&coins.seeds()[0], &[self.level.rank() as u8]);
        let (matrix_seed, noise_seed) = (expanded.seeds()[0], &expanded.seeds()[1]);
        let (secret, public) = dispatch_secret!(Engine::current(), |kernels| {
            k_pke::generate(kernels, self.level, matrix_seed, noise_seed)
        });
        OneTimeKey {
            kem: self,
            secret,
            public_hash: Sha3_256::digest(&public).into(),
            public,
            rejection: Secret::copy_of(&coins.seeds()[1]),
        }
    }

    /// Draws a shared key, and returns it with the ciphertext that gives it to `public_key`.
    ///
    /// Refuses a key of the wrong length, or with a coefficient of 3329 or more.
    pub fn encapsulate(
        self,
        public_key: &[u8],
        rng: &mut dyn CryptoRng,
    ) -> Result<(Secret, Vec<u8>), Error> {
        check_len("an ML-KEM+ public key", public_key, self.public_key_len())?;
        let seeds = two_seeds(rng);
        let (message, coins) = (&seeds.seeds()[0], &seeds.seeds()[1]);
        let mut ciphertext = dispatch_secret!(Engine::current(), |kernels| {
            k_pke::encrypt(kernels, self.level, public_key, message, coins)
        })?;
        let public_hash = Sha3_256::digest(public_key).into();
        let (key, tag) = self.key_and_tag(message, &public_hash, &ciphertext);
        ciphertext.extend_from_slice(tag.expose());
        Ok((key, ciphertext))
    }

    /// What both sides derive from the plaintext (Figure 12).
    fn key_and_tag(
        self,
        message: &[u8; 32],
        public_hash: &[u8; 32],
        body: &[u8],
    ) -> (Secret, SecretBytes) {
        let keys = g(message, public_hash);
        let tag = self.mac.tag(self.level, &keys.seeds()[1], body);
        (derive(&[&keys.seeds()[0], tag.expose()]), tag)
    }
}

/// A key pair that decapsulates once.
///
/// ```
/// # use sheaf_crypto::{Level, ml_kem_plus::MlKemPlus};
/// let key = MlKemPlus::new(Level::L768).generate(&mut rand::rng());
/// let _ = key.decapsulate(&[]);
/// ```
///
/// It cannot be used again:
///
/// ```compile_fail,E0382
/// # use sheaf_crypto::{Level, ml_kem_plus::MlKemPlus};
/// let key = MlKemPlus::new(Level::L768).generate(&mut rand::rng());
/// let _ = key.decapsulate(&[]);
/// let _ = key.decapsulate(&[]);
/// ```
///
/// It cannot be cloned:
///
/// ```compile_fail,E0599
/// # use sheaf_crypto::{Level, ml_kem_plus::MlKemPlus};
/// let key = MlKemPlus::new(Level::L768).generate(&mut rand::rng());
/// let _ = key.clone();
/// ```
///
/// Nor can it be stored, for it has neither a seed nor an encoding:
///
/// ```compile_fail,E0277
/// # use sheaf_crypto::{Level, ml_kem_plus::MlKemPlus};
/// let key = MlKemPlus::new(Level::L768).generate(&mut rand::rng());
/// let _ = serde_json::to_vec(&key);
/// ```
pub struct OneTimeKey {
    pub(super) kem: MlKemPlus,
    secret: k_pke::SecretKey,
    public: Vec<u8>,
    public_hash: [u8; 32],
    /// `z`, from which a forged ciphertext's key is derived.
    rejection: Secret,
}

impl OneTimeKey {
    /// The encoded public key.
    pub fn public_key(&self) -> &[u8] {
        &self.public
    }

    /// Recovers the shared key. Only a wrong length fails: a forgery gives an unrelated key.
    pub fn decapsulate(self, ciphertext: &[u8]) -> Result<Secret, Error> {
        if ciphertext.len() != self.kem.ciphertext_len() {
            return Err(Error::Decryption);
        }
        let (body, tag) = ciphertext.split_at(k_pke::ciphertext_len(self.kem.level));
        // Decryption samples nothing and keeps only two polynomials on the stack, so less of the
        // stack needs clearing than after encryption.
        let message = scrubbed::<{ 2 * SHALLOW }, _>(|| {
            dispatch!(Engine::current(), |kernels| self
                .secret
                .decrypt(kernels, body))
        });
        let (accepted, expected) =
            (self.kem).key_and_tag(message.expose(), &self.public_hash, body);
        let rejected = derive(&[self.rejection.expose(), ciphertext]);
        let valid = expected.expose().ct_eq(tag);
        Ok(Secret::filled(|key| {
            for (at, byte) in key.iter_mut().enumerate() {
                *byte =
                    u8::conditional_select(&rejected.expose()[at], &accepted.expose()[at], valid);
            }
        }))
    }
}

impl fmt::Debug for OneTimeKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("OneTimeKey(..)")
    }
}

fn two_seeds(rng: &mut dyn CryptoRng) -> SecretBytes {
    let mut seeds = SecretBytes::zeroed(64);
    rng.fill_bytes(seeds.expose_mut());
    seeds
}

/// The function G of FIPS 203: two seeds from SHA3-512.
fn g(seed: &[u8; 32], suffix: &[u8]) -> SecretBytes {
    scrubbed::<SHALLOW, _>(|| {
        let state = Sha3_512::new().chain_update(seed).chain_update(suffix);
        SecretBytes::concat(&[&state.finalize()])
    })
}

/// The paper's KDF.
pub(super) fn derive(parts: &[&[u8]]) -> Secret {
    Secret::copy_of(&shake256(None, 32, parts).seeds()[0])
}
