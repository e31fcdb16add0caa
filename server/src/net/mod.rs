//! From a socket to a call: TLS or a WebSocket, HTTP/2, and what a connection may cost.

mod body;
pub(crate) mod certificates;
#[cfg(feature = "kemtls")]
pub(crate) mod kemtls;
pub(crate) mod listener;
pub(crate) mod proxies;
pub(crate) mod socket;
pub(crate) mod tls;
pub(crate) mod web;

#[cfg(feature = "kemtls")]
pub(crate) use kemtls::Acceptor;
#[cfg(not(feature = "kemtls"))]
pub(crate) use tokio_rustls::TlsAcceptor as Acceptor;
