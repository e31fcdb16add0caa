//! A relay on loopback, and TLS connections to it.

use std::{fs, io, net::SocketAddr, path::Path, sync::Arc};

use hyper_util::rt::TokioIo;
use rustls::{
    ClientConfig, RootCertStore,
    crypto::{CryptoProvider, SupportedKxGroup, aws_lc_rs},
};
use sheaf_proto::{PINNED_SERVER_NAME, wire::relay_service_client::RelayServiceClient};
use sheaf_relay::{Config, Limits, Server};
use tempfile::TempDir;
use tokio::net::TcpStream;
use tokio_rustls::{TlsConnector, client::TlsStream};
use tonic::{
    Status,
    transport::{Channel, Endpoint},
};
use tower::{ServiceExt, util::BoxCloneSyncService};

use crate::support::{Api, Client};

pub(crate) struct Served {
    pub(crate) server: Server,
    pub(crate) api: Api,
    pub(crate) folder: TempDir,
}

impl Served {
    pub(crate) async fn new() -> Self {
        Self::with(|_| {}).await
    }

    pub(crate) async fn with(adjust: impl FnOnce(&mut Limits)) -> Self {
        Self::start(tempfile::tempdir().unwrap(), adjust).await
    }

    pub(crate) async fn start(folder: TempDir, adjust: impl FnOnce(&mut Limits)) -> Self {
        Self::configured(folder, |it| adjust(&mut it.limits)).await
    }

    /// With the socket by which the operator's commands reach it.
    pub(crate) async fn operated(adjust: impl FnOnce(&mut Limits)) -> Self {
        let adjust = |config: &mut Config| {
            config.operator_socket = true;
            adjust(&mut config.limits);
        };
        Self::configured(tempfile::tempdir().unwrap(), adjust).await
    }

    pub(crate) async fn configured(folder: TempDir, adjust: impl FnOnce(&mut Config)) -> Self {
        let mut config = config(folder.path());
        adjust(&mut config);
        let server = Server::start(config).await.unwrap();
        let client = connect(server.local_addr(), folder.path()).await;
        let api = Api::new(
            client,
            server
                .invite(10_000)
                .unwrap()
                .parse::<sheaf_proto::Invite>()
                .unwrap()
                .token(),
        )
        .await;
        Self {
            server,
            api,
            folder,
        }
    }

    pub(crate) async fn reconnect(&self) -> Api {
        let client = connect(self.server.local_addr(), self.folder.path()).await;
        Api {
            client,
            ..self.api.clone()
        }
    }

    pub(crate) async fn stop(self) -> TempDir {
        self.server.shutdown().await;
        self.folder
    }
}

pub(crate) fn config(folder: &Path) -> Config {
    let mut config = Config::new(folder);
    config.listen.set_port(0);
    config
}

pub(crate) async fn connect(address: SocketAddr, folder: &Path) -> Client {
    let channel = channel(address, folder, None).await;
    let service = channel.map_err(|error| Status::from_error(error.into()));
    RelayServiceClient::new(BoxCloneSyncService::new(service))
}

/// `window` is how many bytes of an answer the relay may send before they are read.
pub(crate) async fn channel(address: SocketAddr, folder: &Path, window: Option<u32>) -> Channel {
    let tls = connector(folder, aws_lc_rs::kx_group::X25519MLKEM768);
    let dial = tower::service_fn(move |_| {
        let tls = tls.clone();
        async move { handshake(address, &tls).await.map(TokioIo::new) }
    });
    let endpoint = Endpoint::try_from(format!("http://{address}")).unwrap();
    let endpoint = endpoint.initial_stream_window_size(window);
    endpoint.connect_with_connector(dial).await.unwrap()
}

pub(crate) fn connector(folder: &Path, group: &'static dyn SupportedKxGroup) -> TlsConnector {
    let mut roots = RootCertStore::empty();
    roots
        .add(fs::read(folder.join("authority.der")).unwrap().into())
        .unwrap();
    let provider = CryptoProvider {
        kx_groups: vec![group],
        ..aws_lc_rs::default_provider()
    };
    let mut config = ClientConfig::builder_with_provider(Arc::new(provider))
        .with_protocol_versions(&[&rustls::version::TLS13])
        .unwrap()
        .with_root_certificates(roots)
        .with_no_client_auth();
    config.alpn_protocols = vec![b"h2".to_vec()];
    Arc::new(config).into()
}

pub(crate) async fn handshake(
    address: SocketAddr,
    tls: &TlsConnector,
) -> io::Result<TlsStream<TcpStream>> {
    let socket = TcpStream::connect(address).await?;
    socket.set_nodelay(true)?;
    tls.connect(PINNED_SERVER_NAME.try_into().unwrap(), socket)
        .await
}
