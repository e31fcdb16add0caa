//! **Experimental.** KEMTLS-IBE (Astrizi and Custódio): a secure channel whose server is
//! authenticated against a quantum attacker, although its certificate has only a P-256 key.
//!
//! The server proves itself by decapsulating a hybrid ciphertext. One half is for the key in its
//! certificate. The other is for its identity, which is its name and that key, and opens with the
//! [`ServerKey`] that a key generator has extracted for it.
//!
//! [`Client::connect`] and [`Server::accept`] turn any byte stream into a [`Stream`]. Neither has
//! a timeout of its own. The wire format is not TLS's; `docs/papers.md` describes it.

mod dh;
mod error;
mod handshake;
mod hybrid;
mod identity;
mod record;
mod stream;
#[cfg(test)]
mod tests;
mod version;

pub use error::Error;
pub use handshake::{Client, Form, Server};
pub use identity::ServerKey;
pub use sheaf_ibe::{MasterPublicKey, MasterSecretKey};
pub use stream::Stream;

/// What a client sends first. No TLS connection starts with it, so one port can serve both.
pub const FIRST_BYTE: u8 = record::Kind::ClientHello as u8;
