//! What an authentic message does to its conversation. Every member applies the same rules, so a
//! message that its sender had no right to is ignored by all.

use sheaf_proto::{
    Certificate, INVITE_LINKS,
    wire::{self, content::Kind},
};

use crate::{
    AccountId, Error, EventKind, GroupId, MessageId,
    api::message::check_post,
    attachments::{self, FileId},
    conversations::{LONGEST_LIFE, acceptances, is_own_group},
    device::{cards::profile_changed, state::Device},
    history::{History, post_id, reactions},
    membership::Membership,
    records::{
        event::What,
        history::{KeptEvidence, StoredMessage},
        wire::Wire,
    },
    recovery::orphans,
};

/// How a message has come.
pub(in crate::device) enum Came {
    /// As an entry of the log.
    Logged(Option<Box<KeptEvidence>>),
    /// In a backlog, or otherwise late.
    Resent,
}

impl Device {
    /// Applies a message at the membership's cursor, unless its id has been seen.
    pub(in crate::device) fn take_content(
        &mut self,
        membership: &mut Membership,
        by: &Certificate,
        on_the_wire: MessageId,
        mut content: wire::Content,
        came: Came,
    ) -> Result<(), Error> {
        let (resent, evidence) = match came {
            Came::Logged(evidence) => (false, evidence),
            Came::Resent => (true, None),
        };
        let (group, id) = (membership.conversation(), post_id(by.device(), on_the_wire));
        // An update that a rollback has lost can come again in the successor. Those who saw it before
        // have taken their inviter's settings since, so they too must apply it at its new place.
        let repeatable = matches!(content.kind, Some(Kind::Update(_))) && !resent;
        let seen = History::index(&self.tx.vault, group, id)?.seen.is_some();
        let misplaced = is_own_group(group) && matches!(content.kind, Some(Kind::Post(_)));
        if misplaced || self.is_shut(group)? {
            return Ok(());
        } else if seen && !repeatable {
            return match content.kind {
                // A backlog has a post as it is now, and can overtake the group that has it as it was.
                Some(Kind::Post(post)) if !resent && !membership.is_superseded() => {
                    self.take_repeat(membership, (by, id), post, evidence)
                }
                _ => Ok(()),
            };
        } else if let Some(head) = content.head.take() {
            self.take_head(membership, by, head)?;
        }
        // Another device of this account has answered, so its user has accepted the invitation.
        if by.account() == self.me.certificate.account()
            && !matches!(
                content.kind,
                Some(Kind::Profile(_) | Kind::Missed(_) | Kind::Briefing(_))
            )
        {
            self.accept(group)?;
        }
        if !content.acceptance.is_empty() {
            membership.progress.acceptance_shown |= *by == self.me.certificate;
            acceptances::keep(
                &mut self.tx.vault,
                membership,
                by,
                content.acceptance.clone(),
            )?;
        }
        self.outdate_shared(membership, &content)?;
        self.note_deletion(membership, by, &content)?;
        if orphans::keep(&mut self.tx, membership, by, on_the_wire, &content)? {
            return Ok(());
        }
        let mut posted = false;
        let news = match content.kind {
            Some(Kind::Post(post)) if check_post(&post).is_ok() => {
                let message = StoredMessage {
                    resent,
                    evidence,
                    ..StoredMessage::new(id, by, content.time, post)
                };
                posted = self.take_post(membership, by, message)?;
                None
            }
            Some(Kind::Edit(edit)) => self.take_edit(membership, by, edit, evidence)?,
            Some(Kind::Deletion(post)) => {
                self.take_deletion(membership, by, &post)?.map(What::from)
            }
            Some(Kind::Reaction(reaction)) => self.take_reaction(group, by, id, &reaction)?,
            Some(Kind::Read(post)) => self.take_receipt(group, by, &post)?.map(What::from),
            Some(Kind::Update(update)) => self.take_update(membership, by, update)?.map(What::from),
            Some(Kind::Profile(profile)) => {
                self.take_profile(membership, by, profile)?.map(What::from)
            }
            Some(Kind::Resent(resent)) => {
                self.take_backlog(membership, by, &resent).map(|()| None)?
            }
            Some(Kind::Mark(mark)) => self.take_mark(group, by, &mark).map(|()| None)?,
            Some(Kind::Erasure(it)) => self
                .take_erasure(group, by, content.time, &it)
                .map(|()| None)?,
            Some(Kind::PrivateState(state)) => {
                self.take_private_state(group, by, state).map(|()| None)?
            }
            Some(Kind::Card(card)) => {
                let is_news = self.take_card(membership, by, card)?;
                is_news.then(|| profile_changed(by.name()).into())
            }
            Some(Kind::Refusal(account)) => {
                self.take_refusal_of(membership, by, &account);
                None
            }
            Some(Kind::Accepted(_) | Kind::Missed(_) | Kind::Briefing(_)) => None,
            None if content.ignorable => None,
            kind @ (Some(Kind::Post(_)) | None) => Some(
                EventKind::Unreadable {
                    sender: Some(by.name().into()),
                    newer: kind.is_none(),
                }
                .into(),
            ),
        };
        self.history
            .note_seen(&mut self.tx.vault, group, id, membership.progress.seq)?;
        if let Some(news) = news {
            self.record_at(group, membership.progress.seq, content.time, news);
        }
        if posted {
            self.take_early_marks(membership, id)?;
        }
        if posted && membership.is_superseded() {
            self.adopt_orphans(&mut self.conversations.current(group)?.clone(), id)?;
        } else if posted && resent {
            self.adopt_orphans(membership, id)?;
        }
        Ok(())
    }

    /// Applies what has waited for a post, by the rights that its senders have in this group.
    fn adopt_orphans(&mut self, membership: &mut Membership, post: MessageId) -> Result<(), Error> {
        for orphan in orphans::adopt(&mut self.tx.vault, membership.conversation(), post)? {
            let (account, device) = orphan.sender;
            if let Some(leaf) = membership.public().find_device(account, device) {
                let by = leaf.certificate().clone();
                self.take_content(membership, &by, orphan.id, orphan.content.0, Came::Resent)?;
            }
        }
        Ok(())
    }

    pub(in crate::device) fn may_delete(
        &self,
        membership: &Membership,
        account: AccountId,
        author: AccountId,
    ) -> bool {
        author == account || self.may_delete_any(membership, account)
    }

    /// Both sides of a direct conversation are admins, which gives neither a say over the other.
    pub(in crate::device) fn may_delete_any(
        &self,
        membership: &Membership,
        account: AccountId,
    ) -> bool {
        membership.public().is_admin(account)
            && !membership.is_superseded()
            && self.conversations.peer(membership.conversation()).is_none()
    }

    /// Returns whether the post is new.
    fn take_post(
        &mut self,
        membership: &Membership,
        by: &Certificate,
        mut message: StoredMessage,
    ) -> Result<bool, Error> {
        let group = membership.conversation();
        if self.refuse_erased(membership, &message)? {
            return Ok(true);
        }
        match History::message(&self.tx.vault, group, message.id)? {
            // It was given up while an attempt was still on its way. Its file stays.
            Some(failed) if failed.failure.is_some() => self.history.remove(
                &mut self.tx,
                group,
                &StoredMessage {
                    post: None,
                    ..failed
                },
            )?,
            // It came with the history from another device.
            Some(_) => return Ok(false),
            None => {}
        }
        if let Some(Wire(post)) = &mut message.post {
            // Neither a sender nor a later setting can make a message last longer than was agreed.
            let limits = [
                post.lifetime.min(LONGEST_LIFE),
                self.conversations.lifetime(group)?,
            ];
            post.lifetime = limits.into_iter().filter(|it| *it > 0).min().unwrap_or(0);
        }
        message.trusted = !membership.progress.blocked.contains_key(&by.device());
        let wanted = message.trusted
            && by.device() != self.me.certificate.device()
            && self.conversations.get(group)?.is_accepted();
        if let Some(attachment) = message.attachment().filter(|_| wanted) {
            attachments::note_arrival(
                &mut self.tx,
                FileId::new(group, message.id, attachment),
                attachment.size,
            )?;
        }
        self.history
            .post(&mut self.tx, group, membership.progress.seq, message)
            .map(|()| true)
    }

    /// A member that has joined since the id was first used sees only this post. So that all show the
    /// same, it replaces the first as an edit would.
    fn take_repeat(
        &mut self,
        membership: &Membership,
        (by, id): (&Certificate, MessageId),
        mut post: wire::Post,
        evidence: Option<Box<KeptEvidence>>,
    ) -> Result<(), Error> {
        let (group, seq) = (membership.conversation(), membership.progress.seq);
        let stored = self.target(group, id.as_bytes())?;
        let Some((first, mut message)) = stored.and_then(|mut it| Some((it.post.take()?.0, it)))
        else {
            let (sender, newer) = (Some(by.name().into()), false);
            self.record(membership, EventKind::Unreadable { sender, newer });
            return Ok(());
        };
        post.lifetime = first.lifetime;
        if post == first || check_post(&post).is_err() {
            return Ok(());
        }
        if let Some(file) = first
            .attachment
            .as_ref()
            .filter(|_| first.attachment != post.attachment)
        {
            attachments::note_removal(&mut self.tx, FileId::new(group, id, file), file, false);
        }
        (message.post, message.edited) = (Some(Wire(post)), true);
        message.evidence = evidence;
        self.history
            .replace_whole(&mut self.tx.vault, group, &message)?;
        self.record_at(group, seq, self.tx.now(), What::Edited(id));
        Ok(())
    }

    fn take_edit(
        &mut self,
        membership: &Membership,
        by: &Certificate,
        edit: wire::Edit,
        evidence: Option<Box<KeptEvidence>>,
    ) -> Result<Option<What>, Error> {
        let group = membership.conversation();
        let Some(mut message) = self
            .target(group, &edit.post)?
            .filter(|it| it.account == by.account())
        else {
            return Ok(None);
        };
        let Some(Wire(post)) = &mut message.post else {
            return Ok(None);
        };
        // Otherwise a harmless caption would put a file beyond reporting.
        let must_restate = evidence.is_some() && membership.public().has(INVITE_LINKS);
        if must_restate && edit.attachment != post.attachment
            || !edit.apply_to(post)
            || check_post(post).is_err()
        {
            return Ok(None);
        }
        message.edited = true;
        message.take_evidence(membership.public(), evidence);
        self.history.replace(&mut self.tx.vault, &message)?;
        Ok(Some(What::Edited(message.id)))
    }

    fn take_deletion(
        &mut self,
        membership: &Membership,
        by: &Certificate,
        post: &[u8],
    ) -> Result<Option<EventKind>, Error> {
        let group = membership.conversation();
        let allowed = |it: &StoredMessage| {
            it.post.is_some() && self.may_delete(membership, by.account(), it.account)
        };
        let Some(target) = self.target(group, post)?.filter(allowed) else {
            return Ok(None);
        };
        let message = target.id;
        self.history.blank(&mut self.tx, group, target)?;
        self.drop_upload(group, message);
        Ok(Some(EventKind::Deleted {
            message,
            by: by.name().to_owned(),
        }))
    }

    fn take_reaction(
        &mut self,
        group: GroupId,
        by: &Certificate,
        id: MessageId,
        reaction: &wire::Reaction,
    ) -> Result<Option<What>, Error> {
        let valid = |it: &StoredMessage| {
            it.post.is_some() && reactions::check_emoji(&reaction.emoji).is_ok()
        };
        let Some(message) = self.target(group, &reaction.post)?.filter(valid) else {
            return Ok(None);
        };
        let (vault, author) = (&mut self.tx.vault, (by.account(), by.name()));
        let changed = reactions::set(vault, (group, &message), author, (id, reaction))?;
        Ok(changed.then(|| What::Reacted {
            message: message.id,
            reaction: id,
            by: by.name().to_owned(),
            removed: reaction.remove,
        }))
    }

    /// `None` for a message from before this device joined, or one that has disappeared.
    pub(in crate::device) fn target(
        &self,
        group: GroupId,
        id: &[u8],
    ) -> Result<Option<StoredMessage>, Error> {
        let Ok(id) = MessageId::from_slice(id) else {
            return Ok(None);
        };
        Ok(History::message(&self.tx.vault, group, id)?.filter(|it| it.failure.is_none()))
    }
}
