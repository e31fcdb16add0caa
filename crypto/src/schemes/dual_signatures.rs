use libcrux_ml_dsa::ml_dsa_65::{
    self, MLDSA65Signature, MLDSA65SigningKey, MLDSA65VerificationKey,
};

use crate::base::error::{as_array, check_len};
use crate::base::sealed::Sealed;
use crate::base::signatures::{Signatures, Signer};
use crate::base::wipe::{DEEP, scrubbed};
use crate::base::{Error, Secret, SecretBytes};
use crate::curve::ed25519::Ed25519;
use crate::symmetric::hash::{kdf, shake256};

/// Bytes of stack to clear after ML-DSA, which keeps its matrix there.
const STACK: usize = 3 * DEEP;

/// Ed25519 and ML-DSA-65, which must both verify. Keys and signatures are `Ed25519 | ML-DSA`.
///
/// Both sign a digest of the whole key and the message, so neither half is valid under another
/// key. ML-DSA signs the Ed25519 signature too, so breaking Ed25519 does not even give a second
/// signature of a signed message.
pub(crate) struct Ed25519MlDsa65;

impl Sealed for Ed25519MlDsa65 {}

impl Signatures for Ed25519MlDsa65 {
    fn public_key_len(&self) -> usize {
        Ed25519.public_key_len() + MLDSA65VerificationKey::len()
    }

    fn signature_len(&self) -> usize {
        Ed25519.signature_len() + MLDSA65Signature::len()
    }

    /// Every string of the right length is an ML-DSA key.
    fn check_key(&self, key: &[u8]) -> Result<(), Error> {
        check_len("a signature key", key, self.public_key_len())?;
        Ed25519.check_key(&key[..Ed25519.public_key_len()])
    }

    fn signer(&self, seed: &Secret) -> Box<dyn Signer> {
        let classical = Ed25519.signer(&kdf(seed.expose(), "dual-ed25519", &[]));
        let seed = kdf(seed.expose(), "dual-ml-dsa", &[]);
        scrubbed::<STACK, _>(|| {
            let pair = ml_dsa_65::generate_key_pair(*seed.expose());
            Box::new(KeyPair {
                public: [classical.public_key(), pair.verification_key.as_slice()].concat(),
                lattice: SecretBytes::concat(&[pair.signing_key.as_slice()]),
                classical,
            })
        })
    }

    fn verify(&self, key: &[u8], message: &[u8], signature: &[u8]) -> Result<(), Error> {
        check_len("a signature", signature, self.signature_len())?;
        check_len("a signature key", key, self.public_key_len())?;
        let digest = digest(key, message);
        let (classical_key, lattice_key) = key.split_at(Ed25519.public_key_len());
        let (classical, lattice) = signature.split_at(Ed25519.signature_len());
        Ed25519.verify(classical_key, digest.expose(), classical)?;
        ml_dsa_65::verify(
            &MLDSA65VerificationKey::new(*as_array("a signature key", lattice_key)?),
            &[digest.expose(), classical].concat(),
            &[],
            &MLDSA65Signature::new(*as_array("a signature", lattice)?),
        )
        .map_err(|_| Error::Signature)
    }
}

/// Hashes the key and the message. The digest has 64 bytes, so that a collision is harder to find
/// than a forgery of ML-DSA-65.
fn digest(key: &[u8], message: &[u8]) -> SecretBytes {
    shake256(Some("dual-signature"), 64, &[key, message])
}

struct KeyPair {
    classical: Box<dyn Signer>,
    /// The ML-DSA key is kept as bytes, because libcrux's own type is not wiped.
    lattice: SecretBytes,
    public: Vec<u8>,
}

impl Sealed for KeyPair {}

impl Signer for KeyPair {
    fn public_key(&self) -> &[u8] {
        &self.public
    }

    fn sign(&self, message: &[u8]) -> Vec<u8> {
        let digest = digest(&self.public, message);
        let classical = self.classical.sign(digest.expose());
        let signed = [digest.expose(), &classical].concat();
        scrubbed::<STACK, _>(|| {
            let key = self.lattice.expose().try_into();
            let key = MLDSA65SigningKey::new(key.expect("libcrux made these bytes"));
            // Zeros select the deterministic variant of FIPS 204.
            let lattice = ml_dsa_65::sign(&key, &signed, &[], [0; 32])
                .expect("all attempts are rejected with negligible probability");
            [&classical, lattice.as_slice()].concat()
        })
    }
}
