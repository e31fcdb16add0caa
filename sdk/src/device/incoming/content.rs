//! What an authentic message does to its conversation. Every member applies the same rules, so one
//! that a sender had no right to is ignored by all.

use sheaf_proto::{
    Certificate,
    wire::{self, content::Kind},
};

use super::messages::{Seen, seen_key};
use crate::{
    AccountId, Error, EventKind, GroupId, MessageId,
    device::{
        Device,
        history::Stored,
        profile::LONGEST_LIFE,
        seat::Seat,
        timeline::{Row, check_emoji, post_id},
    },
    message::check_post,
    store::Record,
};

impl Device {
    /// Applies a message at the seat's cursor, unless its id has been seen. `resent` says that it
    /// came in a backlog.
    pub(in crate::device) fn take_content(
        &mut self,
        seat: &mut Seat,
        by: &Certificate,
        on_the_wire: MessageId,
        content: wire::Content,
        resent: bool,
    ) -> Result<(), Error> {
        let (group, id) = (seat.notes.conversation, post_id(by.device(), on_the_wire));
        if self.seen(group, id)?.is_some() || self.is_shut(group)? {
            return Ok(());
        }
        // Another device of this account has answered, so its user has accepted the invitation.
        if by.account() == self.me.certificate.account()
            && !matches!(content.kind, Some(Kind::Profile(_)))
        {
            self.accept(group)?;
        }
        if !content.acceptance.is_empty() {
            seat.notes.acceptance_shown |= *by == self.me.certificate;
            self.keep_acceptance(seat, by, content.acceptance.clone())?;
        }
        if self.keep_orphan(seat, by, on_the_wire, &content)? {
            return Ok(());
        }
        let news = match content.kind {
            Some(Kind::Post(post)) if check_post(&post).is_ok() => {
                let mut row = Row::new(by.name(), by.account(), content.time, post);
                row.resent = resent;
                self.take_post(seat, by, id, row)?
            }
            Some(Kind::Edit(edit)) => self.take_edit(group, by, edit)?,
            Some(Kind::Deletion(post)) => self.take_deletion(seat, by, &post)?,
            Some(Kind::Reaction(reaction)) => self.take_reaction(group, by, reaction)?,
            Some(Kind::Read(post)) => self.take_receipt(group, by, &post)?,
            Some(Kind::Update(update)) => self.take_update(seat, by, update)?.map(Stored::Plain),
            Some(Kind::Profile(profile)) => {
                self.take_profile(seat, by, profile)?.map(Stored::Plain)
            }
            Some(Kind::Resent(resent)) => self.take_backlog(seat, by, &resent).map(|()| None)?,
            Some(Kind::Accepted(_)) => None,
            None if content.ignorable => None,
            kind @ (Some(Kind::Post(_)) | None) => Some(Stored::Plain(EventKind::Unreadable {
                sender: Some(by.name().into()),
                newer: kind.is_none(),
            })),
        };
        let (seq, position) = (seat.notes.seq, self.counters.position);
        let position = self.row(group, id)?.map_or(position, |row| row.position);
        let seen = Record::of(&Seen { seq, position });
        self.vault.put(seen_key(group, id), seen);
        let posted = matches!(news, Some(Stored::Posted(_)));
        if let Some(news) = news {
            self.store_event(group, seq, content.time, news);
        }
        if posted && resent {
            self.adopt_orphans(seat, id)?;
        }
        Ok(())
    }

    /// Both sides of a direct conversation are admins, which gives neither a say over the other.
    pub(in crate::device) fn may_delete(&self, seat: &Seat, account: AccountId, row: &Row) -> bool {
        row.is_by(account)
            || seat.state().is_admin(account)
                && !seat.is_superseded()
                && self.peer(seat.notes.conversation).is_none()
    }

    fn take_post(
        &mut self,
        seat: &Seat,
        by: &Certificate,
        id: MessageId,
        mut row: Row,
    ) -> Result<Option<Stored>, Error> {
        let group = seat.notes.conversation;
        match self.row(group, id)? {
            // It was given up while an attempt was still on its way. Its file stays.
            Some(mut failed) if failed.failure.is_some() => {
                failed.post = None;
                self.drop_row(group, id, &failed)?;
            }
            // It came with the history from another device.
            Some(_) => return Ok(None),
            None => {}
        }
        let (lifetime, accepted) = (self.lifetime(group)?, self.conversation(group)?.accepted);
        if let Some(post) = &mut row.post {
            // Neither a sender nor a later setting can make a message last longer than was agreed.
            let limits = [post.lifetime.min(LONGEST_LIFE), lifetime].into_iter();
            post.lifetime = limits.filter(|it| *it > 0).min().unwrap_or(0);
        }
        row.trusted = !seat.notes.blocked.contains_key(&by.device());
        if let Some(attachment) = row.attachment()
            && by.device() != self.me.certificate.device()
        {
            self.attachment_arrived(group, id, attachment, accepted && row.trusted);
        }
        self.append_row(group, id, row)?;
        Ok(Some(Stored::Posted(id)))
    }

    fn take_edit(
        &mut self,
        group: GroupId,
        by: &Certificate,
        edit: wire::Edit,
    ) -> Result<Option<Stored>, Error> {
        let target = self.target(group, &edit.post)?;
        let Some((id, mut row)) = target.filter(|(_, row)| row.is_by(by.account())) else {
            return Ok(None);
        };
        let Some(post) = row.post.as_mut().filter(|post| post.text != edit.text) else {
            return Ok(None);
        };
        post.text = edit.text;
        if check_post(post).is_err() {
            return Ok(None);
        }
        row.edited = true;
        self.save_row(group, id, row)?;
        Ok(Some(Stored::Edited(id)))
    }

    fn take_deletion(
        &mut self,
        seat: &Seat,
        by: &Certificate,
        post: &[u8],
    ) -> Result<Option<Stored>, Error> {
        let group = seat.notes.conversation;
        let allowed = |row: &Row| row.post.is_some() && self.may_delete(seat, by.account(), row);
        let Some((message, row)) = self.target(group, post)?.filter(|(_, row)| allowed(row)) else {
            return Ok(None);
        };
        self.blank_row(group, message, row)?;
        let by = by.name().to_owned();
        Ok(Some(Stored::Plain(EventKind::Deleted { message, by })))
    }

    fn take_reaction(
        &mut self,
        group: GroupId,
        by: &Certificate,
        reaction: wire::Reaction,
    ) -> Result<Option<Stored>, Error> {
        let (emoji, removed) = (reaction.emoji, reaction.remove);
        let target = self.target(group, &reaction.post)?;
        let valid = |row: &Row| row.post.is_some() && check_emoji(&emoji).is_ok();
        let Some((message, _)) = target.filter(|(_, row)| valid(row)) else {
            return Ok(None);
        };
        let changed = self.set_reaction((group, message), by, &emoji, removed)?;
        Ok(changed.then(|| {
            Stored::Plain(EventKind::Reacted {
                message,
                by: by.name().to_owned(),
                emoji,
                removed,
            })
        }))
    }

    fn take_receipt(
        &mut self,
        group: GroupId,
        by: &Certificate,
        post: &[u8],
    ) -> Result<Option<Stored>, Error> {
        let Ok(message) = MessageId::from_slice(post) else {
            return Ok(None);
        };
        // One that has disappeared still tells how far the earlier ones have been read.
        let shown = self.target(group, post)?.map(|(_, row)| row.position);
        let position = shown.or(self.seen(group, message)?.map(|it| it.position));
        let last = self.receipt(group, by)?;
        let Some(position) = position.filter(|it| *it > last) else {
            return Ok(None);
        };
        self.set_receipt(group, by, position);
        if by.account() == self.me.certificate.account() {
            self.read_up_to(group, position)?;
        }
        let by = by.name().to_owned();
        Ok(shown.map(|_| Stored::Plain(EventKind::Read { message, by })))
    }

    /// `None` for a message from before this device joined, or one that has disappeared.
    fn target(&self, group: GroupId, id: &[u8]) -> Result<Option<(MessageId, Row)>, Error> {
        let Ok(id) = MessageId::from_slice(id) else {
            return Ok(None);
        };
        let row = self.row(group, id)?.filter(|row| row.failure.is_none());
        Ok(row.map(|row| (id, row)))
    }
}
