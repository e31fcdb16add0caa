//! The interface that every signature scheme implements.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::error::Error;
use super::sealed::Sealed;
use super::secret::Secret;
use super::threads;

/// A signature scheme. A secret key is its 32-byte seed.
pub trait Signatures: Sealed + Send + Sync {
    /// Bytes in a public key.
    fn public_key_len(&self) -> usize;

    /// Bytes in a signature.
    fn signature_len(&self) -> usize;

    /// Refuses a key that does not decode, and a weak one for which anybody could sign.
    fn check_key(&self, key: &[u8]) -> Result<(), Error>;

    /// Expands `seed` for signing.
    fn signer(&self, seed: &Secret) -> Box<dyn Signer>;

    /// Accepts only a valid signature, in its one encoding, under a key that is not weak.
    fn verify(&self, key: &[u8], message: &[u8], signature: &[u8]) -> Result<(), Error>;

    /// Returns the position of the first signature that [`Signatures::verify`] would refuse. The
    /// verdict on one signature never depends on the others.
    fn first_invalid(&self, signed: &[Signed<'_>]) -> Option<usize> {
        first_invalid(signed, |job| {
            (job.iter()).position(|it| self.verify(it.key, it.message, it.signature).is_err())
        })
    }
}

/// A signature to verify.
#[derive(Clone, Copy)]
pub struct Signed<'a> {
    /// The signer's public key.
    pub key: &'a [u8],
    /// The message that the signature should cover.
    pub message: &'a [u8],
    /// The signature.
    pub signature: &'a [u8],
}

/// Spreads a search over threads, each of which runs `search` on some of the signatures.
pub(crate) fn first_invalid(
    signed: &[Signed<'_>],
    search: impl Fn(&[Signed<'_>]) -> Option<usize> + Sync,
) -> Option<usize> {
    // Long jobs let a scheme check signatures together. The upper limit bounds their memory.
    let jobs = threads::limit().max(signed.len().div_ceil(2048));
    let len = signed.len().div_ceil(jobs).max(128);
    let first = AtomicUsize::new(usize::MAX);
    threads::for_each(signed.chunks(len).enumerate(), |(job, signed)| {
        // Jobs after a known fault are skipped, so bad input costs only the work up to its first
        // fault.
        if job * len < first.load(Relaxed)
            && let Some(at) = search(signed)
        {
            first.fetch_min(job * len + at, Relaxed);
        }
    });
    Some(first.into_inner()).filter(|&at| at < signed.len())
}

/// A signing key. Wiped on drop.
pub trait Signer: Sealed + Send + Sync {
    /// The encoded public key.
    fn public_key(&self) -> &[u8];

    /// Signs `message` as it is. The caller must put a label in it to keep different uses apart.
    fn sign(&self, message: &[u8]) -> Vec<u8>;

    /// Whether this key has lately made this signature of `message`, which is then valid. Asking is
    /// much faster than verifying, but a `false` says nothing.
    fn recognises(&self, _message: &[u8], _signature: &[u8]) -> bool {
        false
    }
}
