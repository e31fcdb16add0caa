//! What a history may hold. This is true at any time, also before things have settled.

use std::collections::{BTreeMap, BTreeSet};

use sheaf_sdk::{Distrust, Event, EventKind, Gap, GapCause, Message, MessageState};

use super::{Case, Conversation, View, causes::Attempt};
use crate::{
    calls::{Ask, Text},
    device::Source,
    ledger::{Entry, Said},
    world::Moment,
};

impl<'a> Case<'a> {
    pub(super) fn check_history(&self, view: &View<'_>) {
        for conversation in &view.conversations {
            let (mut ids, mut last_seqs) = (BTreeSet::new(), BTreeMap::new());
            for event in &conversation.events {
                let (seq, kind) = (event.seq, &event.kind);
                let EventKind::Message(message) = kind else {
                    if !self.has_cause(view, conversation, event) {
                        self.fail(view.device, format!("has no cause for #{seq} {kind:?}"));
                    }
                    continue;
                };
                let text = &message.text;
                if !ids.insert(message.id) {
                    self.fail(view.device, format!("has {text} twice"));
                }
                if let [entry] = self.sources(view, conversation, seq, message)[..]
                    && last_seqs.insert(entry.group(), entry.seq) > Some(entry.seq)
                {
                    self.fail(view.device, format!("has {text} out of order"));
                }
            }
            for message in &conversation.messages {
                let sent = matches!(message.state, MessageState::Sent | MessageState::Read);
                let linked = matches!(view.device.source, Source::Linked(_));
                if sent
                    && !(self.is_true(conversation, message)
                        && (linked || ids.contains(&message.id)))
                {
                    self.fail(view.device, format!("has a false message: {message:?}"));
                }
            }
        }
    }

    /// Whether its author wrote it so, or somebody deleted it who had the right.
    fn is_true(&self, conversation: &Conversation, message: &Message) -> bool {
        let Some(post) = self.posts(message.id).next() else {
            return false;
        };
        let (Some(sealed), Some(Said::Post(first))) = (post.message(), post.said()) else {
            return false;
        };
        let has_file = self.calls[first.letter].ask == Ask::SendFile;
        let content = if message.deleted {
            let mut entries = self.ledger.of(conversation.origin);
            entries.any(|it| self.deletes(it, post))
                && message.text.is_empty()
                && message.attachment.is_none()
        } else {
            Text::parse(&message.text).is_some_and(|text| {
                let writer = self.calls.get(text.version).map(|it| self.author(it));
                text.letter == first.letter && writer.is_some_and(|it| it.account == message.sender)
            }) && message.attachment.is_some() == has_file
        };
        content && post.origin() == conversation.origin && sealed.by.name() == message.sender
    }

    /// Whether `entry` deletes `post`, and comes from its author or an admin.
    pub(super) fn deletes(&self, entry: &Entry, post: &Entry) -> bool {
        entry
            .message()
            .zip(post.message())
            .is_some_and(|(deletion, post)| {
                let by = deletion.by.account();
                deletion.said == Said::Deletion(post.id)
                    && (by == post.by.account() || entry.state.is_admin(by))
            })
    }

    /// The entries that the device may have read a message from.
    fn sources(
        &self,
        view: &View<'_>,
        conversation: &Conversation,
        seq: u64,
        message: &Message,
    ) -> Vec<&'a Entry> {
        let mut sources = Vec::from_iter(self.posts(message.id).filter(|it| it.seats(view.id)));
        // A sender that cannot read its message back enters it when the relay answers.
        let unread = sources
            .iter()
            .any(|it| it.author() == Some(view.id) && (it.expired || self.is_blind(view.id, it)));
        if message.resent {
            if !self.was_rolled_back(conversation.origin) {
                self.world.count("posts sent again after a repair");
            }
            let sender = sources.first().and_then(|it| it.author());
            sources = Vec::from_iter(
                self.backlogs(view, conversation, seq)
                    .filter(|it| it.author() == sender),
            );
        } else {
            sources.retain(|entry| entry.seq == seq);
        }
        if sources.is_empty() && !unread {
            let what = format!("has {} at #{seq}, unlike its stay's log", message.text);
            self.fail(view.device, what);
        }
        sources
    }

    fn has_cause(&self, view: &View<'_>, conversation: &Conversation, event: &Event) -> bool {
        let origin = conversation.origin;
        let mut here = self
            .ledger
            .of(origin)
            .filter(|it| it.seq == event.seq && it.seats(view.id));
        match &event.kind {
            EventKind::Gap(gap) => self.confirms_gap(view, conversation, event.seq, gap),
            EventKind::CannotOpen { .. } => {
                here.any(|it| it.commit().is_some() && self.is_blind(view.id, it))
            }
            EventKind::Restored => here.any(|it| self.is_double(view.id, it)),
            EventKind::Cloned => {
                here.any(|it| self.is_double(view.id, it)) && self.may_pass_for_a_clone(view.device)
            }
            EventKind::Unreadable { .. } => {
                here.any(|it| self.repeats_a_counter(it) || self.repeats_a_post(it))
            }
            EventKind::Copied {
                device,
                revoked: true,
                ..
            } => self.may_pass_for_a_clone(self.device(*device)),
            EventKind::Copied { device, .. } => {
                here.any(|it| it.author() == Some(*device) && self.is_of_a_former_self(it, view))
            }
            EventKind::RolledBack { .. }
            | EventKind::Continued { .. }
            | EventKind::Split { .. } => self.was_rolled_back(origin),
            EventKind::KeyLogRestored => !self.ledger.restores.is_empty(),
            EventKind::Untrusted { name, reason, .. } => match reason {
                Distrust::WasRemoved => self.may_be_distrusted(origin, name),
                Distrust::KeyChanged | Distrust::Replaced => self.has_new_key(name),
                _ => false,
            },
            EventKind::Failed { .. } => {
                self.any_attempt(view, conversation, event, |it| self.explains(it, event))
            }
            EventKind::NotAdded(skipped) => self.any_attempt(view, conversation, event, |it| {
                it.ask.adds(&skipped.name) && self.confirms_skip(it, skipped)
            }),
            EventKind::Message(_)
            | EventKind::Edited(_)
            | EventKind::Deleted { .. }
            | EventKind::Joined { .. }
            | EventKind::Changed(_)
            | EventKind::Leaving { .. }
            | EventKind::Updated { .. } => true,
            _ => false,
        }
    }

    fn confirms_gap(
        &self,
        view: &View<'_>,
        conversation: &Conversation,
        seq: u64,
        gap: &Gap,
    ) -> bool {
        let entries = self
            .ledger
            .of(conversation.origin)
            .filter(|it| it.seats(view.id));
        let mut within = entries
            .clone()
            .filter(|it| it.message().is_some() && (gap.first..=gap.last).contains(&it.seq));
        match &gap.cause {
            GapCause::Expired => within.filter(|it| it.expired).count() as u64 >= gap.messages,
            GapCause::Closed => {
                within.filter(|it| self.is_blind(view.id, it)).count() as u64 >= gap.messages
            }
            GapCause::Away => (self.ledger.of(conversation.origin))
                .any(|it| it.seq + 1 == gap.first && it.evicts(view.id)),
            GapCause::Skipped(name) => within.any(|it| {
                it.message().is_some_and(|it| it.by.name() == name)
                    && (it.expired || self.is_blind(view.id, it) || self.repeats_a_counter(it))
            }),
            GapCause::RolledBack(name) => self.backlogs(view, conversation, seq).any(|backlog| {
                let withheld = |it: &&Entry| {
                    it.author() == backlog.author()
                        && it.group() != backlog.group()
                        && self.may_be_withheld(view, it, backlog)
                };
                backlog.message().is_some_and(|it| it.by.name() == name)
                    && entries.clone().filter(withheld).count() as u64 >= gap.messages
            }),
            _ => false,
        }
    }

    /// The backlogs that the device can have read at a place.
    fn backlogs(
        &self,
        view: &View<'_>,
        conversation: &Conversation,
        seq: u64,
    ) -> impl Iterator<Item = &'a Entry> {
        let entries = self.ledger.of(conversation.origin);
        entries.filter(move |it| {
            it.seq == seq && it.seats(view.id) && it.said() == Some(&Said::Backlog)
        })
    }

    /// Whether the device had made such an attempt by the time of an event: for its user, or by
    /// itself in a successor, to carry the members over or to repeat a request to leave.
    fn any_attempt(
        &self,
        view: &View<'_>,
        conversation: &Conversation,
        event: &Event,
        such: impl Fn(&Attempt<'_>) -> bool,
    ) -> bool {
        let origin = conversation.origin;
        let asked = self.calls.iter().enumerate().any(|(number, call)| {
            let attempt = Attempt {
                origin: Some(origin),
                ..self.attempt(number).queued()
            };
            std::ptr::eq(attempt.device, view.device)
                && call.cursor < event.cursor
                && call.group.is_none_or(|it| it == conversation.info.id)
                && such(&attempt)
        });
        let accounts = self.simulation.accounts.iter();
        let own_asks = Vec::from_iter(
            accounts
                .map(|it| Ask::Add(it.name.clone()))
                .chain([Ask::Leave, Ask::Title]),
        );
        let mut successors = self
            .ledger
            .of(origin)
            .filter(|it| it.seq == 1 && it.state.lineage().is_some());
        asked
            || successors.any(|founding| {
                let own =
                    |ask: &&Ask| !matches!(ask, Ask::Add(_)) || founding.author() == Some(view.id);
                own_asks.iter().filter(own).any(|ask| {
                    such(&Attempt {
                        device: view.device,
                        ask,
                        number: None,
                        origin: Some(origin),
                        seen: Some(&founding.state),
                        span: founding.submitted..Moment::MAX,
                    })
                })
            })
    }
}
