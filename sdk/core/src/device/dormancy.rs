//! Groups that have evicted this device. It reads no more of their logs, so only the relay can say
//! that its account has been removed meanwhile.

use sheaf_proto::limits;

use super::state::Device;
use crate::{membership::Membership, records::membership::MembershipState};

impl Device {
    pub(super) fn awaited_groups(&self) -> Vec<Vec<u8>> {
        let dormant = self
            .conversations
            .memberships()
            .filter(|it| it.is_dormant());
        let ids = dormant.map(|it| it.id().to_vec());
        ids.take(limits::AWAITED_GROUPS).collect()
    }

    /// A relay gains nothing by lying here, since it could as well keep the device from being added.
    pub(super) fn stop_awaiting(&mut self, groups: &[Vec<u8>]) {
        let is_named = |it: &Membership| groups.iter().any(|group| group == it.id().as_bytes());
        let is_over = |it: &Membership| it.is_dormant() && is_named(it);
        for mut membership in self.conversations.memberships_where(is_over) {
            membership.end(MembershipState::Removed);
            self.save(membership);
        }
    }
}
