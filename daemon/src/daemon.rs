//! A daemon's life: taking a home, serving it and giving it up.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use hyper::server::conn::http2;
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    service::TowerToHyperService,
};
use sheaf_proto::daemon::daemon_service_server::DaemonServiceServer;
use sheaf_sdk::{Options, Passphrase};
use tokio::{net::UnixListener, task::JoinSet, time};

use crate::{
    Error,
    home::Home,
    service::Service,
    socket::{self, Claim},
};

/// Connections served at once. Further ones wait for a place.
const CONNECTIONS: usize = 256;
/// Calls at once on one connection.
const STREAMS: u32 = 256;
/// How long connections outlive the client, so that callers hear that the daemon is stopping
/// instead of being left to wonder whether their call took effect.
const LINGER: Duration = Duration::from_secs(1);

/// A running daemon. Dropping it stops it abruptly; prefer [`Self::shutdown`].
pub struct Daemon {
    home: Arc<Home>,
    claim: Claim,
    server: JoinSet<()>,
}

/// How a [`Daemon`] is set up.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Config {
    /// The folder with the device's state.
    pub home: PathBuf,
    /// What the home is locked with, or what registering is to lock it with.
    pub passphrase: Option<Passphrase>,
    /// How long the relay may stay silent, if not as long as the SDK allows by default.
    pub timeout: Option<Duration>,
    /// Whether to refuse a home without an account and leave it untouched, instead of making it
    /// and waiting for `Init`.
    pub require_account: bool,
    /// Tells callers that the daemon lasts only as long as one command.
    pub temporary: bool,
}

impl Config {
    /// Serves `home`, whether or not it is registered.
    pub fn new(home: impl Into<PathBuf>) -> Self {
        Self {
            home: home.into(),
            passphrase: None,
            timeout: None,
            require_account: false,
            temporary: false,
        }
    }

    pub(crate) fn options(&self) -> Options {
        let mut options = Options::home(&self.home);
        if let Some(passphrase) = &self.passphrase {
            options = options.passphrase(passphrase.clone());
        }
        match self.timeout {
            Some(timeout) => options.timeout(timeout),
            None => options,
        }
    }
}

impl Daemon {
    /// Opens the home and listens on its socket. This needs no relay.
    pub async fn start(config: Config) -> Result<Self, Error> {
        let temporary = config.temporary;
        let mut claim = Claim::take(&config.home, !config.require_account).await?;
        let home = Arc::new(Home::open(config).await?);
        let listener = match claim.listen() {
            Ok(listener) => listener,
            Err(error) => {
                home.close(async {}).await?;
                return Err(error);
            }
        };
        let mut server = JoinSet::new();
        server.spawn(serve(
            listener,
            Service {
                home: home.clone(),
                temporary,
            },
        ));
        Ok(Self {
            home,
            claim,
            server,
        })
    }

    /// Where it listens.
    pub fn socket(&self) -> &Path {
        self.claim.socket()
    }

    /// Refuses new calls, ends streams, closes the client and releases the home.
    ///
    /// Requests under way may wait for the relay until `patience` is ready. Then they stay queued.
    pub async fn shutdown(mut self, patience: impl Future<Output = ()>) -> Result<(), Error> {
        self.claim.stop_listening();
        let closed = self.home.close(patience).await;
        drop(self.claim);
        if time::timeout(LINGER, self.server.join_next())
            .await
            .is_err()
        {
            self.server.shutdown().await;
        }
        Ok(closed?)
    }
}

/// Accepts until the daemon stops, and ends when the last connection does.
async fn serve(listener: UnixListener, service: Service) {
    let home = service.home.clone();
    let service = TowerToHyperService::new(DaemonServiceServer::new(service));
    let mut http = http2::Builder::new(TokioExecutor::new());
    http.max_concurrent_streams(STREAMS);
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            () = home.stopping() => break,
            Some(_) = connections.join_next() => {}
            accepted = listener.accept(), if connections.len() < CONNECTIONS => match accepted {
                Ok((stream, _)) if socket::may_call(&stream) => {
                    connections.spawn(http.serve_connection(TokioIo::new(stream), service.clone()));
                }
                Ok(_) => tracing::warn!("refused a connection from another user"),
                Err(error) => {
                    // Out of descriptors, most likely, which trying again at once does not cure.
                    tracing::warn!(%error, "cannot accept a connection");
                    time::sleep(Duration::from_millis(100)).await;
                }
            },
        }
    }
    drop(listener);
    while connections.join_next().await.is_some() {}
}
