//! Requests, from when they are stored until the log shows them or they are given up.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use sheaf_proto::{Name, limits, wire};

use super::{Device, seat::Standing};
use crate::{
    AccountId, DeviceId, Error, EventKind, GroupId, MessageId, SkipReason, Skipped,
    error::check_limit,
    store::{Record, Table, Vault},
};

/// Requests that may wait in one group's outbox, and the bytes of their texts.
const QUEUED_REQUESTS: usize = 10_000;
const QUEUED_BYTES: usize = 64 << 20;

/// Added to the number of an ordinary intent, so that those of a succession come first.
pub(super) const ORDINARY: u64 = 1 << 62;

/// A stored request. It says what is wanted, so it can be built again on any later epoch.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Intent {
    pub(super) id: MessageId,
    /// The id that the relay accepts at most once, however often the request is built.
    pub(super) submission: MessageId,
    pub(super) action: Action,
    /// Set for a profile once it may have reached the relay.
    #[serde(default)]
    pub(super) tried: bool,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum Action {
    /// Stands for the founding commit, which the seat keeps.
    Found,
    Send {
        text: String,
    },
    /// Sends the profile to a device that has repaired.
    SendProfile,
    Add(Addition),
    SetRole {
        accounts: BTreeSet<AccountId>,
        role: Role,
    },
    SetPolicy {
        anyone_may_add: bool,
    },
    Rotate,
    Leave,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Role {
    Removed,
    Member,
    Admin,
}

/// At most [`limits::CLAIM_NAMES`] accounts to add in one commit.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Addition {
    pub(super) names: Vec<String>,
    /// For a successor, the only devices to add, and whether their accounts are admins.
    pub(super) carried: Option<BTreeMap<DeviceId, bool>>,
    /// Those whom the last attempt left out.
    pub(super) skipped: Vec<Skipped>,
}

/// The result of a request that has taken effect.
#[derive(Clone)]
pub(crate) struct Receipt {
    pub(crate) seq: u64,
    pub(crate) skipped: Vec<Skipped>,
}

/// News for those who wait on requests.
pub(crate) enum Settled {
    /// This request has been stored in this conversation.
    Stored(GroupId, MessageId),
    Finished(MessageId, Result<Receipt, Error>),
    /// The conversation's requests cannot be tried for now.
    Held(GroupId, Error),
}

impl Action {
    /// Whether it encrypts something to the members, and so must wait until all are trusted.
    pub(super) fn is_message(&self) -> bool {
        matches!(self, Self::Send { .. } | Self::SendProfile)
    }

    /// The accounts, if it is a removal.
    pub(super) fn removes(&self) -> Option<&BTreeSet<AccountId>> {
        match self {
            Self::SetRole {
                accounts,
                role: Role::Removed,
            } => Some(accounts),
            _ => None,
        }
    }

    fn text(&self) -> Option<&String> {
        match self {
            Self::Send { text } => Some(text),
            _ => None,
        }
    }

    fn describe(&self) -> &'static str {
        match self {
            Self::Found => "create the group",
            Self::Send { .. } => "send a message",
            Self::SendProfile => "send the title",
            Self::Add(_) => "add members",
            Self::SetRole {
                role: Role::Removed,
                ..
            } => "remove members",
            Self::SetRole { .. } => "change roles",
            Self::SetPolicy { .. } => "change the policy",
            Self::Rotate => "rotate keys",
            Self::Leave => "leave",
        }
    }
}

pub(super) fn load(vault: &Vault, id: GroupId) -> Result<BTreeMap<u64, Intent>, Error> {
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
    pub(crate) fn request(&mut self, id: GroupId, action: Action) -> Result<MessageId, Error> {
        self.check_request(id, &action)?;
        if matches!(action, Action::Send { .. }) {
            self.accept(id)?;
        }
        Ok(self.enqueue(id, ORDINARY, action))
    }

    pub(crate) fn accept(&mut self, id: GroupId) -> Result<(), Error> {
        if !self.conversation(id)?.accepted {
            self.edit_conversation(id, |conversation| conversation.accepted = true);
        }
        Ok(())
    }

    pub(crate) fn create_group(&mut self, title: String, names: &[Name]) -> Result<GroupId, Error> {
        if self.is_revoked() {
            return Err(Error::Revoked);
        }
        let id = self.random_id();
        self.found(id, id, wire::Founding::default())?;
        self.edit_conversation(id, |it| (it.title, it.accepted) = (Some(title), true));
        self.enqueue(id, ORDINARY, Action::Found);
        self.add(id, names)?;
        Ok(id)
    }

    pub(crate) fn add(&mut self, id: GroupId, names: &[Name]) -> Result<(), Error> {
        let addition = |names: &[Name]| {
            let names = names.iter().map(Name::to_string).collect();
            Action::Add(Addition {
                names,
                ..Addition::default()
            })
        };
        self.check_request(id, &addition(names))?;
        for names in names.chunks(limits::CLAIM_NAMES) {
            self.enqueue(id, ORDINARY, addition(names));
        }
        Ok(())
    }

    /// `rank` is [`ORDINARY`], or 0 to come before all that are.
    pub(super) fn enqueue(&mut self, id: GroupId, rank: u64, action: Action) -> MessageId {
        self.counters.intent += 1;
        self.save_counters();
        let intent = Intent {
            id: self.random_id(),
            submission: self.random_id(),
            action,
            tried: false,
        };
        let intent_id = intent.id;
        self.save_intent(id, rank + self.counters.intent, intent);
        self.settled.push(Settled::Stored(id, intent_id));
        intent_id
    }

    pub(super) fn save_intent(&mut self, id: GroupId, place: u64, intent: Intent) {
        self.vault.put(
            Table::Outbox.key(&[id.as_bytes(), &place.to_be_bytes()]),
            Record::of(&intent),
        );
        if let Some(conversation) = self.conversations.get_mut(&id) {
            conversation.outbox.insert(place, intent);
        }
    }

    /// The first intent of a conversation that `wanted` is true of, with its place.
    pub(super) fn find_intent(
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
    pub(super) fn finish(&mut self, id: GroupId, place: u64, seq: u64) {
        let Some(intent) = self.take_intent(id, place) else {
            return;
        };
        let skipped = match intent.action {
            Action::Add(addition) => addition.skipped,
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

    /// Gives an intent up. The history keeps a message's text, so that it is not lost.
    pub(super) fn abandon(&mut self, id: GroupId, place: u64, error: &Error) {
        let Some(Intent {
            id: intent, action, ..
        }) = self.take_intent(id, place)
        else {
            return;
        };
        if !matches!(action, Action::SendProfile) {
            let seq = self.current_seat(id).map_or(0, |seat| seat.notes.seq);
            let (request, reason) = (action.describe().to_owned(), error.to_string());
            let failed = EventKind::Failed {
                request,
                reason,
                text: action.text().cloned(),
            };
            self.record_at(id, seq, self.now(), failed);
        }
        self.settled
            .push(Settled::Finished(intent, Err(error.clone())));
    }

    pub(super) fn abandon_all(&mut self, id: GroupId, error: &Error) {
        while let Some((place, _)) = self.find_intent(id, |_| true) {
            self.abandon(id, place, error);
        }
    }

    pub(super) fn take_intent(&mut self, id: GroupId, place: u64) -> Option<Intent> {
        self.vault
            .delete(Table::Outbox.key(&[id.as_bytes(), &place.to_be_bytes()]));
        self.conversations.get_mut(&id)?.outbox.remove(&place)
    }

    fn check_request(&self, id: GroupId, action: &Action) -> Result<(), Error> {
        let (outbox, seat) = (&self.conversation(id)?.outbox, self.current_seat(id)?);
        if self.is_revoked() {
            return Err(Error::Revoked);
        }
        if seat.notes.standing != Standing::Member {
            return Err(Error::Inactive(self.status(seat)));
        }
        check_limit(outbox.len() + 1, QUEUED_REQUESTS, "queued requests")?;
        let texts = outbox
            .values()
            .map(|it| &it.action)
            .chain([action])
            .filter_map(Action::text);
        check_limit(texts.map(String::len).sum(), QUEUED_BYTES, "queued bytes")?;

        let (state, own) = (seat.state(), self.me.certificate.account());
        let names = || state.tree().leaves().map(|leaf| leaf.certificate().name());
        let needs_admin = match action {
            Action::Send { .. } => return seat.blocker().map_or(Ok(()), Err),
            Action::Add(addition) if !state.is_admin(own) && !state.policy().anyone_may_add => {
                let members: BTreeSet<&str> = names().collect();
                addition
                    .names
                    .iter()
                    .any(|name| !members.contains(name.as_str()))
            }
            Action::SetRole { .. } | Action::SetPolicy { .. } => true,
            _ => false,
        };
        if needs_admin && !state.is_admin(own) {
            return Err(Error::NotAdmin);
        }
        let mut members = state
            .tree()
            .leaves()
            .map(|leaf| leaf.certificate().account());
        match action {
            Action::SetRole {
                accounts,
                role: Role::Removed,
            } if accounts.contains(&own) => Err(Error::Invalid(
                "an account cannot remove itself; leave instead".into(),
            )),
            Action::SetRole {
                accounts,
                role: Role::Member,
            } if !members.any(|it| state.is_admin(it) && !accounts.contains(&it)) => Err(
                Error::Invalid("a group needs an admin; promote another member first".into()),
            ),
            _ => Ok(()),
        }
    }
}
