//! The handshake. Braces mark what the ephemeral secret seals, and brackets what both secrets do.
//!
//! ```text
//! plain and -MPK                           -PDK
//! -> ClientHello                           -> ClientHello, with the hybrid ciphertext
//! <- ServerHello {Credentials}             <- ServerHello [Finished]
//! -> {KeyExchange} [Finished] [Data]       -> [Finished] [Data]
//! <- [Finished] [Data]
//! ```

mod client;
mod messages;
mod server;
mod state;

pub use self::client::{Client, Form};
pub use self::server::Server;
