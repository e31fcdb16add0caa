//! Founding a successor, and leaving the groups before it.

use std::collections::{BTreeMap, BTreeSet};

use sheaf_proto::{Absent, Lineage, PublicState, RULES_2, Request, limits};

use crate::{
    AccountId, Error, EventKind, GroupId,
    clock::WEEK,
    conversations::{is_own_group, own_group_id},
    device::state::Device,
    membership::Membership,
    outbox::Priority,
    records::{
        conversation::Carried,
        membership::MembershipState,
        outbox::{Action, Addition},
    },
    recovery::{
        departures,
        lineage::{founding, generation, origin, rank},
        orphans,
    },
};

impl Device {
    /// Founds a group with the roster and roles of `old`, and moves its conversation there.
    pub(in crate::device) fn found_successor(&mut self, old: &Membership) -> Result<(), Error> {
        let (public, conversation, now) = (old.public(), old.conversation(), self.tx.now());
        let (mut leavers, mut revoked) = (BTreeSet::new(), Vec::new());
        for request in self.open_requests(old) {
            leavers.extend(request.leaver());
            if let Request::Revocation(revocation) = request {
                revoked.push(revocation.device());
            }
        }
        let (mut expelled, mut unfinished) = (BTreeSet::<AccountId>::new(), Vec::new());
        let is_current = self.conversations.get(conversation)?.current == old.id();
        for (_, intent) in self.outbox.others(conversation) {
            match &intent.action {
                // `old` is itself a successor, and these members have yet to reach it.
                action if action.carries_over() && is_current => unfinished.push(action.clone()),
                // If it were carried over, it could ask for another successor each time before it is removed.
                other => expelled.extend(other.removes().into_iter().flatten()),
            }
        }
        for account in &expelled {
            departures::set_departed(&mut self.tx.vault, conversation, account.as_bytes(), true);
            departures::depose(&mut self.tx.vault, conversation, *account);
            departures::set_expelled(&mut self.tx.vault, conversation, *account, true);
        }
        let keeps_absent = public.features() & self.session.relay.features & RULES_2 != 0;
        let mut absent =
            BTreeMap::from_iter(public.absent().map(|(account, it)| (account, it.clone())));
        // A successor has no list of evicted devices, so their accounts' time starts again.
        for (_, it) in absent.iter_mut().filter(|it| public.awaits(*it.0)) {
            it.since = now;
        }
        let mut roster = BTreeMap::new();
        for (account, name) in public.names() {
            let mut devices = public
                .leaves_of(account)
                .map(|it| it.certificate().device());
            if leavers.contains(&account) || expelled.contains(&account) {
                absent.remove(&account);
            } else if keeps_absent && devices.all(|it| revoked.contains(&it)) {
                absent.entry(account).or_insert(Absent {
                    name: name.to_owned(),
                    since: now,
                });
            } else {
                // This goes for the device's own account too, whose new device it may not have heard of.
                roster.insert((name, account), Carried::new(public, (account, name), now));
            }
        }
        let absent = absent
            .iter()
            .filter(|_| keeps_absent)
            .map(|(account, it)| (*account, it));

        let lineage = Lineage {
            origin: origin(public),
            generation: generation(public).saturating_add(1),
            predecessor: old.id(),
            epoch: public.epoch(),
        };
        // If the list is cut, it keeps the devices that were members: anybody can fill it with others.
        let mut strangers = Vec::new();
        for device in public.revoked() {
            match departures::has_departed(&self.tx.vault, conversation, device.as_bytes())? {
                true => revoked.push(device),
                false => strangers.push(device),
            }
        }
        let id = match is_own_group(conversation) {
            true => own_group_id(self.tx.random_id()),
            false => self.tx.random_id(),
        };
        self.found(
            id,
            conversation,
            founding(
                public,
                Some(lineage),
                revoked.into_iter().chain(strangers),
                absent,
            ),
        )?;
        self.move_conversation(conversation, id);
        self.forget_stragglers(conversation, |it| expelled.contains(&it.account));
        self.session.stragglers_tried.remove(&conversation);
        let roster = Vec::from_iter(roster.into_values());
        let carrying = roster
            .chunks(limits::CLAIM_NAMES)
            .map(|it| Action::Add(Addition::carrying(it.to_vec(), public.features())));
        let heir = public
            .heir()
            .filter(|it| *it != self.me.certificate.account());
        let heir = heir.map(|_| Action::NameHeir { heir, quiet: true });
        for action in carrying.chain(unfinished).chain(heir) {
            self.enqueue(conversation, Priority::Urgent, action);
        }
        if leavers.contains(&self.me.certificate.account()) {
            self.enqueue(conversation, Priority::Ordinary, Action::Leave);
        }
        Ok(())
    }

    /// Sends a conversation's queued and future requests to the group `to`.
    pub(in crate::device) fn move_conversation(&mut self, id: GroupId, to: GroupId) {
        let Ok(mut old) = self.conversations.current(id).cloned() else {
            return;
        };
        self.report_gap_so_far(&mut old);
        if old.is_member_or_leaving() {
            old.progress.state = MembershipState::Superseded {
                since: self.tx.now(),
            };
        } else if !old.has_ended() {
            // One that has ended stays as it is, since its log may yet show that it was added again.
            old.end(MembershipState::Retired);
        }
        self.save(old);
        self.outbox.discard(&mut self.tx, id, Action::carries_over);
        // Each device gets its whole backlog afresh as it turns up in `to`.
        self.outbox
            .drop_unsent(&mut self.tx, id, |it| matches!(it, Action::Resend(_)));
        // The members of `to` can fetch a blob only if its upload has named that group.
        self.outbox.doubt_uploads(&mut self.tx);
        self.edit_conversation(id, |conversation| conversation.current = to);
    }

    /// Erases the secrets of groups that were superseded a week ago, since nobody updates them.
    pub(in crate::device) fn retire_superseded(&mut self, now: u64) -> Result<(), Error> {
        let overdue = |it: &Membership| matches!(it.progress.state, MembershipState::Superseded { since } if now >= since.saturating_add(WEEK));
        let has_moved = |it: &Membership| {
            (self.conversations.current(it.conversation()))
                .is_ok_and(|it| it.progress.founding.is_none())
        };
        for mut membership in self
            .conversations
            .memberships_where(|it| overdue(it) && has_moved(it))
        {
            self.end_gap(&mut membership);
            membership.end(MembershipState::Retired);
            self.save(membership);
        }
        orphans::drop_overdue(&mut self.tx, &self.conversations)
    }

    /// Reports a split in each group of `joined`'s line that has lost to a separate conversation.
    pub(in crate::device) fn report_split(&mut self, joined: &PublicState) {
        let all = &self.conversations;
        let current = all.iter().filter_map(|(_, it)| all.membership(it.current));
        let mut line = Vec::from_iter(
            current
                .filter(|it| origin(it.public()) == origin(joined))
                .cloned(),
        );
        line.sort_by_key(|it| rank(it.public()));
        for (at, loser) in line.iter().enumerate() {
            let winner = line[at + 1..]
                .iter()
                .rfind(|it| self.is_vouched_for(it, loser));
            let mut loser = loser.clone();
            if let Some(winner) = winner
                && loser.is_member()
                && loser.progress.founding.is_none()
                && loser.progress.rivalry.outrank()
            {
                let name = winner.progress.last_committer.clone();
                self.record(&loser, EventKind::Split { name });
                self.save(loser);
            }
        }
    }

    /// Anybody who knows a group's id can claim its line, so a rival counts only if a member of the
    /// group has invited this account there. Further devices are added unasked, and need it accepted.
    fn is_vouched_for(&self, rival: &Membership, group: &Membership) -> bool {
        match rival.progress.inviter {
            Some(inviter) => group.public().is_member(inviter),
            None => self
                .conversations
                .get(rival.conversation())
                .is_ok_and(|it| it.is_accepted()),
        }
    }
}
