//! What a commit in the log means for this device and its history.

use sheaf_proto::{
    ACCOUNT_KEYS, Certificate, KeyHistory, Leaf, PROFILES, PublicState, Verified, limits,
    wire::{self, operation::Kind},
};

use crate::{
    AccountId, Change, Error, EventKind,
    account::key_packages,
    contacts::{self, acquaintance},
    conversations::acceptances,
    device::state::Device,
    group::{Applied, Author},
    membership::{AfterForeignCommit, Membership},
    records::{
        membership::MembershipState,
        outbox::{Action, Intent},
    },
    recovery::{backlog, departures, missed},
};

impl Device {
    pub(super) fn after_commit(
        &mut self,
        membership: &mut Membership,
        before: &PublicState,
        applied: &Applied,
        header: &wire::Header,
        downloaded: usize,
    ) -> Result<(), Error> {
        let (commit, id) = (&applied.commit, membership.conversation());
        let (core, changes, by) = (commit.core(), commit.changes(), commit.sender().name());
        membership.progress.must_update = false;
        membership.progress.pending_since = None;
        membership.forget_what_is_done();
        let previous = std::mem::replace(&mut membership.progress.last_committer, by.to_owned());
        if let Some(leaf) = before
            .tree()
            .leaf(core.sender)
            .filter(|_| core.repair.is_some())
        {
            missed::note_repair(&mut self.tx.vault, membership, leaf)?;
        }
        if applied.removed {
            self.end_gap(membership);
        } else if membership.group.is_open()
            && let Some(gap) = self.end_gap(membership)
        {
            self.ask_again(membership, &gap)?;
        }
        let own = membership
            .progress
            .upload
            .take()
            .filter(|it| it.0 == header.tag);
        // A member that a rollback has brought back could otherwise have an accomplice readmit it.
        let suspect = membership
            .progress
            .blocked
            .contains_key(&commit.sender().device())
            && departures::was_removed(&self.tx.vault, id, commit.sender())?;
        if membership.is_superseded() {
            self.note_late_removals(membership, commit)?;
        } else {
            let uploaded = own
                .map(|it| it.1)
                .or_else(|| commit.upload_len(header).map(|it| it as u64));
            let change = Change {
                uploaded,
                downloaded: downloaded as u64,
                ..describe(before, commit, previous)
            };
            self.record_at(
                id,
                membership.progress.seq,
                core.time,
                EventKind::Changed(change).into(),
            );
            self.keep_certificates(id, commit);
            departures::note_commit(&mut self.tx.vault, id, before, commit, suspect);
            if !applied.removed {
                self.greet(membership, before, commit)?;
            }
        }
        self.take_keys(membership, before, commit)?;
        // A block goes with its leaf, so an account that was without one is checked afresh.
        let returns = |account| before.is_member(account) && !before.has_leaf(account);
        for leaf in &changes.added {
            self.screen(
                membership,
                [leaf],
                core.carried_over || suspect || returns(leaf.certificate().account()),
            )?;
        }
        // This comes only now, so that an account cannot shed its block by replacing its devices.
        membership
            .progress
            .blocked
            .retain(|device, (account, _)| commit.state().find_device(*account, *device).is_some());

        if !changes.added.is_empty() {
            self.look_up_members(membership)?;
        }

        self.note_author(membership, applied)?;
        // The admin whose turn it was may have gone before it sent the profile.
        if membership.progress.profile_owed
            && changes.promoted.contains(&self.me.certificate.account())
        {
            self.offer_profile(membership, commit.sender());
        }
        // Those who owed this device the profile may be gone, and these may be able to send it.
        let newcomers = !changes.added.is_empty() || !changes.promoted.is_empty();
        if newcomers && self.conversations.get(id)?.settings.is_none() {
            self.queue_once(membership, Action::SendProfile);
        }
        // An inviter of version 1 leaves the extras out of its welcome.
        let settings = self.conversations.get(id)?.settings.as_ref();
        if !changes.added.is_empty()
            && settings.is_some_and(|it| it.extras != Default::default())
            && before
                .tree()
                .leaf(core.sender)
                .is_some_and(|it| !it.supports(PROFILES))
        {
            self.offer_profile(membership, commit.sender());
        }
        if !before.has(PROFILES) && before.tree().size() > 1 && self.first_pin(membership).is_some()
        {
            self.queue_once(membership, Action::PinProfile);
        }
        let is_own = |it: &Leaf| *it.certificate() == self.me.certificate;
        if changes.evicted.iter().any(is_own) && membership.is_member() {
            membership.end(MembershipState::Dormant);
            // It gets back in only with a key package that is newer than this commit.
            key_packages::outdate(&mut self.tx, 0)?;
            self.session.account.check_packages_soon();
        } else if applied.removed {
            let left = changes.left.contains(&self.me.certificate.account());
            membership.end(if left {
                MembershipState::Left
            } else {
                MembershipState::Removed
            });
        } else if membership.is_reading()
            && !membership.group.is_open()
            && !membership.progress.missed.is_in_gap()
        {
            membership
                .progress
                .missed
                .begin_gap(membership.progress.seq);
            let by = applied.bad_renewer.as_ref().map_or(by, |it| it.name());
            self.record(membership, EventKind::CannotOpen { by: by.to_owned() });
        }
        Ok(())
    }

    /// Takes the account keys that a commit has brought, before its new leaves are checked.
    fn take_keys(
        &mut self,
        membership: &mut Membership,
        before: &PublicState,
        commit: &Verified,
    ) -> Result<(), Error> {
        let (after, sender) = (commit.state(), commit.sender());
        for history in &commit.changes().keys {
            let account = history.account();
            // An account that is new here may be seen for the first time, and under this key.
            if let Some(leaf) = after
                .leaves_of(account)
                .next()
                .filter(|_| !before.is_member(account))
            {
                self.contacts
                    .pin(&mut self.tx, leaf.certificate(), history.id())?;
            }
            if let Some(name) = after.name_of(account) {
                self.take_history(name, history, Some(before))?;
            }
            if before.lags_behind(history) {
                self.screen(membership, after.leaves_of(account), false)?;
            }
        }
        // A group with older rules has no endorsements, so there a device answers for those that it adds.
        let added = commit.changes().added.iter().map(Leaf::certificate);
        if !after.has(ACCOUNT_KEYS) && !commit.core().carried_over {
            contacts::take_siblings(&mut self.tx.vault, sender, added.clone())?;
        }
        // A known device says truly when it has added a sibling, so a reader that was away need not wait.
        let (account, time) = (sender.account(), commit.core().time);
        for sibling in added.filter(|it| it.account() == account) {
            let pins = contacts::pins(&self.tx.vault, sender.name())?;
            if acquaintance::knows(&pins, (account, sender.device()), time) {
                let from = time.saturating_add(limits::NEWCOMER);
                acquaintance::know_from(&mut self.tx.vault, sibling, from)?;
            }
        }
        Ok(())
    }

    /// Does what follows from who made the commit: this device, a duplicate of it, or one that repairs.
    fn note_author(&mut self, membership: &mut Membership, applied: &Applied) -> Result<(), Error> {
        let (id, core, seq) = (
            membership.conversation(),
            applied.commit.core(),
            membership.progress.seq,
        );
        let forgotten = applied.author == Author::Me(None) && !membership.group.is_open();
        if self.outbox.is_empty(id) {
            membership.progress.repair.unrecognised.clear();
        } else if applied.author == Author::Duplicate || forgotten {
            membership.progress.repair.unrecognised.push(seq);
        }
        match applied.author {
            Author::Me(label) => {
                if core.path.is_some() {
                    self.note_new_leaf(membership)?;
                    // The user has asked for new keys, or a copy of the device has been at work.
                    let rotates = |(_, it): (u64, &Intent)| {
                        Some(it.id) == label && matches!(it.action, Action::Rotate)
                    };
                    if membership.progress.repair.needs_commit()
                        || self.outbox.others(id).any(rotates)
                    {
                        self.replace_packages_soon()?;
                    }
                    membership
                        .progress
                        .repair
                        .own_update(core.repair.is_some(), self.tx.now());
                }
                // A change in a group that the conversation has left is still to be made.
                let intent = self
                    .outbox
                    .others(id)
                    .find(|(_, it)| Some(it.id) == label && !membership.is_superseded());
                if let Some((place, welcomed)) =
                    intent.map(|(place, it)| (place, it.action.addition().map(|it| it.revision)))
                {
                    self.finish(id, place, seq);
                    // An update can get into the log between making a welcome and its commit.
                    let revision = self.conversations.get(id)?.revision();
                    if welcomed.is_some_and(|it| it != revision) {
                        self.queue_once(membership, Action::SendProfile);
                    }
                }
            }
            Author::Duplicate if membership.is_member() => self.note_duplicate(membership)?,
            _ if core.repair.is_some() => {
                membership.progress.profile_owed = true;
                self.offer_profile(membership, applied.commit.sender());
            }
            _ => {}
        }
        Ok(())
    }

    /// For a commit or a renewal in this device's name that it never made.
    pub(super) fn note_duplicate(&mut self, membership: &mut Membership) -> Result<(), Error> {
        if !membership.is_member() {
            return Ok(());
        }
        match membership.progress.repair.foreign_commit(self.tx.now()) {
            AfterForeignCommit::Repair => self.record(membership, EventKind::Restored),
            AfterForeignCommit::Nothing => {}
            AfterForeignCommit::Revoke => {
                self.end_gap(membership);
                self.record(membership, EventKind::Cloned);
                membership.end(MembershipState::Cloned);
                self.account.revoke_self(&mut self.tx, None, true)?;
                self.post_revocations();
            }
        }
        Ok(())
    }

    /// For a removal in the predecessor, or in a rival that has lost, that this device reads only
    /// after it has moved on.
    fn note_late_removals(&mut self, old: &Membership, commit: &Verified) -> Result<(), Error> {
        let (id, expelled) = (old.conversation(), &commit.changes().expelled);
        let mut current = self.conversations.current(id)?.clone();
        if expelled.is_empty()
            || departures::is_deposed(&self.tx.vault, id, commit.sender().account())?
        {
            return Ok(());
        }
        let (public, own) = (current.public().clone(), self.me.certificate.account());
        for &account in expelled.iter().filter(|it| **it != own) {
            departures::set_departed(&mut self.tx.vault, id, account.as_bytes(), true);
            departures::set_expelled(&mut self.tx.vault, id, account, true);
            self.screen(&mut current, public.leaves_of(account), true)?;
        }
        self.forget_stragglers(id, |it| expelled.contains(&it.account));
        self.save(current);
        Ok(())
    }

    /// Tells the devices that a commit has brought in what only earlier members know.
    fn greet(
        &mut self,
        membership: &mut Membership,
        before: &PublicState,
        commit: &Verified,
    ) -> Result<(), Error> {
        let (id, core, changes) = (membership.conversation(), commit.core(), commit.changes());
        let own = self.me.certificate.clone();
        let added = || changes.added.iter().map(Leaf::certificate);
        let invited = added().filter(|it| !core.carried_over && !before.is_member(it.account()));
        let may_owe = before.lineage().is_some()
            || self
                .outbox
                .find(id, |it| matches!(it, Action::Resend(_)))
                .is_some();
        let gone = changes.removed.iter().map(Leaf::certificate);
        for device in invited.chain(gone).filter(|_| may_owe) {
            backlog::forfeit(&mut self.tx.vault, membership, device.device())?;
        }
        // A joiner that repairs first could not open its welcome, nor the backlog that followed it.
        let repairer = before
            .tree()
            .leaf(core.sender)
            .filter(|leaf| core.repair.is_some() && leaf.updated().is_none());
        self.queue_backlog(membership, changes.added.iter().chain(repairer), 0)?;
        self.forget_stragglers(id, |it| commit.state().is_member(it.account));
        for account in changes.expelled.union(&changes.left) {
            acceptances::forget(&mut self.tx.vault, membership, *account);
        }
        self.drop_orphaned_cards(membership, commit)?;
        self.drop_outdated_knocks(membership, before);
        if *commit.sender() == own {
            self.brief_joiners(membership, before, commit)?;
        } else if core.repair.is_some() && self.is_first_admin(membership, commit.sender()) {
            // It may have missed cards in its gap.
            self.brief(membership, [commit.sender()])?;
        }
        membership.progress.acceptance_shown &= changes.added.is_empty();
        // A device of the same account says in the welcome that it has accepted, if it has a profile.
        let welcomed = *commit.sender() == own && self.conversations.get(id)?.settings.is_some();
        let sibling = added().any(|it| it.account() == own.account()) && !welcomed;
        let repaired = core.repair.is_some() && commit.sender().account() == own.account();
        if sibling || repaired && *commit.sender() != own {
            self.announce_acceptance(membership)?;
        }
        Ok(())
    }

    /// Whether this device has the first leaf of an admin, or else of anybody, apart from `other`.
    fn is_first_admin(&self, membership: &Membership, other: &Certificate) -> bool {
        let public = membership.public();
        let devices = public
            .tree()
            .leaves()
            .map(Leaf::certificate)
            .filter(|it| *it != other);
        devices.min_by_key(|it| !public.is_admin(it.account())) == Some(&self.me.certificate)
    }
}

fn describe(before: &PublicState, commit: &Verified, previous_committer: String) -> Change {
    let (after, core, changes) = (commit.state(), commit.core(), commit.changes());
    let names = |leaves: &[Leaf], wanted: &dyn Fn(AccountId) -> bool| {
        let mut seen = std::collections::BTreeSet::new();
        let certificates = leaves.iter().map(Leaf::certificate);
        let once = certificates.filter(|it| wanted(it.account()) && seen.insert(it.account()));
        once.map(|certificate| certificate.name().to_owned())
            .collect()
    };
    let members = |accounts: &[AccountId]| {
        let names = accounts.iter().filter_map(|it| after.name_of(*it));
        names.map(str::to_owned).collect::<Vec<_>>()
    };
    let (expelled, left) = (&changes.expelled, &changes.left);
    let rekeyed = changes.keys.iter().filter(|it| before.lags_behind(it));
    let mut change = Change {
        by: commit.sender().name().to_owned(),
        epoch: after.epoch(),
        added: names(&changes.added, &|it| !before.is_member(it)),
        by_link: names(&changes.added, &|it| changes.admitted.contains_key(&it)),
        links_changed: core
            .operations
            .iter()
            .any(|it| matches!(it.kind, Some(Kind::OpenLink(_) | Kind::CloseLink(_)))),
        linked: names(&changes.added, &|it| before.is_member(it)),
        removed: names(&changes.removed, &|it| {
            expelled.contains(&it) && !left.contains(&it)
        }),
        left: names(&changes.removed, &|it| left.contains(&it)),
        revoked: names(
            &changes.gone_for_good().cloned().collect::<Vec<_>>(),
            &|it| !expelled.contains(&it) && !left.contains(&it),
        ),
        rekeyed: members(&Vec::from_iter(rekeyed.map(KeyHistory::account))),
        evicted: names(&changes.evicted, &|_| true),
        heir: (after.heir() != before.heir()).then(|| members(after.heir().as_slice()).concat()),
        promoted: members(&changes.promoted),
        demoted: members(&changes.demoted),
        anyone_may_add: (after.policy() != before.policy())
            .then_some(after.policy().anyone_may_add),
        rotated: core.path.is_some(),
        repair_after: core.repair.as_ref().map(|_| previous_committer),
        ..Change::default()
    };
    for (account, absent) in &changes.dropped {
        match expelled.contains(account) && !left.contains(account) {
            true => change.removed.push(absent.name.clone()),
            false => change.left.push(absent.name.clone()),
        }
    }
    change
}
