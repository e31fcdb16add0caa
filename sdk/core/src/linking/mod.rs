//! The link that a user carries to a new device, and the key agreement between the two devices.

#![expect(
    missing_docs,
    reason = "the steps are described in docs/protocol.md and in each file"
)]

mod handshake;
#[cfg(feature = "swoosh")]
pub mod swoosh;
mod ticket;

pub use handshake::{Answerer, Caller, Cipher, unexpected};
pub use ticket::Ticket;

/// The extensions of a link that this build has, as the bits of `LinkHello.extensions`.
pub const EXTENSIONS: u32 = cfg!(feature = "swoosh") as u32;
