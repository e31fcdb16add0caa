//! All members are in one group, and see it as the relay and the others do.

use std::collections::BTreeSet;

use sheaf_proto::{Certificate, Leaf, PublicState, Request};
use sheaf_sdk::{EventKind, GroupId, GroupInfo, Status};

use super::{Case, Conversation, View};
use crate::{
    ledger::{Entry, Kind},
    workload::is_in,
    world::short,
};

impl Case<'_> {
    pub(super) fn check_agreement(&self) {
        let winners = self.ledger.winners();
        for (&origin, state) in &winners {
            self.check_members(origin, state);
        }
        for view in self.views.iter().filter(|it| !it.device.is_revoked()) {
            for it in &view.conversations {
                let winner = winners.get(&it.origin);
                let seated = winner.is_some_and(|state| {
                    state.group() == it.state.group() && seat(state, view).is_some()
                });
                if it.info.queued > 0 && it.info.status != Status::RolledBack {
                    self.fail(view.device, "has an outbox that is not empty");
                }
                if is_in(&it.info) && (!seated || it.info.status == Status::RolledBack) {
                    self.check_left_behind(view, it);
                }
            }
        }
    }

    fn check_members(&self, origin: GroupId, state: &PublicState) {
        let (mut members, mut overdue) = (Vec::new(), Vec::new());
        for view in self.views {
            let Some(certificate) = seat(state, view) else {
                continue;
            };
            if view.device.is_revoked() {
                let mut devices = self.devices.iter();
                let forgotten = self.relay_was_restored()
                    && devices.any(|it| it.label == view.device.account && it.was_restored());
                overdue.extend((!forgotten).then_some(view));
                continue;
            }
            let leaving = self.ledger.is_leaving(state, certificate);
            let mut conversations = view.conversations.iter();
            let found = conversations.find(|it| it.state.group() == state.group());
            match found.map(|it| (it, it.info.status)) {
                Some((_, Status::Left)) if leaving => overdue.push(view),
                Some((it, Status::Active | Status::Request)) if !leaving => {
                    members.push((view, it))
                }
                Some((_, Status::Left | Status::Removed))
                    if self.went_in_lost_entry(view, origin) =>
                {
                    self.excuse("listed by a log that lost its removal");
                }
                // The checks of alarms and of those left behind judge these.
                Some((_, Status::Cloned | Status::RolledBack)) => {}
                _ if (self.is_disputed(origin, view) || self.admins_are_disputed(origin))
                    && view.reports_rollback(origin) =>
                {
                    self.excuse("listed by a log that it no longer follows");
                }
                found => {
                    let (group, status) = (short(state.group()), found.map(|it| it.1));
                    self.fail(view.device, format!("is in {group} and shows {status:?}"));
                }
            }
        }
        let Some(&(_, first)) = members.first() else {
            return;
        };
        self.world.count("groups compared");
        for view in overdue {
            self.fail(view.device, "has left or is revoked, and is still a member");
        }
        let titles = members.iter().map(|(_, it)| &it.info.title);
        let title = titles.max().cloned().unwrap_or_default();
        let admin_has_title = members.iter().any(|(view, it)| {
            it.info.title == title && crate::workload::is_admin(&it.info, &view.device.account)
        });
        for (view, Conversation { info, .. }) in members {
            if info.epoch != state.epoch() || roster(info) != relays_roster(state) {
                self.fail(
                    view.device,
                    "disagrees with the relay on the epoch or the roster",
                );
            }
            if info.authenticator.is_none() || info.authenticator != first.info.authenticator {
                self.fail(view.device, "has another authenticator");
            }

            if info.title.is_empty() && (title.is_empty() || !admin_has_title) {
                self.check_title_was_lost(view);
            } else if info.title != title {
                self.fail(view.device, format!("has the title {:?}", info.title));
            }
        }
    }

    fn check_title_was_lost(&self, view: &View<'_>) {
        let lost_keys = |view: &View<'_>| {
            let lost_a_welcome = view
                .conversations
                .iter()
                .any(|it| self.lost_a_welcome(view, it));
            lost_a_welcome || view.device.was_restored() || view.device.met_expiry()
        };
        if self.views.iter().any(lost_keys) {
            self.excuse("a title that no admin has");
        } else {
            self.fail(view.device, "has no title");
        }
    }

    /// The device takes itself for a member, and the conversation goes on without it, or not at all.
    fn check_left_behind(&self, view: &View<'_>, conversation: &Conversation) {
        let (origin, group) = (conversation.origin, short(conversation.state.group()));
        let mut events = conversation.events.iter().rev();
        let told = events.find_map(|event| match event.kind {
            EventKind::RolledBack { .. } | EventKind::Split { .. } => Some(true),
            EventKind::Joined { .. } | EventKind::Continued { .. } => Some(false),
            _ => None,
        });
        let mut events = self.views.iter().flat_map(|it| it.events(origin));
        let not_added = events.any(
            |event| matches!(&event.kind, EventKind::NotAdded(it) if it.name == view.device.account),
        );
        if !(not_added || self.is_disputed(origin, view) || self.admins_are_disputed(origin)) {
            self.fail(view.device, format!("is left in {group} without a reason"));
        } else if told == Some(true) {
            self.excuse("left out of a successor, and told");
        } else if not_added && self.lost_its_warning(conversation) {
            self.excuse("not added to a successor, and only its founder was told");
        } else if self.winner_is_deserted(origin) {
            self.excuse("outranked by a successor that only revoked devices are in");
        } else if self.joined_after_split(view, conversation) {
            self.excuse("invited to a successor that had already lost");
        } else {
            self.fail(
                view.device,
                format!("is left in {group}, and does not know"),
            );
        }
    }

    /// Whether a further restore took a stranded notice out of the group's log.
    fn lost_its_warning(&self, conversation: &Conversation) -> bool {
        self.disputed_entries(conversation.origin).any(|it| {
            it.state.group() == conversation.state.group()
                && matches!(it.kind, Kind::Request(Request::Stranded(..)))
                && it.lost
        })
    }

    fn winner_is_deserted(&self, origin: GroupId) -> bool {
        self.ledger.winners().get(&origin).is_some_and(|winner| {
            let mut seated = self.views.iter().filter(|it| seat(winner, it).is_some());
            seated.all(|it| it.device.is_revoked())
        })
    }

    /// Whether the group's log had its moved notice before the device had a leaf there.
    fn joined_after_split(&self, view: &View<'_>, conversation: &Conversation) -> bool {
        self.disputed_entries(conversation.origin).any(|it| {
            it.state.group() == conversation.state.group()
                && matches!(it.kind, Kind::Request(Request::Moved(..)))
                && !it.lost
                && !it.seats(view.id)
        })
    }

    /// Whether the device is out by a commit that the relay has lost.
    pub(super) fn went_in_lost_entry(&self, view: &View<'_>, origin: GroupId) -> bool {
        let mut conversations = view.conversations.iter();
        conversations.any(|it| it.origin == origin && !is_in(&it.info))
            && self
                .disputed_entries(origin)
                .any(|entry| match &entry.kind {
                    Kind::Commit(commit) if entry.lost => commit
                        .changes()
                        .removed
                        .iter()
                        .any(|leaf| leaf.certificate().device() == view.id),
                    _ => false,
                })
    }

    /// The entries of a conversation since the oldest backup that the relay was restored from.
    fn disputed_entries(&self, origin: GroupId) -> impl Iterator<Item = &Entry> {
        let undisputed = self.ledger.undisputed.unwrap_or(usize::MAX);
        let entries = self.ledger.entries.iter().skip(undisputed);
        entries.filter(move |it| it.origin() == origin)
    }

    /// Whether its account has come or gone since then, so that members may differ about it, or an
    /// admin has asked to remove it.
    fn is_disputed(&self, origin: GroupId, view: &View<'_>) -> bool {
        let is_own = |it: &Certificate| it.name() == view.device.account;
        let unwanted = self.removals.iter().any(|(group, name)| {
            *name == view.device.account && self.ledger.origin(*group) == origin
        });
        self.relay_was_restored() && unwanted
            || self.disputed_entries(origin).any(|it| match &it.kind {
                Kind::Commit(commit) if !commit.core().carried_over => {
                    let changes = commit.changes();
                    let leaves = changes.added.iter().chain(&changes.removed);
                    leaves.map(Leaf::certificate).any(is_own)
                }
                Kind::Request(Request::Leave(by, _)) => is_own(by),
                _ => false,
            })
    }

    /// Whether members may differ about who may found a successor, or no admin is able to.
    fn admins_are_disputed(&self, origin: GroupId) -> bool {
        let roles_changed = self.disputed_entries(origin).any(|it| match &it.kind {
            Kind::Commit(commit) if !commit.core().carried_over && it.seq > 1 => {
                !commit.changes().promoted.is_empty() || !commit.changes().demoted.is_empty()
            }
            _ => false,
        });
        let was_admin = |view: &&View<'_>| {
            self.disputed_entries(origin).any(|entry| {
                seat(&entry.state, view).is_some_and(|it| entry.state.is_admin(it.account()))
            })
        };
        let unfit = |view: &View<'_>| {
            let stopped = view.conversations.iter().any(|it| !is_in(&it.info));
            let device = view.device;
            stopped
                || device.is_revoked()
                || device.was_restored()
                || self.is_disputed(origin, view)
        };
        roles_changed || self.views.iter().filter(was_admin).any(unfit)
    }
}

fn seat<'a>(state: &'a PublicState, view: &View<'_>) -> Option<&'a Certificate> {
    let mut members = state.tree().leaves().map(Leaf::certificate);
    members.find(|it| it.device() == view.id)
}

/// Each device, and whether its account is an admin.
type Roster = BTreeSet<(sheaf_sdk::DeviceId, bool)>;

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
