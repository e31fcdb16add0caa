//! Requests, from when they are stored until the log shows them or they are given up.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sheaf_proto::{Name, limits};

use super::actions::Addition;
use crate::{
    Error, EventKind, GroupId, MessageId, Notice, SkipReason, Skipped,
    device::{Action, Device, history::Stored, succession::Carried},
    store::{Record, Table, Vault},
};

/// Added to the number of an ordinary intent, so that those of a succession come first.
pub(in crate::device) const ORDINARY: u64 = 1 << 62;

/// Messages that were given up after an attempt, and are still known as this device's if they land.
const GIVEN_UP: usize = 16;

/// A stored request. It says what is wanted, so it can be built again on any later epoch.
#[derive(Clone, Serialize, Deserialize)]
pub(in crate::device) struct Intent {
    pub(in crate::device) id: MessageId,
    /// The id that the relay accepts at most once, however often the request is built.
    pub(in crate::device) submission: MessageId,
    pub(in crate::device) action: Action,
    /// For a message: it has certainly never been submitted, so it can still be changed or dropped.
    #[serde(default)]
    pub(in crate::device) unsent: bool,
    /// For a post: its text was changed while it was `unsent`.
    #[serde(default)]
    pub(in crate::device) edited: bool,
    /// Its row already says that it is no longer `unsent`, so submitting it takes no further write.
    #[serde(skip)]
    pub(in crate::device) marked: bool,
}

/// The result of a request that has taken effect.
#[derive(Clone)]
pub(crate) struct Receipt {
    pub(crate) seq: u64,
    pub(crate) skipped: Vec<Skipped>,
}

/// News for the client, once the transaction is durable.
pub(crate) enum Settled {
    /// This request has been stored in this conversation.
    Stored(GroupId, MessageId),
    Finished(MessageId, Result<Receipt, Error>),
    /// The conversation's requests cannot be tried for now.
    Held(GroupId, Error),
    /// The planner may have something new to do.
    Plan,
    /// There is something to do about an attachment.
    Chores,
    /// A message disappears sooner than any other.
    Expiry,
    Notice(Notice),
}

pub(in crate::device) fn load(vault: &Vault, id: GroupId) -> Result<BTreeMap<u64, Intent>, Error> {
    let rows = vault
        .scan(&Table::Outbox.key(&[id.as_bytes()]))?
        .into_iter();
    rows.map(|(key, record)| {
        let place = key.try_into().map_err(|_| Error::damaged("the outbox"))?;
        Ok((u64::from_be_bytes(place), record.parse()?))
    })
    .collect()
}

impl Device {
    /// Stores a user's request, unless it is already clear that it cannot be carried out.
    pub(crate) fn request(&mut self, id: GroupId, action: Action) -> Result<(), Error> {
        let (lead, mut others) = (self.lead(id)?, self.live_parts(id)?);
        // Leaving and the disappearing time hold for every part of a direct conversation.
        others.retain(|it| *it != lead && (action.is_leave() || action.is_message()));
        others.retain(|it| self.check_request(*it, &action).is_ok());
        for part in [lead].into_iter().chain(others) {
            self.request_in(part, action.clone())?;
        }
        Ok(())
    }

    pub(super) fn request_in(&mut self, part: GroupId, action: Action) -> Result<(), Error> {
        self.check_request(part, &action)?;
        if action.is_message() {
            self.accept(part)?;
        }
        self.enqueue(part, ORDINARY, action);
        Ok(())
    }

    pub(crate) fn add(&mut self, id: GroupId, names: &[Name]) -> Result<(), Error> {
        self.add_to_part(self.lead(id)?, names)
    }

    pub(in crate::device) fn add_to_part(
        &mut self,
        id: GroupId,
        names: &[Name],
    ) -> Result<(), Error> {
        self.check_request(id, &addition(names))?;
        self.enqueue_additions(id, names);
        Ok(())
    }

    pub(in crate::device) fn enqueue_additions(&mut self, id: GroupId, names: &[Name]) {
        for names in names.chunks(limits::CLAIM_NAMES) {
            self.enqueue(id, ORDINARY, addition(names));
        }
    }

    /// `rank` is [`ORDINARY`], or 0 to come before all that are.
    pub(in crate::device) fn enqueue(&mut self, id: GroupId, rank: u64, action: Action) {
        let intent = self.random_id();
        self.enqueue_as(id, rank, intent, action);
    }

    pub(super) fn enqueue_as(&mut self, id: GroupId, rank: u64, intent: MessageId, action: Action) {
        self.counters.intent += 1;
        self.save_counters();
        if !action.is_quiet() {
            self.settled.push(Settled::Stored(id, intent));
        }
        let first = self.conversation(id).is_ok_and(|it| it.outbox.is_empty());
        let intent = Intent {
            id: intent,
            submission: self.random_id(),
            unsent: true,
            edited: false,
            marked: first && action.upload().is_none() && self.can_send_at_once(id),
            action,
        };
        self.save_intent(id, rank + self.counters.intent, intent);
    }

    /// Drops messages that have become needless. One that has been submitted must be seen through:
    /// were it to land late, it would spend the key of this device's next message.
    pub(in crate::device) fn drop_unsent(
        &mut self,
        id: GroupId,
        needless: impl Fn(&Action) -> bool,
    ) {
        while let Some((place, _)) = self.find_intent(id, |it| it.unsent && needless(&it.action)) {
            self.finish(id, place, 0);
        }
    }

    /// Stores that a message may reach the relay from now on.
    pub(super) fn note_submitted(&mut self, id: GroupId, place: u64) {
        let outbox = self.conversations.get_mut(&id).map(|it| &mut it.outbox);
        if let Some(intent) = outbox.and_then(|it| it.get_mut(&place))
            && std::mem::take(&mut intent.unsent)
            && !intent.marked
        {
            let intent = intent.clone();
            self.save_intent(id, place, intent);
        }
    }

    pub(in crate::device) fn save_intent(&mut self, id: GroupId, place: u64, mut intent: Intent) {
        let unsent = intent.unsent;
        intent.unsent &= !intent.marked;
        self.vault.put(
            Table::Outbox.key(&[id.as_bytes(), &place.to_be_bytes()]),
            Record::of(&intent),
        );
        intent.unsent = unsent;
        if let Some(conversation) = self.conversations.get_mut(&id) {
            conversation.outbox.insert(place, intent);
        }
    }

    /// The first intent of a conversation that `wanted` is true of, with its place.
    pub(in crate::device) fn find_intent(
        &self,
        id: GroupId,
        wanted: impl Fn(&Intent) -> bool,
    ) -> Option<(u64, Intent)> {
        let (place, intent) = self
            .conversations
            .get(&id)?
            .outbox
            .iter()
            .find(|(_, it)| wanted(it))?;
        Some((*place, intent.clone()))
    }

    /// Takes an intent out of the outbox: it is in the log at `seq`, or nothing is left to do.
    /// An addition that has put names off goes on with those.
    pub(in crate::device) fn finish(&mut self, id: GroupId, place: u64, seq: u64) {
        let Some(intent) = self.take_intent(id, place) else {
            return;
        };
        let skipped = match intent.action {
            Action::Add(mut addition) if !addition.later.is_empty() => {
                self.session.claims.advance(intent.id, addition.names.len());
                addition.names = std::mem::take(&mut addition.later);
                addition.revision = None;
                let rest = Intent {
                    submission: self.random_id(),
                    action: Action::Add(addition),
                    ..intent
                };
                self.save_intent(id, place, rest);
                return self.settled.push(Settled::Plan);
            }
            Action::Add(addition) => {
                let left_out = |it: &Carried| {
                    addition
                        .skipped
                        .iter()
                        .any(|skipped| skipped.name == it.name)
                };
                let left_out = addition.members.iter().filter(|it| left_out(it));
                self.note_stragglers(id, left_out.cloned().collect());
                let asked = !addition.members_only && !addition.again;
                if asked { addition.skipped } else { Vec::new() }
            }
            _ => Vec::new(),
        };
        for skipped in skipped
            .iter()
            .filter(|it| it.reason != SkipReason::AlreadyMember)
        {
            self.record_at(id, seq, self.now(), EventKind::NotAdded(skipped.clone()));
        }
        self.settled
            .push(Settled::Finished(intent.id, Ok(Receipt { seq, skipped })));
    }

    /// Gives an intent up. The history keeps a message, so that it is not lost.
    pub(super) fn abandon(&mut self, id: GroupId, place: u64, error: &Error) -> Result<(), Error> {
        let Some(intent) = self.take_intent(id, place) else {
            return Ok(());
        };
        if let Action::Add(addition) = &intent.action {
            self.note_stragglers(id, addition.members.clone());
        } else if intent.action.is_message() && !intent.unsent {
            self.edit_conversation(id, |it| {
                it.given_up.insert(0, intent.id);
                it.given_up.truncate(GIVEN_UP);
            });
        }
        if intent.action.is_quiet() {
            return Ok(());
        }
        let mut message = None;
        if let Some((post, mut row)) = self.queued_row(place, &intent)
            && self.row(id, post)?.is_none()
        {
            row.failure = Some(error.to_string());
            self.append_row(id, post, row)?;
            message = Some(post);
        }
        let failed = Stored::Failed {
            request: intent.action.describe().to_owned(),
            reason: error.to_string(),
            message,
        };
        let seq = self.current_seat(id).map_or(0, |seat| seat.notes.seq);
        self.store_event(id, seq, self.now(), failed);
        self.settled
            .push(Settled::Finished(intent.id, Err(error.clone())));
        Ok(())
    }

    pub(super) fn abandon_all(&mut self, id: GroupId, error: &Error) -> Result<(), Error> {
        while let Some((place, _)) = self.find_intent(id, |_| true) {
            self.abandon(id, place, error)?;
        }
        Ok(())
    }

    pub(in crate::device) fn take_intent(&mut self, id: GroupId, place: u64) -> Option<Intent> {
        self.vault
            .delete(Table::Outbox.key(&[id.as_bytes(), &place.to_be_bytes()]));
        self.conversations.get_mut(&id)?.outbox.remove(&place)
    }
}

fn addition(names: &[Name]) -> Action {
    let names = names.iter().map(Name::to_string);
    Action::Add(Addition::of_accounts(names.collect()))
}
