use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::{fmt, io};

use sheaf_crypto::Secret;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::Error;
use crate::record::{Kind, MAX_BODY, Records};

/// An encrypted stream. Flush it after writing, and shut it down at the end: to the peer, an end
/// without that is an error, since an attacker could have cut the stream short.
pub struct Stream<S> {
    pub(crate) records: Records<S>,
    reading: Reading,
    shut_down: bool,
}

enum Reading {
    /// The peer has yet to send this Finished value.
    Unconfirmed(Secret),
    Open,
    Closed,
    Failed,
}

impl<S: AsyncRead + AsyncWrite + Unpin> Stream<S> {
    pub(crate) fn new(records: Records<S>, awaited: Secret) -> Self {
        Self {
            records,
            reading: Reading::Unconfirmed(awaited),
            shut_down: false,
        }
    }

    /// Waits for the peer's Finished message, unless that has come.
    pub(crate) async fn confirm(&mut self) -> Result<(), Error> {
        while matches!(self.reading, Reading::Unconfirmed(_)) {
            poll_fn(|cx| self.poll_record(cx)).await?;
        }
        Ok(())
    }

    /// Takes in one record. After a failure, nothing more is read.
    fn poll_record(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        let allowed = match self.reading {
            Reading::Unconfirmed(_) => [Kind::Finished, Kind::Alert],
            _ => [Kind::Data, Kind::Close],
        };
        let kind = ready!(self.records.poll_next(cx, &allowed));
        let before = std::mem::replace(&mut self.reading, Reading::Failed);
        self.reading = match (kind?, before) {
            (_, Reading::Unconfirmed(awaited)) => {
                if Secret::from_slice(self.records.take(MAX_BODY)) != Ok(awaited) {
                    return Poll::Ready(Err(Error::Authentication));
                }
                Reading::Open
            }
            (Kind::Close, _) => Reading::Closed,
            _ if self.records.has_body() => Reading::Open,
            _ => return Poll::Ready(Err(Error::Malformed("a data record is empty"))),
        };
        Poll::Ready(Ok(()))
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> AsyncRead for Stream<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        loop {
            match self.reading {
                Reading::Closed => return Poll::Ready(Ok(())),
                Reading::Failed => {
                    return Poll::Ready(Err(io::Error::other("the KEMTLS stream has failed")));
                }
                Reading::Open if self.records.has_body() => {
                    buffer.put_slice(self.records.take(buffer.remaining()));
                    return Poll::Ready(Ok(()));
                }
                _ => ready!(self.poll_record(cx))?,
            }
        }
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> AsyncWrite for Stream<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        if self.shut_down {
            return Poll::Ready(Err(io::ErrorKind::BrokenPipe.into()));
        }
        ready!(self.records.poll_drain(cx))?;
        let body = &bytes[..bytes.len().min(MAX_BODY)];
        if !body.is_empty() {
            self.records.queue(Kind::Data, body);
            // Whatever cannot be sent now is sent with the next write or flush.
            let _ = self.records.poll_drain(cx)?;
        }
        Poll::Ready(Ok(body.len()))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.records.poll_drain(cx))?;
        Pin::new(&mut self.records.io).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if !std::mem::replace(&mut self.shut_down, true) {
            self.records.queue(Kind::Close, &[]);
        }
        ready!(self.records.poll_drain(cx))?;
        Pin::new(&mut self.records.io).poll_shutdown(cx)
    }
}

impl<S> fmt::Debug for Stream<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Stream(..)")
    }
}
