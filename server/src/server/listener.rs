//! Connections: accepting them, and bounding what each can cost.

use std::{
    convert::Infallible,
    net::{IpAddr, Ipv6Addr},
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use hyper::{Request, Response, body::Incoming, server::conn::http2, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use rustls::ServerConfig;
use sheaf_proto::{Refusal, limits};
use tokio::{
    net::{TcpListener, TcpStream},
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;
use tonic::{Status, body::Body, metadata::MetadataMap};
use tower::ServiceExt;

use super::body::{RequestBody, hold_room};
use crate::{
    failure::limit_text,
    relay::Core,
    service::Peer,
    tasks::Tasks,
    throttle::{Exceeded, Quota},
};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(20);
/// Keepalives start only after HTTP/2's own handshake, so a silent peer needs this as well.
const FIRST_CALL_TIMEOUT: Duration = Duration::from_secs(60);
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(30);
const KEEPALIVE_TIMEOUT: Duration = Duration::from_secs(20);
const CALL_TIMEOUT: Duration = Duration::from_secs(60);
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(300);
const CALLS_PER_CONNECTION: u32 = 256;
const OPEN_REQUEST_BYTES: usize = 64 << 10;
const JOIN_REQUEST_BYTES: usize = limits::PIECE_BYTES + OPEN_REQUEST_BYTES;
const CALL_WINDOW_BYTES: u32 = 1 << 20;
/// A pipe that is not being read fills its call's window, and must leave room for other calls.
const CONNECTION_WINDOW_BYTES: u32 = 16 * CALL_WINDOW_BYTES;

/// So many connections past the limit are kept, for so long, to be told of it.
const TURNED_AWAY: usize = 64;
const TURNED_AWAY_TIME: Duration = Duration::from_secs(5);

pub(super) async fn accept(core: Arc<Core>, listener: TcpListener, tls: Arc<ServerConfig>) {
    let limits = &core.limits;
    let served = Quota::new(limits.connections_per_address, limits.connections);
    let turned_away = Quota::new(TURNED_AWAY / 4, TURNED_AWAY);
    loop {
        let (socket, peer) = match listener.accept().await {
            Ok((socket, peer)) => (socket, network_of(peer.ip())),
            Err(error) => {
                // Most likely there are no file descriptors left, and retrying at once would spin.
                tracing::warn!(%error, "cannot accept a connection");
                sleep(Duration::from_millis(250)).await;
                continue;
            }
        };
        let (share, refusal) = match served.take(peer, 1) {
            Ok(share) => (share, None),
            Err(exceeded) => match turned_away.take(peer, 1) {
                Ok(share) => (share, Some(too_many(&core, &exceeded))),
                Err(_) => continue,
            },
        };
        let lifetime = refusal.as_ref().map_or(Duration::MAX, |_| TURNED_AWAY_TIME);
        let called = AtomicBool::new(false);
        let connection = Arc::new(Connection {
            core: core.clone(),
            peer,
            refusal,
            called,
        });
        let tls = TlsAcceptor::from(tls.clone());
        core.tasks.spawn(async move {
            if let Ok(Err(error)) = timeout(lifetime, connection.serve(socket, tls)).await {
                tracing::debug!(%peer, %error, "a connection failed");
            }
            drop(share);
        });
    }
}

struct Connection {
    core: Arc<Core>,
    peer: IpAddr,
    /// The answer to every call, if the connection is past a limit.
    refusal: Option<Refusal>,
    called: AtomicBool,
}

impl Connection {
    async fn serve(
        self: Arc<Self>,
        socket: TcpStream,
        tls: TlsAcceptor,
    ) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        let closing = self.core.tasks.closing();
        socket.set_nodelay(true)?;
        let handshake = timeout(HANDSHAKE_TIMEOUT, tls.accept(socket));
        let Some(stream) = closing.run_until_cancelled(handshake).await else {
            return Ok(());
        };
        let stream = TokioIo::new(stream??);

        let this = self.clone();
        let service = service_fn(move |request| {
            let this = this.clone();
            async move {
                Ok::<_, Infallible>(this.call(request).await.unwrap_or_else(Status::into_http))
            }
        });
        let mut connection = pin!(
            http2::Builder::new(Executor(self.core.tasks.clone()))
                .timer(TokioTimer::new())
                .keep_alive_interval(KEEPALIVE_INTERVAL)
                .keep_alive_timeout(KEEPALIVE_TIMEOUT)
                .max_concurrent_streams(CALLS_PER_CONNECTION)
                .initial_stream_window_size(CALL_WINDOW_BYTES)
                .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
                .auto_date_header(false)
                .serve_connection(stream, service)
        );
        let silent = async {
            sleep(FIRST_CALL_TIMEOUT).await;
            if self.called.load(Ordering::Relaxed) {
                std::future::pending::<()>().await;
            }
        };
        tokio::select! {
            biased;
            outcome = &mut connection => return Ok(outcome?),
            () = silent => return Ok(()),
            () = closing.cancelled() => {}
        }
        connection.as_mut().graceful_shutdown();
        Ok(connection.await?)
    }

    async fn call(&self, mut request: Request<Incoming>) -> Result<Response<Body>, Status> {
        self.called.store(true, Ordering::Relaxed);
        if let Some(refusal) = &self.refusal {
            return Err(refusal.clone().into());
        }
        let mut service = self.core.service();
        let method = request.uri().path().rsplit('/').next().unwrap_or_default();
        // For Follow and pipes this bounds the opening, and not the stream.
        let limit = if matches!(method, "SubmitCommit" | "PutBlob") {
            UPLOAD_TIMEOUT
        } else {
            CALL_TIMEOUT
        };
        // A request is decoded before its handler runs, so a stranger's must be small or unread.
        if matches!(method, "GetRealm" | "Challenge" | "Register" | "Login") {
            service = service.max_decoding_message_size(OPEN_REQUEST_BYTES);
        } else if method == "JoinPipe" {
            service = service.max_decoding_message_size(JOIN_REQUEST_BYTES);
        } else {
            self.core
                .token_holder(&MetadataMap::from_headers(request.headers().clone()))?;
        }
        request.extensions_mut().insert(Peer(self.peer));
        let late = |_| Status::deadline_exceeded(format!("the call took over {limit:?}"));
        let Ok(response) = timeout(limit, service.oneshot(request.map(RequestBody)))
            .await
            .map_err(late)?;
        Ok(hold_room(response))
    }
}

/// Runs each call as one of the relay's tasks, so that shutting down reaches it.
#[derive(Clone)]
struct Executor(Tasks);

impl<F: Future<Output = ()> + Send + 'static> hyper::rt::Executor<F> for Executor {
    fn execute(&self, call: F) {
        self.0.spawn(call);
    }
}

fn too_many(core: &Core, exceeded: &Exceeded) -> Refusal {
    let text = match exceeded {
        Exceeded::Total => limit_text(core.limits.connections, "connections", "connections"),
        Exceeded::Each => {
            let limit = core.limits.connections_per_address;
            limit_text(
                limit,
                "connections from an address",
                "connections_per_address",
            )
        }
    };
    Refusal::busy(text, TURNED_AWAY_TIME)
}

/// One IPv6 subscriber has a whole /64, so that counts as one address.
fn network_of(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        ipv4 => ipv4,
    }
}
