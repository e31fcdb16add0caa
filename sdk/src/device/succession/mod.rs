//! Carrying a conversation on in a successor group after the relay was rolled back.

mod backlog;
mod deferral;
mod journal;
mod orphans;
mod rivals;
mod stragglers;

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use sheaf_proto::{Absent, Lineage, PublicState, RULES_2, Request, Verified, limits};

pub(super) use backlog::{Backlog, Packed};
pub(super) use deferral::Deferred;
pub(super) use stragglers::Carried;

use super::{
    Action, Conversation, Device, WEEK,
    incoming::joining::founding,
    outgoing::{
        actions::Addition,
        outbox::{Intent, ORDINARY},
    },
    seat::{Seat, Standing},
};
use crate::{
    AccountId, Error, GroupId,
    store::{Key, Record, Table},
};

/// How many successors a device can have missed. Without a bound, an admin could claim the last
/// generation, and no later successor could win.
const GENERATION_LEAP: u32 = 256;

/// Of two groups of one conversation, the greater wins: the later generation, then the one founded
/// from the later epoch, then the lower id.
pub(super) fn rank(state: &PublicState) -> impl Ord + use<> {
    (
        state.lineage().map(|it| (it.generation, it.epoch)),
        Reverse(state.group()),
    )
}

pub(super) fn origin(state: &PublicState) -> GroupId {
    state
        .lineage()
        .map_or(state.group(), |lineage| lineage.origin)
}

impl Device {
    /// The conversation that `successor` belongs to, if this device knows its inviter as an admin
    /// there: of the current group, or of the predecessor while rival successors can still appear.
    pub(super) fn continued_by(
        &self,
        successor: &PublicState,
        inviter: AccountId,
    ) -> Result<Option<GroupId>, Error> {
        let Some(lineage) = successor.lineage() else {
            return Ok(None);
        };
        // A stranger's group may claim the same origin, so the predecessor itself is asked first.
        let predecessor = self.seats.get(&lineage.predecessor);
        for seat in predecessor.into_iter().chain(self.seats.values()) {
            let (id, state) = (seat.notes.conversation, seat.state());
            if origin(state) != lineage.origin || !state.is_admin(inviter) {
                continue;
            }
            let current = self.current_seat(id).is_ok_and(|it| it.id() == seat.id())
                && lineage.generation.saturating_sub(generation(state)) <= GENERATION_LEAP;
            // The predecessor's roles are old: they allow a rival, and only from who is still an admin.
            let rival = seat.id() == lineage.predecessor
                && seat.is_superseded()
                && generation(state).checked_add(1) == Some(lineage.generation);
            if current || rival && !self.is_deposed(id, inviter)? {
                return Ok(Some(id));
            }
        }
        Ok(None)
    }

    pub(super) fn is_deposed(&self, id: GroupId, account: AccountId) -> Result<bool, Error> {
        Ok(self.vault.get(&deposed_key(id, account))?.is_some())
    }

    /// Remembers who loses the role of admin by a commit, whether demoted or removed.
    pub(super) fn note_deposed(
        &mut self,
        id: GroupId,
        before: &PublicState,
        commit: &Verified,
        suspect: bool,
    ) {
        let changes = commit.changes();
        let removed = changes.removed.iter().map(|it| it.certificate().account());
        let removed = removed.chain(changes.dropped.iter().map(|it| it.0));
        for account in removed.chain(changes.demoted.iter().copied()) {
            if before.is_admin(account) && !commit.state().is_admin(account) {
                self.vault.put(deposed_key(id, account), Record::default());
            }
        }
        for &account in changes
            .promoted
            .iter()
            .filter(|_| !commit.core().carried_over && !suspect)
        {
            self.vault.delete(deposed_key(id, account));
        }
    }

    /// The group that this device should found a successor of: the current one, or its predecessor
    /// if the current one was founded from an earlier epoch than this device had reached.
    pub(super) fn needs_successor(&self, current: &Seat) -> Option<GroupId> {
        let is_admin = |seat: &Seat| seat.state().is_admin(self.me.certificate.account());
        if (current.notes.rolled_back || current.notes.successor_wanted) && is_admin(current) {
            return Some(current.id());
        }
        let lineage = current.state().lineage()?;
        let old = self.seats.get(&lineage.predecessor)?;
        let outranks = old.notes.conversation == current.notes.conversation
            && generation(old.state()).checked_add(1) == Some(lineage.generation)
            && old.state().epoch() > lineage.epoch;
        (outranks && old.notes.rolled_back && old.is_superseded() && is_admin(old))
            .then(|| old.id())
    }

    /// An earlier group whose log may not say yet that it was rolled back. That log can have members
    /// whom the successor lacks. They are told last, so that the others have no time to found rivals.
    pub(super) fn unwarned_predecessor(&self, current: &Seat, now: u64) -> Option<GroupId> {
        current.state().lineage()?;
        let id = current.notes.conversation;
        let unwarned = |old: &&Seat| {
            let held = self.session.holds.get(&old.id());
            old.notes.conversation == id
                && (old.is_superseded() || old.notes.standing == Standing::Retired)
                && old.notes.rolled_back
                && !old.notes.reported_rollback
                && held.is_none_or(|(until, _)| now >= *until)
        };
        let old = self.seats.values().find(unwarned)?;
        self.find_intent(id, carries_over)
            .is_none()
            .then(|| old.id())
    }

    /// Founds a group with the roster and roles of `old`, and moves its conversation there.
    pub(super) fn found_successor(&mut self, old: GroupId) -> Result<(), Error> {
        let Some(old) = self.seats.get(&old).cloned() else {
            return Ok(());
        };
        let (state, conversation) = (old.state(), old.notes.conversation);
        let (mut leavers, mut revoked) = (BTreeSet::new(), Vec::new());
        for request in self.open_requests(&old) {
            leavers.extend(request.leaver());
            if let Request::Revocation(revocation) = request {
                revoked.push(revocation.device());
            }
        }
        let (mut expelled, mut unfinished) = (BTreeSet::<AccountId>::new(), Vec::new());
        let Conversation {
            current, outbox, ..
        } = self.conversation(conversation)?;
        for intent in outbox.values() {
            match &intent.action {
                // `old` is itself a successor, and these members have yet to reach it.
                Action::Add(it) if it.carried.is_some() && *current == old.id() => {
                    unfinished.push(it.clone())
                }
                // Carried over, it could ask for another successor each time before it is removed.
                other => expelled.extend(other.removes().into_iter().flatten()),
            }
        }
        for account in &expelled {
            self.set_departed(conversation, account.as_bytes(), true);
            self.vault
                .put(deposed_key(conversation, *account), Record::default());
        }
        let now = self.now();
        let keeps_absent = state.features() & self.session.relay_features & RULES_2 != 0;
        let mut absent =
            BTreeMap::from_iter(state.absent().map(|(account, it)| (account, it.clone())));
        let mut roster = BTreeMap::new();
        for (account, name) in state.names() {
            let mut devices = state.leaves_of(account).map(|it| it.certificate().device());
            if leavers.contains(&account) || expelled.contains(&account) {
                absent.remove(&account);
            } else if keeps_absent && devices.all(|it| revoked.contains(&it)) {
                let (name, since) = (name.to_owned(), now);
                absent.entry(account).or_insert(Absent { name, since });
            } else {
                // This device's own account too, whose new device it may not have heard of.
                roster.insert((name, account), Carried::new(state, (account, name), now));
            }
        }
        let roster = Vec::from_iter(roster.into_values());
        let absent = absent
            .iter()
            .filter(|_| keeps_absent)
            .map(|(account, it)| (*account, it));

        let lineage = Lineage {
            origin: origin(state),
            generation: generation(state).saturating_add(1),
            predecessor: old.id(),
            epoch: state.epoch(),
        };
        // If the list is cut, it keeps the devices that were members: anybody can fill it with others.
        let mut strangers = Vec::new();
        for device in state.revoked() {
            match self.has_departed(conversation, device.as_bytes())? {
                true => revoked.push(device),
                false => strangers.push(device),
            }
        }
        let founding = founding(
            state,
            Some(lineage),
            revoked.into_iter().chain(strangers),
            absent,
        );
        let id = self.random_id();
        self.found(id, conversation, founding)?;
        self.move_conversation(conversation, id);
        self.forget_stragglers(conversation, |it| expelled.contains(&it.account));
        self.session.stragglers_tried.remove(&conversation);
        for members in roster.chunks(limits::CLAIM_NAMES) {
            let addition = Addition::carrying(members.to_vec(), state.features());
            self.enqueue(conversation, 0, Action::Add(addition));
        }
        for addition in unfinished {
            self.enqueue(conversation, 0, Action::Add(addition));
        }
        if leavers.contains(&self.me.certificate.account()) {
            self.enqueue(conversation, ORDINARY, Action::Leave);
        }
        Ok(())
    }

    /// Sends a conversation's queued and future requests to the group `to`.
    pub(super) fn move_conversation(&mut self, id: GroupId, to: GroupId) {
        let Ok(from) = self
            .conversation(id)
            .map(|conversation| conversation.current)
        else {
            return;
        };
        if let Some(mut seat) = self.seats.get(&from).cloned() {
            self.report_gap_so_far(&mut seat);
            match seat.notes.standing {
                Standing::Member | Standing::Leaving => {
                    seat.notes.standing = Standing::Superseded { since: self.now() }
                }
                // Its log may yet show that the device was added again, and has more to read.
                Standing::Left | Standing::Removed => {}
                _ => seat.end(Standing::Retired),
            }
            self.save_seat(seat);
        }
        while let Some((place, _)) = self.find_intent(id, carries_over) {
            self.take_intent(id, place);
        }
        // Each device gets its whole backlog afresh as it turns up in `to`.
        self.drop_unsent(id, |action| matches!(action, Action::Resend(_)));
        self.edit_conversation(id, |conversation| conversation.current = to);
    }

    /// Erases the secrets of groups that were superseded a week ago; nobody updates them.
    pub(super) fn retire_superseded(&mut self, now: u64) -> Result<(), Error> {
        let overdue = |seat: &&Seat| match seat.notes.standing {
            Standing::Superseded { since } => now >= since.saturating_add(WEEK),
            _ => false,
        };
        for mut seat in self
            .seats
            .values()
            .filter(overdue)
            .cloned()
            .collect::<Vec<_>>()
        {
            self.close_gap(&mut seat);
            seat.end(Standing::Retired);
            self.save_seat(seat);
        }
        self.drop_orphans()
    }
}

fn carries_over(intent: &Intent) -> bool {
    matches!(&intent.action, Action::Add(it) if it.carried.is_some())
}

pub(super) fn generation(state: &PublicState) -> u32 {
    state.lineage().map_or(0, |lineage| lineage.generation)
}

fn deposed_key(conversation: GroupId, account: AccountId) -> Key {
    Table::Deposed.key(&[conversation.as_bytes(), account.as_bytes()])
}
