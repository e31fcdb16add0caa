//! What one conversation needs next.

use sheaf_proto::{NoticeKind, Request};

use crate::{
    AccountId, Error, GroupId, Status,
    device::{join_requests::Turn, state::Device},
    membership::Membership,
    records::{
        membership::Rollback,
        outbox::{Action, Intent},
    },
    recovery::lineage,
};

/// Seconds for which other accounts leave adding a new device to that device's own account.
const HEAD_START: u64 = 5;

/// A conversation does the first of these that has something to say.
const DUTIES: [fn(&Device, &Membership, u64) -> Need; 13] = [
    Device::be_a_member,
    Device::respect_a_hold,
    Device::answer_a_rollback,
    Device::be_able_to_submit,
    Device::submit_the_founding,
    Device::warn_predecessors,
    Device::keep_the_keys_sound,
    Device::replace_old_keys,
    Device::bring_in_stragglers,
    Device::admit_new_devices,
    Device::admit_by_link,
    Device::show_the_card,
    Device::work_off_the_outbox,
];

pub(super) enum Need {
    Now(Job),
    /// This duty has nothing to do before this time, and the next is asked.
    At(u64),
    /// Nothing can be done, for this reason and until this time at the longest.
    Held(u64, Error),
    /// The attachment of the intent at this place must be uploaded first.
    Upload(u64),
}

pub(super) const NOTHING: Need = Need::At(u64::MAX);

/// Work for one conversation.
pub(super) enum Job {
    /// Give up all its requests.
    Abandon(Error),
    /// Found a successor of this group.
    Succeed(GroupId),
    /// Post a notice in this group, which need not be the current one.
    Notify(GroupId, NoticeKind),
    SubmitFounding,
    /// Make a commit that no request asks for: a repair, an update, or one for open requests.
    Maintain,
    /// Make a renewal.
    Renew,
    /// Queue the add of the devices that have arrived.
    Admit,
    /// Queue the add of this account, which has come by an invite link.
    LetIn(AccountId),
    /// Queue the account's card.
    ShowCard,
    /// Queue the add of the accounts that have yet to reach this successor.
    RetryStragglers,
    /// Work on the intent at this place in the outbox.
    Intent(u64),
}

impl Job {
    /// Its place in the outbox. What nobody has asked for comes before all of that.
    pub(super) fn place(&self) -> u64 {
        match self {
            Self::Intent(place) => *place,
            _ => 0,
        }
    }
}

pub(super) fn when(due: u64, now: u64, job: impl FnOnce() -> Job) -> Need {
    if now >= due {
        Need::Now(job())
    } else {
        Need::At(due)
    }
}

impl Device {
    /// Also gives the time at which an earlier duty will have something to do.
    pub(super) fn need(&self, id: GroupId, now: u64) -> Result<(Need, u64), Error> {
        let (membership, mut next) = (self.conversations.current(id)?, u64::MAX);
        for duty in DUTIES {
            match duty(self, membership, now) {
                Need::At(time) => next = next.min(time),
                need => return Ok((need, next)),
            }
        }
        Ok((NOTHING, next))
    }

    /// The requests that the next commit must carry out: those in the log, and the revocations and
    /// the key of this device's own account, which the relay may have kept out of it.
    pub(in crate::device) fn open_requests(&self, membership: &Membership) -> Vec<Request> {
        let own = self
            .account
            .revocations()
            .iter()
            .cloned()
            .map(Request::Revocation);
        let own =
            own.filter(|it| it.is_open(membership.public()) && !membership.requests.contains(it));
        let key = self.own_replacement(membership).map(Request::Replacement);
        membership
            .requests_for(self.me.certificate.account())
            .cloned()
            .chain(own)
            .chain(key.filter(|it| it.is_open(membership.public())))
            .collect()
    }

    /// Ends the conversation's work for good.
    fn give_up_all(&self, membership: &Membership, error: Error) -> Need {
        match self.outbox.is_empty(membership.conversation()) {
            true => Need::Held(u64::MAX, error),
            false => Need::Now(Job::Abandon(error)),
        }
    }

    fn be_a_member(&self, membership: &Membership, _: u64) -> Need {
        if self.account.is_revoked() {
            self.give_up_all(membership, Error::Revoked)
        } else if membership.is_dormant() {
            Need::Held(u64::MAX, Error::Inactive(Status::Repairing))
        } else if !membership.is_member_or_leaving() {
            self.give_up_all(
                membership,
                Error::Inactive(self.conversations.status(membership)),
            )
        } else {
            NOTHING
        }
    }

    fn respect_a_hold(&self, membership: &Membership, now: u64) -> Need {
        self.session
            .hold(membership.id(), now)
            .map_or(NOTHING, |(until, error)| Need::Held(*until, error.clone()))
    }

    /// An admin founds a successor. Anybody tells the members of the groups that are affected.
    fn answer_a_rollback(&self, membership: &Membership, now: u64) -> Need {
        if let Some(old) = lineage::needs_successor(
            &self.conversations,
            membership,
            self.me.certificate.account(),
        ) {
            return Need::Now(Job::Succeed(old));
        }
        let heirs_turn = self.heir_succeeds_at(membership);
        if now >= heirs_turn {
            return Need::Now(Job::Succeed(membership.id()));
        }
        let own = (membership.progress.rollback == Rollback::Unreported)
            .then(|| (membership.id(), NoticeKind::Stranded));
        let mut unwarned = own
            .into_iter()
            .chain(lineage::unwarned_rivals(&self.conversations, membership));
        let first = unwarned.find(|(group, _)| self.session.hold(*group, now).is_none());
        first.map_or(Need::At(heirs_turn), |(group, kind)| {
            Need::Now(Job::Notify(group, kind))
        })
    }

    fn be_able_to_submit(&self, membership: &Membership, _: u64) -> Need {
        if !membership.is_member() {
            self.give_up_all(membership, Error::Inactive(Status::Left))
        } else if membership.is_stranded() {
            Need::Held(u64::MAX, Error::Inactive(Status::RolledBack))
        } else {
            NOTHING
        }
    }

    fn submit_the_founding(&self, membership: &Membership, _: u64) -> Need {
        membership
            .progress
            .founding
            .as_ref()
            .map_or(NOTHING, |_| Need::Now(Job::SubmitFounding))
    }

    /// A predecessor's log can have members whom the successor lacks. They are told only once the
    /// others have been carried over, so that those have no time to found rivals.
    fn warn_predecessors(&self, membership: &Membership, now: u64) -> Need {
        let old = lineage::unwarned_predecessors(&self.conversations, membership)
            .find(|it| self.session.hold(*it, now).is_none());
        let old = old.filter(|_| {
            self.outbox
                .find(membership.conversation(), Action::carries_over)
                .is_none()
        });
        old.map_or(NOTHING, |old| {
            Need::Now(Job::Notify(old, NoticeKind::Stranded))
        })
    }

    /// Repairs, and carries out open requests.
    fn keep_the_keys_sound(&self, membership: &Membership, now: u64) -> Need {
        when(self.maintenance_due(membership, now), now, || {
            let removal = self.removal_for_repair(membership).map(Job::Intent);
            removal
                .or_else(|| self.replacement(membership))
                .unwrap_or(Job::Maintain)
        })
    }

    fn bring_in_stragglers(&self, membership: &Membership, now: u64) -> Need {
        when(self.stragglers_due(membership), now, || {
            Job::RetryStragglers
        })
    }

    /// The relay says in the log that a device has arrived. Its account's other devices add it at
    /// once. Everybody else does so before sending, or after a pause, in case it has no others left.
    fn admit_new_devices(&self, membership: &Membership, now: u64) -> Need {
        let (arrivals, own) = (&membership.progress.arrivals, self.me.certificate.account());
        if arrivals.devices.is_empty() {
            return NOTHING;
        }
        let urgent = self.is_pressed(membership, arrivals.since, now)
            || arrivals.devices.values().any(|it| *it == own);
        let due = arrivals
            .since
            .saturating_add(HEAD_START + membership.spread());
        when(if urgent { 0 } else { due }, now, || Job::Admit)
    }

    /// An admin lets in at once whoever needs no approval. The others do so before sending, or after a pause.
    fn admit_by_link(&self, membership: &Membership, now: u64) -> Need {
        let Some((account, turn)) = self.next_knocker(membership, now) else {
            return NOTHING;
        };
        let is_admin = membership.public().is_admin(self.me.certificate.account());
        let due = match turn {
            Turn::First(since) if is_admin || self.is_pressed(membership, since, now) => 0,
            Turn::First(since) => since.saturating_add(1 + membership.spread()),
            Turn::Again(due) => due,
        };
        when(due, now, || Job::LetIn(account))
    }

    /// It waits for the adds that are queued, whose joiners then read it in the log.
    fn show_the_card(&self, membership: &Membership, _: u64) -> Need {
        let adding = || {
            self.outbox
                .find(membership.conversation(), |it| it.addition().is_some())
        };
        match self.owes_card(membership) && adding().is_none() {
            true => Need::Now(Job::ShowCard),
            false => NOTHING,
        }
    }

    fn work_off_the_outbox(&self, membership: &Membership, now: u64) -> Need {
        let (id, blocker) = (membership.conversation(), membership.blocker());
        let next = match &blocker {
            // A removal may be what unblocks the messages before it, so it does not wait for them.
            Some(_) => self
                .outbox
                .others(id)
                .find(|(_, it)| !it.action.is_message()),
            None => self
                .outbox
                .iter(id)
                .next()
                .map(|first| match first.1.action.is_message() {
                    true => self.attempted_here(membership).next().unwrap_or(first),
                    false => first,
                }),
        };
        match next {
            Some((place, it)) if it.action.upload().is_some() => Need::Upload(place),
            Some((place, it)) => {
                let update = self.update_before(membership, &it.action, now);
                Need::Now(update.unwrap_or(Job::Intent(place)))
            }
            None => blocker.map_or(NOTHING, |error| Need::Held(u64::MAX, error)),
        }
    }

    /// The messages that have been submitted in the present epoch. No other message may overtake
    /// them: it would be sealed under one of their keys, and an earlier attempt may yet reach the log.
    pub(in crate::device) fn attempted_here(
        &self,
        membership: &Membership,
    ) -> impl Iterator<Item = (u64, &Intent)> {
        let here = Some((membership.id(), membership.public().epoch()));
        self.outbox
            .attempted(membership.conversation())
            .filter(move |(_, it)| it.attempt == here)
    }

    /// Whether something that has waited `since` then must wait no longer: the user wants something
    /// done, or the clock has been set back.
    fn is_pressed(&self, membership: &Membership, since: u64, now: u64) -> bool {
        !self.outbox.is_empty(membership.conversation())
            || self.session.is_flushing()
            || since > now
    }

    fn maintenance_due(&self, membership: &Membership, now: u64) -> u64 {
        let (progress, own) = (&membership.progress, self.me.certificate.account());
        let group = &membership.group;
        if !group.is_open()
            || !group.has_leaf_key()
            || progress.repair.needs_commit()
            || self.must_inherit(membership)
        {
            return 0;
        }
        let requests = self.open_requests(membership).len();
        if requests == 0 {
            return u64::MAX;
        }
        let unlogged = requests > membership.requests_for(own).count();
        if unlogged
            || membership.public().is_admin(own)
            || self.is_pressed(membership, progress.requests_since, now)
        {
            return 0;
        }
        progress
            .requests_since
            .saturating_add(2 + membership.spread())
    }

    /// The place of a queued removal that the repair should carry. Were it to wait for an open
    /// epoch, a member that spoils the epoch after each repair could never be removed.
    fn removal_for_repair(&self, membership: &Membership) -> Option<u64> {
        if membership.group.is_open() && !membership.progress.repair.is_due() {
            return None;
        }
        let intents = || self.outbox.others(membership.conversation());
        let (place, accounts) =
            intents().find_map(|(place, it)| Some((place, it.action.removes()?)))?;
        // An add that it overtook would bring the account back.
        let names = Vec::from_iter(
            accounts
                .iter()
                .filter_map(|it| membership.public().name_of(*it)),
        );
        let earlier = intents()
            .take_while(|it| it.0 < place)
            .filter_map(|(_, it)| it.action.addition());
        let undone = earlier
            .flat_map(|it| it.names.iter().chain(&it.later))
            .any(|it| names.contains(&it.as_str()));
        (!undone).then_some(place)
    }

    /// What adds an account's new device in the commit that carries out the revocation of another.
    /// The account then never lacks a leaf. Under version 1's rules that would end its membership,
    /// and if it is the only admin, the group would get a further one.
    fn replacement(&self, membership: &Membership) -> Option<Job> {
        let mut requests = self
            .open_requests(membership)
            .into_iter()
            .filter(|_| membership.group.is_open());
        requests.find_map(|request| {
            let Request::Revocation(revocation) = request else {
                return None;
            };
            if membership
                .progress
                .arrivals
                .devices
                .values()
                .any(|it| *it == revocation.account())
            {
                return Some(Job::Admit);
            }
            let name = membership.public().name_of(revocation.account())?;
            let admits = |it: &Action| {
                it.addition()
                    .is_some_and(|it| it.members_only && it.names.iter().any(|it| it == name))
            };
            self.outbox
                .find(membership.conversation(), admits)
                .map(Job::Intent)
        })
    }
}
