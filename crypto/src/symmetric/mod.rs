//! Hashing, key derivation and authenticated encryption.

pub mod aead;
pub(crate) mod hash;
pub(crate) mod sponge;
