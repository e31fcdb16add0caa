mod refusals;
mod streams;

use std::sync::{Arc, LazyLock};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use rustls::client::WebPkiServerVerifier;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream, duplex};

use crate::*;

const NAME: &str = "relay.example";

static MASTER: LazyLock<MasterSecretKey> = LazyLock::new(master);
static OTHER_MASTER: LazyLock<MasterSecretKey> = LazyLock::new(master);
static AUTHORITY: LazyLock<CertifiedIssuer<'static, KeyPair>> = LazyLock::new(authority);

fn master() -> MasterSecretKey {
    MasterSecretKey::generate(&mut rand::rng())
}

fn p256() -> KeyPair {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap()
}

fn authority() -> CertifiedIssuer<'static, KeyPair> {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    CertifiedIssuer::self_signed(params, p256()).unwrap()
}

fn name(text: &'static str) -> ServerName<'static> {
    text.try_into().unwrap()
}

/// A certificate for `NAME` and `other.example`, with its key.
struct Site {
    certificate: CertificateDer<'static>,
    key: PrivateKeyDer<'static>,
}

impl Site {
    fn new() -> Self {
        Self::with(p256(), &AUTHORITY, |_| ())
    }

    fn with(
        key: KeyPair,
        issuer: &CertifiedIssuer<'_, KeyPair>,
        change: fn(&mut CertificateParams),
    ) -> Self {
        let mut params = CertificateParams::new([NAME, "other.example"].map(String::from)).unwrap();
        change(&mut params);
        Self {
            certificate: params.signed_by(&key, issuer).unwrap().into(),
            key: key.serialize_der().try_into().unwrap(),
        }
    }

    fn extract(&self, master: &MasterSecretKey, host: &'static str) -> ServerKey {
        ServerKey::extract(master, &name(host), &self.certificate).unwrap()
    }

    fn serve(&self, key: ServerKey) -> Result<Server, Error> {
        Server::new(vec![self.certificate.clone()], &self.key, key)
    }

    fn server(&self) -> Server {
        self.serve(self.extract(&MASTER, NAME)).unwrap()
    }

    /// Plain, -MPK with a fingerprint, and -PDK.
    fn clients(&self) -> [Client; 3] {
        let master = MASTER.public_key();
        [
            Form::Plain(master.clone()),
            Form::Mpk(Some(*master.fingerprint())),
            Form::Pdk(master.clone(), self.certificate.clone()),
        ]
        .map(client)
    }
}

fn client(form: Form) -> Client {
    let mut roots = rustls::RootCertStore::empty();
    roots.add(AUTHORITY.der().clone()).unwrap();
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let verifier = WebPkiServerVerifier::builder_with_provider(roots.into(), provider);
    Client::new(form, verifier.build().unwrap())
}

type Outcome = Result<Stream<DuplexStream>, Error>;

async fn shake(client: &Client, server: &Server) -> (Outcome, Outcome) {
    let (near, far) = duplex(1 << 16);
    let name = name(NAME);
    tokio::join!(client.connect(&name, near), server.accept(far))
}

/// The bytes of the next record, as they are.
async fn raw_record(from: &mut (impl AsyncReadExt + Unpin)) -> Option<Vec<u8>> {
    let mut record = vec![0; 3];
    from.read_exact(&mut record).await.ok()?;
    record.resize(
        3 + usize::from(u16::from_be_bytes([record[1], record[2]])),
        0,
    );
    from.read_exact(&mut record[3..]).await.ok()?;
    Some(record)
}

/// Passes records on until either end stops, and lets `change` alter each.
async fn forward(
    mut from: impl AsyncReadExt + Unpin,
    mut to: impl AsyncWriteExt + Unpin,
    change: &impl Fn(&mut Vec<u8>),
) {
    while let Some(mut record) = raw_record(&mut from).await {
        let before = record.clone();
        change(&mut record);
        // A longer length would leave the receiver waiting for ever.
        if to.write_all(&record).await.is_err() || record[1..3] > before[1..3] {
            break;
        }
    }
    let _ = to.shutdown().await;
}
