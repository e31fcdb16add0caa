//! The admin API's TCP port, and who may call on it.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use http::{HeaderMap, Request, header::AUTHORIZATION};
use rustls::crypto::aws_lc_rs::DEFAULT_KX_GROUPS;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpListener,
    sync::Semaphore,
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;
use tonic::Status;

use super::{Admin, grpc};
use crate::{
    config::AdminConfig,
    core::credentials::SharedSecret,
    error::Error,
    net::{
        certificates::Certificates,
        socket::{bind, next_connection},
        tls,
    },
};

/// The admin API's port. It is bound before the relay starts, so that nothing can fail later.
pub(crate) struct AdminListener {
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    token: SharedSecret,
}

const CONNECTIONS: usize = 64;
/// The time for TLS, and again for the first call with the token, so that a caller without the token
/// cannot keep one of the connections.
const AUTH_TIMEOUT: Duration = Duration::from_secs(10);

impl AdminListener {
    /// Gives `None` if the API is off.
    pub(crate) fn bind(
        config: &AdminConfig,
        certificates: &Arc<Certificates>,
    ) -> Result<Option<Self>, Error> {
        let (Some(listen), Some(token)) = (config.listen, config.token.clone()) else {
            return Ok(None);
        };
        let (listener, address) = bind(listen)?;
        // Few gRPC libraries offer the hybrid key exchange yet, so it is not required here.
        let secure = || tls::server_config(certificates.clone(), DEFAULT_KX_GROUPS.to_vec());
        let wanted = config.tls.unwrap_or(!listen.ip().is_loopback());
        let tls = wanted.then(secure).transpose()?.map(TlsAcceptor::from);
        tracing::info!(%address, tls = tls.is_some(), "serving the admin API");
        Ok(Some(Self {
            listener,
            tls,
            token,
        }))
    }

    /// Connections past the limit wait in the system's backlog.
    pub(crate) async fn accept(self, admin: Admin) {
        let slots = Arc::new(Semaphore::new(CONNECTIONS));
        while let Ok(slot) = slots.clone().acquire_owned().await {
            let (socket, _) = next_connection(|| self.listener.accept()).await;
            let (shared, token, tls) = (admin.clone(), self.token.clone(), self.tls.clone());
            admin.core.tasks.spawn(async move {
                // If this fails, calls are only slower.
                let _ = socket.set_nodelay(true);
                if let Some(tls) = tls {
                    if let Ok(Ok(stream)) = timeout(AUTH_TIMEOUT, tls.accept(socket)).await {
                        serve(shared, stream, token).await;
                    }
                } else {
                    serve(shared, socket, token).await;
                }
                drop(slot);
            });
        }
    }
}

/// Serves the calls of one connection that carry `token`.
async fn serve(
    admin: Admin,
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    token: SharedSecret,
) {
    let authenticated = AtomicBool::new(false);
    let respond = |request: Request<_>| {
        let (admin, allowed) = (admin.clone(), has_token(request.headers(), &token));
        authenticated.fetch_or(allowed, Ordering::Relaxed);
        async move {
            if allowed {
                return admin.respond(request).await;
            }
            let hint =
                "send the metadata \"authorization: Bearer TOKEN\" with the relay's admin.token";
            Status::unauthenticated(hint).into_http()
        }
    };
    let never_authenticated = async {
        sleep(AUTH_TIMEOUT).await;
        if authenticated.load(Ordering::Relaxed) {
            std::future::pending::<()>().await;
        }
    };
    tokio::select! {
        () = grpc::serve(admin.core.tasks.clone(), stream, respond) => {}
        () = never_authenticated => {}
    }
}

fn has_token(headers: &HeaderMap, token: &SharedSecret) -> bool {
    let value = headers.get(AUTHORIZATION).map(|it| it.as_bytes());
    value
        .and_then(|it| it.split_at_checked("Bearer ".len()))
        .is_some_and(|(scheme, given)| scheme.eq_ignore_ascii_case(b"Bearer ") && token.is(given))
}
