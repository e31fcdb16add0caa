//! Every message is with everybody who was entitled to it, or in a gap that they know of.

use sheaf_sdk::{EventKind, GapCause, MessageId, Status};

use super::{Case, View};
use crate::{
    ledger::{Entry, Kind},
    workload::text,
};

impl Case<'_> {
    pub(super) fn check_delivery(&self, view: &View<'_>) {
        for entry in self.ledger.entries.iter().filter(|it| it.seats(view.id)) {
            let Some((&id, &number)) = entry
                .message()
                .and_then(|it| self.numbers.get_key_value(&it))
            else {
                continue;
            };
            if has(view, entry, id) {
                self.world.count("messages delivered");
            } else if let Some(why) = self.why_missing(view, entry, self.letters[number].probe) {
                self.excuse(why);
            } else {
                self.fail(view.device, format!("lacks {}: {entry}", text(number)));
            }
        }
    }

    fn why_missing(&self, view: &View<'_>, entry: &Entry, probe: bool) -> Option<&'static str> {
        let origin = entry.origin();
        let mut conversations = view.conversations.iter().filter(|it| it.origin == origin);
        // A device repairs only the group that it sends to.
        let must_read = probe
            && conversations
                .clone()
                .any(|it| it.state.group() == entry.state.group());
        if view.device.is_revoked() {
            Some("missed by a revoked device")
        } else if conversations.any(|it| it.info.status == Status::Cloned) {
            Some("missed by a device that stopped as a clone")
        } else if !must_read && in_gap(view, entry) {
            Some("missed in a reported gap")
        } else if self.went_in_lost_entry(view, origin) && self.is_past_rollback(entry) {
            Some("missed after a removal that the relay lost")
        } else if entry.lost {
            Some("missed because the relay lost it")
        } else if self.is_past_rollback(entry) && view.reports_rollback(origin) {
            Some("missed in an old group after a reported rollback")
        } else {
            None
        }
    }

    /// Whether the entry is in a group that has lost entries, or that another has replaced, and
    /// was written after the backup.
    fn is_past_rollback(&self, entry: &Entry) -> bool {
        let Some(undisputed) = self.ledger.undisputed else {
            return false;
        };
        let (later, group) = (&self.ledger.entries[undisputed..], entry.state.group());
        let replaced = self.ledger.winners()[&entry.origin()].group() != group;
        later.iter().any(|it| std::ptr::eq(it, entry))
            && (replaced || later.iter().any(|it| it.lost && it.state.group() == group))
    }
}

fn has(view: &View<'_>, entry: &Entry, id: MessageId) -> bool {
    let mut events = view.events(entry.origin());
    events.any(|event| matches!(&event.kind, EventKind::Message(it) if it.id == id))
}

fn in_gap(view: &View<'_>, entry: &Entry) -> bool {
    view.events(entry.origin()).any(|event| match &event.kind {
        // A skipped counter says nothing of other senders' messages.
        EventKind::Gap(gap) if (gap.first..=gap.last).contains(&entry.seq) => {
            match (&gap.cause, &entry.kind) {
                (GapCause::Skipped(name), Kind::Message(sender, _)) => name == sender.name(),
                _ => true,
            }
        }
        EventKind::Unreadable { .. } => event.seq == entry.seq,
        _ => false,
    })
}
