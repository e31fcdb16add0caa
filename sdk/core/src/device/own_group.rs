//! Saying something to this account's other devices, and to nobody else.
//!
//! An own group is joined, updated, repaired and succeeded like any other. A device founds one when it
//! first has something to say and is in none. So an account can have several, and a device reads them all.

use sheaf_proto::{Certificate, wire::content::Kind};

use super::state::Device;
use crate::{
    Error, GroupId,
    clock::DAY,
    conversations::{is_own_group, own_group_id},
    membership::Membership,
    outbox::Priority,
    records::{conversation::Settings, outbox::Action},
};

/// Nobody sees it, but a profile needs one.
const TITLE: &str = "Own devices";

impl Device {
    /// Queues a message, in place of the unsent ones that it makes `outdated`. Nothing is queued if
    /// the device can have no own group now.
    pub(super) fn tell_own_devices(
        &mut self,
        kind: Kind,
        outdated: impl Fn(&Action) -> bool,
    ) -> Result<(), Error> {
        if let Some(id) = self.own_group()? {
            self.outbox.drop_unsent(&mut self.tx, id, outdated);
            self.confide(id, kind);
        }
        Ok(())
    }

    /// Queues a message in an own group, if there is room.
    pub(super) fn confide(&mut self, id: GroupId, kind: Kind) {
        let action = Action::send(self.tx.now(), kind);
        if self.outbox.check_room(id, &action).is_ok() {
            self.enqueue(id, Priority::Ordinary, action);
        }
    }

    /// Whether a conversation is an own group that this device can send to.
    pub(super) fn may_confide_in(&self, id: GroupId) -> bool {
        is_own_group(id)
            && self.conversations.get(id).is_ok_and(|it| it.is_accepted())
            && (self.conversations.current(id))
                .is_ok_and(|it| it.is_member() && self.is_alone_in(it))
    }

    /// Whether a message is one that another device of this account has sent to an own group.
    pub(super) fn is_from_sibling(&self, came_in: GroupId, by: &Certificate) -> bool {
        let own = &self.me.certificate;
        is_own_group(came_in) && by.account() == own.account() && by.device() != own.device()
    }

    /// Whether no other account is a member. Anybody can give a group the id of an own group.
    pub(super) fn is_alone_in(&self, membership: &Membership) -> bool {
        let own = self.me.certificate.account();
        membership.public().names().all(|it| it.0 == own)
    }

    /// Founds one if need be.
    pub(super) fn own_group(&mut self) -> Result<Option<GroupId>, Error> {
        let (now, mut refused) = (self.tx.now(), self.account.is_revoked());
        for (id, _) in self.conversations.iter().filter(|it| is_own_group(it.0)) {
            if self.may_confide_in(id) {
                return Ok(Some(id));
            }
            let membership = self.conversations.current(id)?;
            // Each founding that a full relay refuses stays in the home.
            refused |=
                membership.was_refused() && now.abs_diff(membership.progress.joined_at) < DAY;
        }
        if refused {
            return Ok(None);
        }
        let id = own_group_id(self.tx.random_id());
        self.found_conversation(id, Settings::titled(TITLE)?, None)?;
        Ok(Some(id))
    }
}
