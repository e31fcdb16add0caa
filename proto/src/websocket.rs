//! What the relay and native devices share of WebSockets: the handshake's keys, and the byte stream.

use std::{
    io, mem,
    pin::Pin,
    task::{Context, Poll, ready},
};

use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use futures_util::{SinkExt, StreamExt};
use prost::bytes::Bytes;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_websockets::{CloseCode, Error, Limits, Message, WebSocketStream};

/// The longest message that either end sends.
const SENT_BYTES: usize = 64 << 10;
/// The longest message that either end takes.
const TAKEN_BYTES: usize = 1 << 20;

/// The `Sec-WebSocket-Key` with this nonce.
pub fn request_key(nonce: [u8; 16]) -> String {
    BASE64.encode(nonce)
}

/// Whether `key` is a `Sec-WebSocket-Key`.
pub fn is_request_key(key: &[u8]) -> bool {
    BASE64.decode(key).is_ok_and(|nonce| nonce.len() == 16)
}

/// The `Sec-WebSocket-Accept` that answers `key`, by RFC 6455, section 4.2.2.
pub fn accept_key(key: &[u8]) -> String {
    let keyed = [key, b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11"].concat();
    BASE64.encode(sha1_smol::Sha1::from(keyed).digest().bytes())
}

/// Reads and writes the binary messages of a WebSocket as if they had no boundaries.
pub struct ByteStream<S> {
    socket: WebSocketStream<S>,
    /// The rest of the latest message.
    unread: Bytes,
    /// The next message, which is sent when it is full or flushed.
    unsent: Vec<u8>,
    /// Nothing is read until a pong is sent, or a peer that pings and never reads would fill memory.
    owes_pong: bool,
    said_goodbye: bool,
}

impl<S: AsyncRead + AsyncWrite + Unpin> ByteStream<S> {
    /// Takes a WebSocket from which nothing has been read yet.
    pub fn new(mut socket: WebSocketStream<S>) -> Self {
        *socket.limits_mut() = Limits::default().max_payload_len(Some(TAKEN_BYTES));
        Self {
            socket,
            unread: Bytes::new(),
            unsent: Vec::new(),
            owes_pong: false,
            said_goodbye: false,
        }
    }

    /// Has the next read send a pong that nothing has asked for. That is the smallest frame, and gets
    /// no answer (RFC 6455, section 5.5.3).
    pub fn beat(&mut self) -> io::Result<()> {
        if self.said_goodbye || mem::replace(&mut self.owes_pong, true) {
            return Ok(());
        }
        let pong = Message::pong(Bytes::new());
        self.socket.start_send_unpin(pong).map_err(to_io)
    }

    fn poll_send(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if !self.unsent.is_empty() {
            ready!(self.socket.poll_ready_unpin(cx)).map_err(to_io)?;
            let message = Message::binary(mem::take(&mut self.unsent));
            self.socket.start_send_unpin(message).map_err(to_io)?;
        }
        Poll::Ready(Ok(()))
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> AsyncRead for ByteStream<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        while self.unread.is_empty() {
            if self.owes_pong {
                ready!(self.socket.poll_flush_unpin(cx)).map_err(to_io)?;
                self.owes_pong = false;
            }
            let Some(message) = ready!(self.socket.poll_next_unpin(cx)) else {
                return Poll::Ready(Ok(()));
            };
            match message.map_err(to_io)? {
                it if it.is_binary() => self.unread = it.into_payload().into(),
                it if it.is_text() => {
                    let problem = "the WebSocket carries text, and not bytes";
                    return Poll::Ready(Err(io::Error::new(io::ErrorKind::InvalidData, problem)));
                }
                it => self.owes_pong = it.is_ping(),
            }
        }
        let length = self.unread.len().min(buffer.remaining());
        buffer.put_slice(&self.unread.split_to(length));
        Poll::Ready(Ok(()))
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> AsyncWrite for ByteStream<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        if self.unsent.len() == SENT_BYTES {
            ready!(self.poll_send(cx))?;
        }
        let length = bytes.len().min(SENT_BYTES - self.unsent.len());
        self.unsent.extend_from_slice(&bytes[..length]);
        Poll::Ready(Ok(length))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_send(cx))?;
        self.socket.poll_flush_unpin(cx).map_err(to_io)
    }

    /// Unlike the library's own closing, this does not wait for an answer that may never come.
    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_send(cx))?;
        if !mem::replace(&mut self.said_goodbye, true) {
            let goodbye = Message::close(Some(CloseCode::NORMAL_CLOSURE), "");
            // This fails only if the WebSocket is closed already.
            let _ = self.socket.start_send_unpin(goodbye);
        }
        ready!(self.socket.poll_flush_unpin(cx)).map_err(to_io)?;
        Pin::new(self.socket.get_mut()).poll_shutdown(cx)
    }
}

fn to_io(error: Error) -> io::Error {
    match error {
        Error::Io(error) => error,
        other => io::Error::other(other),
    }
}
