//! The web listener: plain HTTP/1.1, with a WebSocket for devices and static files for browsers.
//!
//! A connection makes one request. An upgrade hands it to the code that serves direct connections,
//! and any other answer closes it.

mod files;
mod heartbeat;
pub(crate) mod origins;
mod upgrade;

use std::{convert::Infallible, net::IpAddr, sync::Arc, time::Duration};

use http::{HeaderValue, Request, Response, StatusCode, header};
use hyper::{body::Incoming, server::conn::http1, service::service_fn, upgrade::OnUpgrade};
use hyper_util::rt::{TokioIo, TokioTimer};
use parking_lot::Mutex;
use sheaf_proto::{WEBSOCKET_PATH, websocket::ByteStream};
use tokio::{
    net::{TcpListener, TcpStream},
    time::timeout,
};
use tonic::body::Body;

use super::{
    listener::{Admitted, Connections, Failed, HANDSHAKE_TIMEOUT, Holder, network_of, prepare},
    proxies::Proxies,
    socket::next_connection,
};
use crate::{
    config::{Config, WebConfig},
    error::Error,
    support::throttle::Share,
};
use files::Files;
use origins::Origins;

/// The request line and the headers. It also bounds what is buffered of an answer.
const REQUEST_BYTES: usize = 16 << 10;
/// From a connection's start to the end of its answer, unless that is an upgrade.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(300);

/// What the web listener serves, and to whom.
pub(crate) struct Site {
    origins: Origins,
    files: Option<Files>,
    proxies: Proxies,
    balancers: Proxies,
}

/// One connection, until its request is answered.
struct Visit<'a> {
    site: &'a Site,
    connections: &'a Connections,
    peer: IpAddr,
    kept: Mutex<Option<Kept>>,
}

/// What outlasts the making of an answer.
enum Kept {
    /// The WebSocket, and the address of whoever is behind it.
    Upgrade(OnUpgrade, IpAddr),
    /// An open file counts as a connection, since that limit is what leaves descriptors to the store.
    File { _share: Share<Holder> },
}

/// Why a request is not served.
type Refused = (StatusCode, &'static str);

impl Site {
    /// `addresses` are the WebSocket addresses that invites name.
    pub(crate) fn new(config: &Config, addresses: &[String]) -> Result<Self, Error> {
        let WebConfig {
            origins,
            files,
            proxies,
            balancers,
            ..
        } = &config.web;
        let files = files.as_deref();
        let files = files.map(|folder| Files::new(folder, &config.data, addresses));
        Ok(Self {
            origins: Origins::new(origins, addresses)?,
            files: files.transpose()?,
            proxies: Proxies::parse(proxies)?,
            balancers: Proxies::parse(balancers)?,
        })
    }

    pub(crate) async fn accept(self, connections: Arc<Connections>, listener: TcpListener) {
        let site = Arc::new(self);
        loop {
            let (mut socket, peer) = next_connection(|| listener.accept()).await;
            let balanced = site.balancers.has(peer.ip());
            let holder = Holder::new(peer, balanced || site.proxies.has(peer.ip()));
            let Some(mut admitted) = connections.admit(holder) else {
                continue;
            };
            let (site, shared) = (site.clone(), connections.clone());
            connections.spawn(peer.ip(), async move {
                let mut peer = peer;
                if balanced {
                    peer.set_ip(Box::pin(admitted.read_client(&mut socket)).await?);
                    let holder = Holder::new(peer, site.proxies.has(peer.ip()));
                    admitted = shared.readmit(admitted, holder)?;
                }
                let visit = Visit {
                    site: &site,
                    connections: &shared,
                    peer: peer.ip(),
                    kept: Mutex::default(),
                };
                visit.serve(admitted, socket).await
            });
        }
    }
}

impl Visit<'_> {
    async fn serve(self, admitted: Admitted, socket: TcpStream) -> Result<(), Failed> {
        prepare(&socket)?;
        let service = service_fn(async |request| Ok::<_, Infallible>(self.respond(request).await));
        let exchange = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HANDSHAKE_TIMEOUT)
            .max_buf_size(REQUEST_BYTES)
            .serve_connection(TokioIo::new(socket), service)
            .with_upgrades();
        let exchange = Box::pin(timeout(ANSWER_TIMEOUT, exchange));
        admitted.open(exchange).await.transpose()?.transpose()?;

        let Some(Kept::Upgrade(upgrade, client)) = self.kept.into_inner() else {
            return Ok(());
        };
        let admitted = self.connections.readmit(admitted, Holder::client(client))?;
        let socket = tokio_websockets::ServerBuilder::new().serve(TokioIo::new(upgrade.await?));
        let stream = heartbeat::Beating::new(ByteStream::new(socket));
        admitted.serve(Box::new(stream)).await
    }

    async fn respond(&self, request: Request<Incoming>) -> Response<Body> {
        let mut response = self.route(request).await.unwrap_or_else(|(status, why)| {
            let mut response = Response::new(Body::new(format!("{why}\n")));
            *response.status_mut() = status;
            let text = HeaderValue::from_static("text/plain; charset=utf-8");
            response.headers_mut().insert(header::CONTENT_TYPE, text);
            response
        });
        // hyper's own setting for this would also replace an upgrade's `Connection` header.
        let connection = response.headers_mut().entry(header::CONNECTION);
        connection.or_insert(HeaderValue::from_static("close"));
        response
    }

    async fn route(&self, mut request: Request<Incoming>) -> Result<Response<Body>, Refused> {
        let client = self.site.proxies.client(self.peer, request.headers());
        let core = &self.connections.core;
        if core.admit_address(Some(network_of(client))).is_err() {
            let why = "This address is past the limit open_requests_per_second.";
            return Err((StatusCode::TOO_MANY_REQUESTS, why));
        }
        if request.uri().path() == WEBSOCKET_PATH {
            if let Some(origin) = self.site.origins.foreign(request.headers()) {
                core.metrics.dropped_connections.of("origin").inc();
                tracing::debug!(?origin, "a WebSocket's origin is not in web.origins");
                let why = "This origin is not among the relay's web.origins.";
                return Err((StatusCode::FORBIDDEN, why));
            }
            let response = upgrade::answer(&request)?;
            *self.kept.lock() = Some(Kept::Upgrade(hyper::upgrade::on(&mut request), client));
            return Ok(response);
        }
        let Some(files) = &self.site.files else {
            let why = "This Sheaf relay serves no files, since web.files is not set.";
            return Err((StatusCode::NOT_FOUND, why));
        };
        let Some(_share) = self.connections.reserve(client) else {
            let why = "The relay has too many connections.";
            return Err((StatusCode::SERVICE_UNAVAILABLE, why));
        };
        *self.kept.lock() = Some(Kept::File { _share });
        Ok(files.answer(request).await)
    }
}
