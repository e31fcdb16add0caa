use std::fmt;

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use sheaf_ibe::IdentityKey;
use tokio::io::{AsyncRead, AsyncWrite};

use super::messages::{
    ClientHello, Credentials, MAX_CERTIFICATES, MAX_CHAIN_BYTES, Request, ServerHello,
    parse_key_exchange,
};
use super::state::{EPHEMERAL, Handshake, Side};
use crate::dh::DhKey;
use crate::hybrid;
use crate::identity::{Identity, check_name};
use crate::record::{Kind, Records};
use crate::{Error, ServerKey, Stream};

/// The side that accepts. It serves all three forms, and does not authenticate clients.
pub struct Server {
    pub(crate) dh_key: DhKey,
    pub(crate) identity_key: IdentityKey,
    /// The encoded credentials, without and with the master public key.
    plain: Vec<u8>,
    pub(crate) mpk: Vec<u8>,
}

impl Server {
    /// Checks that both keys belong to the first certificate of `chain`, which may have 8
    /// certificates and 12,000 bytes.
    pub fn new(
        chain: Vec<CertificateDer<'_>>,
        key: &PrivateKeyDer<'_>,
        identity_key: ServerKey,
    ) -> Result<Self, Error> {
        let bad = |problem: &str| Error::Config(problem.into());
        let leaf = chain.first().ok_or(bad("there is no certificate"))?;
        if chain.len() > MAX_CERTIFICATES
            || chain.iter().map(|it| it.len()).sum::<usize>() > MAX_CHAIN_BYTES
        {
            return Err(Error::Config(format!(
                "a chain has at most {MAX_CERTIFICATES} certificates and {MAX_CHAIN_BYTES} bytes"
            )));
        }
        let name = ServerName::try_from(&*identity_key.name)
            .map_err(|_| bad("the identity key's name is not valid"))?;
        let identity = Identity::new(&name, leaf).map_err(Error::Config)?;
        let dh_key = DhKey::from_der(key.secret_der())
            .filter(|key| key.point == identity.point)
            .ok_or(bad("the private key is not the certificate's"))?;
        if !identity_key.key.is_for(&identity.to_bytes()) {
            return Err(bad(
                "the identity key was extracted for another certificate's key",
            ));
        }
        check_name(&name, leaf)?;

        let master = identity_key.master_public_key();
        let signature =
            EcdsaKeyPair::from_private_key_der(&ECDSA_P256_SHA256_FIXED_SIGNING, key.secret_der())
                .ok()
                .and_then(|key| {
                    key.sign(&SystemRandom::new(), &identity.endorsement(master))
                        .ok()
                })
                .ok_or(bad("the private key cannot sign"))?;
        let mut credentials = Credentials {
            chain,
            name: identity.name.as_bytes(),
            master: master.fingerprint(),
            signature: &[],
        };
        let plain = credentials.encode();
        (credentials.master, credentials.signature) = (master.as_bytes(), signature.as_ref());
        Ok(Self {
            dh_key,
            plain,
            mpk: credentials.encode(),
            identity_key: identity_key.key,
        })
    }

    /// Returns once the client has shown that it holds the same keys, so nothing is a replay.
    pub async fn accept<S>(&self, io: S) -> Result<Stream<S>, Error>
    where
        S: AsyncRead + AsyncWrite + Unpin,
    {
        let mut handshake = Handshake::new(io, [Side::Server, Side::Client]);
        let speaks_first = match self.agree(&mut handshake).await {
            Ok(predistributed) => predistributed,
            Err(error) => return Err(refuse(&mut handshake.records, error).await),
        };
        let [ours, theirs] = handshake.finished();
        let mut stream = Stream::new(handshake.records, theirs);
        if !speaks_first && let Err(error) = stream.confirm().await {
            return Err(refuse(&mut stream.records, error).await);
        }
        stream.records.queue(Kind::Finished, ours.expose());
        stream.records.flush().await?;
        stream.confirm().await?;
        Ok(stream)
    }

    /// Everything before the Finished messages. Tells whether the form is -PDK.
    async fn agree<S>(&self, handshake: &mut Handshake<S>) -> Result<bool, Error>
    where
        S: AsyncRead + AsyncWrite + Unpin,
    {
        let decapsulate = |it: &_| hybrid::decapsulate(&self.dh_key, &self.identity_key, it);
        let hello = handshake.receive(Kind::ClientHello).await?;
        let hello = ClientHello::parse(&hello)?;
        let (lattice, ciphertext) = (EPHEMERAL.encapsulate(hello.lattice_key, &mut rand::rng()))
            .map_err(|_| Error::Malformed("the ML-KEM+ key is not valid"))?;
        let (classical, point) = DhKey::encapsulate(hello.point)?;
        let reply = ServerHello {
            lattice_ciphertext: &ciphertext,
            point: &point,
        };
        handshake.send(Kind::ServerHello, &reply.encode());
        handshake.mix(&[&lattice, &classical]);

        let credentials = match hello.request {
            Request::Plain => &self.plain,
            Request::Mpk => &self.mpk,
            Request::Pdk(ciphertext) => {
                handshake.mix(&[&decapsulate(ciphertext)?]);
                return Ok(true);
            }
        };
        handshake.send(Kind::Credentials, credentials);
        let exchange = handshake.receive(Kind::KeyExchange).await?;
        handshake.mix(&[&decapsulate(parse_key_exchange(&exchange)?)?]);
        Ok(false)
    }
}

/// Tells the client why the handshake failed, if it is still listening.
async fn refuse<S>(records: &mut Records<S>, error: Error) -> Error
where
    S: AsyncRead + AsyncWrite + Unpin,
{
    if let Some(alert) = error.alert() {
        records.queue(Kind::Alert, &[alert]);
        let _ = records.flush().await;
    }
    error
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Server(..)")
    }
}
