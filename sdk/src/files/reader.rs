//! Giving out an attachment's plaintext.

use std::{
    fmt, io,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use futures_util::future::BoxFuture;
use sheaf_core::{Error, attachments::Blob};
use sheaf_crypto::SecretBytes;
use tokio::io::{AsyncRead, ReadBuf};

use super::home::Files;
use crate::runtime::blocking;

/// The content of an attachment that has been checked whole. It decrypts as it is read, and goes on
/// working when the message is deleted or the client is closed.
pub struct AttachmentReader {
    blob: Arc<Blob>,
    inline: bool,
    /// The number of the next chunk.
    next: u64,
    loading: Option<BoxFuture<'static, Result<SecretBytes, Error>>>,
    chunk: SecretBytes,
    /// Bytes of `chunk` that have been given out.
    given: usize,
}

impl AsyncRead for AttachmentReader {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let this = self.get_mut();
        if this.given == this.chunk.expose().len() && this.next < this.blob.chunks() {
            let (blob, index, inline) = (this.blob.clone(), this.next, this.inline);
            let loading = this
                .loading
                .get_or_insert_with(|| Box::pin(blocking(inline, move || blob.chunk(index))));
            let loaded = ready!(loading.as_mut().poll(context));
            this.loading = None;
            this.chunk = loaded.map_err(io::Error::other)?;
            (this.next, this.given) = (index + 1, 0);
        }
        let rest = &this.chunk.expose()[this.given..];
        let len = rest.len().min(buffer.remaining());
        buffer.put_slice(&rest[..len]);
        this.given += len;
        Poll::Ready(Ok(()))
    }
}

impl fmt::Debug for AttachmentReader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AttachmentReader").finish_non_exhaustive()
    }
}

impl Files {
    pub(crate) fn reader(&self, blob: Blob) -> AttachmentReader {
        AttachmentReader {
            blob: Arc::new(blob),
            inline: self.inline,
            next: 0,
            loading: None,
            chunk: Vec::new().into(),
            given: 0,
        }
    }
}
