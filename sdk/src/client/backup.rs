//! Writing an encrypted archive of the history.

use std::{collections::BTreeSet, sync::Arc};

use sheaf_core::{
    ArchiveMark, ArchivePage,
    archive::{Frames, Piece},
    attachments::{CHUNK, File, FileId},
};

use super::handle::Client;
use crate::{Error, Passphrase};

/// An archive that is being written. It keeps about one piece in memory.
pub struct Backup {
    client: Client,
    /// What the archive begins with, until that has been given.
    header: Option<Vec<u8>>,
    /// Absent while a piece is being made, so also for good if that has failed or was dropped.
    writer: Option<Writer>,
}

struct Writer {
    frames: Frames,
    /// Absent after the end.
    mark: Option<ArchiveMark>,
    /// The names of the home's files, if they are wanted.
    present: BTreeSet<String>,
    /// The files of the last page that are still to come.
    files: Vec<(FileId, u64)>,
    /// The file that is being copied, how far that has come, and its length.
    copying: Option<(Arc<dyn File>, u64, u64)>,
}

impl Client {
    /// Begins an archive of the history so far, for [`Self::restore`]. It has no key of the device, the
    /// account or a group, and no message that is to disappear. `with_files` adds the attachments that the
    /// home has. This needs no relay.
    pub async fn back_up(&self, passphrase: Passphrase, with_files: bool) -> Result<Backup, Error> {
        let (files, mut rng) = (&self.shared.files, (self.shared.files.rng)());
        let (frames, header) = files
            .work(move || Frames::create(&passphrase, &mut rng))
            .await?;
        let mark = self.shared.read(|it| Ok(it.begin_archive())).await?;
        let present = if with_files {
            files.list().await?
        } else {
            Vec::new()
        };
        let writer = Writer {
            frames,
            mark: Some(mark),
            present: present.iter().map(FileId::to_string).collect(),
            files: Vec::new(),
            copying: None,
        };
        Ok(Backup {
            client: self.clone(),
            header: Some(header),
            writer: Some(writer),
        })
    }
}

impl Backup {
    /// The next bytes, at most 2 MiB, or `None` after the last. The archive cannot be continued after an
    /// error, or after this future has been dropped.
    pub async fn next(&mut self) -> Result<Option<Vec<u8>>, Error> {
        if let Some(header) = self.header.take() {
            return Ok(Some(header));
        }
        let mut writer = self.writer.take().ok_or_else(broken_off)?;
        let (piece, files) = (writer.piece(&self.client).await?, &self.client.shared.files);
        let mut rng = (files.rng)();
        let sealed =
            files.work(move || Ok((piece.map(|it| writer.frames.seal(&it, &mut rng)), writer)));
        let (frame, writer) = sealed.await?;
        self.writer = Some(writer);
        Ok(frame)
    }
}

impl Writer {
    async fn piece(&mut self, client: &Client) -> Result<Option<Piece>, Error> {
        let files = &client.shared.files;
        if let Some((file, offset, size)) = self.copying.take().filter(|it| it.1 < it.2) {
            let length = (size - offset).min(CHUNK as u64);
            self.copying = Some((file.clone(), offset + length, size));
            let data = files.work(move || file.read(offset, length as usize));
            return Ok(Some(Piece::Data(data.await?)));
        }
        while let Some((id, size)) = self.files.pop() {
            if self.present.contains(&id.to_string())
                && let Some(file) = files.open_if_whole(id, size).await?
            {
                self.copying = Some((file, 0, size));
                return Ok(Some(Piece::File(id, size)));
            }
        }
        let Some(mut mark) = self.mark.take() else {
            return Ok(None);
        };
        let page = client
            .shared
            .read(move |it| Ok(it.archive_page(&mut mark)?.zip(Some(mark))));
        let Some((ArchivePage { bytes, files }, mark)) = page.await? else {
            return Ok(Some(Piece::End));
        };
        (self.files, self.mark) = (files, Some(mark));
        Ok(Some(Piece::Page(bytes)))
    }
}

pub(super) fn broken_off() -> Error {
    Error::Invalid("this has broken off; begin again".into())
}

impl std::fmt::Debug for Backup {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Backup").finish_non_exhaustive()
    }
}
