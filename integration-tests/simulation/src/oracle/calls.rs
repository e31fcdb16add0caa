//! Every call ends done, or failed for a cause, and what it said is what happened.

use std::collections::BTreeSet;

use sheaf_proto::Request;
use sheaf_sdk::{Error, Event, EventKind, Status};

use super::{
    Case, View,
    causes::{Attempt, parse},
};
use crate::{
    calls::{Ask, Call, Reply, Text, title},
    incidents::Trouble,
    ledger::{Entry, Kind, Said},
    world::Moment,
};

/// The `Failed` events that have been put down to a call, by device and cursor.
type Claimed = BTreeSet<(usize, u64)>;

impl<'a> Case<'a> {
    pub(super) fn check_calls(&self) {
        let mut claimed = Claimed::new();
        for (number, call) in self.calls.iter().enumerate() {
            let ask = format!("{:?}", call.ask);
            let kind = ask.split('(').next().unwrap_or_default();
            let verdict = self
                .check_log(number)
                .and_then(|()| self.outcome(number, &mut claimed));
            match verdict {
                Ok(outcome) => self.world.count(format!("call: {kind} {outcome}")),
                Err(what) => self.fail(self.author(call), format!("call {number}, {ask}, {what}")),
            }
        }
    }

    fn outcome(&self, number: usize, claimed: &mut Claimed) -> Result<&'static str, String> {
        let (call, attempt) = (&self.calls[number], self.attempt(number));
        let reply = match call.answer.as_ref().ok_or("got no answer")? {
            Ok(reply) => reply,
            Err(error) if !self.confirms(&attempt, error) => {
                return Err(format!("failed without a cause: {error:?}"));
            }
            Err(_) => return self.check_refusal(number).map(|()| "failed for a cause"),
        };
        match reply {
            Reply::Sent(seq) if self.logged(number).iter().all(|it| it.seq != *seq) => {
                Err("is not in the log where it was acknowledged".into())
            }
            Reply::Skipped(skipped) => {
                match skipped.iter().find(|it| !self.confirms_skip(&attempt, it)) {
                    Some(skipped) => Err(format!("has no cause for {skipped:?}")),
                    None if self
                        .took_effect(&attempt, |name| skipped.iter().any(|it| it.name == name)) =>
                    {
                        Ok("done")
                    }
                    None => Err("is said to be done, and is not".into()),
                }
            }
            Reply::Done if !self.took_effect(&attempt, |_| false) => {
                Err("is said to be done, and is not".into())
            }
            Reply::Queued(_) if call.probe => Err("is queued although all is quiet".into()),
            Reply::Queued(_) => self.outcome_of_queued(call, &attempt.queued(), claimed),
            _ => Ok("done"),
        }
    }

    fn outcome_of_queued(
        &self,
        call: &Call,
        attempt: &Attempt<'_>,
        claimed: &mut Claimed,
    ) -> Result<&'static str, String> {
        let conversation = self.view_of(call).and_then(|view| {
            view.conversations
                .iter()
                .find(|it| Some(it.info.id) == call.group)
        });
        let events = conversation.into_iter().flat_map(|it| &it.events);
        let events = Vec::from_iter(events.filter(|it| it.cursor > call.cursor));
        let skipped = |name: &str| {
            events.iter().any(|event| {
                matches!(&event.kind, EventKind::NotAdded(it) if it.name == name && self.confirms_skip(attempt, it))
            })
        };
        if self.took_effect(attempt, skipped) {
            return Ok("queued, then done");
        }
        // An edit that a later one has replaced must leave the event to that one.
        let is_replaced = matches!(call.ask, Ask::Edit(_))
            && (attempt.number).is_some_and(|it| self.is_edited_again(it, Moment::MAX));
        let mut failures = events.iter().filter(|it| self.explains(attempt, it));
        if !is_replaced && failures.any(|it| claimed.insert((call.author, it.cursor))) {
            return Ok("queued, then failed for a cause");
        }
        let deleted = |letter| self.deletions(letter).any(|it| it.author == call.author);
        let why = if attempt.device.is_retired() {
            "queued by a revoked device"
        } else if attempt.device.forgot_part_of(&call.span) {
            "queued in a store that a backup replaced"
        } else if conversation
            .is_some_and(|it| it.info.status == Status::RolledBack && it.info.queued > 0)
        {
            "queued for a successor"
        } else if attempt.number.is_some_and(|number| match call.ask {
            Ask::Edit(target) => deleted(target.letter) || is_replaced,
            _ => deleted(number),
        }) {
            return Ok("queued, then withdrawn");
        } else {
            return Err("was queued and has vanished".into());
        };
        self.excuse(why);
        Ok("excused")
    }

    /// Whether a `Failed` event is of this attempt, and gives a true cause.
    pub(super) fn explains(&self, attempt: &Attempt<'_>, event: &Event) -> bool {
        let EventKind::Failed {
            request,
            reason,
            message,
            ..
        } = &event.kind
        else {
            return false;
        };
        let letter = message.as_ref().and_then(|it| Text::parse(&it.text));
        // A group's first members are added by a request of their own.
        let adds = matches!(attempt.ask, Ask::Create(_)) && request == "add members";
        (adds || attempt.ask.description() == Some(request))
            && letter.is_none_or(|it| Some(it.letter) == attempt.number)
            && self.confirms(attempt, &parse(reason))
    }

    /// Whether the log has what was asked for. `skipped` says whom the device left out for a cause.
    fn took_effect(&self, attempt: &Attempt<'_>, skipped: impl Fn(&str) -> bool) -> bool {
        let (own, id) = (self.account(&attempt.device.account), attempt.device.id());
        let added = |name: &String| {
            skipped(name) || self.saw(attempt, |it| it.is_member(self.account(name)))
        };
        let entries = self.entries_in(attempt);
        let logged = attempt.number.is_some_and(|it| !self.logged(it).is_empty());
        match attempt.ask {
            Ask::Create(names) => !entries.is_empty() && names.iter().all(added),
            Ask::Add(name) => added(name),
            Ask::Remove(name) => self.saw(attempt, |it| !it.is_member(self.account(name))),
            Ask::Promote(name) => self.saw(attempt, |it| {
                it.is_admin(self.account(name)) || !it.is_member(self.account(name))
            }),
            Ask::Demote(name) => self.saw(attempt, |it| !it.is_admin(self.account(name))),
            Ask::Rotate => entries.iter().any(|entry| {
                entry.author() == id
                    && entry.submitted > attempt.span.start
                    && entry.commit().is_some_and(|it| it.core().path.is_some())
            }),
            Ask::Leave => entries.iter().any(|entry| match &entry.kind {
                Kind::Request(Request::Leave(by, _)) => by.account() == own,
                _ => id.is_some_and(|id| entry.revokes(id)),
            }),
            Ask::Send | Ask::SendFile | Ask::Title => logged,
            // What is changed in the outbox goes out as it is by then, if at all.
            Ask::Edit(target) => {
                let is_older = |it: &Entry| matches!(it.said(), Some(Said::Post(it)) if Some(it.version) < attempt.number);
                // A backup sends the first version if it lacks the edit, or does not know that it has.
                let is_forgotten = |it: &Entry| attempt.device.forgot(it.submitted).is_some();
                let mut older = self.posts(target.id).filter(|it| is_older(it));
                logged || attempt.device.forgot_part_of(&attempt.span) || older.all(is_forgotten)
            }
            Ask::Delete(target) => {
                let deletion = Said::Deletion(target.id);
                let mut entries = self.ledger.entries.iter();
                entries.any(|it| it.said() == Some(&deletion) && it.moment < attempt.span.end)
                    || attempt.device.forgot_part_of(&attempt.span)
                    || self
                        .posts(target.id)
                        .all(|it| self.was_given_up_in_flight(it))
            }
            // The checks of agreement and delivery see to these.
            _ => true,
        }
    }

    /// The entries that have a call's post, edit or title.
    fn logged(&self, number: usize) -> Vec<&'a Entry> {
        Vec::from_iter(
            self.ledger
                .entries
                .iter()
                .filter(|entry| match entry.said() {
                    Some(Said::Post(text)) => text.letter == number,
                    Some(Said::Edit(text)) => text.version == number,
                    Some(Said::Title(said)) => {
                        // In a successor, any admin that has seen a title may set it again.
                        let own = entry.author() == self.author(&self.calls[number]).id();
                        *said == title(number) && (own || entry.state.lineage().is_none())
                    }
                    _ => false,
                }),
        )
    }

    /// What the log may have of a call, whatever its answer.
    fn check_log(&self, number: usize) -> Result<(), String> {
        let (call, attempt, logged) = (
            &self.calls[number],
            self.attempt(number),
            self.logged(number),
        );
        if logged
            .iter()
            .any(|it| Some(it.origin()) != attempt.origin || it.author() != attempt.device.id())
        {
            return Err("went to another conversation, or in another's name".into());
        }
        for (index, first) in logged.iter().enumerate() {
            let again = logged[index + 1..]
                .iter()
                .any(|it| it.group() == first.group());
            if again && !(first.lost || first.expired || self.repeats_a_counter(first)) {
                return Err("is in the log twice".into());
            }
        }
        let failed = self
            .view_of(call)
            .zip(attempt.origin)
            .is_some_and(|(view, origin)| {
                view.events(origin).any(|event| {
                    matches!(&event.kind, EventKind::Failed { message: Some(it), .. }
                    if Text::parse(&it.text).is_some_and(|it| it.letter == number))
                })
            });
        if failed && !logged.iter().all(|it| self.was_given_up_in_flight(it)) {
            return Err("is in the log and is reported as failed".into());
        }
        self.check_outbox_was_changed(number)
    }

    /// A message that is edited or deleted before it was ever submitted does not go out as it was.
    fn check_outbox_was_changed(&self, number: usize) -> Result<(), String> {
        let (call, device) = (&self.calls[number], self.author(&self.calls[number]));
        let (Ask::Edit(target) | Ask::Delete(target), Some(Ok(_))) = (&call.ask, &call.answer)
        else {
            return Ok(());
        };
        let letter = &self.calls[target.letter];
        let submitted = device.tap.lock().submitted.get(&target.id).copied();
        // A device notes that it submits a message before it does so, and may die in between.
        let queued = letter.span.start..call.span.start;
        let unsure = [Trouble::Disk, Trouble::Off]
            .into_iter()
            .any(|it| self.world.had(&device.label, it, &queued));
        if letter.author != call.author || unsure || submitted.is_some_and(|it| it <= call.began) {
            return Ok(());
        }
        self.world.count("changes to the outbox");
        let is_stale = |entry: &Entry| match (entry.said(), &call.ask) {
            (Some(Said::Post(text)), Ask::Edit(_)) => text.version < number,
            _ => true,
        };
        if self.posts(target.id).any(is_stale) && device.forgot(call.span.start).is_none() {
            return Err("came while the message was queued, and it went out as it was".into());
        }
        Ok(())
    }

    /// A refused message is not in the log, unless the error says that it may have been stored.
    fn check_refusal(&self, number: usize) -> Result<(), String> {
        let call = &self.calls[number];
        let unknown = matches!(call.answer, Some(Err(Error::Storage(_) | Error::Revoked)));
        let from_backup = self.author(call).forgot(call.span.end).is_some();
        match self
            .logged(number)
            .iter()
            .all(|it| self.was_given_up_in_flight(it))
        {
            false if !unknown && !from_backup => Err("was refused and is in the log".into()),
            _ => Ok(()),
        }
    }

    /// Whether the sender of a message can have been unable to see that it is in the log.
    fn was_given_up_in_flight(&self, entry: &Entry) -> bool {
        let sender = entry.author().expect("a message has a sender");
        let device = self.device(sender);
        let handed = device.tap.lock().handed.contains_key(&entry.index);
        entry.expired
            || device.forgot(entry.submitted).is_some()
            || self.is_blind(sender, entry)
            || self.was_rolled_back(entry.origin()) && (entry.lost || !handed)
    }

    fn view_of(&self, call: &Call) -> Option<&'a View<'a>> {
        self.view(self.author(call).id()?)
    }
}
