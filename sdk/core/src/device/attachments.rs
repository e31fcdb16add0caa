//! What the host needs in order to move attachments, and what it reports back.

use sheaf_proto::wire;

use super::state::Device;
use crate::{
    Effect, Error, GroupId, MessageId,
    attachments::{self, FileId, Scope, Task},
    clock::HOUR,
    records::outbox::Action,
};

/// A queued post whose blob the relay lacks.
pub struct Upload {
    /// Its file in the home.
    pub file: FileId,
    /// What the post says of the file.
    pub attachment: wire::Attachment,
    /// As in [`wire::PutBlobRequest`].
    pub lifetime: u64,
    /// The group whose members may fetch it.
    pub group: GroupId,
    /// If the post is forwarded, the blob that the relay may still have to copy.
    pub copy_of: Option<Vec<u8>>,
}

impl Device {
    /// Each conversation's first upload, oldest first. Its messages go out in order, so the later
    /// ones are not urgent.
    pub fn uploads(&self) -> Vec<Upload> {
        let first = |group| {
            let (place, intent, post) = self
                .outbox
                .iter(group)
                .find_map(|(place, it)| Some((place, it, it.action.upload()?)))?;
            let message = match intent.action {
                Action::Upload { message, .. } => message,
                _ => self.own_post_id(intent.id),
            };
            // The sender deletes the blob in time. The relay's limit is for one that is offline then.
            let lifetime = post.lifetime + if post.lifetime > 0 { HOUR } else { 0 };
            let attachment = post.attachment.clone()?;
            Some((
                place,
                Upload {
                    file: FileId::new(group, message, &attachment),
                    attachment,
                    lifetime,
                    copy_of: match &intent.action {
                        Action::Send { copy_of, .. } => copy_of.clone(),
                        _ => None,
                    },
                    group: self.conversations.get(group).ok()?.current,
                },
            ))
        };
        let mut uploads = Vec::from_iter(self.outbox.conversations().filter_map(first));
        uploads.sort_by_key(|(place, _)| *place);
        uploads.into_iter().map(|(_, upload)| upload).collect()
    }

    /// The relay has the whole blob for the group `named`, or will never take it.
    pub fn end_upload(
        &mut self,
        (file, named): (FileId, GroupId),
        outcome: Result<(), Error>,
    ) -> Result<(), Error> {
        // Meanwhile the post's idempotency key may have passed to another file, or the conversation to a successor.
        if self.attachment_of(file)?.is_none()
            || self.conversations.get(file.group)?.current != named
        {
            return Ok(());
        }
        let (group, now) = (file.group, self.tx.now());
        self.drop_upload(group, file.message);
        match (self.outbox.post(group, file.message), outcome) {
            (Some((place, _)), Ok(())) => self.outbox.edit(&mut self.tx, group, place, |intent| {
                if let Action::Send { uploaded, .. } = &mut intent.action {
                    *uploaded = Some(now);
                }
            }),
            (Some((place, _)), Err(error)) => self.abandon(group, place, &error)?,
            (None, _) => {}
        }
        Ok(())
    }

    /// Tells those who wait on a conversation's requests why its upload cannot get on for now.
    pub fn hold_upload(&mut self, group: GroupId, error: Error) {
        self.session.stalled.insert(group);
        self.tx.emit(Effect::Held(group, error));
    }

    /// Stops giving the relay the blob of a post that has been sent before.
    pub(super) fn drop_upload(&mut self, group: GroupId, id: MessageId) {
        self.outbox
            .discard(&mut self.tx, group, |it| it.uploads(id));
    }

    /// Does that for all posts that the history no longer has.
    pub(super) fn drop_needless_uploads(&mut self, group: GroupId) -> Result<(), Error> {
        let posts = self
            .outbox
            .others(group)
            .filter_map(|(_, it)| match it.action {
                Action::Upload { message, .. } => Some(message),
                _ => None,
            });
        for id in Vec::from_iter(posts) {
            if self.look_up(group, id)?.is_none() {
                self.drop_upload(group, id);
            }
        }
        Ok(())
    }

    /// Gives up the blob of a message of this account whose deletion has to wait. The relay may
    /// need that room before it can take the deletion.
    pub fn release_early(&mut self, part: GroupId, id: MessageId) -> Result<(), Error> {
        let own = self
            .look_up(part, id)?
            .filter(|it| it.account == self.me.certificate.account());
        if let Some(attachment) = own.as_ref().and_then(|it| it.attachment()) {
            attachments::release(&mut self.tx, FileId::new(part, id, attachment), attachment);
        }
        Ok(())
    }

    /// Some of the tasks of one kind. Those of [`Task::Release`] come with the blob's id.
    pub fn tasks(&self, task: Task, scope: Scope) -> Result<Vec<(FileId, Vec<u8>)>, Error> {
        attachments::tasks(&self.tx, task, scope)
    }

    /// Whether a task is still to be done.
    pub fn has_task(&self, task: Task, file: FileId) -> Result<bool, Error> {
        attachments::has_task(&self.tx, task, file)
    }

    /// Notes that a task has been done for these files.
    pub fn finish_tasks(&mut self, task: Task, files: &[FileId]) {
        attachments::finish_tasks(&mut self.tx, task, files);
    }

    /// A message's file, and what the message says of it.
    pub fn attachment(
        &self,
        group: GroupId,
        id: MessageId,
    ) -> Result<(FileId, wire::Attachment), Error> {
        let part = self.part_with(group, id)?;
        let post = self
            .find_message(part, id)?
            .post
            .ok_or(Error::UnknownMessage(id))?;
        let attachment = post
            .0
            .attachment
            .ok_or_else(|| Error::Invalid(format!("the message {id} has no attachment")))?;
        Ok((FileId::new(part, id, &attachment), attachment))
    }

    /// What its message says of a file. `None` if no message has the file any more.
    pub fn attachment_of(&self, file: FileId) -> Result<Option<wire::Attachment>, Error> {
        let attachment = self
            .look_up(file.group, file.message)?
            .and_then(|it| it.post?.0.attachment);
        Ok(attachment.filter(|it| FileId::new(file.group, file.message, it) == file))
    }
}
