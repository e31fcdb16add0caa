use ed25519_dalek::{PUBLIC_KEY_LENGTH, SIGNATURE_LENGTH, Signature, SigningKey, VerifyingKey};

use super::{Signatures, Signer};
use crate::error::as_array;
use crate::wipe::{SHALLOW, scrubbed};
use crate::{Error, Secret};

/// Ed25519 as in RFC 8032, with strict verification. The seed is the RFC's private key.
pub(super) struct Ed25519;

impl Signatures for Ed25519 {
    fn public_key_len(&self) -> usize {
        PUBLIC_KEY_LENGTH
    }

    fn signature_len(&self) -> usize {
        SIGNATURE_LENGTH
    }

    fn check_key(&self, key: &[u8]) -> Result<(), Error> {
        parse(key).map(drop)
    }

    fn signer(&self, seed: &Secret) -> Box<dyn Signer> {
        scrubbed::<SHALLOW, _>(|| Box::new(KeyPair(SigningKey::from_bytes(seed.expose()))))
    }

    fn verify(&self, key: &[u8], message: &[u8], signature: &[u8]) -> Result<(), Error> {
        let signature = Signature::from_bytes(as_array("a signature", signature)?);
        parse(key)?
            .verify_strict(message, &signature)
            .map_err(|_| Error::Signature)
    }
}

fn parse(key: &[u8]) -> Result<VerifyingKey, Error> {
    let key = VerifyingKey::from_bytes(as_array("a signature key", key)?)
        .map_err(|_| Error::NotOnCurve)?;
    if key.is_weak() {
        Err(Error::WeakKey)
    } else {
        Ok(key)
    }
}

struct KeyPair(SigningKey);

impl Signer for KeyPair {
    fn public_key(&self) -> &[u8] {
        let public: &VerifyingKey = self.0.as_ref();
        public.as_bytes()
    }

    fn sign(&self, message: &[u8]) -> Vec<u8> {
        scrubbed::<SHALLOW, _>(|| {
            ed25519_dalek::Signer::sign(&self.0, message)
                .to_bytes()
                .to_vec()
        })
    }
}
