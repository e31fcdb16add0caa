//! What a user asks of messages: checking it, and putting it in the outbox.

use sheaf_proto::wire::{self, content::Kind};

use super::{
    idempotency::Fingerprint,
    outbox::{Intent, ORDINARY},
};
use crate::{
    Draft, Error, GroupId, MessageId, Status,
    device::{
        Action, Device, Settled, Wire,
        timeline::{Row, check_emoji, post_id},
    },
    message::check_post,
};

/// A post that is in the outbox or in the log.
pub(crate) struct Posted {
    /// The part of the conversation that has it.
    pub(crate) part: GroupId,
    pub(crate) id: MessageId,
    /// Whether its idempotency key was known, so that nothing was stored.
    pub(crate) repeated: bool,
    /// Its place, if it was in the log already.
    pub(crate) seq: Option<u64>,
}

impl Device {
    /// Whether a post could be stored now, whatever its attachment.
    pub(crate) fn check_post(&self, group: GroupId, draft: &Draft) -> Result<(), Error> {
        draft.check()?;
        if self.earlier_post(group, draft)?.is_some() {
            return Ok(());
        }
        self.check_request(
            self.lead(group)?,
            &self.sending(Kind::Post(draft.post.clone())),
        )
    }

    pub(crate) fn post(
        &mut self,
        group: GroupId,
        draft: Draft,
        attachment: Option<wire::Attachment>,
    ) -> Result<Posted, Error> {
        draft.check()?;
        let (part, earlier) = (self.lead(group)?, self.earlier_post(group, &draft)?);
        let keyed = self.keyed_id(part, &draft);
        let fingerprint = Fingerprint::of_post(&draft, attachment.as_ref());
        let post = wire::Post {
            attachment,
            lifetime: self.lifetime(part)?,
            ..draft.post
        };
        check_post(&post)?;
        if let Some((earlier, fingerprint)) = earlier.zip(fingerprint.as_ref()) {
            return self.repeat_post(earlier, fingerprint, post);
        }
        let wire_id = keyed.unwrap_or_else(|| self.random_id());
        let id = self.own_post_id(wire_id);
        let uploading = post.attachment.is_some();
        let action = self.sending(Kind::Post(post));
        self.check_request(part, &action)?;
        if let Some(failed) = self.row(part, id)? {
            self.drop_row(part, id, &failed)?;
        }
        if let Some(fingerprint) = &fingerprint {
            self.set_fingerprint(part, Some(id), fingerprint);
        }
        self.accept(part)?;
        self.enqueue_as(part, ORDINARY, wire_id, action);
        self.settled.extend(uploading.then_some(Settled::Chores));
        Ok(Posted {
            part,
            id,
            repeated: false,
            seq: None,
        })
    }

    pub(crate) fn edit(
        &mut self,
        group: GroupId,
        id: MessageId,
        text: String,
    ) -> Result<(), Error> {
        let group = self.part_with(group, id)?;
        let row = self.amendable(group, id)?;
        if !row.is_by(self.me.certificate.account()) {
            return Err(Error::NotAuthor);
        }
        let edited = wire::Post {
            text,
            ..row.post.unwrap_or_default()
        };
        check_post(&edited)?;
        if let Some((place, mut intent)) = self.find_unsent(group, id) {
            if let Action::Send { content, .. } = &mut intent.action {
                content.0.kind = Some(Kind::Post(edited));
            }
            intent.edited = true;
            // The edit is done when the post is.
            self.settled.push(Settled::Stored(group, intent.id));
            self.save_intent(group, place, intent);
            return Ok(());
        }
        let (post, text) = (id.to_vec(), edited.text);
        let action = self.sending(Kind::Edit(wire::Edit { post, text }));
        self.check_request(group, &action)?;
        self.withdraw(group, |it| it.action.edits(id), "edited again");
        self.request_in(group, action)
    }

    pub(crate) fn delete(&mut self, group: GroupId, id: MessageId) -> Result<(), Error> {
        let group = self.part_with(group, id)?;
        let row = self.find_row(group, id)?;
        if row.post.is_none() {
            return Ok(());
        } else if row.failure.is_some() {
            return self.drop_row(group, id, &row);
        }
        if let Some((_, post)) = self.find_unsent(group, id) {
            self.withdraw(
                group,
                |it| it.id == post.id || it.action.amends(id),
                "deleted",
            );
            row.attachment()
                .into_iter()
                .for_each(|file| self.attachment_gone(group, id, file, true));
            return Ok(());
        }
        let (own, seat) = (self.me.certificate.account(), self.current_seat(group)?);
        if !self.may_delete(seat, own, &row) {
            return Err(Error::NotAuthor);
        }
        let action = self.sending(Kind::Deletion(id.to_vec()));
        self.check_request(group, &action)?;
        self.withdraw(group, |it| it.action.amends(id), "deleted");
        self.drop_upload(group, id);
        self.request_in(group, action)
    }

    /// Drops the requests about a message that have never been submitted, and tells who waits for them.
    fn withdraw(&mut self, group: GroupId, outdated: impl Fn(&Intent) -> bool, since: &str) {
        while let Some((place, intent)) = self.find_intent(group, |it| it.unsent && outdated(it)) {
            self.take_intent(group, place);
            let error = Error::Invalid(format!("the message was {since} before it was sent"));
            self.settled.push(Settled::Finished(intent.id, Err(error)));
        }
    }

    fn find_unsent(&self, group: GroupId, id: MessageId) -> Option<(u64, Intent)> {
        self.find_queued(group, id).filter(|(_, it)| it.unsent)
    }

    pub(crate) fn react(
        &mut self,
        group: GroupId,
        id: MessageId,
        emoji: String,
        remove: bool,
    ) -> Result<(), Error> {
        check_emoji(&emoji)?;
        let group = self.part_with(group, id)?;
        self.amendable(group, id)?;
        if !remove {
            self.check_room_for(group, id, &emoji)?;
        }
        let reaction = wire::Reaction {
            post: id.to_vec(),
            emoji,
            remove,
        };
        self.request_in(group, self.sending(Kind::Reaction(reaction)))
    }

    pub(crate) fn mark_read(
        &mut self,
        group: GroupId,
        up_to: Option<MessageId>,
        receipt: bool,
    ) -> Result<(), Error> {
        let before = match up_to {
            Some(id) => self.find_row(self.part_with(group, id)?, id)?.position + 1,
            None => u64::MAX,
        };
        (self.parts(group)?.into_iter()).try_for_each(|part| self.read_part(part, before, receipt))
    }

    fn read_part(&mut self, group: GroupId, before: u64, receipt: bool) -> Result<(), Error> {
        let Some((id, position)) = self.last_in_log(group, before)? else {
            return Ok(());
        };
        let action = self.sending(Kind::Read(id.to_vec()));
        let receipt = receipt
            && position >= self.activity(group)?.read
            && position > self.receipt(group, &self.me.certificate)?
            && self.status(self.current_seat(group)?) != Status::Request
            && self.check_request(group, &action).is_ok();
        self.read_up_to(group, position)?;
        if receipt {
            self.drop_unsent(group, Action::is_receipt);
            self.enqueue(group, ORDINARY, action);
        }
        Ok(())
    }

    pub(crate) fn attachment(
        &self,
        group: GroupId,
        id: MessageId,
    ) -> Result<wire::Attachment, Error> {
        let post = self.find_row(self.part_with(group, id)?, id)?.post;
        let attachment = post.ok_or(Error::UnknownMessage(id))?.attachment;
        attachment.ok_or_else(|| Error::Invalid(format!("the message {id} has no attachment")))
    }

    pub(in crate::device) fn own_post_id(&self, on_the_wire: MessageId) -> MessageId {
        post_id(self.me.certificate.device(), on_the_wire)
    }

    pub(in crate::device) fn find_queued(
        &self,
        group: GroupId,
        id: MessageId,
    ) -> Option<(u64, Intent)> {
        self.find_intent(group, |it| {
            it.action.post().is_some() && self.own_post_id(it.id) == id
        })
    }

    pub(in crate::device) fn sending(&self, kind: Kind) -> Action {
        Action::Send {
            uploaded: None,
            content: Box::new(Wire(wire::Content::new(self.now(), kind))),
        }
    }

    /// A device that was restored from a backup can edit a post that its former self has sent
    /// since. The log then has the earlier text, so the edit is still to be made.
    pub(in crate::device) fn edit_if_changed(
        &mut self,
        group: GroupId,
        intent: &Intent,
        logged: &wire::Content,
    ) {
        if let (Some(queued), Some(Kind::Post(logged))) = (intent.action.post(), &logged.kind)
            && intent.edited
            && queued.text != logged.text
        {
            let (post, text) = (self.own_post_id(intent.id).to_vec(), queued.text.clone());
            self.enqueue(
                group,
                ORDINARY,
                self.sending(Kind::Edit(wire::Edit { post, text })),
            );
        }
    }

    fn amendable(&self, group: GroupId, id: MessageId) -> Result<Row, Error> {
        let row = self.find_row(group, id)?;
        if row.failure.is_some() {
            return Err(Error::Invalid(format!("the message {id} was never sent")));
        }
        row.post.as_ref().ok_or(Error::UnknownMessage(id))?;
        Ok(row)
    }

    /// The last message before a position that the other members can have, and its position.
    fn last_in_log(
        &self,
        group: GroupId,
        mut before: u64,
    ) -> Result<Option<(MessageId, u64)>, Error> {
        while let Some((_, id)) = self.listed_before(group, before, 1)?.pop() {
            let row = self.find_row(group, id)?;
            if row.failure.is_none() {
                return Ok(Some((id, row.position)));
            }
            before = row.position;
        }
        Ok(None)
    }
}
