//! What a commit in the log means for this device and its history.

use sheaf_proto::{Leaf, PublicState, Verified, wire};

use crate::{
    AccountId, Change, Error, EventKind, GroupId,
    device::{
        Action, Device,
        seat::{Seat, Standing},
    },
    group::{Applied, Author},
};

impl Device {
    pub(super) fn after_commit(
        &mut self,
        seat: &mut Seat,
        before: &PublicState,
        applied: &Applied,
        header: &wire::Header,
        downloaded: usize,
    ) -> Result<(), Error> {
        let (commit, id) = (&applied.commit, seat.notes.conversation);
        let (core, changes, by) = (commit.core(), commit.changes(), commit.sender().name());
        seat.notes.must_update = false;
        seat.requests
            .retain(|request| request.is_open(commit.state()));
        seat.forget_admitted();
        let previous = std::mem::replace(&mut seat.notes.last_committer, by.to_owned());
        if seat.group.is_open() || applied.removed {
            self.close_gap(seat);
        }
        let own = seat.notes.upload.take().filter(|it| it.0 == header.tag);
        // A member that a rollback has brought back could otherwise have an accomplice readmit it.
        let suspect = seat.notes.blocked.contains_key(&commit.sender().device())
            && self.was_removed(id, commit.sender())?;
        if !seat.is_superseded() {
            let uploaded = own.map(|it| it.1).or_else(|| commit.upload_len(header));
            let change = Change {
                uploaded: uploaded.map(|it| it as u64),
                downloaded: downloaded as u64,
                ..describe(before, commit, previous)
            };
            self.record_at(id, seat.notes.seq, core.time, EventKind::Changed(change));
            self.note_departures(id, before, commit, suspect);
            self.note_deposed(id, before, commit, suspect);
            if !applied.removed {
                self.greet(seat, before, commit)?;
            }
        } else {
            self.note_late_removals(seat, commit)?;
        }
        // A block goes with its leaf, so an account that was without one is checked afresh.
        let returns = |leaf: &Leaf| {
            let account = leaf.certificate().account();
            before.is_member(account) && !before.has_leaf(account)
        };
        for leaf in &changes.added {
            self.screen(seat, [leaf], core.carried_over || suspect || returns(leaf))?;
        }
        // Only now, so that an account cannot shed its block by replacing its devices.
        let (state, blocked) = (commit.state(), &mut seat.notes.blocked);
        blocked.retain(|device, (account, _)| state.find_device(*account, *device).is_some());

        let forgotten = applied.author == Author::Me(None) && !seat.group.is_open();
        if self.find_intent(id, |_| true).is_none() {
            seat.notes.doubles.clear();
        } else if applied.author == Author::Double || forgotten {
            seat.notes.doubles.push(seat.notes.seq);
        }
        match applied.author {
            Author::Me(label) => {
                seat.notes.saw_copy &= core.path.is_none();
                // A change in a group that the conversation has left is still to be made.
                if let Some((place, intent)) = self.find_intent(id, |it| Some(it.id) == label)
                    && !seat.is_superseded()
                {
                    self.finish(id, place, seat.notes.seq);
                    // An update can get into the log between making a welcome and its commit.
                    let revision = self.conversation(id)?.revision();
                    if matches!(intent.action, Action::Add(it) if it.revision != revision) {
                        self.queue_profile(seat);
                    }
                }
                if core.repair.is_some() && std::mem::take(&mut seat.notes.saw_double) {
                    seat.notes.repaired_double_at = Some(self.now());
                }
            }
            Author::Double if seat.notes.standing == Standing::Member => self.after_double(seat)?,
            _ if core.repair.is_some() => {
                seat.notes.profile_owed = true;
                self.offer_profile(seat, commit.sender());
            }
            _ => {}
        }
        // The admin whose turn it was may have gone before it sent the profile.
        if seat.notes.profile_owed && changes.promoted.contains(&self.me.certificate.account()) {
            self.offer_profile(seat, commit.sender());
        }
        // Those who owed this device the profile may be gone, and these may be able to send it.
        let newcomers = !changes.added.is_empty() || !changes.promoted.is_empty();
        if newcomers && self.conversation(id)?.settings.is_none() {
            self.queue_profile(seat);
        }
        if applied.removed {
            let left = changes.left.contains(&self.me.certificate.account());
            seat.end(if left {
                Standing::Left
            } else {
                Standing::Removed
            });
        } else if seat.is_reading() && !seat.group.is_open() && seat.notes.gap.is_none() {
            seat.notes.gap = Some((seat.notes.seq.saturating_add(1), 0));
            self.record(seat, EventKind::CannotOpen { by: by.to_owned() });
        }
        Ok(())
    }

    /// An account that a `suspect` committer adds counts as removed too.
    fn note_departures(
        &mut self,
        id: GroupId,
        before: &PublicState,
        commit: &Verified,
        suspect: bool,
    ) {
        let changes = commit.changes();
        for account in changes.expelled.union(&changes.left) {
            self.set_departed(id, account.as_bytes(), true);
        }
        for leaf in &changes.removed {
            self.set_departed(id, leaf.certificate().device().as_bytes(), true);
        }
        for added in changes
            .added
            .iter()
            .filter(|_| suspect || !commit.core().carried_over)
        {
            // Anybody adds a member's further device, which readmits nobody.
            let account = added.certificate().account();
            if !before.is_member(account) {
                self.set_departed(id, account.as_bytes(), suspect);
            }
            if !suspect {
                self.set_departed(id, added.certificate().device().as_bytes(), false);
            }
        }
    }

    /// A removal in the predecessor, or in a rival that has lost, that this device reads only after
    /// it has moved on.
    fn note_late_removals(&mut self, old: &Seat, commit: &Verified) -> Result<(), Error> {
        let (id, expelled) = (old.notes.conversation, &commit.changes().expelled);
        let mut current = self.current_seat(id)?.clone();
        if expelled.is_empty() || self.is_deposed(id, commit.sender().account())? {
            return Ok(());
        }
        let state = current.state().clone();
        let own = self.me.certificate.account();
        for &account in expelled.iter().filter(|it| **it != own) {
            self.set_departed(id, account.as_bytes(), true);
            self.screen(&mut current, state.leaves_of(account), true)?;
        }
        self.forget_stragglers(id, |it| expelled.contains(&it.account));
        self.save_seat(current);
        Ok(())
    }

    /// Tells the devices that a commit has brought in what only earlier members know.
    fn greet(
        &mut self,
        seat: &mut Seat,
        before: &PublicState,
        commit: &Verified,
    ) -> Result<(), Error> {
        let (id, core, changes) = (seat.notes.conversation, commit.core(), commit.changes());
        let own = self.me.certificate.clone();
        let added = || changes.added.iter().map(Leaf::certificate);
        let invited = added().filter(|it| !core.carried_over && !before.is_member(it.account()));
        for device in invited.chain(changes.removed.iter().map(Leaf::certificate)) {
            self.forfeit_backlog(seat, device.device())?;
        }
        // A joiner that repairs first could not open its welcome, nor the backlog that followed it.
        let repairer = before
            .tree()
            .leaf(core.sender)
            .filter(|_| core.repair.is_some());
        let repairer = repairer.filter(|leaf| leaf.updated().is_none());
        self.queue_backlog(seat, changes.added.iter().chain(repairer), 0)?;
        self.forget_stragglers(id, |it| commit.state().is_member(it.account));
        for account in changes.expelled.union(&changes.left) {
            self.forget_acceptance(seat, *account);
        }
        seat.notes.acceptance_shown &= changes.added.is_empty();
        // A device of the same account says so in the welcome, unless it has no profile for that.
        let welcomed = *commit.sender() == own && self.conversation(id)?.settings.is_some();
        let sibling = added().any(|it| it.account() == own.account()) && !welcomed;
        let repaired = core.repair.is_some() && commit.sender().account() == own.account();
        if sibling || repaired && *commit.sender() != own {
            self.announce_acceptance(seat)?;
        }
        Ok(())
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
        names.map(str::to_owned).collect()
    };
    let (expelled, left) = (&changes.expelled, &changes.left);
    let mut change = Change {
        by: commit.sender().name().to_owned(),
        epoch: after.epoch(),
        added: names(&changes.added, &|it| !before.is_member(it)),
        linked: names(&changes.added, &|it| before.is_member(it)),
        removed: names(&changes.removed, &|it| {
            expelled.contains(&it) && !left.contains(&it)
        }),
        left: names(&changes.removed, &|it| left.contains(&it)),
        revoked: names(&changes.removed, &|it| {
            !expelled.contains(&it) && !left.contains(&it)
        }),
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
