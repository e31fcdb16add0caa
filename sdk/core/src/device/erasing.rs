//! Deleting for this account alone, clearing and forgetting, and the home's retention.
//!
//! The account's other devices are told in an own group. That log and the conversation's are delivered in
//! no order, so an erasure can come before the posts, or before the end of the stay, that it is about.

use std::collections::{BTreeMap, BTreeSet};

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
        handover::{Item, take},
        history::{Cleared, Clearing, Erased, MessageIndex, StoredMessage},
    },
    recovery::lineage,
    store::{Key, Record, Table},
};

/// Messages in one request.
const MESSAGES: usize = 1_000;
/// The longest retention, in seconds.
const RETENTION: u64 = 100 * 366 * DAY;
/// A clearing names so many of its last posts, since another device may lack some of them.
const LANDMARKS: usize = 64;
/// The groups by which an erasure names its conversation, at most.
const GROUPS: usize = 16;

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
        let now = self.tx.now();
        let clearing = wire::Clearing {
            group,
            seq,
            forget,
            unnamed_before: History::time_of_last(&self.tx.vault, part, LANDMARKS)?.min(now),
        };
        // This device knows the ids of all that it has had, so what a backlog brings is news.
        let cleared = Cleared {
            unnamed_before: 0,
            ..lasting(&clearing, now)
        };
        History::note_cleared(&mut self.tx.vault, part, cleared)?;
        self.tell_erasure(part, posts, Some(clearing))
    }

    fn tell_erasure(
        &mut self,
        part: GroupId,
        posts: Vec<MessageId>,
        clearing: Option<wire::Clearing>,
    ) -> Result<(), Error> {
        let current = self.conversations.current(part)?;
        let mut groups = vec![current.id(), part];
        groups.dedup();
        let others = lineage::others(&self.conversations, current).map(Membership::id);
        groups.extend(others.filter(|it| *it != part));
        let erasure = wire::Erasure {
            groups: groups
                .into_iter()
                .take(GROUPS)
                .map(GroupId::to_vec)
                .collect(),
            posts: posts.into_iter().map(MessageId::to_vec).collect(),
            clearing,
        };
        self.tell_own_devices(Kind::Erasure(erasure), |_| false)
    }
}

/// What the other devices say.
impl Device {
    /// `time` is when the other device's user asked for it.
    pub(super) fn take_erasure(
        &mut self,
        came_in: GroupId,
        by: &Certificate,
        time: u64,
        erasure: &wire::Erasure,
    ) -> Result<(), Error> {
        let is_heeded = self.is_from_sibling(came_in, by)
            && !self.account.has_revoked(by.device())
            && erasure.posts.len() <= MESSAGES
            && erasure.groups.len() <= GROUPS;
        if !is_heeded {
            return Ok(());
        }
        let groups = erasure
            .groups
            .iter()
            .filter_map(|it| GroupId::from_slice(it).ok());
        let groups = Vec::from_iter(groups.filter(|it| !is_own_group(*it)));
        let parts = BTreeSet::from_iter(groups.iter().filter_map(|it| self.part_of(*it)));
        let posts = erasure
            .posts
            .iter()
            .filter_map(|it| MessageId::from_slice(it).ok());
        let posts = Vec::from_iter(posts);
        let cleared = erasure
            .clearing
            .as_ref()
            .map(|it| lasting(it, time.min(self.tx.now())));
        // The welcome may be yet to come.
        for &group in groups.iter().filter(|_| parts.is_empty()) {
            for &post in &posts {
                self.tx
                    .vault
                    .save(early_key(group, post), &cleared.is_some());
            }
            if let Some(cleared) = cleared {
                History::note_cleared(&mut self.tx.vault, group, cleared)?;
            }
        }
        for part in parts {
            let (mut singly, mut last) = (Vec::new(), 0);
            for &id in &posts {
                match History::message(&self.tx.vault, part, id)? {
                    // One from a backlog comes after posts that are later.
                    Some(it) if cleared.is_some() && !it.resent => last = last.max(it.position),
                    Some(_) => singly.push(id),
                    None if History::has_had(&self.tx.vault, part, id)? => {
                        History::refuse(&mut self.tx.vault, part, id, Erased::ByUser)?
                    }
                    None => self.tx.vault.save(early_key(part, id), &cleared.is_some()),
                }
            }
            self.erase_posts(part, &singly)?;
            if let Some((clearing, cleared)) = erasure.clearing.as_ref().zip(cleared) {
                self.take_clearing(part, last, clearing, cleared)?;
            }
        }
        Ok(())
    }

    /// Returns whether a post that arrives is one that the account has erased, and so is not to be stored.
    pub(super) fn refuse_erased(
        &mut self,
        membership: &Membership,
        post: &StoredMessage,
    ) -> Result<bool, Error> {
        // Such a one comes after posts that are later.
        let (part, is_late) = (membership.conversation(), post.resent || post.shared);
        for name in BTreeSet::from([part, membership.id()]) {
            let key = early_key(name, post.id);
            if let Some(with_earlier) = self.tx.vault.load::<bool>(&key)? {
                self.tx.vault.delete(key);
                History::refuse(&mut self.tx.vault, part, post.id, Erased::ByUser)?;
                if with_earlier && !is_late {
                    self.clear_through(part, self.history.last_position())?;
                }
            } else if is_late
                && post.time < History::cleared(&self.tx.vault, name)?.unnamed_before
                && !History::has_had(&self.tx.vault, part, post.id)?
            {
                History::refuse(&mut self.tx.vault, part, post.id, Erased::ByUser)?;
            }
        }
        Ok(History::index(&self.tx.vault, part, post.id)?
            .erased
            .is_some())
    }

    /// Keeps a deletion of a post that the history lacks, so that no archive brings that back.
    pub(super) fn note_deletion(
        &mut self,
        membership: &Membership,
        by: &Certificate,
        content: &wire::Content,
    ) -> Result<(), Error> {
        let part = membership.conversation();
        if let (Some(Kind::Deletion(_)), Some(post)) = (&content.kind, content.amended())
            && History::index(&self.tx.vault, part, post)?
                .position
                .is_none()
        {
            let deleter = (by.account(), self.may_delete_any(membership, by.account()));
            History::note_deleter(&mut self.tx.vault, part, post, deleter)?;
        }
        Ok(())
    }

    /// The part of a conversation that a group is, or was, in.
    pub(super) fn part_of(&self, group: GroupId) -> Option<GroupId> {
        let all = &self.conversations;
        let part = all.membership(group).map(Membership::conversation);
        part.or(all.get(group).ok().map(|_| group))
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
        cleared: Cleared,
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
        History::note_cleared(&mut self.tx.vault, part, cleared)?;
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

pub(super) fn early_key(group: GroupId, post: MessageId) -> Key {
    Table::EarlyErasures.key(&[group.as_bytes(), post.as_bytes()])
}

/// What stays of a clearing that was asked for at this time.
fn lasting(clearing: &wire::Clearing, at: u64) -> Cleared {
    Cleared {
        at,
        unnamed_before: clearing.unnamed_before.min(at),
        forgotten_at: clearing.forget.then_some(at),
    }
}

/// What a linked device is told of a row of `Cleared`, `EarlyErasures` or `MessageIndex`.
pub(super) fn erasure_item(
    table: Table,
    key: &mut &[u8],
    record: &Record,
) -> Result<Option<Item>, Error> {
    let damaged = || Error::damaged("an id");
    let group = take(key).ok_or_else(damaged)?;
    let (erased, deleters) = match table {
        Table::Cleared => return Ok(Some(Item::Cleared(group, record.parse()?))),
        Table::EarlyErasures => (Some(Erased::ByUser), None),
        _ => {
            let index: MessageIndex = record.parse()?;
            (
                index.erased.filter(|it| *it == Erased::ByUser),
                index.deleters,
            )
        }
    };
    let (post, is_gone) = (
        take(key).ok_or_else(damaged)?,
        erased.is_some() || deleters.is_some(),
    );
    let index = MessageIndex {
        erased,
        deleters,
        ..Default::default()
    };
    Ok(is_gone.then_some(Item::Gone(group, post, index)))
}
