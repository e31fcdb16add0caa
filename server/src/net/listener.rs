//! Connections: accepting them, and bounding what each can cost.

use std::{
    convert::Infallible,
    io,
    net::{IpAddr, Ipv6Addr, SocketAddr},
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures_util::TryFutureExt;
use hyper::{Request, Response, body::Incoming, server::conn::http2, service::service_fn};
use hyper_util::rt::TokioIo;
use sheaf_proto::{DeviceId, Refusal, limits};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
    sync::{Notify, oneshot},
    time::{Instant, sleep, sleep_until, timeout},
};
use tonic::{Status, body::Body, metadata::MetadataMap};
use tower::ServiceExt;

use super::{
    Acceptor,
    body::{Caller, Hold, RequestBody, ResponseBody, UPLOAD_TIMEOUT, Unfinished},
    proxies::{BadHeader, Proxies, read_header},
    socket::next_connection,
};
use crate::{
    core::{
        Core,
        answers::Reservation,
        failure::{limit_text, over_limit},
        metrics::Call,
    },
    service::{Batches, Peer},
    support::{
        keepalive::{self, Keepalive, Latest},
        throttle::{Exceeded, Quota, Share},
    },
};

pub(super) const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(20);
/// The time for a connection's first call. Keepalives do not bound it, since they start only after
/// HTTP/2's own handshake.
const FIRST_CALL_TIMEOUT: Duration = Duration::from_secs(60);
#[cfg(target_os = "linux")]
const UNSENT_MILLISECONDS: u32 = 50_000;
const CALL_TIMEOUT: Duration = Duration::from_secs(60);
const CALLS_PER_CONNECTION: u32 = 256;
const OPEN_REQUEST_BYTES: usize = 64 << 10;
const KEY_REQUEST_BYTES: usize = limits::KEY_HISTORY_BYTES + OPEN_REQUEST_BYTES;
const JOIN_REQUEST_BYTES: usize = limits::PIECE_BYTES + OPEN_REQUEST_BYTES;
const CALL_WINDOW_BYTES: u32 = 1 << 20;
/// A pipe that is not being read fills its call's window, and must leave room for other calls.
const CONNECTION_WINDOW_BYTES: u32 = 16 * CALL_WINDOW_BYTES;

/// Up to this many connections past the limit are kept briefly, to be told of the limit.
const TURNED_AWAY: usize = 64;
const TURNED_AWAY_TIME: Duration = Duration::from_secs(5);

pub(super) type Failed = Box<dyn std::error::Error + Send + Sync>;

/// What carries HTTP/2. It is boxed, so that the server is compiled only once.
pub(super) trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

/// Accepts the connections whose TLS the relay itself ends.
pub(crate) async fn accept(
    connections: Arc<Connections>,
    listener: TcpListener,
    tls: Acceptor,
    balancers: Proxies,
) {
    loop {
        let (mut socket, peer) = next_connection(|| listener.accept()).await;
        let balanced = balancers.has(peer.ip());
        let Some(mut admitted) = connections.admit(Holder::new(peer, balanced)) else {
            continue;
        };
        let (tls, shared) = (tls.clone(), connections.clone());
        connections.spawn(peer.ip(), async move {
            prepare(&socket)?;
            if balanced {
                let client = Box::pin(admitted.read_client(&mut socket)).await?;
                admitted = shared.readmit(admitted, Holder::client(client))?;
            }
            // It is boxed, or the task would keep its memory for as long as the connection lasts.
            let handshake = Box::pin(async {
                Ok::<Box<dyn Stream>, Failed>(Box::new(
                    timeout(HANDSHAKE_TIMEOUT, tls.accept(socket)).await??,
                ))
            });
            let Some(stream) = admitted.open(handshake).await.transpose()? else {
                return Ok(());
            };
            admitted.serve(stream).await
        });
    }
}

/// The limits that the connections of all listeners share.
pub(crate) struct Connections {
    pub(super) core: Arc<Core>,
    served: Quota<Holder>,
    turned_away: Quota<Holder>,
    following: Arc<Latest<DeviceId>>,
    unfinished: Arc<Unfinished>,
}

/// Whose share of the limits a connection takes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Holder {
    address: IpAddr,
    /// Each connection of a proxy counts by itself until its client is known, since all of the
    /// proxy's clients may come at once.
    proxy_port: Option<u16>,
}

impl Holder {
    pub(super) fn new(peer: SocketAddr, is_proxy: bool) -> Self {
        match is_proxy {
            true => Self {
                address: peer.ip(),
                proxy_port: Some(peer.port()),
            },
            false => Self::client(peer.ip()),
        }
    }

    pub(super) fn client(address: IpAddr) -> Self {
        Self {
            address: network_of(address),
            proxy_port: None,
        }
    }
}

impl Connections {
    pub(crate) fn new(core: Arc<Core>) -> Self {
        Self {
            served: Quota::new(core.limits.connections_per_address, core.limits.connections),
            turned_away: Quota::new(TURNED_AWAY / 4, TURNED_AWAY),
            following: Arc::new(Latest::new()),
            unfinished: Arc::new(Unfinished::new()),
            core,
        }
    }

    /// Counts a new connection, unless there is no room even to tell it of a limit.
    pub(super) fn admit(&self, holder: Holder) -> Option<Admitted> {
        let core = &self.core;
        let (share, refusal) = match self.served.take(holder, 1) {
            Ok(share) => (share, None),
            Err(exceeded) => {
                core.metrics.dropped_connections.of("limit").inc();
                let share = self.turned_away.take(holder, 1).ok()?;
                (share, Some(too_many(core, &exceeded)))
            }
        };
        core.metrics.connections.inc();
        Some(Admitted {
            deadline: refusal.as_ref().map(|_| Instant::now() + TURNED_AWAY_TIME),
            connection: Arc::new(Connection {
                core: core.clone(),
                peer: holder.address,
                refusal,
                called: AtomicBool::new(false),
                unfinished: self.unfinished.clone(),
                stalled: Notify::new(),
                keepalive: Keepalive::default(),
                following: self.following.clone(),
            }),
            holder,
            _share: share,
        })
    }

    /// Counts a connection against another holder, once a proxy has said who its client is.
    pub(super) fn readmit(&self, admitted: Admitted, holder: Holder) -> Result<Admitted, Failed> {
        if admitted.holder == holder {
            return Ok(admitted);
        }
        drop(admitted);
        Ok(self.admit(holder).ok_or("there are too many connections")?)
    }

    /// Takes the room of one connection for another use.
    pub(super) fn reserve(&self, peer: IpAddr) -> Option<Share<Holder>> {
        self.served.take(Holder::client(peer), 1).ok()
    }

    pub(super) fn spawn(
        &self,
        peer: IpAddr,
        connection: impl Future<Output = Result<(), Failed>> + Send + 'static,
    ) {
        let peer = network_of(peer);
        self.core
            .tasks
            .spawn(connection.unwrap_or_else(move |error| {
                tracing::debug!(%peer, %error, "a connection failed");
            }));
    }
}

/// A connection that counts against the limits until this is dropped.
pub(super) struct Admitted {
    connection: Arc<Connection>,
    /// When it is closed, if it is past a limit.
    deadline: Option<Instant>,
    holder: Holder,
    _share: Share<Holder>,
}

impl Admitted {
    /// Reads the PROXY header with which a balancer's connection must begin. Were it optional, a
    /// client could send its own through a balancer that sends none.
    pub(super) async fn read_client(&self, socket: &mut TcpStream) -> Result<IpAddr, Failed> {
        let header = self.open(timeout(HANDSHAKE_TIMEOUT, read_header(socket)));
        let header = header
            .await
            .ok_or("its PROXY header was not waited for")??;
        if header.as_ref().is_err_and(|it| it.is::<BadHeader>()) {
            let dropped = &self.connection.core.metrics.dropped_connections;
            dropped.of("header").inc();
        }
        Ok(header?.unwrap_or(self.holder.address))
    }

    /// Waits for what comes before HTTP/2, unless the relay closes or the connection's time is up.
    pub(super) async fn open<T>(&self, handshake: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            outcome = handshake => Some(outcome),
            () = self.connection.core.tasks.closing().cancelled() => None,
            () = self.expired() => None,
        }
    }

    /// Serves calls until the connection ends.
    pub(super) async fn serve(&self, stream: Box<dyn Stream>) -> Result<(), Failed> {
        tokio::select! {
            biased;
            () = self.expired() => Ok(()),
            outcome = Box::pin(self.connection.clone().serve(stream)) => outcome,
        }
    }

    async fn expired(&self) {
        match self.deadline {
            Some(deadline) => sleep_until(deadline).await,
            None => std::future::pending().await,
        }
    }
}

/// Sets the options of a socket that was just accepted.
pub(super) fn prepare(socket: &TcpStream) -> io::Result<()> {
    // After a missed keepalive h2 waits, without a deadline, to write to a socket that is full.
    #[cfg(target_os = "linux")]
    rustix::net::sockopt::set_tcp_user_timeout(socket, UNSENT_MILLISECONDS)?;
    socket.set_nodelay(true)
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
    keepalive: Keepalive,
    /// With this, a device's dead streams do not add up to its limit.
    following: Arc<Latest<DeviceId>>,
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.core.metrics.connections.dec();
    }
}

impl Connection {
    async fn serve(self: Arc<Self>, stream: Box<dyn Stream>) -> Result<(), Failed> {
        let closing = self.core.tasks.closing();
        let this = self.clone();
        let service = service_fn(move |request| {
            let this = this.clone();
            // It is boxed, or a stream's task would keep its memory long after the stream opens.
            Box::pin(async move { Ok::<_, Infallible>(this.respond(request).await) })
        });
        let mut connection = pin!(
            http2::Builder::new(self.core.tasks.clone())
                .timer(self.keepalive.clone())
                .keep_alive_interval(keepalive::INTERVAL)
                .keep_alive_timeout(keepalive::TIMEOUT)
                .max_concurrent_streams(CALLS_PER_CONNECTION)
                .initial_stream_window_size(CALL_WINDOW_BYTES)
                .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
                .auto_date_header(false)
                .serve_connection(TokioIo::new(stream), service)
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
            "GetRealm" | "Challenge" | "Login" | "FindKey" => {
                service = service.max_decoding_message_size(OPEN_REQUEST_BYTES);
            }
            "Register" | "ReplaceKey" => {
                service = service.max_decoding_message_size(KEY_REQUEST_BYTES)
            }
            "JoinPipe" => service = service.max_decoding_message_size(JOIN_REQUEST_BYTES),
            method => {
                let metadata = MetadataMap::from_headers(head.headers);
                let device = self.core.token_holder(&metadata)?;
                (head.headers, caller) = (metadata.into_headers(), Caller::Device(device));
                if method == "Follow" {
                    let limit = self.core.limits.streams_per_device;
                    let too_many = || over_limit(limit, "streams per device", "streams_per_device");
                    let listed = self.following.replace(device, &self.keepalive);
                    let place = self.core.hub.slot(device).ok_or_else(too_many)?;
                    slot = Some(Arc::new((place, listed)));
                    head.extensions.insert(self.keepalive.clone());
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
        if let Some(batches) = response.extensions_mut().remove::<Batches>() {
            *response.body_mut() = batches.into_body();
        }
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
pub(super) fn network_of(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        ipv4 => ipv4,
    }
}
