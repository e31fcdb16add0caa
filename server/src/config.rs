//! How to run a relay.

use std::{
    fmt,
    net::{Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use http::Uri;
use zeroize::Zeroizing;

use crate::{
    core::{credentials::SharedSecret, limits::Limits},
    error::Error,
};

/// How to run a [`Server`](crate::Server).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Config {
    /// The relay's folder, which is made if need be.
    pub data: PathBuf,
    /// Where to listen; `127.0.0.1:7443` by default. Port 0 takes any free port.
    pub listen: SocketAddr,
    /// The `HOST:PORT` addresses that invites name; by default, the one that was bound.
    pub advertise: Vec<String>,
    /// The realm's name, fixed at the first start; by default, one from its authority's fingerprint.
    pub realm: Option<String>,
    /// The realm's suite, fixed at the first start; by default, `mm768`.
    pub suite: Option<String>,
    /// What the relay allows.
    pub limits: Limits,
    /// The listener for WebSockets and static files, which is off by default.
    pub web: WebConfig,
    /// **Experimental.** A folder of keys with which to serve KEMTLS-IBE beside TLS.
    #[cfg(feature = "kemtls")]
    pub kemtls: Option<PathBuf>,
    /// The load balancers that begin each connection with a PROXY header: IP addresses, or networks
    /// such as `10.0.0.0/24`.
    pub balancers: Vec<String>,
    pub(crate) certificate: Option<OwnCertificate>,
    pub(crate) backup_key_file: Option<PathBuf>,
    pub(crate) journal_file: Option<PathBuf>,
    pub(crate) operations: Listen,
    pub(crate) cluster: ClusterConfig,
    pub(crate) admin: AdminConfig,
    pub(crate) push: PushConfig,
    pub(crate) clock: Clock,
    /// Whether commands can reach the relay through its folder.
    #[doc(hidden)]
    pub operator_socket: bool,
}

/// The settings `web.*`: plain HTTP, for loopback or behind a proxy that ends TLS.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct WebConfig {
    /// Where to listen. Port 0 takes any free port. Without it the other fields mean nothing.
    pub listen: Option<SocketAddr>,
    /// Where devices find the listener, such as `https://chat.example.org` or
    /// `wss:chat.example.org:443`. On loopback the default is `ws:localhost:PORT`.
    pub advertise: Vec<String>,
    /// Whether invites leave out the direct addresses. By default they do if a `wss:` address is
    /// advertised and the only direct one would be on loopback.
    pub only: Option<bool>,
    /// The origins of other sites whose pages may connect, or `*`.
    pub origins: Vec<String>,
    /// A folder whose files are served at `/`.
    pub files: Option<PathBuf>,
    /// The proxies whose `X-Forwarded-For` header says which address a connection counts against.
    /// Each is an IP address, or a network such as `10.0.0.0/24`.
    pub proxies: Vec<String>,
    /// As [`Config::balancers`], for this listener.
    pub balancers: Vec<String>,
}

/// The PEM files of a certificate that the operator has for the relay. The relay follows changes.
#[derive(Clone, Debug)]
pub(crate) struct OwnCertificate {
    /// The relay's certificate, and then those that lead to its authority.
    pub(crate) chain: PathBuf,
    /// Its private key, not encrypted.
    pub(crate) key: PathBuf,
}

/// Where the operations listener is.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Listen {
    Off,
    Default,
    At(SocketAddr),
}

/// The settings `admin.*`. The API is off unless it has an address and a token.
#[derive(Clone, Debug, Default)]
pub(crate) struct AdminConfig {
    pub(crate) listen: Option<SocketAddr>,
    pub(crate) token: Option<SharedSecret>,
    /// By default TLS is on, unless `listen` is a loopback address.
    pub(crate) tls: Option<bool>,
}

/// The settings `push.*`. Push is off unless it has a URL.
#[derive(Clone, Default)]
pub(crate) struct PushConfig {
    /// It may hold a secret.
    pub(crate) url: Option<Uri>,
    pub(crate) secret: Option<SharedSecret>,
    /// The value of the `Authorization` header.
    pub(crate) authorization: Option<Zeroizing<String>>,
    pub(crate) format: PushFormat,
    pub(crate) interval_seconds: u32,
}

/// What the push service speaks.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum PushFormat {
    #[default]
    Sheaf,
    /// The Matrix Push Gateway API.
    Matrix,
}

/// Gives seconds since 1970.
#[derive(Clone)]
pub(crate) struct Clock(pub(crate) Arc<dyn Fn() -> u64 + Send + Sync>);

impl Default for Clock {
    fn default() -> Self {
        Self(Arc::new(|| {
            SystemTime::UNIX_EPOCH
                .elapsed()
                .map_or(0, |time| time.as_secs())
        }))
    }
}

impl fmt::Debug for Clock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Clock").finish_non_exhaustive()
    }
}

/// The default of `cluster.connections`.
pub(crate) const CLUSTER_CONNECTIONS: u32 = 16;

/// The settings `cluster.*`. The URLs may hold passwords.
#[derive(Clone, Default)]
#[cfg_attr(not(feature = "cluster"), allow(dead_code))]
pub(crate) struct ClusterConfig {
    pub(crate) postgres: Option<Zeroizing<String>>,
    pub(crate) postgres_ca: Option<PathBuf>,
    pub(crate) connections: usize,
    /// One or more URLs, with commas between them.
    pub(crate) nats: Option<Zeroizing<String>>,
    pub(crate) nats_ca: Option<PathBuf>,
    /// The text of a credentials file, or the seed of an nkey.
    pub(crate) nats_credentials: Option<Zeroizing<String>>,
    pub(crate) nats_certificate: Option<OwnCertificate>,
}

impl Config {
    /// The defaults, for the folder `data`.
    pub fn new(data: impl Into<PathBuf>) -> Self {
        Self {
            data: data.into(),
            listen: (Ipv4Addr::LOCALHOST, 7443).into(),
            advertise: Vec::new(),
            realm: None,
            suite: None,
            limits: Limits::default(),
            web: WebConfig::default(),
            #[cfg(feature = "kemtls")]
            kemtls: None,
            balancers: Vec::new(),
            certificate: None,
            backup_key_file: None,
            journal_file: None,
            operations: Listen::Off,
            cluster: ClusterConfig::default(),
            admin: AdminConfig::default(),
            push: PushConfig::default(),
            clock: Clock::default(),
            operator_socket: false,
        }
    }

    /// Whether the realm is in PostgreSQL.
    pub(crate) fn is_clustered(&self) -> bool {
        self.cluster.postgres.is_some()
    }

    /// The folder, for whatever cannot do without one.
    pub(crate) fn folder(&self) -> Result<&Path, Error> {
        if self.data.as_os_str().is_empty() && self.is_clustered() {
            let problem = "this command is for a relay's folder, which a cluster does not have; give --data DIR";
            return Err(Error::Config(problem.into()));
        }
        if self.data.as_os_str().is_empty() {
            let problem = "the relay's folder is not set; give --data DIR, SHEAF_RELAY_DATA, \
                           or `data` in the file that --config names";
            return Err(Error::Config(problem.into()));
        }
        Ok(&self.data)
    }
}

/// Leaves out the URL, which may hold a secret.
impl fmt::Debug for PushConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PushConfig").finish_non_exhaustive()
    }
}

/// Leaves out the URLs, which may hold a secret.
impl fmt::Debug for ClusterConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClusterConfig").finish_non_exhaustive()
    }
}
