//! Starting and stopping a relay.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use sheaf_proto::authority_fingerprint;

#[cfg(feature = "cluster")]
use crate::realm::database;
use crate::{
    admin::{Admin, listener::AdminListener, monitoring, socket},
    config::Config,
    core::Core,
    error::Error,
    net::{
        Acceptor,
        certificates::Certificates,
        listener::{self, Connections},
        proxies::Proxies,
        socket::bind,
        tls,
        web::Site,
    },
    realm::{
        folder,
        folder::Folder,
        invites::{Addresses, Advertised, Inviter, check_direct},
        open::{blocking, open},
    },
    service::push::Webhook,
    support::tasks::Tasks,
};

/// A running relay. Dropping it stops it abruptly; [`Server::shutdown`] does so gracefully.
pub struct Server {
    address: SocketAddr,
    web_address: Option<SocketAddr>,
    inviter: Inviter,
    core: Arc<Core>,
    _stop: StopOnDrop,
}

pub(crate) const SHUTDOWN_GRACE: Duration = Duration::from_secs(3);
const RETENTION_INTERVAL: Duration = Duration::from_hours(1);

impl Server {
    /// Opens the folder, making the realm on the first start, and returns once calls are served.
    pub async fn start(config: Config) -> Result<Self, Error> {
        config.limits.check()?;
        let balancers = Proxies::parse(&config.balancers)?;
        if !config.advertise.is_empty() {
            check_direct(&config.advertise)?;
        }
        let tasks = Tasks::default();
        let stop = StopOnDrop(tasks.clone());
        let files = tasks.threads(1);

        let opened = open(&config, &tasks).await?;
        let (listener, address) = bind(config.listen)?;
        let operations = monitoring::listen(config.operations, config.listen)?;
        let (web_listener, web_address) = config.web.listen.map(bind).transpose()?.unzip();
        let addresses = Addresses::new(&config, address, web_address)?;
        let site = web_address.map(|_| Site::new(&config, &addresses.websocket));
        let site = site.transpose()?;
        let pinned = config.certificate.is_none() && !addresses.direct.is_empty();
        let advertised = Advertised {
            addresses: addresses.all(),
            authority: pinned.then(|| authority_fingerprint(&opened.authority.certificate)),
        };
        let certificates = Arc::new(Certificates::new(
            opened.authority.certify()?,
            config.certificate.clone(),
            &addresses.direct,
        )?);
        let tls = Acceptor::from(tls::for_devices(certificates.clone())?);
        #[cfg(feature = "kemtls")]
        let tls = tls.with_keys(config.kemtls.as_deref())?;
        let admin_listener = AdminListener::bind(&config.admin, &certificates)?;
        let webhook = Webhook::new(&config.push)?;
        let folder = opened.folder.clone();
        if let Some(folder) = &folder {
            let (path, advertised) = (folder.path.clone(), advertised.clone());
            blocking(&files, move || folder::advertise(&path, &advertised)).await?;
        }
        #[cfg(feature = "cluster")]
        if let Some(node) = &opened.node {
            database::advertise(&mut node.database().connection().await?, &advertised).await?;
        }
        let key = opened.invite_key.clone();

        let core = opened.start(&config, tasks.clone()).await?;
        let admin = Admin {
            core: core.clone(),
            advertised: advertised.clone(),
        };
        if let Some(webhook) = webhook {
            core.start_pushing(webhook, config.push.interval_seconds);
        }
        if let Some(listener) = admin_listener {
            tasks.background(listener.accept(admin.clone()));
        }
        let connections = Arc::new(Connections::new(core.clone()));
        if let Some((site, listener)) = site.zip(web_listener) {
            tasks.background(site.accept(connections.clone(), listener));
            tracing::info!(
                advertised = addresses.websocket.join(","),
                "serving WebSockets"
            );
        }
        tasks.background(listener::accept(connections, listener, tls, balancers));
        tasks.background(certificates.follow(files));
        tasks.background(retain(core.clone()));
        if let Some(folder) = folder.filter(|_| config.operator_socket) {
            socket::serve(admin, folder);
        }
        if let Some((listener, address)) = operations {
            tasks.background(monitoring::serve(core.clone(), listener));
            tracing::info!(%address, "serving metrics and health");
        }
        tracing::info!(realm = core.realm.name(), %address, "the relay has started");
        Ok(Self {
            address,
            web_address,
            inviter: Inviter { key, advertised },
            core,
            _stop: stop,
        })
    }

    /// The address that was bound.
    pub fn local_addr(&self) -> SocketAddr {
        self.address
    }

    /// The address that the web listener has bound, if it is on.
    pub fn web_addr(&self) -> Option<SocketAddr> {
        self.web_address
    }

    /// Makes an invite for `uses` new accounts: a `sheaf://` URL, which is as secret as a password. It is
    /// for the program that runs this relay, and does not expire.
    pub fn invite(&self, uses: u32) -> Result<String, Error> {
        Ok(self.inviter.invite(uses, None)?.to_string())
    }

    /// The metrics, in the OpenMetrics text format.
    pub async fn metrics(&self) -> String {
        self.core.metrics_text().await
    }

    /// Ends the streams, gives other calls three seconds to finish, and releases the folder.
    pub async fn shutdown(self) {
        let core = self.core;
        core.tasks.close(SHUTDOWN_GRACE).await;
        // Closing the store waits for the disk. The panic hook reports any failure.
        let _ = tokio::task::spawn_blocking(move || drop(core)).await;
    }
}

impl std::fmt::Debug for Server {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Server")
            .field("address", &self.address)
            .finish_non_exhaustive()
    }
}

/// Opens the store of a relay that is not running, for the admin API. It makes no realm.
pub(crate) async fn administer(config: &Config) -> Result<Admin, Error> {
    let tasks = Tasks::default();
    #[cfg(feature = "cluster")]
    if config.is_clustered() {
        let (opened, advertised) =
            database::open(config, &tasks, database::Opener::Command).await?;
        let core = opened.start(config, tasks).await?;
        return Ok(Admin { core, advertised });
    }
    let path = config.folder()?;
    Folder::check_own(path)?;
    let advertised = folder::inviter(path)?.advertised;
    let opened = open(config, &tasks).await?;
    let core = opened.start(config, tasks).await?;
    Ok(Admin { core, advertised })
}

struct StopOnDrop(Tasks);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.kill();
    }
}

async fn retain(core: Arc<Core>) {
    loop {
        core.expire().await;
        tokio::time::sleep(RETENTION_INTERVAL).await;
    }
}
