//! Deleting for this account alone, clearing and forgetting, and the home's retention.
//!
//! The account's other devices are told in an own group. That log and the conversation's are delivered in
//! no order, so an erasure can come before the posts, or before the end of the stay, that it is about.

use std::collections::BTreeMap;

use sheaf_proto::{
    Certificate,
    wire::{self, content::Kind},
};

use super::state::Device;
use crate::{
    Error, EventKind, GroupId, MessageId, check_limit,
    clock::DAY,
    conversations::is_own_group,
    history::History,
    membership::Membership,
    records::{
        conversation::{Consent, Conversation},
        history::{Clearing, Erased, StoredMessage},
    },
    recovery::lineage::origin,
    store::{Key, Table},
};

/// Messages in one request.
const MESSAGES: usize = 1_000;
/// The longest retention, in seconds.
const RETENTION: u64 = 100 * 366 * DAY;
/// A clearing names so many of its last posts, since another device may lack some of them.
const LANDMARKS: usize = 64;

/// What the user asks for.
impl Device {
    /// Erases messages on this account's devices. Those that are gone already are passed over.
    pub fn delete_for_me(&mut self, group: GroupId, ids: &[MessageId]) -> Result<(), Error> {
        check_limit(ids.len(), MESSAGES, "messages")?;
        let (parts, mut found) = (
            self.conversations.parts(group)?,
            BTreeMap::<_, Vec<_>>::new(),
        );
        for &id in ids {
            let part = self.part_with(group, id)?;
            match self.look_up(part, id)? {
                Some(message) if message.is_queued() => {
                    let problem = format!(
                        "the message {id} is still queued; delete it for everybody instead"
                    );
                    return Err(Error::Invalid(problem));
                }
                Some(_) => found.entry(part).or_default().push(id),
                None => self.check_had(&parts, id)?,
            }
        }
        for (part, ids) in found {
            let in_log = self.erase_posts(part, &ids)?;
            if !in_log.is_empty() {
                self.tell_erasure(part, in_log, None)?;
            }
        }
        Ok(())
    }

    /// Does that to all of a conversation's messages and notices so far.
    pub fn clear_history(&mut self, group: GroupId) -> Result<(), Error> {
        for part in self.conversations.parts(group)? {
            self.tell_clearing(part, false)?;
            self.clear_through(part, self.history.last_position())?;
        }
        Ok(())
    }

    /// Erases a conversation that the account is no longer in.
    pub fn forget_group(&mut self, group: GroupId) -> Result<(), Error> {
        let mut parts = self.conversations.all_parts(group)?;
        parts.retain(|it| {
            self.conversations
                .get(*it)
                .is_ok_and(|it| it.consent != Consent::Forgotten)
        });
        for &part in &parts {
            if !is_over(self.conversations.current(part)?) {
                let problem = "this account is still in the group; leave it first";
                return Err(Error::Invalid(problem.into()));
            }
        }
        for part in parts {
            self.tell_clearing(part, true)?;
            self.forget_part(part)?;
        }
        Ok(())
    }

    /// The seconds for which the home keeps messages, or 0 if it keeps them for good.
    pub fn retention(&self) -> u64 {
        self.history.retention()
    }

    /// Changes that.
    pub fn set_retention(&mut self, seconds: u64) -> Result<(), Error> {
        if seconds > RETENTION {
            return Err(Error::Limit(
                "a retention is at most 100 years; 0 keeps messages for good".into(),
            ));
        }
        self.history.set_retention(&mut self.tx, seconds)
    }

    fn check_had(&self, parts: &[GroupId], id: MessageId) -> Result<(), Error> {
        for &part in parts {
            if History::has_had(&self.tx.vault, part, id)? {
                return Ok(());
            }
        }
        Err(Error::UnknownMessage(id))
    }

    fn tell_clearing(&mut self, part: GroupId, forget: bool) -> Result<(), Error> {
        let membership = self.conversations.current(part)?;
        let (group, seq) = (membership.id().to_vec(), membership.progress.seq);
        let posts = History::last_posts(&self.tx.vault, part, LANDMARKS)?;
        self.tell_erasure(part, posts, Some(wire::Clearing { group, seq, forget }))
    }

    fn tell_erasure(
        &mut self,
        part: GroupId,
        posts: Vec<MessageId>,
        clearing: Option<wire::Clearing>,
    ) -> Result<(), Error> {
        let erasure = wire::Erasure {
            origin: origin(self.conversations.current(part)?.public()).to_vec(),
            posts: posts.into_iter().map(MessageId::to_vec).collect(),
            clearing,
        };
        self.tell_own_devices(Kind::Erasure(erasure), |_| false)
    }
}

/// What the other devices say.
impl Device {
    pub(super) fn take_erasure(
        &mut self,
        came_in: GroupId,
        by: &Certificate,
        erasure: &wire::Erasure,
    ) -> Result<(), Error> {
        let is_heeded = self.is_from_sibling(came_in, by)
            && !self.account.has_revoked(by.device())
            && erasure.posts.len() <= MESSAGES;
        let Some(named) = GroupId::from_slice(&erasure.origin)
            .ok()
            .filter(|_| is_heeded)
        else {
            return Ok(());
        };
        let posts = erasure
            .posts
            .iter()
            .filter_map(|it| MessageId::from_slice(it).ok());
        let mut unknown = Vec::from_iter(posts);
        let is_named = |id: &GroupId| {
            let current = self.conversations.current(*id);
            !is_own_group(*id) && current.is_ok_and(|it| origin(it.public()) == named)
        };
        for part in Vec::from_iter(self.conversations.iter().map(|it| it.0).filter(is_named)) {
            let (mut known, mut last) = (Vec::new(), 0);
            for id in std::mem::take(&mut unknown) {
                let index = History::index(&self.tx.vault, part, id)?;
                last = last.max(
                    index
                        .position
                        .or(index.seen.map(|it| it.position))
                        .unwrap_or(0),
                );
                match History::has_had(&self.tx.vault, part, id)? {
                    true => known.push(id),
                    false => unknown.push(id),
                }
            }
            match &erasure.clearing {
                Some(clearing) => self.take_clearing(part, last, clearing)?,
                None => drop(self.erase_posts(part, &known)?),
            }
        }
        for post in unknown {
            self.tx
                .vault
                .save(early_key(named, post), &erasure.clearing.is_some());
        }
        Ok(())
    }

    /// Returns whether a post that arrives is one that the account has erased, and so is not to be stored.
    pub(super) fn refuse_erased(
        &mut self,
        membership: &Membership,
        post: &StoredMessage,
    ) -> Result<bool, Error> {
        let (part, key) = (
            membership.conversation(),
            early_key(origin(membership.public()), post.id),
        );
        if let Some(with_earlier) = self.tx.vault.load::<bool>(&key)? {
            self.tx.vault.delete(key);
            History::refuse(&mut self.tx.vault, part, post.id, Erased::ByUser)?;
            // One from a backlog comes after posts that are later.
            if with_earlier && !post.resent {
                self.clear_through(part, self.history.last_position())?;
            }
        }
        Ok(History::index(&self.tx.vault, part, post.id)?
            .erased
            .is_some())
    }

    /// Forgets a part whose stay has ended, if another device has done that.
    pub(super) fn forget_if_due(&mut self, part: GroupId) -> Result<(), Error> {
        let Some((group, seq)) = self.conversations.get(part)?.forgotten_at else {
            return Ok(());
        };
        let membership = self.conversations.current(part)?;
        let is_same_stay = membership.id() == group && membership.progress.joined_seq <= seq;
        match is_same_stay && is_over(membership) {
            true => self.forget_part(part),
            false => Ok(()),
        }
    }

    /// `last` is the position here of the last post that the clearing names.
    fn take_clearing(
        &mut self,
        part: GroupId,
        mut last: u64,
        clearing: &wire::Clearing,
    ) -> Result<(), Error> {
        let membership = self.conversations.current(part)?;
        let (group, mut seq) = (membership.id(), clearing.seq);
        if clearing.forget && seq == 0 {
            // The sender knew it only from a link or an archive, and so not whether the account is in it.
            if !is_over(membership) {
                return Ok(());
            }
            seq = membership.progress.seq;
        }
        let is_same_log = clearing.group == group.as_bytes();
        if is_same_log && seq > 0 {
            last = last.max(History::last_row_through(&self.tx.vault, part, seq)?);
        }
        self.clear_through(part, last)?;
        if is_same_log
            && clearing.forget
            && self.conversations.get(part)?.consent != Consent::Forgotten
        {
            self.edit_conversation(part, |it| it.forgotten_at = Some((group, seq)));
        }
        self.forget_if_due(part)
    }
}

/// The erasing itself.
impl Device {
    /// Does a batch of what clearing and the retention call for.
    pub(super) fn erase_some(&mut self) -> Result<(), Error> {
        if self.history.is_clearing() {
            if let Some(part) = self.history.clear_some(&mut self.tx)? {
                self.announce_history(part, Vec::new(), false)?;
            }
        } else if self.history.until_trimming(&self.tx) == Some(0) {
            for (part, erased) in self.history.trim(&mut self.tx)? {
                self.announce_history(part, erased, false)?;
            }
        }
        Ok(())
    }

    /// Tells apps that a part has other messages than before, and stops uploading for those that are gone.
    pub(super) fn announce_history(
        &mut self,
        part: GroupId,
        erased: Vec<MessageId>,
        forgotten: bool,
    ) -> Result<(), Error> {
        self.drop_needless_uploads(part)?;
        // A linked device has the messages of a conversation before it has the welcome.
        if let Ok(seq) = self.conversations.current(part).map(|it| it.progress.seq) {
            let event = EventKind::HistoryChanged { erased, forgotten };
            self.record_at(part, seq, self.tx.now(), event.into());
        }
        Ok(())
    }

    /// Gives those of the posts that were there and that other devices can have too.
    fn erase_posts(&mut self, part: GroupId, ids: &[MessageId]) -> Result<Vec<MessageId>, Error> {
        let (mut erased, mut in_log) = (Vec::new(), Vec::new());
        for &id in ids {
            if let Some(message) = History::message(&self.tx.vault, part, id)? {
                erased.push(id);
                in_log.extend(message.failure.is_none().then_some(id));
                self.history
                    .erase(&mut self.tx, part, message, Erased::ByUser)?;
            }
        }
        if !erased.is_empty() {
            self.announce_history(part, erased, false)?;
        }
        Ok(in_log)
    }

    fn clear_through(&mut self, part: GroupId, position: u64) -> Result<(), Error> {
        self.history.clear(
            &mut self.tx,
            part,
            Clearing {
                position,
                cursor: 0,
            },
        )
    }

    /// The membership stays, without which the relay could replay the old welcome.
    fn forget_part(&mut self, part: GroupId) -> Result<(), Error> {
        let (position, cursor) = (self.history.last_position(), self.history.last_event());
        self.history
            .clear(&mut self.tx, part, Clearing { position, cursor })?;
        let vault = &mut self.tx.vault;
        for table in [
            Table::Receipts,
            Table::Orphans,
            Table::Cards,
            Table::Certificates,
            Table::StateHashes,
            Table::JoinRequests,
            Table::Expelled,
        ] {
            vault.delete_all(&table.key(&[part.as_bytes()]))?;
        }
        History::edit_activity(vault, part, |it| it.at = 0)?;
        let settings = self.conversations.get(part)?.settings.as_ref();
        if let Some(image) = settings.and_then(|it| it.extras.0.image.clone()) {
            self.uncache_image(&image);
        }
        let is_last = self.conversations.parts(part)? == [part];
        self.announce_history(part, Vec::new(), is_last)?;
        self.edit_conversation(part, |it| {
            *it = Conversation {
                consent: Consent::Forgotten,
                merged_into: it.merged_into,
                impostor: it.impostor,
                fingerprint: it.fingerprint,
                ..Conversation::new(it.current)
            }
        });
        Ok(())
    }
}

/// Whether the device has left the group or was removed.
pub(super) fn is_over(membership: &Membership) -> bool {
    !membership.is_member() && !membership.is_dormant()
}

pub(super) fn early_key(origin: GroupId, post: MessageId) -> Key {
    Table::EarlyErasures.key(&[origin.as_bytes(), post.as_bytes()])
}
