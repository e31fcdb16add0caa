//! A connection from a browser: HTTP/2 inside a WebSocket. The browser itself does the TLS.

mod http2;
mod socket;

use std::sync::Arc;

use super::channel::{Channel, Meter, Timing};

/// Connects to one address, or says why not.
pub(super) async fn connect(
    address: &str,
    timing: Timing,
    meter: Arc<Meter>,
) -> Result<Channel, String> {
    let url = sheaf_proto::websocket_url(address).ok_or(
        "a browser cannot use this address; the relay's operator has to turn on WebSockets and \
         give out a new invite",
    )?;
    let attempt = async { http2::start(socket::open(url, meter).await?, timing).await };
    let outcome = crate::runtime::timeout(timing.timeout / 2, attempt).await;
    outcome.unwrap_or_else(|_| Err("no answer".into()))
}
