//! The key exchanges KE, UAKE and AKE (§5.3): one request and one reply.
//!
//! The ephemeral key is ML-KEM+ and the long-term keys are ML-KEM. Authentication is implicit: an
//! impostor ends with another key than its peer, which shows only when the key is used.
//!
//! ```
//! use sheaf_crypto::ml_kem_plus::MlKemPlus;
//! use sheaf_crypto::ml_kem_plus::exchange::{Client, LongTermKey, Server};
//! use sheaf_crypto::{Level, Secret};
//!
//! let (kem, rng) = (MlKemPlus::new(Level::L768), &mut rand::rng());
//! let identity = LongTermKey::from_seed(Level::L768, &Secret::random(rng));
//!
//! let (pending, request) = Client::Uake { server: identity.public_key() }.start(kem, rng)?;
//! let (key, reply) = Server::Uake { own: &identity }.respond(kem, &request, rng)?;
//! assert_eq!(pending.finish(&reply)?, key);
//! # Ok::<(), sheaf_crypto::Error>(())
//! ```

use rand_core::CryptoRng;

use super::kem::{MlKemPlus, OneTimeKey, derive};
pub use super::long_term::LongTermKey;
use super::{k_pke, long_term};
use crate::base::error::check_len;
use crate::base::{Error, Secret};

/// The side that sends the request, with the keys that it knows beforehand.
#[derive(Clone, Copy, Debug)]
pub enum Client<'a> {
    /// Nobody is authenticated.
    Ke,
    /// The server is authenticated.
    Uake {
        /// The server's public key.
        server: &'a [u8],
    },
    /// Both are authenticated.
    Ake {
        /// The client's key pair.
        own: &'a LongTermKey,
        /// The server's public key.
        server: &'a [u8],
    },
}

impl<'a> Client<'a> {
    /// Makes the request: a fresh public key, then any ciphertext for the server's key.
    pub fn start(
        self,
        kem: MlKemPlus,
        rng: &mut dyn CryptoRng,
    ) -> Result<(Pending<'a>, Vec<u8>), Error> {
        let (own, server) = match self {
            Self::Ke => (None, None),
            Self::Uake { server } => (None, Some(server)),
            Self::Ake { own, server } => (Some(own), Some(server)),
        };
        own.map_or(Ok(()), |own| own.check_level(kem.level))?;
        let ephemeral = kem.generate(rng);
        let mut request = ephemeral.public_key().to_vec();
        let pending = Pending {
            for_server: challenge(kem, server, &mut request, rng)?,
            ephemeral,
            own,
        };
        Ok((pending, request))
    }
}

/// A client that waits for the reply.
#[derive(Debug)]
pub struct Pending<'a> {
    ephemeral: OneTimeKey,
    for_server: Option<Secret>,
    own: Option<&'a LongTermKey>,
}

impl Pending<'_> {
    /// The session key. Only a reply of the wrong length fails.
    pub fn finish(self, reply: &[u8]) -> Result<Secret, Error> {
        let kem = self.ephemeral.kem;
        let (ciphertext, for_client) =
            answer(kem, self.own, "the reply", reply, kem.ciphertext_len())?;
        let ephemeral = self.ephemeral.decapsulate(ciphertext)?;
        Ok(session_key(ephemeral, self.for_server, for_client))
    }
}

/// The side that replies, with the keys that it knows beforehand.
#[derive(Clone, Copy, Debug)]
pub enum Server<'a> {
    /// Nobody is authenticated.
    Ke,
    /// The server is authenticated.
    Uake {
        /// The server's key pair.
        own: &'a LongTermKey,
    },
    /// Both are authenticated.
    Ake {
        /// The server's key pair.
        own: &'a LongTermKey,
        /// The client's public key.
        client: &'a [u8],
    },
}

impl Server<'_> {
    /// The session key and the reply: a ciphertext for the fresh key, then any for the client's.
    pub fn respond(
        self,
        kem: MlKemPlus,
        request: &[u8],
        rng: &mut dyn CryptoRng,
    ) -> Result<(Secret, Vec<u8>), Error> {
        let (own, client) = match self {
            Self::Ke => (None, None),
            Self::Uake { own } => (Some(own), None),
            Self::Ake { own, client } => (Some(own), Some(client)),
        };
        own.map_or(Ok(()), |own| own.check_level(kem.level))?;
        let (public_key, for_server) =
            answer(kem, own, "the request", request, kem.public_key_len())?;
        let (ephemeral, mut reply) = kem.encapsulate(public_key, rng)?;
        let for_client = challenge(kem, client, &mut reply, rng)?;
        Ok((session_key(ephemeral, for_server, for_client), reply))
    }
}

/// If the peer has a long-term key, appends a ciphertext for it and returns that one's secret.
fn challenge(
    kem: MlKemPlus,
    peer: Option<&[u8]>,
    message: &mut Vec<u8>,
    rng: &mut dyn CryptoRng,
) -> Result<Option<Secret>, Error> {
    let Some(peer) = peer else { return Ok(None) };
    let (secret, ciphertext) = long_term::encapsulate(kem.level, peer, rng)?;
    message.extend(ciphertext);
    Ok(Some(secret))
}

/// Reverses [`challenge`] on a message that had `len` bytes before it.
fn answer<'m>(
    kem: MlKemPlus,
    own: Option<&LongTermKey>,
    what: &'static str,
    message: &'m [u8],
    len: usize,
) -> Result<(&'m [u8], Option<Secret>), Error> {
    let appended = own.map_or(0, |_| k_pke::ciphertext_len(kem.level));
    check_len(what, message, len + appended)?;
    let (first, ciphertext) = message.split_at(len);
    let secret = own.map(|own| own.decapsulate(ciphertext)).transpose()?;
    Ok((first, secret))
}

fn session_key(ephemeral: Secret, server: Option<Secret>, client: Option<Secret>) -> Secret {
    let secrets = [Some(ephemeral), server, client];
    let parts = secrets.iter().flatten().map(|it| it.expose().as_slice());
    derive(&parts.collect::<Vec<_>>())
}
