//! Edits, deletions and reactions that arrive before the post that they are about.
//!
//! After a rollback each sender's backlog comes when that sender is online. A reaction of Carol's
//! can therefore overtake Bob's post, and waits here for it.

use prost::Message as _;
use serde::{Deserialize, Serialize};
use sheaf_proto::{
    Certificate, limits,
    wire::{self, content::Kind},
};

use crate::{
    AccountId, DeviceId, Error, GroupId, MessageId,
    device::{Device, WEEK, Wire, seat::Seat},
    store::{Key, Record, Table},
};

/// The bytes that may wait in one conversation, past which the oldest are dropped.
const BYTES: usize = 2 * limits::TEXT_BYTES;
/// What an orphan counts for beside its content.
const OVERHEAD: usize = 256;

#[derive(Serialize, Deserialize)]
struct Orphan {
    post: MessageId,
    sender: (AccountId, DeviceId),
    /// Its id on the wire.
    id: MessageId,
    content: Wire<wire::Content>,
}

impl Device {
    /// Keeps an amendment of an unknown post, while backlogs are to be expected. Returns whether it has.
    pub(in crate::device) fn keep_orphan(
        &mut self,
        seat: &Seat,
        by: &Certificate,
        id: MessageId,
        content: &wire::Content,
    ) -> Result<bool, Error> {
        let post = match &content.kind {
            Some(
                Kind::Edit(wire::Edit { post, .. })
                | Kind::Deletion(post)
                | Kind::Reaction(wire::Reaction { post, .. }),
            ) => post,
            _ => return Ok(false),
        };
        let group = seat.notes.conversation;
        let Some(post) = seat.state().lineage().and(MessageId::from_slice(post).ok()) else {
            return Ok(false);
        };
        if self.has_had(group, post)? || !self.expects_backlogs(seat) {
            return Ok(false);
        }
        let mut orphans: Vec<Orphan> = self.vault.get_or_default(&key(group))?;
        orphans.push(Orphan {
            post,
            sender: (by.account(), by.device()),
            id,
            content: Wire(content.clone()),
        });
        let mut bytes = 0;
        let excess = orphans.iter().rposition(|it| {
            bytes += it.content.0.encoded_len() + OVERHEAD;
            bytes > BYTES
        });
        orphans.drain(..excess.map_or(0, |last| last + 1));
        self.vault.put(key(group), Record::of(&orphans));
        Ok(true)
    }

    fn expects_backlogs(&self, seat: &Seat) -> bool {
        self.now() < seat.notes.joined_at.saturating_add(WEEK)
    }

    /// Applies those that were waiting for a post.
    pub(in crate::device) fn adopt_orphans(
        &mut self,
        seat: &mut Seat,
        post: MessageId,
    ) -> Result<(), Error> {
        let key = key(seat.notes.conversation);
        let mut orphans: Vec<Orphan> = self.vault.get_or_default(&key)?;
        let adopted = Vec::from_iter(orphans.extract_if(.., |it| it.post == post));
        if !adopted.is_empty() {
            self.vault.put(key, Record::of(&orphans));
        }
        for Orphan {
            sender,
            id,
            content,
            ..
        } in adopted
        {
            if let Some(leaf) = seat.state().find_device(sender.0, sender.1) {
                let by = leaf.certificate().clone();
                self.take_content(seat, &by, id, content.0, true)?;
            }
        }
        Ok(())
    }

    /// Forgets the orphans of the conversations in which no post is sent again any more.
    pub(super) fn drop_orphans(&mut self) -> Result<(), Error> {
        for (id, _) in self.vault.scan(&Table::Orphans.key(&[]))? {
            let id = GroupId::from_slice(&id).map_err(|_| Error::damaged("an id"))?;
            if !self.expects_backlogs(self.current_seat(id)?) {
                self.vault.delete(key(id));
            }
        }
        Ok(())
    }
}

fn key(id: GroupId) -> Key {
    Table::Orphans.key(&[id.as_bytes()])
}
