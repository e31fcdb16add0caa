//! The client's calls about attachments.

use std::path::{Path, PathBuf};

use sheaf_proto::wire;
use tokio::io::AsyncRead;

use super::{
    Client,
    transfers::{Line, fetch},
};
use crate::{
    Draft, Error, GroupId, MessageId, Sent,
    files::{AttachmentReader, Blob, FileId, check_media_type, safe_name},
};

impl Client {
    /// Sends a file of up to 4 GiB with a message, whose text may be empty. The file is encrypted
    /// into the home first, so from then on this is like [`Self::send`], also across restarts.
    /// [`Notice::Transfer`](crate::Notice::Transfer) shows how far the upload has come.
    ///
    /// Only the last component of `name` is sent. An empty media type means
    /// `application/octet-stream`. If reading `data` fails, nothing is sent.
    pub async fn send_attachment(
        &self,
        group: GroupId,
        draft: impl Into<Draft>,
        name: &str,
        media_type: &str,
        data: impl AsyncRead + Unpin + Send,
    ) -> Result<Sent, Error> {
        let draft = draft.into();
        check_media_type(media_type)?;
        let checked = self
            .shared
            .with(move |it| it.check_post(group, &draft).map(|()| draft));
        let draft = checked.await?;
        let (spool, attachment) = self.shared.files.spool(data).await?;
        let attachment = wire::Attachment {
            name: safe_name(name),
            media_type: match media_type {
                "" => "application/octet-stream".to_owned(),
                given => given.to_owned(),
            },
            ..attachment
        };
        self.post(move |device| {
            let posted = device.post(group, draft, Some(attachment.clone()))?;
            // Before the transaction ends, so that no stored message lacks its file.
            if !posted.repeated {
                spool.keep_as(FileId::new(group, posted.id, &attachment))?;
            }
            Ok(posted)
        })
        .await
    }

    /// Gives the content of a message's attachment, once all of it has been checked.
    ///
    /// A file that is not in the home is fetched first. If that breaks off, the next call goes on
    /// from where it stopped. [`Error::Attachment`] means that the relay no longer has the file, or
    /// that it is not the one that the message describes.
    pub async fn open_attachment(
        &self,
        group: GroupId,
        message: MessageId,
    ) -> Result<AttachmentReader, Error> {
        let (blob, _) = self.blob(group, message).await?;
        Ok(self.shared.files.reader(blob))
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

    /// With its safe name.
    async fn blob(&self, group: GroupId, message: MessageId) -> Result<(Blob, String), Error> {
        let attachment = self.shared.with(move |it| it.attachment(group, message));
        let attachment = attachment.await?;
        let file = FileId::new(group, message, &attachment);
        let blob = fetch(&mut Line::new(&self.shared), file).await?;
        Ok((blob, safe_name(&attachment.name)))
    }
}
