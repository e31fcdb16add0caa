//! All members are in one group, and see it as the relay and the others do.

use std::collections::BTreeSet;

use sheaf_proto::{Certificate, Leaf, PublicState, Request};
use sheaf_sdk::{DeviceId, EventKind, GroupId, GroupInfo, Status};

use super::{Case, Conversation, View};
use crate::{
    ledger::{Entry, Kind, Said, Sealed, rank},
    workload::{is_admin, is_in},
    world::short,
};

impl Case<'_> {
    pub(super) fn check_agreement(&self) {
        let winners = self.ledger.winners();
        winners.values().for_each(|last| self.check_members(last));
        for view in self.views {
            if view.device.is_retired() {
                if view.online {
                    self.fail(view.device, "is revoked, and the relay still serves it");
                }
                continue;
            }
            for it in &view.conversations {
                let winner = winners.get(&it.origin);
                let seated = winner
                    .is_some_and(|last| last.group() == it.state.group() && last.seats(view.id));
                if it.info.queued > 0 && it.info.status != Status::RolledBack {
                    self.fail(view.device, "has an outbox that is not empty");
                }
                if is_in(&it.info) && (!seated || it.info.status == Status::RolledBack) {
                    match self.why_left_behind(view, it) {
                        Ok(why) => self.excuse(why),
                        Err(how) => self.fail(
                            view.device,
                            format!("is left in {}, {how}", short(it.state.group())),
                        ),
                    }
                }
            }
        }
    }

    /// An invitation that one device has accepted is accepted on the account's others.
    pub(super) fn check_acceptance(&self) {
        let live = || self.views.iter().filter(|it| it.device.is_live());
        for view in live() {
            for asked in view
                .conversations
                .iter()
                .filter(|it| it.info.status == Status::Request)
            {
                let accepted = live().filter(|it| it.account == view.account).any(|other| {
                    other
                        .in_group(asked.state.group())
                        .is_some_and(|it| it.info.status == Status::Active)
                });
                let unread = self.ledger.of(asked.origin).any(|entry| {
                    entry.seats(view.id)
                        && entry
                            .message()
                            .is_some_and(|it| it.by.account() == view.account)
                        && (entry.expired
                            || self.is_blind(view.id, entry)
                            || self.is_cut_off(view, entry))
                        || entry.adds(view.id).is_some() && self.is_blind(view.id, entry)
                });
                match (accepted, unread) {
                    (true, true) => self.excuse("an acceptance that the device could not read"),
                    (true, false) => self.fail(
                        view.device,
                        format!(
                            "has {} as a request, which its account has accepted",
                            short(asked.info.id)
                        ),
                    ),
                    _ => {}
                }
            }
        }
    }

    fn check_members(&self, last: &Entry) {
        let (origin, state, group) = (last.origin(), &last.state, short(last.group()));
        let (mut members, mut overdue) = (Vec::new(), Vec::new());
        for device in &self.simulation.devices {
            let (seated, account) = (
                device.id().filter(|it| last.seats(*it)),
                self.account(&device.account),
            );
            let leaving = self.ledger.is_leaving(last, account);
            if device.is_retired() {
                overdue.extend(seated.map(|_| (&**device, "is revoked, and is still in")));
                continue;
            }
            if !state.has_leaf(account)
                && self.has_new_key(&device.account)
                && state.is_member(account)
            {
                self.excuse("an account without a leaf, whose new key nobody has verified");
                continue;
            }
            let Some(view) = seated.and_then(|it| self.view(it)) else {
                overdue.extend(
                    state
                        .is_member(account)
                        .then_some((&**device, "is a member's device, and is not in")),
                );
                continue;
            };
            match view.in_group(last.group()).map(|it| (it, it.info.status)) {
                Some((_, Status::Left)) if leaving => {
                    overdue.push((device, "has left, and is still in"))
                }
                Some((it, Status::Active | Status::Request)) if !leaving => {
                    members.push((view, it))
                }
                Some((_, Status::Left | Status::Removed))
                    if self.went_in_lost_entry(view, last) =>
                {
                    self.excuse("listed by a log that lost its removal");
                }
                // The check of those left behind judges it.
                Some((_, Status::RolledBack)) => {}
                None if self.may_differ(origin, view) && view.reports_rollback(origin) => {
                    self.excuse("listed by a log that it no longer follows");
                }
                found => self.fail(
                    device,
                    format!("is in {group} and shows {:?}", found.map(|it| it.1)),
                ),
            }
        }
        // Only a member can commit what is overdue.
        let Some(&(_, first)) = members.first() else {
            return;
        };
        self.world.count("groups compared");
        for (device, what) in overdue {
            self.fail(device, format!("{what} {group}"));
        }
        for (view, Conversation { info, .. }) in &members {
            let names =
                BTreeSet::from_iter(info.members.iter().map(|it| (it.account, it.name.as_str())));
            if info.epoch != state.epoch()
                || names != state.names().collect()
                || roster(info) != relays_roster(state)
            {
                self.fail(
                    view.device,
                    "disagrees with the relay on the epoch or the roster",
                );
            }
            if info.authenticator.is_none() || info.authenticator != first.info.authenticator {
                self.fail(view.device, "has another authenticator");
            }
        }
        self.check_titles(last, &members);
    }

    /// Every member has the last title that an admin put in the log, or else one and the same.
    fn check_titles(&self, last: &Entry, members: &[(&View<'_>, &Conversation)]) {
        let set = self.ledger.ancestry(last).find_map(|entry| {
            let counts = |it: &Sealed| {
                entry.state.is_admin(it.by.account()) && !self.repeats_a_counter(entry)
            };
            match entry.said()? {
                Said::Title(title) if entry.message().is_none_or(counts) => Some(title),
                _ => None,
            }
        });
        let title = set.or(members.iter().map(|(_, it)| &it.info.title).max());
        let admin_has_it = members.iter().any(|(view, it)| {
            Some(&it.info.title) == title
                && !it.info.title.is_empty()
                && is_admin(&it.info, &view.device.account)
        });
        let could_not_read = |id: DeviceId| {
            self.ledger.of(last.origin()).any(|it| {
                it.seats(id)
                    && (self.is_blind(id, it)
                        || it.expired
                            && matches!(it.said(), Some(Said::Title(_) | Said::Profile(_))))
            })
        };
        for (view, Conversation { info, .. }) in members {
            if Some(&info.title) == title && !info.title.is_empty() {
                continue;
            }
            // A device has its first title from its inviter, who has it from its own, and all have it from the founder.
            let founder = self.ledger.of(last.origin()).next().and_then(Entry::author);
            let mut line = vec![view.id];
            for entry in Vec::from_iter(self.ledger.of(last.origin()))
                .into_iter()
                .rev()
            {
                let adds_one = line.iter().any(|it| entry.adds(*it).is_some());
                line.extend(entry.author().filter(|_| adds_one));
            }
            if !admin_has_it
                && line
                    .into_iter()
                    .chain(founder.filter(|_| title.is_some_and(String::is_empty)))
                    .any(could_not_read)
            {
                self.excuse("a title that no admin has");
            } else {
                self.fail(
                    view.device,
                    format!("has the title {:?}, and not {title:?}", info.title),
                );
            }
        }
    }

    /// The device takes itself for a member, and the conversation goes on without it, or not at all.
    fn why_left_behind(
        &self,
        view: &View<'_>,
        conversation: &Conversation,
    ) -> Result<&'static str, &'static str> {
        let origin = conversation.origin;
        let mut events = conversation.events.iter().rev();
        let told = events.find_map(|event| match event.kind {
            EventKind::RolledBack { .. } | EventKind::Split { .. } => Some(true),
            EventKind::Joined { .. } | EventKind::Continued { .. } => Some(false),
            _ => None,
        });
        let has_cause =
            self.may_differ(origin, view) || self.lacked_the_inviter(view, conversation);
        if !self.was_rolled_back(origin) || !has_cause {
            Err("without a reason")
        } else if told == Some(true) {
            Ok("left out of a successor, and told")
        } else if self.lost_its_warning(conversation) {
            Ok("left out of a successor, and a second restore lost the warning")
        } else if self.nobody_can_warn(conversation) {
            Ok("outranked by a successor that shares no working device with it")
        } else if self.only_strangers_claim_the_line(conversation) {
            Ok("outranked by a successor whose inviters are not its members")
        } else if self.joined_after_warning(view, conversation) {
            Ok("added to a group whose members had already been told")
        } else {
            Err("and does not know")
        }
    }

    /// Whether the device was added by an account that had yet to reach the later group that it was in.
    fn lacked_the_inviter(&self, view: &View<'_>, conversation: &Conversation) -> bool {
        let (line, state) = (self.ledger.of(conversation.origin), &conversation.state);
        let mut adds = line
            .clone()
            .filter(|it| it.group() == state.group() && it.adds(view.id).is_some());
        adds.any(|add| {
            let mut later = line.clone().filter(|it| rank(&it.state) > rank(state));
            let own = later.rfind(|it| it.index < add.index && it.seats(view.id));
            own.zip(add.commit())
                .is_some_and(|(own, add)| !own.state.is_member(add.sender().account()))
        })
    }

    /// Whether a further restore took a stranded notice out of the group's log.
    fn lost_its_warning(&self, conversation: &Conversation) -> bool {
        self.ledger.of(conversation.origin).any(|it| {
            it.group() == conversation.state.group()
                && matches!(it.kind, Kind::Request(Request::Stranded(..)))
                && it.lost
        })
    }

    /// Only a member can post a notice, and only one that is in a later group knows that it must.
    fn nobody_can_warn(&self, conversation: &Conversation) -> bool {
        let (origin, state) = (conversation.origin, &conversation.state);
        let mut members = self
            .views
            .iter()
            .filter(|it| it.device.is_live() && state.find_device(it.account, it.id).is_some());
        !members.any(|it| {
            it.of_origin(origin)
                .any(|it| is_in(&it.info) && rank(&it.state) > rank(state))
        })
    }

    /// Whether each member that is in a later group too was brought there by an account that is not
    /// in this one. Such an invitation could be anybody's, so it raises no alarm.
    fn only_strangers_claim_the_line(&self, conversation: &Conversation) -> bool {
        let (origin, state) = (conversation.origin, &conversation.state);
        let later = |it: &&Entry| rank(&it.state) > rank(state);
        let mut members = state.tree().leaves().map(Leaf::certificate);
        members.all(|member| {
            let adds = |it: &&Entry| it.adds(member.device()).is_some();
            self.ledger
                .of(origin)
                .filter(later)
                .filter(adds)
                .all(|add| {
                    let inviter = add.commit().map(|it| it.sender().account());
                    let mut own_log = self
                        .ledger
                        .of(origin)
                        .filter(|it| it.group() == state.group());
                    let then = own_log.rfind(|it| !it.lost && it.index < add.index);
                    let has_it = |it: &PublicState| inviter.is_some_and(|who| it.is_member(who));
                    add.seq > 1 && !(has_it(state) && then.is_none_or(|it| has_it(&it.state)))
                        || add.seq == 1
                            && !then.is_some_and(|it| has_it(&it.state))
                            && !has_it(state)
                })
        })
    }

    /// Whether the group's log had its notice before the device got its present leaf there.
    fn joined_after_warning(&self, view: &View<'_>, conversation: &Conversation) -> bool {
        self.ledger.of(conversation.origin).any(|it| {
            it.group() == conversation.state.group()
                && matches!(
                    it.kind,
                    Kind::Request(Request::Moved(..) | Request::Stranded(..))
                )
                && !it.lost
                && self.ledger.of(conversation.origin).any(|later| {
                    later.group() == it.group()
                        && later.index > it.index
                        && later.adds(view.id).is_some()
                })
        })
    }

    /// Whether the device is out of this group by an entry that the relay has lost.
    fn went_in_lost_entry(&self, view: &View<'_>, last: &Entry) -> bool {
        let lost = |it: &&Entry| it.lost && it.group() == last.group();
        self.ledger
            .entries
            .iter()
            .filter(lost)
            .any(|entry| entry.removes(view.id) || self.ledger.is_leaving(entry, view.account))
    }

    /// Whether members can differ, after a rollback, on whether the device belongs in a successor,
    /// or on who may found one.
    fn may_differ(&self, origin: GroupId, view: &View<'_>) -> bool {
        let is_own = |it: &Certificate| it.account() == view.account;
        let disputed = self.ledger.disputed(origin);
        let changed = disputed.clone().any(|entry| {
            let Some(commit) = entry.commit().filter(|it| !it.core().carried_over) else {
                return false;
            };
            let changes = commit.changes();
            let mut leaves = changes
                .added
                .iter()
                .chain(&changes.removed)
                .map(Leaf::certificate);
            leaves.any(is_own)
                || entry.seq > 1 && !(changes.promoted.is_empty() && changes.demoted.is_empty())
        });
        let since = disputed.clone().next().map_or(0, |it| it.submitted);
        let admins = disputed.flat_map(|entry| {
            let members = entry.state.tree().leaves().map(Leaf::certificate);
            members.filter(|it| entry.state.is_admin(it.account()))
        });
        let unfit = |admin: DeviceId| {
            self.view(admin).is_none_or(|it| {
                it.device.is_retired()
                    || it.device.was_restored_after(since)
                    || it.of_origin(origin).all(|it| !is_in(&it.info))
                    || self.was_to_go(origin, &it.device.account)
            })
        };
        changed
            || self.was_to_go(origin, &view.device.account)
            || BTreeSet::from_iter(admins.map(Certificate::device))
                .into_iter()
                .any(unfit)
    }
}

/// Each device, and whether its account is an admin.
type Roster = BTreeSet<(DeviceId, bool)>;

fn roster(info: &GroupInfo) -> Roster {
    let members = info.members.iter();
    let devices = members.flat_map(|member| member.devices.iter().map(|it| (it.id, member.admin)));
    devices.collect()
}

fn relays_roster(state: &PublicState) -> Roster {
    let members = state.tree().leaves().map(Leaf::certificate);
    let devices = members.map(|it| (it.device(), state.is_admin(it.account())));
    devices.collect()
}
