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
use sheaf_proto::{Refusal, limits};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::{Notify, oneshot},
    time::{sleep, timeout},
};
use tonic::{Status, body::Body, metadata::MetadataMap};
use tower::ServiceExt;

use super::{
    Acceptor,
    body::{Caller, Hold, RequestBody, ResponseBody, UPLOAD_TIMEOUT, Unfinished},
    socket::next_connection,
};
use crate::{
    core::{
        Core,
        answers::Reservation,
        failure::{limit_text, over_limit},
        metrics::Call,
    },
    service::Peer,
    support::throttle::{Exceeded, Quota},
};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(20);
/// The time for a connection's first call. Keepalives do not bound it, since they start only after
/// HTTP/2's own handshake.
const FIRST_CALL_TIMEOUT: Duration = Duration::from_secs(60);
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(30);
const KEEPALIVE_TIMEOUT: Duration = Duration::from_secs(20);
#[cfg(target_os = "linux")]
const UNSENT_MILLISECONDS: u32 = 50_000;
const CALL_TIMEOUT: Duration = Duration::from_secs(60);
const CALLS_PER_CONNECTION: u32 = 256;
const OPEN_REQUEST_BYTES: usize = 64 << 10;
const JOIN_REQUEST_BYTES: usize = limits::PIECE_BYTES + OPEN_REQUEST_BYTES;
const CALL_WINDOW_BYTES: u32 = 1 << 20;
/// A pipe that is not being read fills its call's window, and must leave room for other calls.
const CONNECTION_WINDOW_BYTES: u32 = 16 * CALL_WINDOW_BYTES;

/// Up to this many connections past the limit are kept briefly, to be told of the limit.
const TURNED_AWAY: usize = 64;
const TURNED_AWAY_TIME: Duration = Duration::from_secs(5);

pub(crate) async fn accept(core: Arc<Core>, listener: TcpListener, tls: Acceptor) {
    let limits = &core.limits;
    let served = Quota::new(limits.connections_per_address, limits.connections);
    let turned_away = Quota::new(TURNED_AWAY / 4, TURNED_AWAY);
    let unfinished = Arc::new(Unfinished::new());
    loop {
        let (socket, peer) = next_connection(|| listener.accept()).await;
        let peer = network_of(peer.ip());
        let (share, refusal) = match served.take(peer, 1) {
            Ok(share) => (share, None),
            Err(exceeded) => {
                core.metrics.dropped_connections.of("limit").inc();
                match turned_away.take(peer, 1) {
                    Ok(share) => (share, Some(too_many(&core, &exceeded))),
                    Err(_) => continue,
                }
            }
        };
        let lifetime = refusal.as_ref().map_or(Duration::MAX, |_| TURNED_AWAY_TIME);
        core.metrics.connections.inc();
        let connection = Arc::new(Connection {
            core: core.clone(),
            peer,
            refusal,
            called: AtomicBool::new(false),
            unfinished: unfinished.clone(),
            stalled: Notify::new(),
        });
        let tls = tls.clone();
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
    unfinished: Arc<Unfinished>,
    /// It is notified when an answer is overdue. Only closing the connection frees what h2 queued.
    stalled: Notify,
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.core.metrics.connections.dec();
    }
}

impl Connection {
    async fn serve(
        self: Arc<Self>,
        socket: TcpStream,
        tls: Acceptor,
    ) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        let closing = self.core.tasks.closing();
        socket.set_nodelay(true)?;
        // After a missed keepalive h2 waits, without a deadline, to write to a socket that is full.
        #[cfg(target_os = "linux")]
        rustix::net::sockopt::set_tcp_user_timeout(&socket, UNSENT_MILLISECONDS)?;
        // It is boxed, or the task would keep its memory for as long as the connection lasts.
        let handshake = Box::pin(timeout(HANDSHAKE_TIMEOUT, tls.accept(socket)));
        let Some(stream) = closing.run_until_cancelled(handshake).await else {
            return Ok(());
        };
        let stream = TokioIo::new(stream??);

        let this = self.clone();
        let service = service_fn(move |request| {
            let this = this.clone();
            // It is boxed, or a stream's task would keep its memory long after the stream opens.
            Box::pin(async move { Ok::<_, Infallible>(this.respond(request).await) })
        });
        let mut connection = pin!(
            http2::Builder::new(self.core.tasks.clone())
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
            () = self.stalled.notified() => {
                self.core.metrics.dropped_connections.of("stalled").inc();
                return Err("the peer does not read its answers".into());
            }
            () = closing.cancelled() => {}
        }
        connection.as_mut().graceful_shutdown();
        Ok(connection.await?)
    }

    async fn respond(self: &Arc<Self>, request: Request<Incoming>) -> Response<ResponseBody> {
        self.called.store(true, Ordering::Relaxed);
        let method = request.uri().path().rsplit('/').next().unwrap_or_default();
        let call = self.core.metrics.calls.begin(method);
        let answer = self.call(&call, request).await;
        let (response, hold) = answer.unwrap_or_else(|status| (status.into_http(), None));
        let delivered = call.delivered_bytes();
        call.answer(response.headers());
        response.map(|inner| ResponseBody {
            inner,
            hold,
            delivered,
        })
    }

    async fn call(
        self: &Arc<Self>,
        call: &Call<'_>,
        request: Request<Incoming>,
    ) -> Result<(Response<Body>, Option<Hold>), Status> {
        if let Some(refusal) = &self.refusal {
            return Err(refusal.clone().into());
        }
        let (mut head, body) = request.into_parts();
        let (mut service, mut caller) = (self.core.service(), Caller::Anonymous(self.peer));
        let mut slot: Option<Hold> = None;
        // A request is decoded before its handler runs. So one without a token must be small, and all
        // others have their token checked before they are read.
        match call.method() {
            "GetRealm" | "Challenge" | "Register" | "Login" => {
                service = service.max_decoding_message_size(OPEN_REQUEST_BYTES);
            }
            "JoinPipe" => service = service.max_decoding_message_size(JOIN_REQUEST_BYTES),
            method => {
                let metadata = MetadataMap::from_headers(head.headers);
                let device = self.core.token_holder(&metadata)?;
                (head.headers, caller) = (metadata.into_headers(), Caller::Device(device));
                if method == "Follow" {
                    let limit = self.core.limits.streams_per_device;
                    let too_many = || over_limit(limit, "streams per device", "streams_per_device");
                    slot = Some(Arc::new(self.core.hub.slot(device).ok_or_else(too_many)?));
                }
            }
        }
        // For Follow and pipes this bounds the opening, and not the stream.
        let limit = match call.method() {
            "SubmitCommit" | "PutBlob" => UPLOAD_TIMEOUT,
            _ => CALL_TIMEOUT,
        };
        head.extensions.insert(Peer(self.peer));
        let body = RequestBody::new(body, caller, self.unfinished.clone(), call.received_bytes());
        let late = |_| Status::deadline_exceeded(format!("the call took over {limit:?}"));
        let answer = timeout(limit, service.oneshot(Request::from_parts(head, body)));
        let Ok(mut response) = answer.await.map_err(late)?;
        let room = response.extensions_mut().remove::<Arc<Reservation>>();
        Ok((response, room.map(|room| self.watch(room)).or(slot)))
    }

    /// Closes the connection unless the hold is dropped in time.
    fn watch(self: &Arc<Self>, room: Arc<Reservation>) -> Hold {
        let (unsent, sent) = oneshot::channel::<Infallible>();
        let this = self.clone();
        self.core.tasks.background(async move {
            tokio::select! {
                biased;
                _ = sent => {}
                () = this.core.answers.overdue() => this.stalled.notify_one(),
            }
        });
        Arc::new((room, unsent))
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
