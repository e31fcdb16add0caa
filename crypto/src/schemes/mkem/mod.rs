//! The Kyber mKEM (multi-recipient KEM). It sends one key to many recipients, and each adds only a
//! fraction of a ciphertext.
//!
//! All keys share one matrix, so the large part of a ciphertext is sent once. For adaptive
//! security a public key has two halves, of which its owner can open one, and the message is
//! encrypted to both. A Fujisaki-Okamoto transform with explicit rejection sits on top.

mod encrypt;
mod kem;
mod keys;
mod parameters;

pub use self::kem::Encapsulator;
pub use self::keys::{PreparedKey, PublicKey, Recipient, SecretKey};
pub use self::parameters::Mkem;
