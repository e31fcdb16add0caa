//! How to run a relay.

use std::{
    net::{Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
};

use crate::{
    Error, Limits,
    admin::{AdminConfig, operations::Listen},
    net::certificates::OwnCertificate,
    service::push::PushConfig,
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
    /// **Experimental.** A folder of keys with which to serve KEMTLS-IBE beside TLS.
    #[cfg(feature = "kemtls")]
    pub kemtls: Option<PathBuf>,
    pub(crate) certificate: Option<OwnCertificate>,
    pub(crate) operations: Listen,
    #[cfg(feature = "cluster")]
    pub(crate) cluster: crate::cluster::Settings,
    pub(crate) admin: AdminConfig,
    pub(crate) push: PushConfig,
    /// Whether commands can reach the relay through its folder.
    pub(crate) operator_socket: bool,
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
            #[cfg(feature = "kemtls")]
            kemtls: None,
            certificate: None,
            operations: Listen::Off,
            #[cfg(feature = "cluster")]
            cluster: Default::default(),
            admin: AdminConfig::default(),
            push: PushConfig::default(),
            operator_socket: false,
        }
    }

    /// Whether the realm is in PostgreSQL.
    pub(crate) fn is_clustered(&self) -> bool {
        cfg_select! {
            feature = "cluster" => { self.cluster.postgres.is_some() }
            _ => { false }
        }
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
