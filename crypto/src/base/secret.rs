use std::fmt;

use rand_core::CryptoRng;
use subtle::ConstantTimeEq;

use super::error::{Error, as_array};
use super::wipe::wipe;

/// A 32-byte key or seed. It is wiped on drop, hidden from `Debug`, and compared in constant time.
///
/// The bytes live on the heap, so moving a `Secret` leaves no copy behind.
pub struct Secret(Box<[u8; 32]>);

impl Secret {
    /// Draws a secret from `rng`, in one read.
    pub fn random(rng: &mut dyn CryptoRng) -> Self {
        Self::filled(|bytes| rng.fill_bytes(bytes))
    }

    /// The all-zero value, which stands in where a derivation has no secret to mix in.
    pub fn zero() -> Self {
        Self(Box::new([0; 32]))
    }

    /// Copies exactly 32 bytes. Wiping the original is up to the caller.
    pub fn from_slice(bytes: &[u8]) -> Result<Self, Error> {
        as_array("a secret", bytes).map(Self::copy_of)
    }

    /// The bytes themselves.
    pub fn expose(&self) -> &[u8; 32] {
        &self.0
    }

    pub(crate) fn copy_of(bytes: &[u8; 32]) -> Self {
        Self::filled(|out| out.copy_from_slice(bytes))
    }

    /// Lets `fill` write the value straight to the heap, so that no copy is left on the stack.
    pub(crate) fn filled(fill: impl FnOnce(&mut [u8; 32])) -> Self {
        let mut secret = Self::zero();
        fill(&mut secret.0);
        secret
    }
}

impl Clone for Secret {
    fn clone(&self) -> Self {
        Self::copy_of(&self.0)
    }
}

impl Drop for Secret {
    fn drop(&mut self) {
        wipe(self.0.as_mut_slice());
    }
}

impl PartialEq for Secret {
    fn eq(&self, other: &Self) -> bool {
        self.0.ct_eq(other.0.as_slice()).into()
    }
}

impl Eq for Secret {}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}

/// A [`Secret`] of any length. The length is not secret.
#[derive(Clone)]
pub struct SecretBytes(Vec<u8>);

impl SecretBytes {
    /// Joins `parts` in one allocation, so that no growing buffer leaves copies behind.
    pub fn concat(parts: &[&[u8]]) -> Self {
        parts.concat().into()
    }

    /// The bytes themselves.
    pub fn expose(&self) -> &[u8] {
        &self.0
    }

    pub(crate) fn expose_mut(&mut self) -> &mut [u8] {
        &mut self.0
    }

    pub(crate) fn zeroed(len: usize) -> Self {
        vec![0; len].into()
    }

    /// Views the bytes as consecutive 32-byte secrets.
    pub(crate) fn seeds(&self) -> &[[u8; 32]] {
        self.0.as_chunks().0
    }
}

impl From<Vec<u8>> for SecretBytes {
    /// Takes over the allocation, and wipes its whole capacity on drop.
    fn from(bytes: Vec<u8>) -> Self {
        Self(bytes)
    }
}

impl Drop for SecretBytes {
    fn drop(&mut self) {
        self.0.resize(self.0.capacity(), 0);
        wipe(&mut self.0);
    }
}

impl PartialEq for SecretBytes {
    fn eq(&self, other: &Self) -> bool {
        self.expose().ct_eq(other.expose()).into()
    }
}

impl Eq for SecretBytes {}

impl fmt::Debug for SecretBytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SecretBytes(..)")
    }
}
