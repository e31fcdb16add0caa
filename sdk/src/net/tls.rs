//! Sockets, their TLS, and a count of the bytes under it. A direct connection has TLS 1.3 with
//! X25519MLKEM768 and nothing else. A WebSocket has what its web server offers.

use std::{
    error::Error as StdError,
    future::ready,
    io,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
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
use sheaf_proto::{Address, Hash, Invite, PINNED_SERVER_NAME, Transport, authority_fingerprint};
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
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

/// Secures a socket to the relay of those names, whose certificate the verifier judges.
pub(crate) type Handshake = Arc<dyn Fn(Metered, Names, Verifier) -> Securing + Send + Sync>;
pub(crate) type Securing = BoxFuture<'static, Result<Box<dyn Secured>, BoxError>>;

pub(crate) trait Secured: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Secured for S {}

/// What a relay is called in a handshake.
pub(crate) struct Names {
    /// What its certificate must be for.
    pub(crate) certified: ServerName<'static>,
    /// What a proxy routes by, if a pin makes that another name.
    announced: Option<ServerName<'static>>,
}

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
    let patience = timing.timeout / 2;
    let attempt = async {
        let stream = open(address, authority, roots, handshake, patience, meter).await?;
        start_http2(address, stream, timing).await
    };
    match tokio::time::timeout(patience, attempt).await {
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
    patience: Duration,
    meter: Arc<Meter>,
) -> Result<Box<dyn Secured>, BoxError> {
    let dial = || async {
        let (socket, meter) = (address.connect(patience).await?, meter.clone());
        io::Result::Ok(Metered { socket, meter })
    };
    let socket = dial().await?;
    let host = ServerName::try_from(address.server_name().to_owned());
    let connection: Box<dyn Secured> = match address.transport {
        Transport::Direct => {
            let verifier = verifier(authority, roots)?;
            let (certified, announced) = match authority {
                Some(_) => (PINNED_SERVER_NAME.try_into()?, host.ok()),
                None => (host?, None),
            };
            let announced = announced.filter(|it| matches!(it, ServerName::DnsName(_)));
            let secure = |socket, announced| {
                let certified = certified.clone();
                handshake(
                    socket,
                    Names {
                        certified,
                        announced,
                    },
                    verifier.clone(),
                )
            };
            return match secure(socket, announced.clone()).await {
                // A relay of version 1 that also has a certificate of its operator's gives the pinned
                // one only under the certified name, and a proxy may know only that name.
                Err(error) if announced.is_some() => {
                    let again = async { secure(dial().await?, None).await };
                    again.await.map_err(|_| error)
                }
                outcome => outcome,
            };
        }
        Transport::Wss => web_handshake(socket, host?, roots).await?,
        _ if socket.socket.peer_addr()?.ip().to_canonical().is_loopback() => Box::new(socket),
        _ => return Err("this system resolves that name to another machine".into()),
    };
    Ok(Box::new(websocket::open(address, connection).await?))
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

pub(crate) fn handshake(socket: Metered, names: Names, verifier: Verifier) -> Securing {
    Box::pin(async move {
        let provider = CryptoProvider {
            kx_groups: vec![aws_lc_rs::kx_group::X25519MLKEM768],
            ..aws_lc_rs::default_provider()
        };
        let builder = ClientConfig::builder_with_provider(Arc::new(provider))
            .with_protocol_versions(&[&rustls::version::TLS13])?;
        let (protocols, name): (&[&[u8]], _) = match names.announced {
            Some(name) => (&[b"h2", Invite::PIN_PROTOCOL], name),
            None => (&[b"h2"], names.certified),
        };
        secure(builder, verifier, protocols, socket, name).await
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
    secure(builder, roots.verifier()?, &[b"http/1.1"], socket, name).await
}

async fn secure(
    builder: ConfigBuilder<ClientConfig, WantsVerifier>,
    verifier: Verifier,
    protocols: &[&[u8]],
    socket: Metered,
    name: ServerName<'static>,
) -> Result<Box<dyn Secured>, BoxError> {
    let mut config = builder
        .dangerous()
        .with_custom_certificate_verifier(verifier)
        .with_no_client_auth();
    config.alpn_protocols = protocols.iter().map(|it| it.to_vec()).collect();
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
        _announced: &ServerName<'_>,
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
        let name = ServerName::try_from(PINNED_SERVER_NAME).expect("it is a valid name");
        rustls::client::verify_server_name(&certificate, &name)?;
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
