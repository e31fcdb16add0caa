//! Whether the ledger and the known faults bear out the cause that a device gives for a failure.

use std::ops::Range;

use sheaf_proto::{PublicState, Request};
use sheaf_sdk::{Error, EventKind, GroupId, SkipReason, Skipped, Status};

use super::Case;
use crate::{
    calls::{Ask, Call, Target},
    device::Device,
    incidents::{Trouble, overlap},
    ledger::{Entry, Kind, Said, rank},
    relay::RETENTION_DAYS,
    setting::RELAY,
    world::{DAY, Moment},
};

/// One device's attempt at a request. A cause counts only if it lies within it.
pub(super) struct Attempt<'a> {
    pub(super) device: &'a Device,
    pub(super) ask: &'a Ask,
    /// The call's number, unless the device made the request by itself.
    pub(super) number: Option<usize>,
    pub(super) origin: Option<GroupId>,
    /// The group as the device saw it at the start.
    pub(super) seen: Option<&'a PublicState>,
    pub(super) span: Range<Moment>,
}

impl Attempt<'_> {
    /// Going on after the answer, in the outbox.
    pub(super) fn queued(mut self) -> Self {
        self.span.end = Moment::MAX;
        self
    }
}

/// The error that a `Failed` event quotes.
pub(super) fn parse(reason: &str) -> Error {
    let statuses = [Status::Left, Status::Removed, Status::Cloned].map(Error::Inactive);
    let mut known = statuses
        .into_iter()
        .chain([Error::NotAdmin, Error::Revoked]);
    let found = known.find(|it| it.to_string() == reason);
    found.unwrap_or_else(|| Error::Invalid(reason.to_owned()))
}

impl<'a> Case<'a> {
    /// The attempt from a call to its answer.
    pub(super) fn attempt(&self, number: usize) -> Attempt<'a> {
        let call: &'a Call = &self.calls[number];
        let lineage = call.seen.as_ref().and_then(PublicState::lineage);
        Attempt {
            device: self.author(call),
            ask: &call.ask,
            number: Some(number),
            origin: lineage.map(|it| it.origin).or(call.group),
            seen: call.seen.as_ref(),
            span: call.span.clone(),
        }
    }

    /// The entries that the device can have read in an attempt, from the epoch that it began in.
    pub(super) fn entries_in(&self, attempt: &Attempt<'_>) -> Vec<&'a Entry> {
        let handed = &attempt.device.tap.lock().handed;
        let entries = self.ledger.entries.iter();
        Vec::from_iter(entries.filter(|entry| {
            Some(entry.origin()) == attempt.origin
                && handed
                    .get(&entry.index)
                    .is_some_and(|at| *at < attempt.span.end)
                && attempt.seen.is_none_or(|seen| {
                    (rank(&entry.state), entry.state.epoch()) >= (rank(seen), seen.epoch())
                })
        }))
    }

    /// Whether the device can have seen the group in such a state during the attempt.
    pub(super) fn saw(&self, attempt: &Attempt<'_>, such: impl Fn(&PublicState) -> bool) -> bool {
        attempt.seen.is_some_and(&such) || self.entries_in(attempt).iter().any(|it| such(&it.state))
    }

    pub(super) fn confirms(&self, attempt: &Attempt<'_>, error: &Error) -> bool {
        let (device, ask, span) = (attempt.device, attempt.ask, &attempt.span);
        let (own, id) = (self.account(&device.account), device.id());
        let had = |trouble| self.world.had(&device.label, trouble, span);
        let read = |such: &dyn Fn(&Entry) -> bool| self.entries_in(attempt).into_iter().any(such);
        let is_outsider = |name: &String| self.saw(attempt, |it| !it.is_member(self.account(name)));
        let may_not = || self.saw(attempt, |it| !it.is_admin(own));
        match (error, ask) {
            (Error::Storage(_), _) => had(Trouble::Disk) || had(Trouble::Off),
            (Error::Closed, _) => had(Trouble::Off),
            (Error::Revoked, _) => self.may_be_revoked(device, span.end),
            (Error::Inactive(Status::Left), _) => read(&|entry| match &entry.kind {
                Kind::Request(Request::Leave(by, _)) => by.account() == own,
                Kind::Commit(commit) => commit.changes().left.contains(&own),
                _ => id.is_some_and(|id| entry.revokes(id)),
            }),
            (Error::Inactive(Status::Removed), _) => {
                read(&|it| id.is_some_and(|id| it.removes(id)))
            }
            (Error::Inactive(Status::Cloned), _) => self.may_pass_for_a_clone(device),
            (Error::NotAdmin, Ask::Add(name)) => may_not() && is_outsider(name),
            (Error::NotAdmin, Ask::Create(names)) => may_not() && names.iter().any(is_outsider),
            (Error::NotAdmin, Ask::Remove(_) | Ask::Promote(_) | Ask::Demote(_) | Ask::Title) => {
                may_not()
            }
            (
                Error::NotMember(said),
                Ask::Remove(name) | Ask::Promote(name) | Ask::Demote(name),
            ) => said == name && is_outsider(name),
            (Error::NotAuthor, Ask::Edit(target) | Ask::Delete(target)) => {
                self.author(&self.calls[target.letter]).account != device.account
                    && (matches!(ask, Ask::Edit(_)) || may_not())
            }
            (Error::UnknownMessage(_), Ask::Edit(it) | Ask::Delete(it) | Ask::Open(it)) => {
                self.deletions(it.letter).any(|it| it.span.start < span.end)
            }
            (Error::Untrusted { name, .. }, _) => {
                self.has_new_key(name)
                    || (attempt.origin).is_some_and(|it| self.may_be_distrusted(it, name))
            }
            (
                Error::Offline(_) | Error::Relay(_),
                Ask::Open(_) | Ask::Recover | Ask::Revoke(_) | Ask::ReplaceKey,
            ) => self.was_cut_off(device, span),
            (
                Error::Link(_) | Error::Offline(_) | Error::Relay(_),
                Ask::Offer(it) | Ask::Join(it),
            ) => [device, &self.simulation.devices[*it]]
                .into_iter()
                .any(|side| self.breaks_a_link(side, span)),
            (Error::Attachment(_), Ask::Open(target)) => self.file_is_gone(attempt, *target),
            (Error::Invalid(why) | Error::Attachment(why), _) => self.confirms_words(attempt, why),
            _ => false,
        }
    }

    /// For the errors that differ only in their words.
    fn confirms_words(&self, attempt: &Attempt<'_>, why: &str) -> bool {
        let (device, span) = (attempt.device, &attempt.span);
        let deleted_here = |letter| {
            let mut deletions = self.deletions(letter);
            deletions.any(|it| std::ptr::eq(self.author(it), device) && overlap(&it.span, span))
        };
        match attempt.ask {
            Ask::Remove(name) if why.contains("cannot remove itself") => *name == device.account,
            Ask::Demote(name) if why.contains("needs an admin") => self.saw(attempt, |state| {
                let mut members = state.tree().leaves().map(|it| it.certificate());
                !members.any(|it| it.name() != name && state.is_admin(it.account()))
            }),
            Ask::Send | Ask::SendFile if why.contains("deleted before") => {
                attempt.number.is_some_and(deleted_here)
            }
            Ask::Edit(target) if why.contains("deleted before") => deleted_here(target.letter),
            Ask::Edit(_) if why.contains("edited again") => attempt
                .number
                .is_some_and(|it| self.is_edited_again(it, span.end)),
            Ask::Edit(target) if why.contains("never sent") => {
                let mut events = self
                    .views
                    .iter()
                    .filter(|it| std::ptr::eq(it.device, device));
                let failed = |it: &sheaf_sdk::Event| matches!(it.kind, EventKind::Failed { .. });
                // The event's own cause is checked with the history, before a restore replaces it.
                let letter = &self.calls[target.letter];
                (!letter.has_succeeded() || device.forgot_part_of(&letter.span))
                    && (device.forgot(span.start).is_some()
                        || events.all(|it| {
                            attempt
                                .origin
                                .is_some_and(|origin| it.events(origin).any(failed))
                        }))
            }
            // A backup has the store, and not the files that were deleted after it.
            Ask::SendFile if why.contains("no longer in the home") => {
                device.was_restored_after(span.start)
            }
            Ask::Title if why.contains("present settings") => device.id().is_some_and(|id| {
                let mut entries = self.ledger.entries.iter();
                entries.any(|it| Some(it.origin()) == attempt.origin && self.is_blind(id, it))
            }),
            Ask::Revoke(other) if why.contains("has no device") => {
                self.may_be_unlisted(&self.simulation.devices[*other], attempt)
            }
            _ => false,
        }
    }

    pub(super) fn confirms_skip(&self, attempt: &Attempt<'_>, skipped: &Skipped) -> bool {
        let account = self.account(&skipped.name);
        match skipped.reason {
            SkipReason::AlreadyMember => self.saw(attempt, |it| it.is_member(account)),
            SkipReason::NoKeyPackage => self.simulation.devices_of(&skipped.name).all(|(_, it)| {
                let seated = |state: &PublicState| {
                    it.id()
                        .is_some_and(|id| state.find_device(account, id).is_some())
                };
                self.may_have_no_package(it, &attempt.span) || self.saw(attempt, seated)
            }),
            SkipReason::KeyChanged => self.has_new_key(&skipped.name),
            _ => false,
        }
    }

    /// Whether the account has set out to replace its key. Not everybody need know the device that did.
    pub(super) fn has_new_key(&self, name: &str) -> bool {
        let mut calls = self.calls.iter();
        calls.any(|it| it.ask == Ask::ReplaceKey && self.author(it).account == name)
    }

    /// Whether the device of an edit was asked for another edit of the same message by then.
    pub(super) fn is_edited_again(&self, number: usize, by: Moment) -> bool {
        let edit = &self.calls[number];
        let mut later = self.calls[number + 1..].iter();
        later.any(|it| {
            matches!(it.ask, Ask::Edit(_))
                && (it.author, &it.ask) == (edit.author, &edit.ask)
                && it.span.start < by
        })
    }

    /// The calls that delete a letter.
    pub(super) fn deletions(&self, letter: usize) -> impl Iterator<Item = &'a Call> {
        let calls = self.calls.iter();
        calls.filter(move |it| matches!(it.ask, Ask::Delete(target) if target.letter == letter))
    }

    /// Whether somebody had reason to revoke it by then.
    pub(super) fn may_be_revoked(&self, device: &Device, by: Moment) -> bool {
        let is_it = |index: usize| std::ptr::eq(&*self.simulation.devices[index], device);
        let asked = self.calls.iter().any(|call| {
            call.span.start < by
                && match call.ask {
                    Ask::Revoke(index) => is_it(index),
                    Ask::Offer(index) => is_it(index) && !call.has_succeeded(),
                    Ask::ReplaceKey => {
                        let retired = device.life.lock().retired;
                        self.author(call).account == device.account
                            && retired.is_some_and(|it| it < call.span.start)
                    }
                    _ => false,
                }
        });
        asked || self.may_pass_for_a_clone(device)
    }

    /// Whether a restore has made it forget a commit that came after the repair of another restore.
    pub(super) fn may_pass_for_a_clone(&self, device: &Device) -> bool {
        let Some(id) = device.id() else { return false };
        let mut doubles = self
            .ledger
            .entries
            .iter()
            .filter(|it| self.is_double(id, it));
        doubles.any(|second| {
            let mut earlier = self.ledger.ancestry(second).skip(1);
            earlier.any(|first| {
                self.is_double(id, first)
                    && device.forgot(first.submitted) < device.forgot(second.submitted)
            })
        })
    }

    /// Whether a rollback can have undone this account's removal, or that of one who added it.
    pub(super) fn may_be_distrusted(&self, origin: GroupId, name: &str) -> bool {
        let went = |name: &str| {
            let commits = self.ledger.of(origin).filter_map(Entry::commit);
            let mut removed = commits.flat_map(|it| &it.changes().removed);
            removed.any(|it| it.certificate().name() == name)
                || self
                    .calls_in(origin)
                    .any(|it| matches!(&it.ask, Ask::Remove(it) if it == name))
        };
        let commits = self
            .ledger
            .of(origin)
            .filter(|it| it.seq > 1)
            .filter_map(Entry::commit);
        let mut added = commits.flat_map(|it| &it.changes().added);
        self.was_rolled_back(origin)
            && (went(name)
                || added.any(|it| it.certificate().name() == name)
                    && self.simulation.accounts.iter().any(|it| went(&it.name)))
    }

    /// Whether its network, or the relay, was in trouble.
    fn was_cut_off(&self, device: &Device, span: &Range<Moment>) -> bool {
        let had = |who, trouble| self.world.had(who, trouble, span);
        had(&device.label, Trouble::Network)
            || had(&device.label, Trouble::Off)
            || [Trouble::Off, Trouble::Disk, Trouble::Leap]
                .into_iter()
                .any(|it| had(RELAY, it))
    }

    fn breaks_a_link(&self, side: &Device, span: &Range<Moment>) -> bool {
        self.was_cut_off(side, span)
            || self.world.had(&side.label, Trouble::Disk, span)
            || self.may_be_revoked(side, span.end)
                && side.life.lock().ready.is_some_and(|it| it < span.start)
    }

    fn may_have_no_package(&self, device: &Device, span: &Range<Moment>) -> bool {
        let stocked = device.tap.lock().stocked;
        self.may_be_revoked(device, span.end)
            || stocked.is_none_or(|at| at > span.start || self.forgot_registration(at, span))
    }

    /// Whether the relay may not list a device that `attempt` is to revoke.
    fn may_be_unlisted(&self, device: &Device, attempt: &Attempt<'_>) -> bool {
        let (life, span) = (device.life.lock().clone(), &attempt.span);
        let mut others = self
            .calls
            .iter()
            .enumerate()
            .filter(|it| Some(it.0) != attempt.number);
        others.any(|(_, it)| it.ask == *attempt.ask && it.span.start < span.end)
            || device.tap.lock().revoked_itself
            || life
                .ready
                .is_none_or(|ready| self.forgot_registration(ready, span))
    }

    fn forgot_registration(&self, ready: Moment, span: &Range<Moment>) -> bool {
        let mut restores = self.ledger.restores.iter();
        restores.any(|it| it.start < ready && it.end < span.end)
    }

    /// Whether the device's account was no member of an entry's group at some moment of the attempt.
    fn was_out(&self, attempt: &Attempt<'_>, of: &Entry) -> bool {
        let (own, span) = (self.account(&attempt.device.account), &attempt.span);
        let entries = self.ledger.of(of.origin());
        let entries = entries.filter(|it| it.state.group() == of.state.group());
        let first = entries.clone().rfind(|it| it.moment <= span.start);
        let during = entries.filter(|it| span.contains(&it.moment));
        during.chain(first).any(|it| !it.state.is_member(own))
    }

    /// Whether the relay had reason not to give a message's file.
    fn file_is_gone(&self, attempt: &Attempt<'_>, target: Target) -> bool {
        let (sent, span) = (&self.calls[target.letter], &attempt.span);
        let is_post =
            |it: &&Entry| matches!(it.said(), Some(Said::Post(it)) if it.letter == target.letter);
        let post = self.ledger.entries.iter().find(is_post);
        let Some(post) = post.filter(|it| it.moment < span.start) else {
            // Only its sender has it, unless a restore has taken it away.
            return attempt.device.was_restored_after(sent.span.start)
                || self.deletions(target.letter).next().is_some();
        };
        // A file is uploaded at most an hour before its message is submitted.
        let expiry = post.time + u64::from(RETENTION_DAYS - 1) * DAY;
        let upload = sent.span.start..post.moment;
        // The relay goes by the group that the file was sent in, as it has that now.
        let own = self.account(&attempt.device.account);
        let entries = self.ledger.of(post.origin());
        let mut since = entries.filter(|it| it.index > post.index && it.moment < span.end);
        self.deletions(target.letter)
            .any(|it| it.span.start < span.end)
            || self.author(sent).account != attempt.device.account
                && since
                    .any(|it| it.state.group() == post.state.group() && !it.state.is_member(own))
                && (self.ledger.was_restored_in(post.moment..span.end)
                    || self.was_out(attempt, post))
            || attempt
                .number
                .is_some_and(|it| self.calls[it].time > expiry)
            || self.world.had(RELAY, Trouble::Leap, &upload)
            || self
                .ledger
                .restores
                .iter()
                .any(|it| overlap(it, &upload) && it.end < span.end)
    }
}
