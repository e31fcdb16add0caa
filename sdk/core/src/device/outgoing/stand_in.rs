//! What this device would do at another member's leaf. A load test plays a large group with it, since
//! one machine cannot run a whole device for each member.

use sheaf_proto::{Cursor, wire::content::Kind};

use super::duties::{Job, Need};
use crate::{Error, GroupId, device::state::Device, group::Group, records::outbox::Action};

/// Another member, as it is if it has read as far as this device.
pub struct StandIn {
    /// It can commit, renew and seal, but cannot follow the log.
    pub group: Group,
    /// How far it has read.
    pub cursor: Cursor,
    /// When it next updates without being asked.
    pub due: u64,
    /// The update that is due now.
    pub unasked: Option<KeyChange>,
    /// The update that it would make now before a post.
    pub before_posting: Option<KeyChange>,
}

/// How a leaf gets a new key.
#[derive(Clone, Copy)]
#[expect(missing_docs, reason = "the protocol has these words")]
pub enum KeyChange {
    Commit,
    Renewal,
}

impl Device {
    /// Asks this device's own rules about the member at `leaf`.
    pub fn stand_in(&self, id: GroupId, leaf: u32) -> Result<StandIn, Error> {
        let (mut member, now) = (self.conversations.current(id)?.clone(), self.tx.now());
        member.group = member.group.at_leaf(leaf);
        let change = |job| match job {
            Job::Renew => KeyChange::Renewal,
            _ => KeyChange::Commit,
        };
        let (due, unasked) = match self.replace_old_keys(&member, now) {
            Need::Now(job) => (now, Some(change(job))),
            Need::At(due) => (due, None),
            Need::Held(..) | Need::Upload(_) => (u64::MAX, None),
        };
        let post = Action::send(now, Kind::Post(Default::default()));
        Ok(StandIn {
            due,
            unasked,
            before_posting: self.update_before(&member, &post, now).map(change),
            cursor: member.cursor(),
            group: member.group,
        })
    }

    /// How far it has read a group's log.
    pub fn log_place(&self, id: GroupId) -> Result<u64, Error> {
        Ok(self.conversations.current(id)?.progress.seq)
    }

    /// Whether it has caught up, and waits for no answer.
    pub fn is_idle(&self) -> bool {
        let session = &self.session;
        session.connected
            && !session.is_calling()
            && !session.account.has_work(self.tx.now())
            && !session.barriers.expects_echo()
    }
}
