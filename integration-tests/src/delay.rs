//! Distance between a client and its relay, made by holding data back for a fixed time.

use std::{
    io,
    net::SocketAddr,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures_util::{Stream, StreamExt, future::try_join};
use tokio::{
    io::AsyncWriteExt,
    net::{
        TcpListener, TcpStream,
        tcp::{OwnedReadHalf, OwnedWriteHalf},
    },
    sync::mpsc,
    task::JoinSet,
    time::{Instant, sleep, sleep_until},
};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tokio_util::io::ReaderStream;

/// The most bytes that the proxy reads from a socket at a time.
const CHUNK: usize = 256 << 10;

/// Gives each item `delay` after `source` gave it. The source is read all the while, and any number
/// of items can be on their way, so this adds latency without limiting bandwidth.
pub fn delayed<T: Send + 'static>(
    source: impl Stream<Item = T> + Send + 'static,
    delay: Duration,
) -> impl Stream<Item = T> + Send + 'static {
    let (sender, under_way) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        let mut source = std::pin::pin!(source);
        while let Some(item) = source.next().await
            && sender.send((Instant::now() + delay, item)).is_ok()
        {}
    });
    UnboundedReceiverStream::new(under_way).then(|(due, item)| async move {
        sleep_until(due).await;
        item
    })
}

/// A TCP proxy on loopback that delays both directions by half a round trip. Dropping it closes its
/// connections.
///
/// A new connection carries nothing for one round trip, which stands for TCP's handshake.
pub struct DelayingProxy {
    address: SocketAddr,
    state: Arc<State>,
    _accepting: JoinSet<()>,
}

#[derive(Default)]
struct State {
    refusing: AtomicBool,
    first_connection: Mutex<Option<Instant>>,
}

impl DelayingProxy {
    /// Listens on a free port, and forwards each connection to `target`.
    pub async fn start(target: SocketAddr, round_trip: Duration) -> io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let (address, state) = (listener.local_addr()?, Arc::<State>::default());
        let accepting = accept(listener, target, round_trip / 2, state.clone());
        Ok(Self {
            address,
            state,
            _accepting: JoinSet::from_iter([accepting]),
        })
    }

    /// Where clients connect to it.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// While this is set, each new connection is closed at once, as if the relay were down.
    pub fn set_refusing(&self, refusing: bool) {
        self.state.refusing.store(refusing, Ordering::Relaxed);
    }

    /// When the first connection since the last call of this was accepted.
    pub fn take_first_connection(&self) -> Option<Instant> {
        let first = self.state.first_connection.lock();
        first.unwrap_or_else(PoisonError::into_inner).take()
    }
}

async fn accept(listener: TcpListener, target: SocketAddr, one_way: Duration, state: Arc<State>) {
    let mut connections = JoinSet::new();
    while let Ok((client, _)) = listener.accept().await {
        if !state.refusing.load(Ordering::Relaxed) {
            let first = state.first_connection.lock();
            (first.unwrap_or_else(PoisonError::into_inner)).get_or_insert_with(Instant::now);
            connections.spawn(carry(client, target, one_way));
        }
    }
}

/// An error ends the connection, which is how both ends learn of it.
async fn carry(client: TcpStream, target: SocketAddr, one_way: Duration) -> io::Result<()> {
    sleep(2 * one_way).await;
    let server = TcpStream::connect(target).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let ((from_client, to_client), (from_server, to_server)) =
        (client.into_split(), server.into_split());
    let up = forward(from_client, to_server, one_way);
    let down = forward(from_server, to_client, one_way);
    try_join(up, down).await.map(drop)
}

async fn forward(from: OwnedReadHalf, mut to: OwnedWriteHalf, delay: Duration) -> io::Result<()> {
    let mut chunks = std::pin::pin!(delayed(ReaderStream::with_capacity(from, CHUNK), delay));
    while let Some(chunk) = chunks.next().await {
        to.write_all(&chunk?).await?;
    }
    to.shutdown().await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn items_that_are_sent_together_arrive_together_one_delay_later() {
        let (start, delay) = (Instant::now(), Duration::from_millis(75));
        let arrivals = delayed(tokio_stream::iter(0..1_000), delay).map(|it| (it, start.elapsed()));
        let expected = Vec::from_iter((0..1_000).map(|it| (it, delay)));
        assert_eq!(arrivals.collect::<Vec<_>>().await, expected);
    }
}
