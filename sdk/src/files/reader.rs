//! Giving out an attachment's plaintext.

use std::{
    fmt, fs,
    io::{self, ErrorKind, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use futures_util::future::BoxFuture;
use sheaf_crypto::SecretBytes;
use sheaf_proto::path::expand_home;
use tokio::io::{AsyncRead, ReadBuf};

use sheaf_core::{
    Error,
    attachments::{Blob, numbered},
};

use super::home::Files;
use crate::blocking::blocking;

/// Names that saving tries.
const NAMES: u32 = 10_000;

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

    /// Writes the plaintext to a new file, which gets its name only once it is whole.
    pub(crate) async fn save(
        &self,
        blob: Blob,
        folder: PathBuf,
        safe_name: String,
    ) -> Result<PathBuf, Error> {
        let draft = format!(".sheaf-{:016x}.part", (self.rng)().next_u64());
        self.work(move || {
            let folder = expand_home(&folder).map_err(|error| {
                Error::Invalid(format!("cannot save the attachment in {folder:?}: {error}"))
            })?;
            let draft = folder.join(draft);
            let saved = fs::create_dir_all(&folder)
                .and_then(|()| write_out(&blob, &draft))
                .and_then(|()| give_name(&draft, &safe_name));
            saved.map_err(|error| {
                // There may be no draft, and the first error is the one to tell.
                let _ = fs::remove_file(&draft);
                Error::Attachment(format!("cannot save the attachment in {folder:?}: {error}"))
            })
        })
        .await
    }
}

/// Follows no symbolic link.
fn create(path: &Path) -> io::Result<fs::File> {
    let mut options = fs::File::options();
    options.write(true).create_new(true).mode(0o600).open(path)
}

fn write_out(blob: &Blob, path: &Path) -> io::Result<()> {
    let mut file = create(path)?;
    for index in 0..blob.chunks() {
        file.write_all(blob.chunk(index).map_err(io::Error::other)?.expose())?;
    }
    file.sync_all()
}

/// Renaming would replace another file, so an empty one takes the name first.
fn give_name(draft: &Path, name: &str) -> io::Result<PathBuf> {
    for number in 0..NAMES {
        let path = draft.with_file_name(numbered(name, number));
        match create(&path) {
            Ok(_) => return fs::rename(draft, &path).map(|()| path),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            Err(error) => return Err(error),
        }
    }
    Err(io::Error::other(format!("{NAMES} files have its name")))
}
