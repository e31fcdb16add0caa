//! Plain ML-KEM, for the keys of a key exchange that decapsulate more than once.

use libcrux_ml_kem::{mlkem512, mlkem768, mlkem1024};
use rand_core::CryptoRng;

use crate::base::error::{as_array, check_len};
use crate::base::wipe::{DEEP, scrubbed};
use crate::base::{Error, Level, Secret, SecretBytes};
use crate::symmetric::hash::shake256;

/// Evaluates `$body` with `$kem` naming libcrux's module for the level, and clears the stack.
macro_rules! at_level {
    ($level:expr, |$kem:ident| $body:expr) => {
        scrubbed::<DEEP, _>(|| match $level {
            Level::L512 => {
                use mlkem512 as $kem;
                $body
            }
            Level::L768 => {
                use mlkem768 as $kem;
                $body
            }
            Level::L1024 => {
                use mlkem1024 as $kem;
                $body
            }
        })
    };
}

/// An ML-KEM key pair (FIPS 203) that identifies a party. It has no encoding: store the seed.
#[derive(Debug)]
pub struct LongTermKey {
    level: Level,
    secret: SecretBytes,
    public: Vec<u8>,
}

impl LongTermKey {
    /// The key pair that `seed` stands for at `level`.
    pub fn from_seed(level: Level, seed: &Secret) -> Self {
        let parts: [&[u8]; 2] = [seed.expose(), &[level.rank() as u8]];
        let coins = shake256(Some("ml-kem-long-term"), 64, &parts);
        let coins = coins.expose().first_chunk().expect("64 bytes were made");
        at_level!(level, |kem| {
            let pair = kem::generate_key_pair(*coins);
            Self {
                level,
                secret: SecretBytes::concat(&[pair.sk()]),
                public: pair.pk().to_vec(),
            }
        })
    }

    /// The encoded public key.
    pub fn public_key(&self) -> &[u8] {
        &self.public
    }

    pub(super) fn check_level(&self, expected: Level) -> Result<(), Error> {
        let actual = self.level;
        if actual != expected {
            return Err(Error::WrongLevel { expected, actual });
        }
        Ok(())
    }

    pub(super) fn decapsulate(&self, ciphertext: &[u8]) -> Result<Secret, Error> {
        at_level!(self.level, |kem| {
            let secret = self.secret.expose().try_into();
            let secret = secret.expect("libcrux made these bytes");
            let ciphertext = as_array("an ML-KEM ciphertext", ciphertext)?.into();
            Ok(Secret::copy_of(&kem::decapsulate(&secret, &ciphertext)))
        })
    }
}

pub(super) fn encapsulate(
    level: Level,
    public_key: &[u8],
    rng: &mut dyn CryptoRng,
) -> Result<(Secret, Vec<u8>), Error> {
    check_len("an ML-KEM public key", public_key, level.public_key_len())?;
    let message = Secret::random(rng);
    at_level!(level, |kem| {
        let public_key = public_key.try_into().expect("the length was checked");
        if !kem::validate_public_key(&public_key) {
            return Err(Error::UnreducedKey);
        }
        let (ciphertext, key) = kem::encapsulate(&public_key, *message.expose());
        Ok((Secret::copy_of(&key), ciphertext.as_slice().to_vec()))
    })
}
