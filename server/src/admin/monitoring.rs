//! The operations listener: metrics, health and readiness over plain HTTP.

use std::{
    convert::Infallible,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use http::{HeaderValue, Method, Request, Response, StatusCode, header};
use hyper::{body::Incoming, client, server, service::service_fn};
use hyper_util::rt::TokioIo;
use sheaf_proto::GroupId;
use tokio::{
    net::{TcpListener, TcpStream},
    sync::Semaphore,
    time::timeout,
};

use crate::{
    config::Listen,
    core::Core,
    error::Error,
    net::socket::{bind, next_connection},
};

pub(crate) const DEFAULT_ADDRESS: SocketAddr =
    SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 9743);

const METRICS_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const CONNECTIONS: usize = 32;
const CONNECTION_TIME: Duration = Duration::from_secs(10);
const STORAGE_TIMEOUT: Duration = Duration::from_secs(2);
const REQUEST_BYTES: usize = 16 << 10;

/// Binds the operations listener. If the default port is taken it takes another, so that a port that
/// nobody asked for does not keep a second relay on the machine from starting.
pub(crate) fn listen(
    listen: Listen,
    devices: SocketAddr,
) -> Result<Option<(TcpListener, SocketAddr)>, Error> {
    let any_port = || bind(SocketAddr::new(DEFAULT_ADDRESS.ip(), 0));
    match listen {
        Listen::Off => return Ok(None),
        Listen::At(address) => bind(address),
        Listen::Default if devices.port() == 0 => any_port(),
        Listen::Default => bind(DEFAULT_ADDRESS).or_else(|_| {
            tracing::warn!(
                "{DEFAULT_ADDRESS} is taken, so metrics and health are on a free port; \
                     choose one with operations.listen"
            );
            any_port()
        }),
    }
    .map(Some)
}

pub(crate) async fn serve(core: Arc<Core>, listener: TcpListener) {
    let slots = Arc::new(Semaphore::new(CONNECTIONS));
    while let Ok(slot) = slots.clone().acquire_owned().await {
        let (socket, _) = next_connection(|| listener.accept()).await;
        let shared = core.clone();
        core.tasks.background(async move {
            let service = service_fn(|request| respond(&shared, request));
            let connection = server::conn::http1::Builder::new()
                .keep_alive(false)
                .half_close(true)
                .max_buf_size(REQUEST_BYTES)
                .serve_connection(TokioIo::new(socket), service);
            // A caller that is slow or speaks no HTTP harms only itself.
            let _ = timeout(CONNECTION_TIME, connection).await;
            drop(slot);
        });
    }
}

async fn respond(core: &Core, request: Request<Incoming>) -> Result<Response<String>, Infallible> {
    if !matches!(*request.method(), Method::GET | Method::HEAD) {
        let mut response = plain(StatusCode::METHOD_NOT_ALLOWED, "use GET");
        let allowed = HeaderValue::from_static("GET, HEAD");
        response.headers_mut().insert(header::ALLOW, allowed);
        return Ok(response);
    }
    Ok(match request.uri().path() {
        "/metrics" => response(StatusCode::OK, METRICS_TYPE, core.metrics_text().await),
        "/healthz" => plain(StatusCode::OK, "alive"),
        "/readyz" => match readiness(core).await {
            Ok(()) => plain(StatusCode::OK, "ready"),
            Err(why) => plain(StatusCode::SERVICE_UNAVAILABLE, why),
        },
        _ => plain(StatusCode::NOT_FOUND, "try /metrics, /healthz or /readyz"),
    })
}

/// Checks that devices can be sent here. Only the log gets the cause of a failure.
pub(super) async fn readiness(core: &Core) -> Result<(), &'static str> {
    let read = async {
        core.check_in_touch()?;
        core.storage.head(GroupId::from([0; 16])).await
    };
    match timeout(STORAGE_TIMEOUT, read).await {
        Ok(Ok(_)) => Ok(()),
        Ok(Err(error)) => {
            tracing::warn!(%error, "the relay is not ready");
            Err("storage cannot be read")
        }
        Err(_) => Err("storage does not answer"),
    }
}

fn plain(status: StatusCode, line: &str) -> Response<String> {
    response(status, "text/plain; charset=utf-8", format!("{line}\n"))
}

fn response(status: StatusCode, media_type: &'static str, body: String) -> Response<String> {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    let media_type = HeaderValue::from_static(media_type);
    response
        .headers_mut()
        .insert(header::CONTENT_TYPE, media_type);
    response
}

/// Asks the relay on this machine whose operations listener is bound to `address`.
pub(crate) async fn ask_if_ready(
    mut address: SocketAddr,
) -> Result<(), Box<dyn std::error::Error>> {
    match address.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        _ => {}
    }
    let socket = TokioIo::new(TcpStream::connect(address).await?);
    let (mut sender, connection) = client::conn::http1::handshake(socket).await?;
    tokio::spawn(connection);
    let request = Request::get("/readyz").header(header::HOST, address.to_string());
    match sender
        .send_request(request.body(String::new())?)
        .await?
        .status()
    {
        StatusCode::OK => Ok(()),
        status => Err(format!("it answers {status}").into()),
    }
}

#[cfg(all(test, feature = "testing"))]
mod tests {
    use std::{
        io,
        sync::atomic::{AtomicBool, Ordering},
    };

    use sheaf_disk::{Batch, Done, Error, KeyRange, Memory, Order, Row, Store};
    use sheaf_proto::Realm;

    use super::*;
    use crate::{Relay, core::limits::Limits};

    #[derive(Default)]
    struct Breakable {
        rows: Memory,
        broken: AtomicBool,
    }

    impl Store for Breakable {
        fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>, Error> {
            if self.broken.load(Ordering::Relaxed) {
                return Err(io::Error::other("the disk is gone").into());
            }
            self.rows.get(key)
        }

        fn scan(&self, range: &KeyRange, order: Order, limit: usize) -> Result<Vec<Row>, Error> {
            self.rows.scan(range, order, limit)
        }

        fn submit(&self, batch: Batch, done: Done) {
            self.rows.submit(batch, done);
        }
    }

    #[tokio::test]
    async fn a_relay_is_not_ready_while_its_storage_fails() {
        let (realm, store) = (
            Realm::new("test", "mm768").unwrap(),
            Arc::new(Breakable::default()),
        );
        let relay = Relay::in_process(realm, store.clone(), Limits::default(), Arc::new(|| 1), 0);
        let (listener, address) = bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
        tokio::spawn(serve(relay.await.unwrap().core, listener));

        store.broken.store(true, Ordering::Relaxed);
        let refusal = ask_if_ready(address).await.unwrap_err().to_string();
        assert_eq!(refusal, "it answers 503 Service Unavailable");
        store.broken.store(false, Ordering::Relaxed);
        ask_if_ready(address).await.unwrap();
    }
}
