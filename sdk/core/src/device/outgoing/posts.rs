//! What a user asks of messages: checking it, and putting it in the outbox.

use sheaf_proto::wire::{self, content::Kind};

use crate::{
    Custom, Draft, Effect, Error, GroupId, MessageId,
    api::message::check_post,
    attachments::{self, FileId},
    device::state::Device,
    history::{History, reactions},
    outbox::{
        Priority,
        idempotency::{gist, keyed_post},
    },
    records::{
        conversation::Fingerprint,
        history::StoredMessage,
        outbox::{Action, Intent},
    },
};

/// A post that is in the outbox or in the log.
pub struct Posted {
    /// The part of the conversation that has it.
    pub part: GroupId,
    /// The id that apps see.
    pub id: MessageId,
    /// Whether its idempotency key was known, so that nothing was stored.
    pub repeated: bool,
    /// Its place, if it was in the log already.
    pub seq: Option<u64>,
}

impl Device {
    /// Fails unless a post could be stored now, whatever its attachment.
    pub fn check_post(&self, group: GroupId, draft: &Draft) -> Result<(), Error> {
        draft.check()?;
        if self.earlier_post(group, draft)?.is_some() {
            return Ok(());
        }
        self.check_request(
            self.lead(group)?,
            &Action::send(0, Kind::Post(draft.post.clone())),
        )
    }

    /// Queues a post. A `file` comes with the hash of its plaintext.
    pub fn post(
        &mut self,
        group: GroupId,
        draft: Draft,
        file: Option<(wire::Attachment, [u8; 32])>,
    ) -> Result<Posted, Error> {
        draft.check()?;
        let (part, earlier) = (self.lead(group)?, self.earlier_post(group, &draft)?);
        let (attachment, file_hash) = file.unzip();
        let post = wire::Post {
            attachment,
            lifetime: self.conversations.lifetime(part)?,
            ..draft.post
        };
        check_post(&post)?;
        let fingerprint = draft
            .key
            .as_ref()
            .map(|key| Fingerprint::of_post(key, &post, file_hash.unwrap_or_default()));
        if let Some((earlier, fingerprint)) = earlier.zip(fingerprint) {
            return self.repeat_post(earlier, fingerprint, &post);
        }
        let on_the_wire = match &draft.key {
            Some(key) => keyed_post(&self.tx.vault, part, key),
            None => self.tx.random_id(),
        };
        let (id, action) = (
            self.own_post_id(on_the_wire),
            Action::send(self.tx.now(), Kind::Post(post)),
        );
        self.check_request(part, &action)?;
        if let Some(fingerprint) = fingerprint {
            if let Some(failed) = History::message(&self.tx.vault, part, id)? {
                self.history.remove(&mut self.tx, part, &failed)?;
            }
            History::set_fingerprint(&mut self.tx.vault, part, id, fingerprint)?;
        }
        self.accept(part)?;
        self.tx
            .effects
            .extend(file_hash.map(|_| Effect::AttachmentTask));
        self.tx.emit(Effect::Queued(
            self.conversations.shown_id(part),
            id,
            draft.key,
        ));
        self.outbox.push_as(
            &mut self.tx,
            part,
            (Priority::Ordinary, on_the_wire),
            action,
        );
        Ok(Posted {
            part,
            id,
            repeated: false,
            seq: None,
        })
    }

    /// Replaces the text of a message of this account, and its custom content if some is given.
    pub fn edit(
        &mut self,
        group: GroupId,
        id: MessageId,
        text: String,
        custom: Option<Custom>,
    ) -> Result<(), Error> {
        let group = self.part_with(group, id)?;
        let message = self.amendable(group, id)?;
        if message.account != self.me.certificate.account() {
            return Err(Error::NotAuthor);
        }
        let custom =
            custom.map(|Custom { content_type, data }| wire::Custom { content_type, data });
        let edit = wire::Edit {
            post: id.to_vec(),
            text,
            custom,
            attachment: None,
        };
        let mut edited = message.post.map(|it| it.0).unwrap_or_default();
        edit.apply_to(&mut edited);
        check_post(&edited)?;
        if let Some((place, intent)) = self.find_unsent(group, id) {
            // The edit is done when the post is.
            self.tx.emit(Effect::Stored(group, intent));
            self.outbox.edit(&mut self.tx, group, place, |intent| {
                if let Action::Send { content, .. } = &mut intent.action {
                    content.0.kind = Some(Kind::Post(edited));
                }
                intent.edited = true;
            });
            return Ok(());
        }
        let is_whole = edit.custom.is_some();
        let is_undone = |it: &Intent| {
            let has_custom =
                matches!(it.action.kind(), Some(Kind::Edit(it)) if it.custom.is_some());
            it.action.edits(id) && (is_whole || !has_custom)
        };
        let action = Action::send(self.tx.now(), Kind::Edit(edit));
        self.check_request(group, &action)?;
        self.withdraw(group, is_undone, "edited again");
        self.request(group, action)
    }

    /// Deletes a message for everybody, and gives the part of the conversation that had it.
    pub fn delete(&mut self, group: GroupId, id: MessageId) -> Result<GroupId, Error> {
        let part = self.part_with(group, id)?;
        let message = self.find_message(part, id)?;
        if message.post.is_none() {
            return Ok(part);
        } else if message.failure.is_some() {
            self.history.remove(&mut self.tx, part, &message)?;
        } else if let Some((_, post)) = self.find_unsent(part, id) {
            self.withdraw(part, |it| it.id == post || it.action.amends(id), "deleted");
            if let Some(attachment) = message.attachment() {
                attachments::note_removal(
                    &mut self.tx,
                    FileId::new(part, id, attachment),
                    attachment,
                    true,
                );
            }
        } else if self.may_delete(
            self.conversations.current(part)?,
            self.me.certificate.account(),
            message.account,
        ) {
            let action = Action::send(self.tx.now(), Kind::Deletion(id.to_vec()));
            self.check_request(part, &action)?;
            self.withdraw(part, |it| it.action.amends(id), "deleted");
            self.drop_upload(part, id);
            self.request(part, action)?;
        } else {
            return Err(Error::NotAuthor);
        }
        Ok(part)
    }

    /// Adds a reaction, or takes it back.
    pub fn react(
        &mut self,
        group: GroupId,
        id: MessageId,
        emoji: String,
        remove: bool,
    ) -> Result<(), Error> {
        reactions::check_emoji(&emoji)?;
        let group = self.part_with(group, id)?;
        let message = self.amendable(group, id)?;
        if !remove {
            reactions::check_room(
                &self.tx.vault,
                &message,
                self.me.certificate.account(),
                &emoji,
            )?;
        }
        let reaction = wire::Reaction {
            post: id.to_vec(),
            emoji,
            remove,
        };
        self.request(group, Action::send(self.tx.now(), Kind::Reaction(reaction)))
    }

    /// The part and the id of the post that has a draft's key already, unless that has failed.
    fn earlier_post(
        &self,
        group: GroupId,
        draft: &Draft,
    ) -> Result<Option<(GroupId, MessageId)>, Error> {
        for part in self.conversations.parts(group)? {
            if let Some(id) = draft
                .key
                .as_ref()
                .map(|key| self.own_post_id(keyed_post(&self.tx.vault, part, key)))
                && (self.outbox.post(part, id).is_some()
                    || History::index(&self.tx.vault, part, id)?.seen.is_some())
            {
                return Ok(Some((part, id)));
            }
        }
        Ok(None)
    }

    /// Gives the earlier post, if `post` says the same.
    fn repeat_post(
        &mut self,
        (part, id): (GroupId, MessageId),
        fingerprint: Fingerprint,
        post: &wire::Post,
    ) -> Result<Posted, Error> {
        let index = History::index(&self.tx.vault, part, id)?;
        // A post from version 1, or from before a restored backup, can only be compared as it is now.
        let same = match index.fingerprint {
            Some(earlier) => earlier == fingerprint,
            None => self
                .look_up(part, id)?
                .filter(|it| !it.edited)
                .and_then(|it| it.post)
                .is_none_or(|it| gist(&it.0) == gist(post)),
        };
        if !same {
            return Err(Error::KeyReused {
                group: self.shown_id(part),
                message: Some(id),
            });
        }
        self.tx.effects.extend(
            self.outbox
                .post(part, id)
                .map(|(_, intent)| Effect::Stored(part, intent.id)),
        );
        Ok(Posted {
            part,
            id,
            repeated: true,
            seq: index.seen.map(|it| it.seq),
        })
    }

    /// Drops the requests about a message that have never been submitted, and tells who waits for them.
    fn withdraw(&mut self, part: GroupId, outdated: impl Fn(&Intent) -> bool, since: &str) {
        let error = Error::Invalid(format!("the message was {since} before it was sent"));
        self.outbox
            .withdraw(&mut self.tx, part, outdated, &Err(error));
    }

    /// The place and the intent's id of a queued post that has never been submitted.
    fn find_unsent(&self, part: GroupId, id: MessageId) -> Option<(u64, MessageId)> {
        self.outbox
            .post(part, id)
            .filter(|(_, it)| it.is_unsent())
            .map(|(place, it)| (place, it.id))
    }

    fn amendable(&self, part: GroupId, id: MessageId) -> Result<StoredMessage, Error> {
        let message = self.find_message(part, id)?;
        if message.failure.is_some() {
            return Err(Error::Invalid(format!("the message {id} was never sent")));
        }
        message.post.as_ref().ok_or(Error::UnknownMessage(id))?;
        Ok(message)
    }
}
