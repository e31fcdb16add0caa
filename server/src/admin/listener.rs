//! The admin API's connections, and who may call on them.

use std::{
    convert::Infallible,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use http::{HeaderMap, Request, header::AUTHORIZATION};
use hyper::{body::Incoming, server::conn::http2, service::service_fn};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use rustls::ServerConfig;
use sheaf_proto::admin::admin_service_server::AdminServiceServer;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpListener,
    sync::Semaphore,
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;
use tonic::{Status, body::Body};
use tower::ServiceExt;

use super::Admin;
use crate::core::credentials::SharedSecret;

const CONNECTIONS: usize = 64;
const CALLS_PER_CONNECTION: u32 = 32;
const REQUEST_BYTES: usize = 16 << 10;
const CALL_TIMEOUT: Duration = Duration::from_secs(60);
/// For TLS, and again for the first call with the token, so that strangers cannot keep a place.
const PROOF_TIMEOUT: Duration = Duration::from_secs(10);
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(60);

/// Serves those who have `token`. Connections past the limit wait in the backlog.
pub(crate) async fn accept(
    admin: Admin,
    listener: TcpListener,
    tls: Option<Arc<ServerConfig>>,
    token: SharedSecret,
) {
    let places = Arc::new(Semaphore::new(CONNECTIONS));
    while let Ok(place) = places.clone().acquire_owned().await {
        let socket = match listener.accept().await {
            Ok((socket, _)) => socket,
            Err(error) => {
                tracing::warn!(%error, "the admin API cannot accept a connection");
                sleep(Duration::from_millis(250)).await;
                continue;
            }
        };
        let (shared, token, tls) = (admin.clone(), Some(token.clone()), tls.clone());
        admin.core.tasks.spawn(async move {
            // Without it, calls are only slower.
            let _ = socket.set_nodelay(true);
            if let Some(tls) = tls {
                let handshake = timeout(PROOF_TIMEOUT, TlsAcceptor::from(tls).accept(socket));
                if let Ok(Ok(stream)) = handshake.await {
                    serve(shared, stream, token).await;
                }
            } else {
                serve(shared, socket, token).await;
            }
            drop(place);
        });
    }
}

/// Serves one connection. Without a `token`, its peer must be known to be the operator.
pub(crate) async fn serve(
    admin: Admin,
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    token: Option<SharedSecret>,
) {
    let closing = admin.core.tasks.closing().clone();
    let proven = Arc::new(AtomicBool::new(token.is_none()));
    let api = AdminServiceServer::new(admin).max_decoding_message_size(REQUEST_BYTES);
    let service = service_fn(|request: Request<Incoming>| {
        let allowed = token.as_ref().is_none_or(|it| bears(request.headers(), it));
        proven.fetch_or(allowed, Ordering::Relaxed);
        let call = api.clone().oneshot(request);
        async move {
            if !allowed {
                let refusal = Status::unauthenticated(
                    "send the metadata \"authorization: Bearer TOKEN\" with the relay's admin.token",
                );
                return Ok::<_, Infallible>(refusal.into_http::<Body>());
            }
            let late = |_| Ok(Status::deadline_exceeded("the call took too long").into_http());
            timeout(CALL_TIMEOUT, call).await.unwrap_or_else(late)
        }
    });
    let connection = http2::Builder::new(TokioExecutor::new())
        .timer(TokioTimer::new())
        .keep_alive_interval(KEEPALIVE_INTERVAL)
        .max_concurrent_streams(CALLS_PER_CONNECTION)
        .serve_connection(TokioIo::new(stream), service);
    let mut connection = pin!(connection);
    let unproven = async {
        sleep(PROOF_TIMEOUT).await;
        if proven.load(Ordering::Relaxed) {
            std::future::pending::<()>().await;
        }
    };
    let outcome = tokio::select! {
        outcome = connection.as_mut() => outcome,
        () = unproven => return,
        () = closing.cancelled() => {
            connection.as_mut().graceful_shutdown();
            connection.await
        }
    };
    if let Err(error) = outcome {
        tracing::debug!(%error, "a connection to the admin API failed");
    }
}

fn bears(headers: &HeaderMap, token: &SharedSecret) -> bool {
    let value = headers.get(AUTHORIZATION).map(|it| it.as_bytes());
    value
        .and_then(|it| it.split_at_checked("Bearer ".len()))
        .is_some_and(|(scheme, given)| scheme.eq_ignore_ascii_case(b"Bearer ") && token.is(given))
}
