//! The client's calls about attachments.

use sheaf_proto::wire;
use tokio::io::AsyncRead;

use sheaf_core::attachments::{Blob, FileId, SizeLimit, check_media_type, safe_name};

use super::handle::Client;
use crate::{AttachmentReader, Draft, Error, GroupId, MessageId, Sent, driver::transfers::fetch};

impl Client {
    /// Fails with [`Error::Limit`] if a file of `size` bytes is over 4 GiB or the relay's limit.
    /// While the relay is out of reach, only the first is checked.
    pub async fn check_attachment_size(&self, size: u64) -> Result<(), Error> {
        self.size_limit().await.check(size)
    }

    /// Sends a file of up to 4 GiB with a message, whose text may be empty. The file is encrypted
    /// into the home first, so from then on this is like [`Self::send`], also across restarts.
    /// [`Notice::Transfer`](crate::Notice::Transfer) shows how far the upload has come.
    ///
    /// Only the last component of `name` is sent. An empty media type means
    /// `application/octet-stream`. If reading `data` fails, or passes the
    /// [limit](Self::check_attachment_size), nothing is sent and nothing stays in the home.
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
            .read(move |it| it.check_post(group, &draft).map(|()| draft));
        let draft = checked.await?;
        let limit = self.size_limit().await;
        let (spool, attachment) = self.shared.files.spool(data, limit).await?;
        let attachment = wire::Attachment {
            name: safe_name(name),
            media_type: match media_type {
                "" => "application/octet-stream".to_owned(),
                given => given.to_owned(),
            },
            ..attachment
        };
        self.post(move |device| {
            let posted = device.post(group, draft, Some((attachment.clone(), spool.hash)))?;
            // Before the transaction ends, so that no stored message lacks its file.
            if !posted.repeated {
                spool.keep_as(FileId::new(posted.part, posted.id, &attachment))?;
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

    /// If the relay is out of reach, the upload finds out later what it takes.
    async fn size_limit(&self) -> SizeLimit {
        let blob_bytes = self
            .shared
            .connection()
            .await
            .map_or(0, |it| it.relay.blob_bytes);
        SizeLimit { blob_bytes }
    }

    /// A message's file, fetched and checked, with its safe name.
    pub(super) async fn blob(
        &self,
        group: GroupId,
        message: MessageId,
    ) -> Result<(Blob, String), Error> {
        let (file, attachment) = self
            .shared
            .read(move |it| it.attachment(group, message))
            .await?;
        Ok((
            fetch(&self.shared, file).await?,
            safe_name(&attachment.name),
        ))
    }
}
