//! What a history may hold. This is true at any time, also before things have settled.

use std::collections::{BTreeMap, BTreeSet};

use sheaf_sdk::{Distrust, Event, EventKind, GapCause, Message};

use super::{Case, Conversation, View};
use crate::{
    Fault,
    ledger::{Entry, Kind},
    workload::text,
};

impl Case<'_> {
    pub(super) fn check_history(&self, view: &View<'_>) {
        for conversation in &view.conversations {
            let (mut texts, mut last_seqs) = (BTreeSet::new(), BTreeMap::new());
            for event in &conversation.events {
                let EventKind::Message(message) = &event.kind else {
                    if !self.has_cause(view, conversation, event) {
                        let (seq, kind) = (event.seq, &event.kind);
                        self.fail(view.device, format!("has no cause for #{seq} {kind:?}"));
                    }
                    continue;
                };
                let text = &message.text;
                if !texts.insert(text) {
                    self.fail(view.device, format!("has {text} twice"));
                }
                if let [entry] = self.sources(view, conversation, event.seq, message)[..]
                    && last_seqs.insert(entry.state.group(), entry.seq) >= Some(entry.seq)
                {
                    self.fail(view.device, format!("has {text} out of order"));
                }
            }
        }
    }

    /// The entries that the device may have read a message from.
    fn sources(
        &self,
        view: &View<'_>,
        conversation: &Conversation,
        seq: u64,
        message: &Message,
    ) -> Vec<&Entry> {
        let number = self.numbers.get(&message.id).copied();
        let author = number.map(|it| &self.devices[self.letters[it].author]);
        let author = author.filter(|it| it.account == message.sender);
        let Some(author) = author.filter(|_| number.map(text).as_ref() == Some(&message.text))
        else {
            self.fail(view.device, format!("has a false message: {message:?}"));
            return Vec::new();
        };
        let mut sources = Vec::from_iter(self.ledger.entries.iter().filter(|entry| {
            entry.message() == Some(message.id)
                && entry.origin() == conversation.origin
                && entry.seats(view.id)
        }));
        // A sender that cannot read its message back enters it when the relay answers.
        let could_not_read = view.device.was_restored() || view.device.met_expiry();
        let unread = author.id == Some(view.id) && could_not_read && !sources.is_empty();
        sources.retain(|entry| entry.seq == seq);
        if sources.is_empty() && !unread {
            let text = &message.text;
            self.fail(
                view.device,
                format!("has {text} at #{seq}, unlike its stay's log"),
            );
        }
        sources
    }

    fn has_cause(&self, view: &View<'_>, conversation: &Conversation, event: &Event) -> bool {
        let (restored, expiry) = (view.device.was_restored(), view.device.met_expiry());
        let lost_keys = restored || expiry || self.lost_a_welcome(view, conversation);
        match &event.kind {
            EventKind::Gap(gap) => match gap.cause {
                GapCause::Expired => expiry,
                _ => lost_keys,
            },
            EventKind::CannotOpen { .. } => lost_keys,
            EventKind::Restored => restored,
            EventKind::Cloned => view.device.restores.len() > 1,
            EventKind::Unreadable { .. } => self.ledger.entries.iter().any(|entry| {
                let Kind::Message(sender, _) = &entry.kind else {
                    return false;
                };
                let mut devices = self.devices.iter();
                (entry.origin(), entry.seq) == (conversation.origin, event.seq)
                    && devices.any(|it| it.id == Some(sender.device()) && it.was_restored())
            }),
            EventKind::RolledBack { .. }
            | EventKind::Continued { .. }
            | EventKind::Split { .. } => self.relay_was_restored(),
            EventKind::Untrusted { reason, .. } => {
                *reason == Distrust::WasRemoved && self.relay_was_restored()
            }
            EventKind::RelayFault { .. } => false,
            _ => true,
        }
    }

    /// Whether the device could not open a welcome, and its key package may well have been gone.
    pub(super) fn lost_a_welcome(&self, view: &View<'_>, conversation: &Conversation) -> bool {
        let is_welcome = |entry: &Entry| match &entry.kind {
            Kind::Commit(commit) if entry.origin() == conversation.origin => {
                let mut added = commit.changes().added.iter();
                added.any(|leaf| leaf.certificate().device() == view.id)
            }
            _ => false,
        };
        let closed_at_joining = conversation.events.iter().any(|event| {
            let mut entries = self.ledger.entries.iter();
            matches!(event.kind, EventKind::CannotOpen { .. })
                && entries.any(|it| it.seq == event.seq && is_welcome(it))
        });
        closed_at_joining && (self.relay_was_restored() || self.world.has_struck(Fault::Absence))
    }
}
