//! **Experimental.** ML-KEM+ (Xu, Mandal and Gong): K-PKE with a MAC in place of re-encryption.
//!
//! ```
//! use sheaf_crypto::Level;
//! use sheaf_crypto::ml_kem_plus::MlKemPlus;
//!
//! let (kem, rng) = (MlKemPlus::new(Level::L768), &mut rand::rng());
//! let key = kem.generate(rng);
//! let (sent, ciphertext) = kem.encapsulate(key.public_key(), rng)?;
//! assert_eq!(key.decapsulate(&ciphertext)?, sent);
//! # Ok::<(), sheaf_crypto::Error>(())
//! ```
//!
//! A key is safe for one decapsulation only. Anybody can make a tag for a ciphertext of their own
//! design and a guess at its plaintext, and sees from the shared key whether the guess was right.
//! About 2,000 such answers give away the secret key.

pub mod exchange;

mod k_pke;
mod kem;
mod long_term;
mod mac;

pub use self::kem::{MlKemPlus, OneTimeKey};
pub use self::mac::Mac;
