//! Accounts come and go, and roles change, only as somebody asked. A rollback changes none of that.

use sheaf_proto::{Request, Verified, limits::ABSENCE};
use sheaf_sdk::{AccountId, DeviceId, GroupId, Status};

use super::{Case, Conversation, View};
use crate::{
    calls::Ask,
    device::{Account, Source},
    ledger::{Entry, Kind, Said, rank},
    mishaps::SKEW,
    world::short,
};

/// How long a founder tries to carry an account over, whatever its clock says.
const PATIENCE: u64 = ABSENCE - 2 * SKEW;

impl Case<'_> {
    pub(super) fn check_membership(&self) {
        for entry in self.ledger.entries.iter().filter(|it| !it.is_private()) {
            match &entry.kind {
                Kind::Commit(commit) => self.check_commit(entry, commit),
                Kind::Message(_) => self.check_audience(entry),
                Kind::Request(Request::Revocation(it)) => {
                    let device = self.device(it.device());
                    if !self.may_be_revoked(device, entry.moment) {
                        self.fail(device, format!("is revoked without a cause: {entry}"));
                    }
                }
                Kind::Renewal(_) | Kind::Request(_) => {}
            }
        }
        for last in self.ledger.winners().into_values() {
            self.check_carried_over(last);
        }
        for view in self.views.iter().filter(|it| it.device.is_live()) {
            self.check_recognition(view);
        }
    }

    fn check_commit(&self, entry: &Entry, commit: &Verified) {
        let (Some(before), after) = (self.ledger.before(entry), &entry.state) else {
            return;
        };
        let (before, by) = (&before.state, self.device(commit.sender().device()));
        let calls = || {
            self.calls_in(entry.origin())
                .filter(|it| it.span.start < entry.moment)
        };
        let asked = |such: &dyn Fn(&Ask) -> bool| {
            calls().any(|it| std::ptr::eq(self.author(it), by) && such(&it.ask))
        };
        for Account { name, id, .. } in &self.simulation.accounts {
            let left =
                || calls().any(|it| it.ask == Ask::Leave && self.author(it).account == *name);

            let is_heir = || {
                let mut others = self.simulation.accounts.iter().filter(|it| it.id != *id);
                !others.any(|it| after.is_admin(it.id) && after.has_leaf(it.id))
            };
            let carried = commit.core().carried_over;
            let what = match (before.is_member(*id), after.is_member(*id)) {
                (true, false) if commit.changes().left.contains(id) && left() => continue,
                (true, false)
                    if asked(&|it| *it == Ask::Remove(name.clone()))
                        && commit.changes().expelled.contains(id) =>
                {
                    continue;
                }
                (true, false)
                    if before.absent().any(|(it, absent)| {
                        it == *id && after.time() >= absent.since + ABSENCE
                    }) =>
                {
                    continue;
                }
                (true, false) => "drops",
                (false, true) if !carried && !asked(&|it| it.adds(name)) => "adds",
                (true, true) => match (before.is_admin(*id), after.is_admin(*id)) {
                    (false, true)
                        if !carried
                            && !is_heir()
                            && !asked(&|it| *it == Ask::Promote(name.clone())) =>
                    {
                        "promotes"
                    }
                    (true, false) if self.is_rekeyed_by_a_later_device(commit, *id) => continue,
                    (true, false) if !asked(&|it| *it == Ask::Demote(name.clone())) => "demotes",
                    _ => continue,
                },
                _ => continue,
            };
            self.fail(
                by,
                format!("{what} {name}, which nobody asked for: {entry}"),
            );
        }
    }

    /// Whether a commit has a key from a device that the account has not always had.
    fn is_rekeyed_by_a_later_device(&self, commit: &Verified, account: AccountId) -> bool {
        let keys = commit.changes().keys.iter();
        let mut witnesses = keys.filter_map(|it| it.witnesses_since(account)).flatten();
        witnesses.any(|it| self.device(*it).source != Source::Registered)
    }

    /// A device sends nothing to an account whose removal it could have read in an earlier group.
    fn check_audience(&self, message: &Entry) {
        let (origin, Some(sender)) = (message.origin(), message.author()) else {
            return;
        };
        let joined = self
            .ledger
            .ancestry(message)
            .take_while(|it| it.seats(sender))
            .last();
        let probe = matches!(message.said(), Some(Said::Post(it)) if self.calls[it.letter].probe);
        let device = self.device(sender);
        let readable = |it: &&Entry| {
            rank(&it.state) < rank(&message.state)
                && joined.is_some_and(|joined| {
                    it.index < joined.index || probe && it.index < message.index
                })
                && !it.lost
                && !self.holds_apart(sender, it.group(), message.group())
                && it.seats(sender)
                && !self.is_by_a_former_admin(it, message)
                && !self.has_stopped_reading(device, it)
                && !device.tap.lock().rolled_back.contains(&it.group())
        };
        for removal in self.ledger.of(origin).filter(readable) {
            let expelled = removal
                .commit()
                .into_iter()
                .flat_map(|it| &it.changes().expelled);
            for &id in expelled.filter(|it| message.state.has_leaf(**it)) {
                let name = &self
                    .simulation
                    .accounts
                    .iter()
                    .find(|it| it.id == id)
                    .expect("an account")
                    .name;
                let mut later = self
                    .ledger
                    .of(origin)
                    .filter(|it| it.index > removal.index && it.index < message.index);
                let added_anew = later.any(|entry| {
                    entry.commit().is_some_and(|it| !it.core().carried_over)
                        && entry.state.is_member(id)
                        && self
                            .ledger
                            .before(entry)
                            .is_some_and(|it| !it.state.is_member(id))
                });
                if !added_anew && !self.has_trusted(sender, name, message) {
                    self.fail(
                        device,
                        format!(
                            "sends to {name}, whom {}#{} removed: {message}",
                            short(removal.group()),
                            removal.seq
                        ),
                    );
                }
            }
        }
    }

    /// Whether the committer had lost its role in the log of `message` by then.
    fn is_by_a_former_admin(&self, entry: &Entry, message: &Entry) -> bool {
        let by = entry.commit().map(|it| it.sender().account());
        let is_admin = |it: &Entry| by.is_some_and(|by| it.state.is_admin(by));
        let mut log = self.ledger.ancestry(message);
        log.any(|it| !is_admin(it) && self.ledger.before(it).is_some_and(is_admin))
    }

    /// Whether the device has the two groups in separate conversations.
    fn holds_apart(&self, id: DeviceId, one: GroupId, other: GroupId) -> bool {
        let origin = self.ledger.origin(one);
        self.view(id).is_none_or(|view| {
            let has = |it: &Conversation, group| it.info.id == group || it.state.group() == group;
            view.of_origin(origin).count() > 1
                && !view
                    .of_origin(origin)
                    .any(|it| has(it, one) && has(it, other))
        })
    }

    /// A device continues in a successor whose inviter is an admin by the predecessor's whole log.
    fn check_recognition(&self, view: &View<'_>) {
        let is_whole = |it: &&Conversation| {
            !view
                .device
                .tap
                .lock()
                .rolled_back
                .contains(&it.state.group())
        };
        for old in view.conversations.iter().filter(is_whole) {
            let (entries, group) = (self.ledger.of(old.origin), old.state.group());
            for new in view
                .of_origin(old.origin)
                .filter(|it| it.info.id != old.info.id)
            {
                let Some(welcome) = entries
                    .clone()
                    .find(|it| it.group() == new.info.id && it.adds(view.id).is_some())
                else {
                    continue;
                };
                let inviter = welcome.commit().map(|it| it.sender().account());
                let mut log = entries.clone().filter(|it| it.group() == group && !it.lost);
                let last = log.clone().rfind(|it| it.index < welcome.index);
                let vouches = |it: &Entry| {
                    it.seats(view.id) && inviter.is_some_and(|by| it.state.is_admin(by))
                };
                if welcome
                    .state
                    .lineage()
                    .is_some_and(|it| it.predecessor == group)
                    && last.is_some_and(vouches)
                    && log.all(|it| it.index < welcome.index || vouches(it))
                    && !welcome.lost
                    && !view.device.was_restored_after(welcome.moment)
                {
                    self.fail(
                        view.device,
                        format!("takes {} for a new conversation", short(new.info.id)),
                    );
                }
            }
        }
    }

    /// Whether its user had trusted the account by then, on it or on the device that linked it.
    fn has_trusted(&self, id: DeviceId, name: &str, message: &Entry) -> bool {
        let device = self.device(id);
        self.calls.iter().any(|call| {
            matches!(&call.ask, Ask::Trust(it) if it == name)
                && call.span.start < message.submitted
                && (std::ptr::eq(self.author(call), device)
                    || device.source == Source::Linked(call.author))
        })
    }

    /// The founder of the successor that has won brings in every account that it knew as a member.
    fn check_carried_over(&self, last: &Entry) {
        let origin = last.origin();
        let founding = self
            .ledger
            .ancestry(last)
            .last()
            .expect("a log has a start");
        let (Some(lineage), Some(founder)) = (last.state.lineage(), founding.author()) else {
            return;
        };
        let Some(view) = self.view(founder).filter(|it| it.device.is_live()) else {
            return;
        };
        let handed = view.device.tap.lock().handed.clone();
        let known = self.ledger.of(origin).filter(|it| {
            it.group() == lineage.predecessor
                && it.state.epoch() == lineage.epoch
                && handed.contains_key(&it.index)
        });
        let in_office = self
            .ledger
            .ancestry(last)
            .all(|it| it.seats(founder) && it.state.is_admin(view.account))
            && view
                .in_group(last.group())
                .is_some_and(|it| matches!(it.info.status, Status::Active | Status::Request))
            && view.device.forgot(founding.submitted).is_none();
        if !in_office || self.world.now() > founding.time + PATIENCE {
            return;
        }
        for Account { name, id, .. } in &self.simulation.accounts {
            let was_member =
                known.clone().next().is_some() && known.clone().all(|it| it.state.is_member(*id));
            let arrived = self.ledger.ancestry(last).any(|it| it.state.is_member(*id));
            if was_member && !arrived && !self.was_to_go(origin, name) {
                self.fail(
                    view.device,
                    format!("never brought {name} into {}", short(last.group())),
                );
            }
        }
    }

    /// Whether the account has asked to leave, or an admin has asked to remove it.
    pub(super) fn was_to_go(&self, origin: GroupId, name: &str) -> bool {
        self.calls_in(origin).any(|call| match &call.ask {
            Ask::Remove(it) => it == name,
            ask => *ask == Ask::Leave && self.author(call).account == name,
        })
    }
}
