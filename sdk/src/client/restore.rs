//! Reading an archive into the history.

use std::{sync::Arc, time::Duration};

use sheaf_core::{
    Restoration,
    archive::{Frames, HEADER_BYTES, LENGTH_BYTES, Piece, cut_short, damaged},
    attachments::{File, FileId},
};
use tokio::io::{AsyncRead, AsyncReadExt};

use super::handle::Client;
use crate::{Error, Passphrase, Restored, files::Files, runtime::timeout};

/// How long a restore waits for the messages that the relay has for this device.
const CATCHING_UP: Duration = Duration::from_secs(10);

struct Source<'a> {
    data: &'a mut (dyn AsyncRead + Unpin + Send),
    frames: Frames,
    files: &'a Files,
}

impl Client {
    /// Adds the messages of an [archive](Self::back_up) of this account that the device lacks. They come
    /// before those that it has, whose positions change, and they count as read. A group that the device
    /// is not in can only be read, until it is added. This needs no relay.
    ///
    /// What has been added before an error stays, and repeating the call adds only the rest.
    pub async fn restore(
        &self,
        passphrase: Passphrase,
        mut data: impl AsyncRead + Unpin + Send,
    ) -> Result<Restored, Error> {
        self.restore_from(passphrase, &mut data).await
    }

    async fn restore_from(
        &self,
        passphrase: Passphrase,
        data: &mut (dyn AsyncRead + Unpin + Send),
    ) -> Result<Restored, Error> {
        let (files, header) = (&self.shared.files, read_up_to(data, HEADER_BYTES).await?);
        let frames = files
            .work(move || Frames::unlock(&passphrase, &header))
            .await?;
        // Those that are in the archive too then get their places in the log's order.
        if let Ok(Err(error)) = timeout(CATCHING_UP, self.shared.sync()).await {
            tracing::debug!("restoring without catching up: {error}");
        }
        let mut source = Source {
            data,
            frames,
            files,
        };
        let mut state = Restoration::new(self.shared.me.clone());
        loop {
            state = match source.next().await? {
                Piece::Page(page) => self.restore_page(state, page).await?,
                Piece::File(file, size) => {
                    let found = self
                        .shared
                        .read(move |it| Ok((it.restored_file(&state, file, size)?, state)));
                    let (file, state) = found.await?;
                    self.restore_file(&mut source, file, size).await?;
                    state
                }
                Piece::End if read_up_to(source.data, 1).await?.is_empty() => break,
                Piece::End | Piece::Data(_) => return Err(damaged()),
            };
        }
        // This stores the search indexes, which the first search would otherwise have to make.
        self.shared.erase().await?;
        Ok(state.outcome())
    }

    async fn restore_page(
        &self,
        mut state: Restoration,
        page: Vec<u8>,
    ) -> Result<Restoration, Error> {
        let (read, mut done) = (
            self.shared
                .files
                .work(move || state.read(&page).map(|()| state)),
            false,
        );
        let mut state = read.await?;
        while !done {
            let stored = self
                .shared
                .write(move |it| Ok((it.restore_some(&mut state)?, state)));
            (done, state) = stored.await?;
        }
        Ok(state)
    }

    /// `id` is absent if no message here has the file.
    async fn restore_file(
        &self,
        source: &mut Source<'_>,
        id: Option<FileId>,
        size: u64,
    ) -> Result<(), Error> {
        let files = &self.shared.files;
        let id = match id {
            Some(id) if files.open_if_whole(id, size).await?.is_none() => id,
            _ => return source.copy(size, None).await,
        };
        let (spool, file) = files.empty_spool().await?;
        source.copy(size, Some(&file)).await?;
        files.work(move || file.sync()).await?;
        let _claim = files.claim(id).await;
        // The message cannot go while this runs, so no file stays without one.
        let kept = self
            .shared
            .read(move |it| it.attachment_of(id)?.map_or(Ok(()), |_| spool.keep_as(id)));
        kept.await
    }
}

#[cfg(feature = "testing")]
impl Client {
    /// The first page of an archive, as it is before it is sealed.
    pub async fn first_archive_page(&self) -> Result<Vec<u8>, Error> {
        let page = self
            .shared
            .read(|it| it.archive_page(&mut it.begin_archive()));
        Ok(page.await?.map(|it| it.bytes).unwrap_or_default())
    }

    /// Restores from such a page.
    pub async fn restore_first_page(&self, page: Vec<u8>) -> Result<Restored, Error> {
        let state = Restoration::new(self.shared.me.clone());
        Ok(self.restore_page(state, page).await?.outcome())
    }
}

impl Source<'_> {
    async fn next(&mut self) -> Result<Piece, Error> {
        let length = Frames::length(&read_up_to(self.data, LENGTH_BYTES).await?)?;
        let sealed = read_up_to(self.data, length).await?;
        if sealed.len() < length {
            return Err(cut_short());
        }
        let mut frames = self.frames.clone();
        let (piece, frames) = self
            .files
            .work(move || Ok((frames.open(&sealed)?, frames)))
            .await?;
        self.frames = frames;
        Ok(piece)
    }

    /// Reads a file of this length, and writes it `to` another or nowhere.
    async fn copy(&mut self, size: u64, to: Option<&Arc<dyn File>>) -> Result<(), Error> {
        let mut offset = 0;
        while offset < size {
            let data = match self.next().await? {
                Piece::Data(data) if data.len() as u64 <= size - offset => data,
                _ => return Err(damaged()),
            };
            let end = offset + data.len() as u64;
            if let Some(file) = to.cloned() {
                self.files.work(move || file.write(offset, &data)).await?;
            }
            offset = end;
        }
        Ok(())
    }
}

async fn read_up_to(
    data: &mut (dyn AsyncRead + Unpin + Send),
    length: usize,
) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::with_capacity(length);
    let read = data.take(length as u64).read_to_end(&mut bytes).await;
    read.map_err(|error| Error::Invalid(format!("cannot read the archive: {error}")))?;
    Ok(bytes)
}
