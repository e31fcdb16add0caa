//! A daemon's life: taking a home, serving it and giving it up.

use std::{net::SocketAddr, path::Path, sync::Arc, time::Duration};

use futures_util::FutureExt;
use sheaf_api::Api;
use tokio::{net::TcpListener, task::JoinSet, time};

use crate::{
    config::Config,
    error::Error,
    grpc::Service,
    homes::Homes,
    server,
    socket::Claim,
    tcp::Tcp,
    web::{Site, WebPeer, WebUrl},
};

/// How long connections outlive the client, so that callers hear that the daemon is stopping
/// instead of being left to wonder whether their call took effect.
const LINGER: Duration = Duration::from_secs(1);

/// A running daemon. Dropping it stops it abruptly; prefer [`Self::shutdown`].
pub struct Daemon {
    service: Service,
    claim: Claim,
    tcp_address: Option<SocketAddr>,
    site: Option<Arc<Site>>,
    server: JoinSet<()>,
    /// Brings the further homes online.
    starter: JoinSet<()>,
}

impl Daemon {
    /// Opens the home and listens on its socket. This needs no relay.
    pub async fn start(config: Config) -> Result<Self, Error> {
        let mut claim = Claim::take(&config.home, !config.require_account).await?;
        let (mut tcp, mut tcp_address) = (None, None);
        if let Some(Tcp { address, token }) = config.tcp.clone() {
            let (listener, bound) = bind(address).await?;
            (tcp, tcp_address) = (Some((listener, token)), Some(bound));
        }
        let mut web = None;
        if let Some(wanted) = config.web.clone() {
            let (listener, bound) = bind(wanted.tcp.address).await?;
            web = Some((listener, Arc::new(Site::new(wanted, bound))));
        }
        let site = web.as_ref().map(|it| it.1.clone());
        let mut for_api = config.for_api(&config.home);
        if let Some(site) = site.clone() {
            for_api.web_link = Some(Arc::new(move || site.link()));
        }
        let homes = config.homes.as_ref().map(|it| Homes::open(it, &config));
        let (homes, starting) = homes.transpose()?.unzip();
        let api = Api::open(for_api).await?;
        let listener = match claim.listen() {
            Ok(listener) => listener,
            Err(error) => {
                api.close(async {}).await?;
                return Err(error);
            }
        };
        let service = Service { own: api, homes };
        let mut server = JoinSet::new();
        server.spawn(server::serve(service.clone(), listener, tcp, web));
        Ok(Self {
            service,
            starter: starting.into_iter().collect(),
            claim,
            tcp_address,
            site,
            server,
        })
    }

    /// Deletes a home that no daemon serves, as [`sheaf_sdk::Client::delete_home`] does.
    pub async fn delete_home(config: Config, with_copies: bool) -> Result<(), Error> {
        let claim = Claim::take(&config.home, false).await?;
        claim.remove_stale_socket()?;
        Ok(
            sheaf_sdk::Client::delete_home(config.for_api(&config.home).options, with_copies)
                .await?,
        )
    }

    /// The path of its socket.
    pub fn socket(&self) -> &Path {
        self.claim.socket()
    }

    /// Where it listens on TCP, if it does.
    pub fn tcp_address(&self) -> Option<SocketAddr> {
        self.tcp_address
    }

    /// Where browsers find its web chat, if it serves that.
    pub fn web_url(&self) -> Option<&WebUrl> {
        self.site.as_ref().map(|site| &site.url)
    }

    /// A new link that opens its web chat once.
    pub fn web_link(&self) -> Option<String> {
        self.site.as_ref().map(|site| site.link())
    }

    /// Sets the pages that its web chat offers to switch to. It makes tickets for them.
    pub fn set_web_peers(&self, peers: Vec<WebPeer>) {
        if let Some(site) = &self.site {
            site.peers.send_replace(peers);
        }
    }

    /// Refuses new calls, ends streams, closes the clients and releases the homes.
    ///
    /// Requests under way may wait for the relay until `patience` is ready. Then they stay queued.
    pub async fn shutdown(mut self, patience: impl Future<Output = ()>) -> Result<(), Error> {
        self.claim.stop_listening();
        let (Service { own, homes }, patience) = (&self.service, patience.shared());
        let further = async {
            match homes {
                Some(homes) => homes.close(patience.clone()).await,
                None => Ok(()),
            }
        };
        let (own, further) = tokio::join!(own.close(patience.clone()), further);
        self.starter.shutdown().await;
        drop(self.claim);
        if time::timeout(LINGER, self.server.join_next())
            .await
            .is_err()
        {
            self.server.shutdown().await;
        }
        Ok(own.and(further)?)
    }
}

async fn bind(address: SocketAddr) -> Result<(TcpListener, SocketAddr), Error> {
    let failed = Error::io("listen on", address.to_string().into());
    let listener = TcpListener::bind(address).await.map_err(&failed)?;
    let bound = listener.local_addr().map_err(&failed)?;
    Ok((listener, bound))
}
