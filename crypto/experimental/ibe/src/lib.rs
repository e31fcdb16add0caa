//! **Experimental.** Identity-based key encapsulation on NTRU lattices: the scheme of Ducas,
//! Lyubashevsky and Prest (DLP-IBE) in dimension 1024, with the Fujisaki-Okamoto transform.
//!
//! ```
//! use sheaf_ibe::MasterSecretKey;
//!
//! let master = MasterSecretKey::generate(&mut rand::rng());
//! let (sent, ciphertext) = master.public_key().encapsulate(b"alice", &mut rand::rng());
//! assert_eq!(master.extract(b"alice").decapsulate(&ciphertext), sent);
//! ```
//!
//! Encapsulation and decapsulation run in constant time. **Nothing that a [`MasterSecretKey`]
//! does is constant time**, and its big integers and floating-point temporaries are not wiped:
//! use it where nobody can watch.

mod encoding;
mod kem;
mod master;
mod pke;
mod ring;
#[cfg(test)]
mod tests;
mod trapdoor;
mod xof;

pub use encoding::Error;
pub use kem::{CIPHERTEXT_LEN, IdentityKey, MasterPublicKey, SharedKey};
pub use master::MasterSecretKey;
