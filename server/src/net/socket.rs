//! Listening on a port, and accepting connections.

use std::{io, net::SocketAddr, time::Duration};

use tokio::net::{TcpListener, TcpSocket};

use crate::{error::Error, support::tasks::Tasks};

/// Listens on `address`, and says which port that came to.
pub(crate) fn bind(address: SocketAddr) -> Result<(TcpListener, SocketAddr), Error> {
    try_bind(address).map_err(|cause| Error::Listen { address, cause })
}

/// The backlog is long because every device reconnects at once after a restart.
fn try_bind(address: SocketAddr) -> io::Result<(TcpListener, SocketAddr)> {
    let socket = if address.is_ipv4() {
        TcpSocket::new_v4()
    } else {
        TcpSocket::new_v6()
    }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    let bound = socket.local_addr()?;
    Ok((socket.listen(4_096)?, bound))
}

/// Gives the next connection from a listener's `accept`, however often that fails first.
pub(crate) async fn next_connection<T, F>(accept: impl Fn() -> F) -> T
where
    F: Future<Output = io::Result<T>>,
{
    loop {
        match accept().await {
            Ok(connection) => return connection,
            Err(error) => tracing::warn!(%error, "cannot accept a connection"),
        }
        // Most likely there are no file descriptors left, and retrying at once would spin.
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
}

/// Runs each HTTP/2 call as one of the relay's tasks, so that shutting down reaches it.
impl<F: Future<Output = ()> + Send + 'static> hyper::rt::Executor<F> for Tasks {
    fn execute(&self, call: F) {
        self.spawn(call);
    }
}
