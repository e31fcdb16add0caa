//! The client's calls about attachments that come from a path, or go to one.

use std::path::{Path, PathBuf};

use super::handle::Client;
use crate::{Draft, Error, GroupId, MessageId, Sent};

impl Client {
    /// As [`Self::send_attachment`], for the file at `path` and under its name. A file that is too
    /// large is refused before any of it is read.
    pub async fn send_file(
        &self,
        group: GroupId,
        draft: impl Into<Draft>,
        path: impl AsRef<Path>,
        media_type: &str,
    ) -> Result<Sent, Error> {
        let (draft, path) = (draft.into(), path.as_ref());
        let unreadable = |error| Error::Invalid(format!("cannot read {path:?}: {error}"));
        let file = tokio::fs::File::open(path).await.map_err(unreadable)?;
        let size = file.metadata().await.map_err(unreadable)?.len();
        self.check_attachment_size(size).await?;
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        self.send_attachment(group, draft, &name, media_type, file)
            .await
    }

    /// Writes what [`Self::open_attachment`] gives to a new file in `folder`, which is made if need
    /// be. The file has the attachment's [name](crate::Attachment::name), with a number if that is
    /// taken, and only its owner can read it.
    pub async fn save_attachment(
        &self,
        group: GroupId,
        message: MessageId,
        folder: impl AsRef<Path>,
    ) -> Result<PathBuf, Error> {
        let folder = folder.as_ref().to_owned();
        let (blob, name) = self.blob(group, message).await?;
        self.shared.files.save(blob, folder, name).await
    }
}
