use std::sync::Arc;

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED, UnparsedPublicKey};
use rustls::client::danger::ServerCertVerifier;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use sheaf_crypto::Secret;
use sheaf_ibe::MasterPublicKey;
use tokio::io::{AsyncRead, AsyncWrite};

use super::messages::{ClientHello, Credentials, Request, ServerHello, parse_key_exchange};
use super::state::{EPHEMERAL, Handshake, Side};
use crate::dh::DhKey;
use crate::hybrid;
use crate::identity::Identity;
use crate::record::Kind;
use crate::{Error, Stream};

/// The form of the handshake, which follows from what the client knows beforehand.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Form {
    /// The client has the master public key, and the server sends its certificates.
    Plain(MasterPublicKey),
    /// -MPK: the server also sends the master public key, signed with its certificate's key.
    ///
    /// Give the key's [fingerprint](MasterPublicKey::fingerprint) if you can. **Without it only
    /// ECDSA vouches for the master key**, and a quantum attacker can put in its own.
    Mpk(Option<[u8; 32]>),
    /// -PDK: the client has the server's certificate too, and saves a round trip. It trusts that
    /// certificate's key as it stands, and asks no verifier.
    Pdk(MasterPublicKey, CertificateDer<'static>),
}

/// The side that connects.
#[derive(Clone, Debug)]
pub struct Client {
    form: Form,
    verifier: Arc<dyn ServerCertVerifier>,
}

impl Client {
    /// `verifier` judges certificate chains, as it would for TLS.
    pub fn new(form: Form, verifier: Arc<dyn ServerCertVerifier>) -> Self {
        Self { form, verifier }
    }

    /// Returns once the server has proved that it is `name`.
    pub async fn connect<S>(&self, name: &ServerName<'_>, io: S) -> Result<Stream<S>, Error>
    where
        S: AsyncRead + AsyncWrite + Unpin,
    {
        let mut stream = self.connect_early(name, io).await?;
        stream.confirm().await?;
        Ok(stream)
    }

    /// Returns after one round trip in every form, and leaves the proof to the first read.
    ///
    /// Only `name` can read what is written before that. But an impostor can take it in, and read
    /// it on stealing both of the server's keys later.
    pub async fn connect_early<S>(&self, name: &ServerName<'_>, io: S) -> Result<Stream<S>, Error>
    where
        S: AsyncRead + AsyncWrite + Unpin,
    {
        let mut handshake = Handshake::new(io, [Side::Client, Side::Server]);
        let (lattice_key, dh_key) = (EPHEMERAL.generate(&mut rand::rng()), DhKey::generate());
        let (mut early, ciphertext) = (None, &mut Vec::new());
        let request = match &self.form {
            Form::Plain(_) => Request::Plain,
            Form::Mpk(_) => Request::Mpk,
            Form::Pdk(master, certificate) => {
                let identity = Identity::new(name, certificate).map_err(Error::Config)?;
                let secret;
                (secret, *ciphertext) = hybrid::encapsulate(master, &identity)?;
                early = Some(secret);
                Request::Pdk(parse_key_exchange(ciphertext)?)
            }
        };
        let hello = ClientHello {
            lattice_key: lattice_key.public_key(),
            point: &dh_key.point,
            request,
        };
        handshake.send(Kind::ClientHello, &hello.encode());

        let reply = handshake.receive(Kind::ServerHello).await?;
        let reply = ServerHello::parse(&reply)?;
        let lattice = lattice_key.decapsulate(reply.lattice_ciphertext);
        let lattice = lattice.map_err(|_| Error::Authentication)?;
        handshake.mix(&[&lattice, &dh_key.decapsulate(reply.point)?]);

        let (confirm_first, secret) = match early {
            Some(secret) => (true, secret),
            None => {
                let credentials = handshake.receive(Kind::Credentials).await?;
                let (secret, ciphertext) = self.answer(name, &Credentials::parse(&credentials)?)?;
                handshake.send(Kind::KeyExchange, &ciphertext);
                (false, secret)
            }
        };
        handshake.mix(&[&secret]);
        let [ours, theirs] = handshake.finished();
        let mut stream = Stream::new(handshake.records, theirs);
        if confirm_first {
            stream.confirm().await?;
        }
        stream.records.queue(Kind::Finished, ours.expose());
        stream.records.flush().await?;
        Ok(stream)
    }

    /// Checks the credentials, and encapsulates to the identity that they give `name`.
    fn answer(
        &self,
        name: &ServerName<'_>,
        credentials: &Credentials<'_>,
    ) -> Result<(Secret, Vec<u8>), Error> {
        const OTHER_MASTER: Error = Error::Untrusted("from another master key");
        let (leaf, others) = (&credentials.chain[0], &credentials.chain[1..]);
        (self.verifier)
            .verify_server_cert(leaf, others, name, &[], UnixTime::now())
            .map_err(Error::Certificate)?;
        let identity = Identity::new(name, leaf)
            .map_err(|_| Error::Malformed("the certificate's key is not on P-256"))?;
        if credentials.name != identity.name.as_bytes() {
            return Err(Error::Untrusted("for another name"));
        }
        match &self.form {
            Form::Plain(master) | Form::Pdk(master, _) => {
                if credentials.master != master.fingerprint() {
                    return Err(OTHER_MASTER);
                }
                hybrid::encapsulate(master, &identity)
            }
            Form::Mpk(pinned) => {
                let master = MasterPublicKey::from_bytes(credentials.master)
                    .map_err(|_| Error::Malformed("the master public key cannot be read"))?;
                if pinned.is_some_and(|pinned| pinned != *master.fingerprint()) {
                    return Err(OTHER_MASTER);
                }
                UnparsedPublicKey::new(&ECDSA_P256_SHA256_FIXED, identity.point)
                    .verify(&identity.endorsement(&master), credentials.signature)
                    .map_err(|_| Error::Untrusted("from a master key that it has not signed"))?;
                hybrid::encapsulate(&master, &identity)
            }
        }
    }
}
