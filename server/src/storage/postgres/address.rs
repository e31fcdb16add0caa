//! Where PostgreSQL is, and how the relay knows that it has reached it.

use std::{error::Error as _, net::IpAddr, path::Path, time::Duration};

use tokio_postgres::config::{Config, Host, SslMode, TargetSessionAttrs};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::{error::Error, support::client_tls};

/// A parsed connection string. It holds the password.
pub(crate) struct Address {
    pub(super) config: Config,
    pub(super) tls: MakeRustlsConnect,
}

const HOST_TIMEOUT: Duration = Duration::from_secs(3);
const SILENCE: Duration = Duration::from_secs(15);
const NO_AUTHORITIES: &str = "this system has no certificate authorities to check PostgreSQL \
                              against; set cluster.postgres_ca, or put sslmode=disable in the URL";

impl Address {
    /// TLS is always verified, against `authority` or else the system's. Only a server on this
    /// machine, or `sslmode=disable`, goes without.
    pub(crate) fn parse(url: &str, authority: Option<&Path>) -> Result<Self, Error> {
        let url = zeroize::Zeroizing::new(url.replace("sslmode=verify-full", "sslmode=require"));
        let mut config: Config = url.parse().map_err(|error: tokio_postgres::Error| {
            // Its other messages quote the text, which may be the password.
            let why = error.source().map(ToString::to_string);
            let why = why.filter(|it| it.starts_with("invalid value for option"));
            malformed(
                why.as_deref()
                    .unwrap_or("its scheme, its syntax or an option is unknown"),
            )
        })?;
        if config.get_hosts().is_empty() {
            return Err(malformed("it names no host"));
        }
        let local = config.get_hosts().iter().all(is_local)
            && config.get_hostaddrs().iter().all(IpAddr::is_loopback);
        let mode = match config.get_ssl_mode() {
            SslMode::Prefer if local && authority.is_none() => SslMode::Disable,
            SslMode::Prefer => SslMode::Require,
            chosen => chosen,
        };
        config
            .ssl_mode(mode)
            // A standby lags, and would show a log that is shorter than devices know it to be.
            .target_session_attrs(TargetSessionAttrs::ReadWrite)
            .keepalives_idle(SILENCE)
            .keepalives_interval(HOST_TIMEOUT)
            .tcp_user_timeout(SILENCE);
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(HOST_TIMEOUT);
        }
        if config.get_application_name().is_none() {
            config.application_name("sheaf-relay");
        }
        let tls = MakeRustlsConnect::new(match authority {
            Some(path) => client_tls::trusting(path)?,
            None => client_tls::system(mode != SslMode::Disable, NO_AUTHORITIES)?,
        });
        Ok(Self { config, tls })
    }
}

fn is_local(host: &Host) -> bool {
    match host {
        Host::Tcp(name) => {
            name == "localhost" || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
        }
        Host::Unix(_) => true,
    }
}

/// The error leaves out the URL, which holds a password.
fn malformed(why: &str) -> Error {
    Error::Config(format!(
        "cluster.postgres must be of the form postgres://USER:PASSWORD@HOST:PORT/DATABASE: {why}"
    ))
}
