//! Sending a copy of a message. Its attachment keeps its key, and the relay copies the blob.

use sheaf_proto::wire;

use super::{outgoing::Posted, state::Device};
use crate::{
    Draft, Error, GroupId, MessageId,
    attachments::{FileId, new_blob_id},
    records::outbox::Action,
};

/// A message that is about to be forwarded.
pub struct Original {
    draft: Draft,
    attachment: Option<wire::Attachment>,
    /// Its file, which the home may have, and that file's size if it is whole.
    pub file: Option<(FileId, u64)>,
}

impl Device {
    /// What a copy of a message would have. It answers nothing and mentions nobody.
    pub fn original_of(&self, group: GroupId, id: MessageId, key: &str) -> Result<Original, Error> {
        let part = self.part_with(group, id)?;
        let post = self
            .find_message(part, id)?
            .post
            .ok_or(Error::UnknownMessage(id))?
            .0;
        let mut draft = Draft::text(post.text).idempotency_key(key);
        (draft.post.custom, draft.post.silent, draft.post.forwarded) =
            (post.custom, post.silent, true);
        let file = post.attachment.as_ref();
        Ok(Original {
            draft,
            file: file.map(|it| {
                (
                    FileId::new(part, id, it),
                    crate::attachments::blob_len(it.size),
                )
            }),
            attachment: post.attachment,
        })
    }

    /// Queues the copy. Also gives the name of its file, if it is new and has one.
    pub fn forward(
        &mut self,
        group: GroupId,
        original: Original,
    ) -> Result<(Posted, Option<FileId>), Error> {
        let Original {
            draft,
            attachment: Some(source),
            ..
        } = original
        else {
            return Ok((self.post(group, original.draft, None)?, None));
        };
        let digest = source.digest[..]
            .try_into()
            .map_err(|_| Error::damaged("a message"))?;
        let copy = wire::Attachment {
            blob: new_blob_id(&mut self.tx.env.rng),
            ..source.clone()
        };
        let posted = self.post(group, draft, Some((copy.clone(), digest)))?;
        let queued = self
            .outbox
            .post(posted.part, posted.id)
            .filter(|_| !posted.repeated);
        let Some((place, _)) = queued else {
            return Ok((posted, None));
        };
        self.outbox.edit(&mut self.tx, posted.part, place, |it| {
            if let Action::Send { copy_of, .. } = &mut it.action {
                *copy_of = Some(source.blob);
            }
        });
        let file = FileId::new(posted.part, posted.id, &copy);
        Ok((posted, Some(file)))
    }
}
