//! Sockets, their TLS, and a count of the bytes under it. A direct connection has TLS 1.3 with
//! X25519MLKEM768 and nothing else. A WebSocket has what its web server offers.

use std::{
    error::Error as StdError,
    future::ready,
    io,
    net::{SocketAddr, ToSocketAddrs},
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use futures_util::future::BoxFuture;
use hyper_util::rt::TokioIo;
use rustls::{
    CertificateError, ClientConfig, ConfigBuilder, DigitallySignedStruct, RootCertStore,
    SignatureScheme, WantsVerifier,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    crypto::{CryptoProvider, WebPkiSupportedAlgorithms, aws_lc_rs},
    pki_types::{CertificateDer, ServerName, UnixTime},
    server::ParsedCertificate,
};
use sheaf_proto::{Address, Hash, PINNED_SERVER_NAME, Transport, authority_fingerprint};
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
    sync::Semaphore,
};
use tokio_rustls::TlsConnector;
use tonic::{Status, transport::Endpoint};
use tower::ServiceExt;

use super::{
    channel::{CONNECTION_WINDOW_BYTES, Channel, Meter, Timing},
    roots::{Roots, Verifier},
    websocket,
};

type BoxError = Box<dyn StdError + Send + Sync>;

/// An invite that is cut before its fingerprint looks like one for a publicly certified relay.
const NO_FINGERPRINT: &str = "the invite or link has no fingerprint, so it may be cut short";

/// Secures a socket to the relay of that name, whose certificate the verifier judges.
pub(crate) type Handshake =
    Arc<dyn Fn(Metered, ServerName<'static>, Verifier) -> Securing + Send + Sync>;
pub(crate) type Securing = BoxFuture<'static, Result<Box<dyn Secured>, BoxError>>;

pub(crate) trait Secured: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Secured for S {}

/// Connects to one address, or says why not.
pub(crate) async fn connect(
    address: &str,
    authority: Option<Hash>,
    roots: &Roots,
    handshake: Handshake,
    timing: Timing,
    meter: Arc<Meter>,
) -> Result<Channel, String> {
    let address = Address::parse(address).map_err(|_| "it is no address")?;
    let attempt = async {
        let stream = open(address, authority, roots, handshake, meter).await?;
        start_http2(address, stream, timing).await
    };
    match tokio::time::timeout(timing.timeout / 2, attempt).await {
        Ok(outcome) => outcome.map_err(|error| explain(&*error, address, authority.is_some())),
        Err(_) => Err("no answer".into()),
    }
}

/// The byte stream that carries HTTP/2. `authority` and `handshake` are for a direct address.
async fn open(
    address: Address<'_>,
    authority: Option<Hash>,
    roots: &Roots,
    handshake: Handshake,
    meter: Arc<Meter>,
) -> Result<Box<dyn Secured>, BoxError> {
    let host = address.server_name();
    let socket = TcpStream::connect(&*resolve(host, address.port).await?).await?;
    socket.set_nodelay(true)?;
    let socket = Metered { socket, meter };
    if address.transport == Transport::Direct {
        let name = authority.map_or(host, |_| PINNED_SERVER_NAME).to_owned();
        return handshake(socket, name.try_into()?, verifier(authority, roots)?).await;
    }
    let connection: Box<dyn Secured> = match address.transport {
        Transport::Wss => web_handshake(socket, host.to_owned().try_into()?, roots).await?,
        _ if socket.socket.peer_addr()?.ip().to_canonical().is_loopback() => Box::new(socket),
        _ => return Err("this system resolves that name to another machine".into()),
    };
    Ok(Box::new(websocket::open(address, connection).await?))
}

/// A lookup holds a thread even after its caller has given up. Without a bound, many clients and a
/// silent name server would leave none for their stores.
async fn resolve(host: &str, port: u16) -> Result<Vec<SocketAddr>, BoxError> {
    static LOOKUPS: Semaphore = Semaphore::const_new(8);
    if let Ok(ip) = host.parse() {
        return Ok(vec![SocketAddr::new(ip, port)]);
    }
    let (turn, name) = (LOOKUPS.acquire().await?, (host.to_owned(), port));
    let found = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        name.to_socket_addrs()
    });
    Ok(found.await??.collect())
}

async fn start_http2(
    Address { host, port, .. }: Address<'_>,
    stream: Box<dyn Secured>,
    timing: Timing,
) -> Result<Channel, BoxError> {
    // tonic would connect again by itself, to the same address and with no timeout.
    let mut stream = Some(TokioIo::new(stream));
    let dial = tower::service_fn(move |_| {
        ready(
            stream
                .take()
                .ok_or_else(|| io::Error::other("the connection was lost")),
        )
    });
    // The scheme tells tonic that TLS is not its business.
    let channel = Endpoint::from_shared(format!("http://{host}:{port}"))?
        .origin(format!("https://{host}:{port}").parse()?)
        .http2_keep_alive_interval(timing.idle)
        .keep_alive_timeout(timing.timeout)
        .keep_alive_while_idle(true)
        .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
        .connect_with_connector(dial)
        .await?;
    Ok(Channel::new(
        channel.map_err(|error| Status::unavailable(root_cause(&error))),
    ))
}

pub(crate) fn handshake(
    socket: Metered,
    name: ServerName<'static>,
    verifier: Verifier,
) -> Securing {
    Box::pin(async move {
        let provider = CryptoProvider {
            kx_groups: vec![aws_lc_rs::kx_group::X25519MLKEM768],
            ..aws_lc_rs::default_provider()
        };
        let builder = ClientConfig::builder_with_provider(Arc::new(provider))
            .with_protocol_versions(&[&rustls::version::TLS13])?;
        secure(builder, verifier, b"h2", socket, name).await
    })
}

/// TLS as a browser does it: the post-quantum key exchange first, and else a classical one.
async fn web_handshake(
    socket: Metered,
    name: ServerName<'static>,
    roots: &Roots,
) -> Result<Box<dyn Secured>, BoxError> {
    use aws_lc_rs::kx_group::{SECP256R1, SECP384R1, X25519, X25519MLKEM768};
    let provider = CryptoProvider {
        kx_groups: vec![X25519MLKEM768, X25519, SECP256R1, SECP384R1],
        ..aws_lc_rs::default_provider()
    };
    let builder = ClientConfig::builder_with_provider(Arc::new(provider))
        .with_safe_default_protocol_versions()?;
    secure(builder, roots.verifier()?, b"http/1.1", socket, name).await
}

async fn secure(
    builder: ConfigBuilder<ClientConfig, WantsVerifier>,
    verifier: Verifier,
    protocol: &[u8],
    socket: Metered,
    name: ServerName<'static>,
) -> Result<Box<dyn Secured>, BoxError> {
    let mut config = builder
        .dangerous()
        .with_custom_certificate_verifier(verifier)
        .with_no_client_auth();
    config.alpn_protocols = vec![protocol.to_vec()];
    let connector = TlsConnector::from(Arc::new(config));
    Ok(Box::new(connector.connect(name, socket).await?))
}

fn verifier(authority: Option<Hash>, roots: &Roots) -> Result<Verifier, BoxError> {
    match authority {
        Some(fingerprint) => Ok(Arc::new(PinnedAuthority {
            fingerprint,
            algorithms: aws_lc_rs::default_provider().signature_verification_algorithms,
        })),
        None => roots
            .verifier()
            .map_err(|why| format!("{why}; {NO_FINGERPRINT}").into()),
    }
}

/// Invites have no checksum, so a damaged one first shows as a certificate that nobody vouches for.
fn explain(error: &(dyn StdError + 'static), address: Address<'_>, pinned: bool) -> String {
    let untrusted = "no authority that this system trusts issued its certificate";
    match (causes(error).any(is_unknown_issuer), pinned) {
        (false, _) => root_cause(error),
        _ if address.transport == Transport::Wss => untrusted.into(),
        (true, true) => "its certificate does not fit the invite or link, which is mistyped or \
                         is for another relay"
            .into(),
        (true, false) => {
            format!("{untrusted}; {NO_FINGERPRINT}")
        }
    }
}

fn is_unknown_issuer(error: &(dyn StdError + 'static)) -> bool {
    let unknown = rustls::Error::from(CertificateError::UnknownIssuer);
    #[cfg(feature = "kemtls")]
    if let Some(sheaf_kemtls::Error::Certificate(refusal)) = error.downcast_ref() {
        return *refusal == unknown;
    }
    let wrapped = error.downcast_ref().and_then(io::Error::get_ref);
    wrapped.and_then(|it| it.downcast_ref()) == Some(&unknown)
}

fn root_cause(error: &(dyn StdError + 'static)) -> String {
    causes(error).last().unwrap_or(error).to_string()
}

fn causes<'a>(
    error: &'a (dyn StdError + 'static),
) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    std::iter::successors(Some(error), |&error| error.source())
}

/// Verifies as usual, with the one authority that the invite names. The relay sends its certificate.
#[derive(Debug)]
struct PinnedAuthority {
    fingerprint: Hash,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for PinnedAuthority {
    fn verify_server_cert(
        &self,
        end_entity: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let authority = chain
            .iter()
            .find(|it| authority_fingerprint(it) == self.fingerprint);
        let mut roots = RootCertStore::empty();
        roots.add(authority.ok_or(CertificateError::UnknownIssuer)?.clone())?;
        let certificate = ParsedCertificate::try_from(end_entity)?;
        let algorithms = self.algorithms.all;
        rustls::client::verify_server_cert_signed_by_trust_anchor(
            &certificate,
            &roots,
            &[],
            now,
            algorithms,
        )?;
        rustls::client::verify_server_name(&certificate, name)?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _message: &[u8],
        _certificate: &CertificateDer<'_>,
        _signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Err(rustls::PeerIncompatible::Tls12NotOffered.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        rustls::crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

pub(crate) struct Metered {
    socket: TcpStream,
    meter: Arc<Meter>,
}

impl AsyncRead for Metered {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        let result = Pin::new(&mut self.socket).poll_read(cx, buffer);
        self.meter.count_received(buffer.filled().len() - before);
        result
    }
}

impl AsyncWrite for Metered {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket)
            .poll_write(cx, bytes)
            .map_ok(|written| {
                self.meter.count_sent(written);
                written
            })
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(cx)
    }
}
