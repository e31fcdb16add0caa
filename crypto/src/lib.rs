//! Multi-recipient post-quantum encryption, and the other cryptography that Sheaf needs.
//!
//! Protocol code uses a [`suite::Suite`], which takes keys and ciphertexts as plain bytes:
//!
//! ```
//! use sheaf_crypto::Secret;
//! use sheaf_crypto::suite::{Block, BlockShape, Suite};
//!
//! let mut rng = rand::rng();
//! let suite = Suite::new("mm768", "chat.example")?;
//! let seeds = [Secret::random(&mut rng), Secret::random(&mut rng)];
//! let keys = seeds.each_ref().map(|seed| suite.path().public_key(seed));
//!
//! // The sender encrypts once, for everybody.
//! let block = Block { message: b"hello", keys: vec![&keys[0][..], &keys[1][..]] };
//! let batch = suite.path().encrypt(&[block], b"context", &mut rng)?;
//!
//! // The relay cuts out the second recipient's part, without any secret.
//! let shape = [BlockShape { recipients: 2, message_len: 5 }];
//! let individual = suite.path().extract(&batch, &shape, 1)?;
//!
//! let message = suite.path().decrypt(&seeds[1], &individual, b"context")?;
//! assert_eq!(message.expose(), b"hello");
//! # Ok::<(), sheaf_crypto::Error>(())
//! ```
//!
//! The schemes beneath a suite are public too. They have typed keys and work at every [`Level`].
//! [`mkem`] and [`dh`] each send one key to many recipients, [`combiner`] joins the two, and
//! [`mmpke`] uses them to encrypt messages to [`hybrid`] keys. `docs/crypto.md` gives the byte
//! formats and the rules that the code keeps.
//!
//! Random generators implement the traits of [`rand_core`] 0.10, which is re-exported. The crate
//! never asks the operating system for randomness or for the time. What the features `ml-kem-plus`
//! and `valgrind` add may change in any release.

// The layers, from the lowest. Each imports only from those that are listed before it, and
// `lattice` and `curve` do not import from each other.
mod base;

mod backend;

mod symmetric;

mod curve;
mod lattice;

mod schemes;

pub mod suite;

pub use rand_core;

pub use backend::Backend;
#[cfg(feature = "valgrind")]
#[doc(hidden)]
pub use backend::valgrind;
pub use base::error::Error;
pub use base::level::Level;
pub use base::limits::MAX_RECIPIENTS;
pub use base::secret::{Secret, SecretBytes};
pub use schemes::encapsulation::Encapsulation;
#[cfg(feature = "ml-kem-plus")]
pub use schemes::ml_kem_plus;
pub use schemes::{combiner, dh, hybrid, mkem, mmpke, xwing};
pub use symmetric::aead;
pub use symmetric::hash::{hash, hash_each, kdf};
