//! Keeps a proxy from closing a WebSocket that has nothing to carry.

use std::{
    io,
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

use sheaf_proto::websocket::ByteStream;
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    time::{Instant, Sleep, sleep},
};

/// By default nginx closes a connection on which the relay has been silent for 60 seconds.
const SILENCE: Duration = Duration::from_secs(55);

/// Sends a heartbeat whenever nothing has been written for a while. It must be read to do so.
pub(super) struct Beating<S> {
    stream: ByteStream<S>,
    next: Pin<Box<Sleep>>,
}

impl<S> Beating<S> {
    pub(super) fn new(stream: ByteStream<S>) -> Self {
        let next = Box::pin(sleep(SILENCE));
        Self { stream, next }
    }

    fn put_off(&mut self) {
        self.next.as_mut().reset(Instant::now() + SILENCE);
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> AsyncRead for Beating<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        while self.next.as_mut().poll(cx).is_ready() {
            self.stream.beat()?;
            self.put_off();
        }
        Pin::new(&mut self.stream).poll_read(cx, buffer)
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> AsyncWrite for Beating<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.put_off();
        Pin::new(&mut self.stream).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
