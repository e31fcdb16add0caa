//! Bytes and time of a handshake, beside TLS 1.3 by rustls.
//!
//! Both sides run on one thread over loopback TCP, so a time is the sum of their work. The chain
//! is like the paper's: a P-256 leaf, an RSA-2048 intermediate and an RSA-4096 root, all sent.

use std::hint::black_box;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, RsaKeySize,
};
use rustls::client::{Resumption, WebPkiServerVerifier};
use rustls::crypto::aws_lc_rs::{default_provider, kx_group};
use rustls::crypto::{CryptoProvider, SupportedKxGroup};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use sheaf_kemtls::{Client, Form, MasterSecretKey, Server, ServerKey};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::{TlsAcceptor, TlsConnector};

const NAME: &str = "relay.example";
const ROUNDS: usize = 1_000;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

enum Protocol {
    Tls(TlsConnector, TlsAcceptor),
    Kemtls(Client, Arc<Server>),
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let (chain, key) = certificates()?;
    let mut roots = rustls::RootCertStore::empty();
    roots.add(chain[2].clone())?;
    let verifier =
        WebPkiServerVerifier::builder_with_provider(roots.into(), default_provider().into())
            .build()?;
    let master = MasterSecretKey::generate(&mut rand::rng());
    let identity_key = ServerKey::extract(&master, &NAME.try_into()?, &chain[0])?;
    let server = Arc::new(Server::new(chain.clone(), &key, identity_key)?);
    let public = master.public_key();

    let kemtls = |form| Protocol::Kemtls(Client::new(form, verifier.clone()), server.clone());
    let tls = |group| tls(group, &chain, &key, verifier.clone());
    // With the totals of the paper's Table 1.
    let protocols = [
        ("TLS 1.3, X25519", tls(kx_group::X25519)?, "2746"),
        (
            "TLS 1.3, X25519MLKEM768",
            tls(kx_group::X25519MLKEM768)?,
            "-",
        ),
        (
            "KEMTLS-IBE-PDK",
            kemtls(Form::Pdk(public.clone(), chain[0].clone())),
            "6301",
        ),
        ("KEMTLS-IBE", kemtls(Form::Plain(public.clone())), "8303"),
        ("KEMTLS-IBE-MPK", kemtls(Form::Mpk(None)), "11963"),
    ];

    // The protocols take turns, so that a change in the machine's speed reaches all alike.
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let mut times = protocols.each_ref().map(|_| Vec::new());
    for _ in 0..ROUNDS {
        for ((_, protocol, _), times) in protocols.iter().zip(&mut times) {
            let (near, far) = pair(&listener).await?;
            let start = Instant::now();
            let open = protocol.shake(near, far).await?;
            times.push(start.elapsed());
            drop(open);
        }
    }
    let chain_len: usize = chain.iter().map(|it| it.len()).sum();
    println!("chain of {chain_len} bytes; medians of {ROUNDS} handshakes");
    for ((name, protocol, paper), times) in protocols.iter().zip(times) {
        let flights = flights(protocol, &listener).await?;
        let (total, time) = (flights.iter().sum::<usize>(), median(times));
        println!(
            "{name:24} {time:>7.0?} {total:>6} bytes (paper: {paper:>5}) in flights of {flights:?}"
        );
    }

    let identity_key = master.extract(b"bench");
    let (_, ciphertext) = public.encapsulate(b"bench", &mut rand::rng());
    time("master key", 21, || {
        MasterSecretKey::generate(&mut rand::rng())
    });
    time("extraction", 101, || {
        master.extract(&rand::random::<[u8; 8]>())
    });
    time("encapsulation", ROUNDS, || {
        public.encapsulate(b"bench", &mut rand::rng())
    });
    time("decapsulation", ROUNDS, || {
        identity_key.decapsulate(&ciphertext)
    });
    Ok(())
}

impl Protocol {
    /// Returns the streams, so that closing them is not timed.
    async fn shake(&self, near: TcpStream, far: TcpStream) -> Result<Box<dyn std::any::Any>> {
        let name = ServerName::try_from(NAME)?;
        Ok(match self {
            Self::Tls(client, server) => Box::new(tokio::try_join!(
                client.connect(name, near),
                server.accept(far)
            )?),
            Self::Kemtls(client, server) => Box::new(tokio::try_join!(
                client.connect(&name, near),
                server.accept(far)
            )?),
        })
    }
}

async fn pair(listener: &TcpListener) -> Result<(TcpStream, TcpStream)> {
    let near = TcpStream::connect(listener.local_addr()?).await?;
    let (far, _) = listener.accept().await?;
    near.set_nodelay(true)?;
    far.set_nodelay(true)?;
    Ok((near, far))
}

/// The bytes that pass a proxy between one change of direction and the next.
async fn flights(protocol: &Protocol, listener: &TcpListener) -> Result<Vec<usize>> {
    let ((near, mut left), (mut right, far)) = (pair(listener).await?, pair(listener).await?);
    let mut flights = Vec::new();
    let proxy = async {
        let (mut up, mut down) = (vec![0; 1 << 16], vec![0; 1 << 16]);
        loop {
            let (direction, bytes, to) = tokio::select! {
                count = left.read(&mut up) => (0, &up[..count?], &mut right),
                count = right.read(&mut down) => (1, &down[..count?], &mut left),
            };
            if flights.len() % 2 == direction {
                flights.push(0);
            }
            *flights.last_mut().ok_or("the server spoke first")? += bytes.len();
            to.write_all(bytes).await?;
        }
    };
    let outcome: Result<_> = tokio::select! {
        outcome = protocol.shake(near, far) => outcome,
        failure = proxy => failure,
    };
    outcome.map(|_| flights)
}

/// A full handshake each time, and no tickets.
fn tls(
    group: &'static dyn SupportedKxGroup,
    chain: &[CertificateDer<'static>],
    key: &PrivateKeyDer<'_>,
    verifier: Arc<WebPkiServerVerifier>,
) -> Result<Protocol> {
    let provider = Arc::new(CryptoProvider {
        kx_groups: vec![group],
        ..default_provider()
    });
    let mut client = rustls::ClientConfig::builder_with_provider(provider.clone())
        .with_protocol_versions(&[&rustls::version::TLS13])?
        .with_webpki_verifier(verifier)
        .with_no_client_auth();
    client.resumption = Resumption::disabled();
    let mut server = rustls::ServerConfig::builder_with_provider(provider)
        .with_protocol_versions(&[&rustls::version::TLS13])?
        .with_no_client_auth()
        .with_single_cert(chain.to_vec(), key.clone_key())?;
    server.send_tls13_tickets = 0;
    Ok(Protocol::Tls(
        Arc::new(client).into(),
        Arc::new(server).into(),
    ))
}

fn certificates() -> Result<(Vec<CertificateDer<'static>>, PrivateKeyDer<'static>)> {
    let authority = |name: &str| {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, name);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params
    };
    let key = KeyPair::generate_rsa_for(&rcgen::PKCS_RSA_SHA384, RsaKeySize::_4096)?;
    let root = CertifiedIssuer::self_signed(authority("Root"), key)?;
    let key = KeyPair::generate_rsa_for(&rcgen::PKCS_RSA_SHA256, RsaKeySize::_2048)?;
    let middle = CertifiedIssuer::signed_by(authority("Intermediate"), key, &root)?;
    let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
    let leaf = CertificateParams::new([NAME.to_owned()])?.signed_by(&key, &middle)?;
    let chain = vec![leaf.into(), middle.der().clone(), root.der().clone()];
    Ok((chain, key.serialize_der().try_into()?))
}

fn time<T>(name: &str, rounds: usize, mut work: impl FnMut() -> T) {
    let once = |_| {
        let start = Instant::now();
        black_box(work());
        start.elapsed()
    };
    println!(
        "DLP-IBE {name:16} {:>7.1?}",
        median((0..rounds).map(once).collect())
    );
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}
