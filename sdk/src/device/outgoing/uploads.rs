//! Queued posts that wait for the relay to get their attachment.

use sheaf_proto::wire;

use crate::{
    Error, GroupId, MessageId,
    device::{Action, Device, HOUR, Settled},
};

/// A queued post whose blob the relay lacks.
pub(crate) struct Upload {
    pub(crate) group: GroupId,
    pub(crate) message: MessageId,
    pub(crate) attachment: wire::Attachment,
    /// As in [`wire::PutBlobRequest`].
    pub(crate) lifetime: u64,
}

impl Device {
    /// Oldest first.
    pub(crate) fn uploads(&self) -> Vec<Upload> {
        let mut uploads = Vec::new();
        for (&group, conversation) in &self.conversations {
            for (place, intent) in &conversation.outbox {
                if let Some(post) = intent.action.upload()
                    && let Some(attachment) = post.attachment.clone()
                {
                    // The sender deletes the blob in time. This is for one that is offline then.
                    let lifetime = post.lifetime + if post.lifetime > 0 { HOUR } else { 0 };
                    let upload = Upload {
                        group,
                        message: match intent.action {
                            Action::Upload { message, .. } => message,
                            _ => self.own_post_id(intent.id),
                        },
                        attachment,
                        lifetime,
                    };
                    uploads.push((*place, upload));
                }
            }
        }
        uploads.sort_by_key(|(place, _)| *place);
        uploads.into_iter().map(|(_, upload)| upload).collect()
    }

    pub(crate) fn uploaded(&mut self, group: GroupId, id: MessageId) {
        self.drop_upload(group, id);
        if let Some((place, mut intent)) = self.find_queued(group, id) {
            if let Action::Send { uploaded, .. } = &mut intent.action {
                *uploaded = Some(self.now());
            }
            self.save_intent(group, place, intent);
            self.settled.push(Settled::Plan);
        }
    }

    pub(crate) fn fail_upload(
        &mut self,
        group: GroupId,
        id: MessageId,
        error: Error,
    ) -> Result<(), Error> {
        self.drop_upload(group, id);
        self.settled.push(Settled::Plan);
        match self.find_queued(group, id) {
            Some((place, _)) => self.abandon(group, place, &error),
            None => Ok(()),
        }
    }

    /// Stops giving the relay the blob of a post that has been sent before.
    pub(in crate::device) fn drop_upload(&mut self, group: GroupId, id: MessageId) {
        if let Some((place, _)) = self.find_intent(group, |it| it.action.uploads(id)) {
            self.take_intent(group, place);
            self.settled.push(Settled::Plan);
        }
    }

    /// A new connection may be to a relay that was restored, and has lost the blobs of queued posts.
    pub(in crate::device) fn doubt_uploads(&mut self) {
        let outboxes = self.conversations.values_mut().map(|it| &mut it.outbox);
        for intent in outboxes.flat_map(|it| it.values_mut()) {
            if let Action::Send { uploaded, .. } = &mut intent.action
                && uploaded.take().is_some()
            {
                self.settled.push(Settled::Chores);
            }
        }
    }

    /// Tells those who wait on the group's requests why an upload cannot get on for now.
    pub(crate) fn hold_upload(&mut self, group: GroupId, error: Error) {
        self.session.stalled.insert(group);
        self.settled
            .extend([Settled::Held(group, error), Settled::Plan]);
    }
}
