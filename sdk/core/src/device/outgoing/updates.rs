//! When a device gives its leaf a new key, and whether by a commit or by a renewal.

use sheaf_proto::{FEATURES, Leaf};

use super::duties::{Job, NOTHING, Need, when};
use crate::{
    Error,
    account::key_packages,
    clock::{DAY, HOUR},
    device::state::Device,
    group::COVER_WITHIN,
    membership::Membership,
    records::outbox::Action,
};

/// Seconds for which a renewal can be put off. The device then commits, or else a relay or a member
/// that kept turning its renewals away could keep a stolen key in use for ever.
const PUT_OFF_FOR: u64 = 2 * HOUR;

impl Device {
    /// Replaces the leaf's key every week, and covers renewals that have been pending for too long.
    pub(super) fn replace_old_keys(&self, membership: &Membership, now: u64) -> Need {
        // The commit that carries out the requests comes soon, and may have to add a device too.
        if !self.open_requests(membership).is_empty() {
            return NOTHING;
        }
        // An update would acknowledge the epochs whose messages the device is about to ask for.
        let asking = self.outbox.find(membership.conversation(), |it| {
            matches!(it, Action::AskAgain(_))
        });
        if asking.is_some() && membership.progress.blocked.is_empty() {
            return NOTHING;
        }
        let commit = commit_due(membership, now).saturating_add(membership.spread());
        let updated = membership.group.leaf().and_then(Leaf::updated);
        let weekly = (updated.unwrap_or(membership.progress.joined_at))
            .saturating_add(6 * DAY + membership.jitter(DAY));
        let owed = self
            .session
            .renewals
            .next_attempt(membership.conversation());
        let owed = owed.or(membership.progress.put_off_since.map(|_| 0));
        when(owed.unwrap_or(weekly).min(commit), now, || {
            match now < commit && membership.group.should_renew(now) {
                true => Job::Renew,
                false => Job::Maintain,
            }
        })
    }

    /// Has messages go out without the renewal, which is tried again some time after `earliest`.
    pub(super) fn put_off_renewal(&mut self, membership: &Membership, earliest: u64) {
        let (now, until) = (self.tx.now(), earliest.saturating_add(membership.spread()));
        self.session
            .renewals
            .put_off(membership.conversation(), until);
        self.edit_membership(membership.id(), |it| {
            it.progress.put_off_since.get_or_insert(now);
        });
    }

    /// The log shows a commit or a renewal of this device that gave its leaf a new key.
    pub(in crate::device) fn note_new_leaf(
        &mut self,
        membership: &mut Membership,
    ) -> Result<(), Error> {
        membership.progress.put_off_since = None;
        self.session.renewals.done(membership.conversation());
        key_packages::outdate(&mut self.tx, DAY).map(drop)
    }

    /// For an update that answers a suspicion of theft.
    pub(in crate::device) fn replace_packages_soon(&mut self) -> Result<(), Error> {
        if let Some(due) = key_packages::outdate(&mut self.tx, 10 * 60)? {
            self.session.account.check_packages_by(due);
        }
        Ok(())
    }

    /// The update that must come before this action.
    pub(super) fn update_before(
        &self,
        membership: &Membership,
        action: &Action,
        now: u64,
    ) -> Option<Job> {
        if !action.is_message() {
            return None;
        } else if membership.progress.must_update || !membership.group.can_seal() {
            return Some(Job::Maintain);
        } else if action.is_acceptance()
            || action.is_receipt()
            || action.is_card()
            || matches!(action, Action::AskAgain(_))
        {
            // None has a secret that would be worth an update.
            return None;
        }
        // A leaf from an older release keeps the group at that release's rules.
        let leaf = membership
            .group
            .leaf()
            .filter(|leaf| leaf.supports(FEATURES));
        let updated = leaf.and_then(Leaf::updated);
        let old = updated.is_none_or(|updated| now >= updated.saturating_add(DAY));
        if now >= commit_due(membership, now) || old && !membership.group.should_renew(now) {
            return Some(Job::Maintain);
        }
        let attempt = self
            .session
            .renewals
            .next_attempt(membership.conversation());
        (old && attempt.is_none_or(|attempt| now >= attempt)).then_some(Job::Renew)
    }
}

/// From when nothing may be sent without a commit, because renewals have been pending or this
/// device's own has been put off for too long. A clock that has been set back stretches neither.
fn commit_due(membership: &Membership, now: u64) -> u64 {
    let after = |since: Option<u64>, wait| match since {
        Some(since) if since > now => 0,
        Some(since) => since.saturating_add(wait),
        None => u64::MAX,
    };
    let progress = &membership.progress;
    after(progress.pending_since, COVER_WITHIN).min(after(progress.put_off_since, PUT_OFF_FOR))
}
