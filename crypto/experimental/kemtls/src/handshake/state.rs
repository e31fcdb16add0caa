//! The state that the client and the server both keep during a handshake.

use sheaf_crypto::ml_kem_plus::MlKemPlus;
use sheaf_crypto::{Level, Secret, SecretBytes, hash, kdf};
use tokio::io::{AsyncRead, AsyncWrite};

use crate::Error;
use crate::record::{Cipher, Kind, Records};

/// The ephemeral KEM, beside DHKEM. Its key serves one handshake.
pub(super) const EPHEMERAL: MlKemPlus = MlKemPlus::new(Level::L768);

#[derive(Clone, Copy)]
pub(super) enum Side {
    Client,
    Server,
}

/// What both sides keep alike: a hash of the messages, and a chain of the secrets so far.
pub(super) struct Handshake<S> {
    pub(super) records: Records<S>,
    /// This side, then the other.
    sides: [Side; 2],
    transcript: [u8; 32],
    chain: Secret,
}

impl<S: AsyncRead + AsyncWrite + Unpin> Handshake<S> {
    pub(super) fn new(io: S, sides: [Side; 2]) -> Self {
        Self {
            records: Records::new(io),
            sides,
            transcript: [0; 32],
            chain: Secret::zero(),
        }
    }

    pub(super) fn send(&mut self, kind: Kind, body: &[u8]) {
        self.absorb(kind, body);
        self.records.queue(kind, body);
    }

    /// Sends what is queued, and waits for a message.
    pub(super) async fn receive(&mut self, kind: Kind) -> Result<Vec<u8>, Error> {
        self.records.flush().await?;
        let body = self.records.receive(kind).await?;
        self.absorb(kind, &body);
        Ok(body)
    }

    fn absorb(&mut self, kind: Kind, body: &[u8]) {
        self.transcript = hash(
            "kemtls-transcript",
            &[&self.transcript, &[kind as u8], body],
        );
    }

    /// Changes both directions to keys that depend on `secrets` and on everything before.
    pub(super) fn mix(&mut self, secrets: &[&Secret]) {
        for secret in secrets {
            let key = SecretBytes::concat(&[self.chain.expose(), secret.expose()]);
            self.chain = kdf(key.expose(), "kemtls-chain", &self.transcript);
        }
        [self.records.sealer, self.records.opener] =
            (self.derive("kemtls-traffic")).map(|secret| Some(Cipher::new(&secret)));
    }

    /// This side's Finished value, then the other's.
    pub(super) fn finished(&self) -> [Secret; 2] {
        self.derive("kemtls-finished")
    }

    fn derive(&self, label: &str) -> [Secret; 2] {
        (self.sides).map(|side| kdf(self.chain.expose(), label, &[side as u8]))
    }
}
