//! The admin API's settings, and its port.

use std::{net::SocketAddr, sync::Arc};

use rustls::{ServerConfig, crypto::aws_lc_rs::DEFAULT_KX_GROUPS};
use tokio::net::TcpListener;

use super::{Admin, listener::accept};
use crate::{
    Error,
    core::credentials::SharedSecret,
    host::bind,
    net::{certificates::Certificates, tls},
};

#[derive(Clone, Debug, Default)]
pub(crate) struct AdminConfig {
    pub(crate) listen: Option<SocketAddr>,
    pub(crate) token: Option<SharedSecret>,
    /// By default, unless `listen` is a loopback address.
    pub(crate) tls: Option<bool>,
}

/// A port that is bound, so that nothing can fail once the relay serves.
pub(crate) struct Door {
    listener: TcpListener,
    address: SocketAddr,
    tls: Option<Arc<ServerConfig>>,
    token: SharedSecret,
}

impl AdminConfig {
    /// `None` if the API is off.
    pub(crate) fn bind(&self, certificates: &Arc<Certificates>) -> Result<Option<Door>, Error> {
        let (Some(listen), Some(token)) = (self.listen, self.token.clone()) else {
            return Ok(None);
        };
        let (listener, address) = bind(listen)?;
        // Few gRPC libraries offer the hybrid key exchange yet, so it is not required here.
        let secure = || tls::server_config(certificates.clone(), DEFAULT_KX_GROUPS.to_vec());
        let wanted = self.tls.unwrap_or(!listen.ip().is_loopback());
        Ok(Some(Door {
            listener,
            address,
            tls: wanted.then(secure).transpose()?,
            token,
        }))
    }
}

impl Door {
    pub(crate) fn open(self, admin: &Admin) {
        tracing::info!(address = %self.address, tls = self.tls.is_some(), "serving the admin API");
        let accepting = accept(admin.clone(), self.listener, self.tls, self.token);
        admin.core.tasks.background(accepting);
    }
}
