//! Every post, edit and deletion is with everybody who was entitled to it, or in a gap that they
//! know of.

use sheaf_sdk::{EventKind, GapCause, GroupId, Message, Status};

use super::{Case, Conversation, View};
use crate::{
    calls::Text,
    device::{Device, Source},
    incidents::Trouble,
    ledger::{Entry, Said, rank},
    workload::is_in,
    world::{DAY, short},
};

const HOUR: u64 = 60 * 60;
const WEEK: u64 = 7 * DAY;

impl Case<'_> {
    pub(super) fn check_delivery(&self, view: &View<'_>) {
        for entry in self.ledger.entries.iter().filter(|it| it.seats(view.id)) {
            match self.shows(view, entry) {
                None => {}
                Some(true) => self.world.count("messages delivered"),
                Some(false) => match self.why_missing(view, entry) {
                    Some(why) => self.excuse(why),
                    None => self.fail(view.device, format!("lacks {entry}")),
                },
            }
        }
        let heritage = view.device.life.lock().heritage.clone();
        for (group, id) in heritage {
            let mut conversations = view.conversations.iter().filter(|it| it.info.id == group);
            let has = |it: &Conversation| it.messages.iter().any(|it| it.id == id);
            if conversations.any(|it| !has(it) && self.joined_by_link(view, it.origin)) {
                self.fail(
                    view.device,
                    format!("was linked without the post {}", short(id)),
                );
            }
        }
    }

    /// Whether the device shows what an entry says. `None` if there is nothing to show.
    pub(super) fn shows(&self, view: &View<'_>, entry: &Entry) -> Option<bool> {
        let (sealed, origin) = (entry.message()?, entry.origin());
        match &sealed.said {
            Said::Post(_) => Some(view.message(origin, sealed.id).is_some()),
            Said::Deletion(id) => {
                let post = self
                    .posts(*id)
                    .next()
                    .filter(|it| self.deletes(entry, it))?;
                let message = view
                    .message(origin, *id)
                    .filter(|_| self.precedes(post, entry))?;
                Some(message.deleted)
            }
            Said::Edit(text) => {
                let messages = view.of_origin(origin).flat_map(|it| &it.messages);
                let mut texts = messages.filter_map(|it| Text::parse(&it.text));
                let shown = texts.find(|it| it.letter == text.letter)?;
                Some(!self.is_replaced(shown, *text, entry))
            }
            _ => None,
        }
    }

    /// Whether `old` is certain to come before the edit `new`. Edits that two devices made on the
    /// two sides of a rollback have no order.
    fn is_replaced(&self, old: Text, new: Text, edit: &Entry) -> bool {
        let is_old = |it: &&Entry| it.said() == Some(&Said::Edit(old));
        let mut entries = self.ledger.entries.iter().filter(is_old);
        let (first, second) = (&self.calls[old.version], &self.calls[new.version]);
        let in_turn = first.author == second.author
            && !self.author(first).was_restored_after(first.span.start);
        match in_turn {
            true => old.version < new.version,
            false => old != new && entries.all(|it| self.precedes(it, edit)),
        }
    }

    /// Whether whoever has both entries must have read them in this order.
    fn precedes(&self, first: &Entry, second: &Entry) -> bool {
        let mut ancestry = self.ledger.ancestry(second);
        ancestry.any(|it| it.index == first.index)
            || first.index < second.index
                && !self
                    .ledger
                    .disputed(first.origin())
                    .any(|it| it.index == first.index)
            || first.index < second.index && first.author() == second.author()
    }

    pub(super) fn why_missing(&self, view: &View<'_>, entry: &Entry) -> Option<&'static str> {
        let stopped = view
            .of_origin(entry.origin())
            .any(|it| it.info.status == Status::Cloned);
        let probe = matches!(entry.said(), Some(Said::Post(it)) if self.calls[it.letter].probe);
        // A device repairs only the group that it sends to.
        let must_read = probe && view.in_group(entry.group()).is_some();
        if (view.device.is_retired() || stopped) && !self.has_read_past(view, entry) {
            Some("missed after the device was shut out")
        } else if !must_read && self.is_in_gap(view, entry) {
            (!self.is_owed_after_repair(view, entry)).then_some("missed in a reported gap")
        } else if !matches!(entry.said(), Some(Said::Post(_))) && self.is_held_apart(view, entry) {
            Some("about a post that the device has in another conversation, after a split")
        } else if let Some(Said::Deletion(id)) = entry.said()
            && self
                .posts(*id)
                .any(|it| it.index > entry.index && self.repeats_a_post(it))
            && self.posts(*id).all(|it| {
                it.index > entry.index || !view.device.tap.lock().handed.contains_key(&it.index)
            })
        {
            Some("a deletion of a post that it got only afterwards, from a restored sender")
        } else if self.was_linked_past(view, entry) {
            Some("in a group that its account had left before the device was linked")
        } else if self.is_cut_off(view, entry) || self.needs_a_lost_role(view, entry) {
            self.why_not_sent_again(view, entry)
        } else {
            None
        }
    }

    /// Whether the device got its first leaf in this line in a later group than the entry's. It cannot
    /// tell the earlier group from a stranger's with the same id.
    fn was_linked_past(&self, view: &View<'_>, entry: &Entry) -> bool {
        let mut line = self.ledger.of(entry.origin());
        let first = line.find(|it| it.seats(view.id));
        first.is_some_and(|it| rank(&it.state) > rank(&entry.state))
            && entry.group() == entry.origin()
            && self.joined_by_link(view, entry.origin())
    }

    /// Whether the device has the post of an edit or a deletion in another conversation than its group.
    fn is_held_apart(&self, view: &View<'_>, entry: &Entry) -> bool {
        let is_subject = |it: &Message| match entry.said() {
            Some(Said::Edit(text)) => {
                Text::parse(&it.text).is_some_and(|it| it.letter == text.letter)
            }
            said => said == Some(&Said::Deletion(it.id)),
        };
        let mut holders = view
            .of_origin(entry.origin())
            .filter(|it| it.messages.iter().any(is_subject));
        view.of_origin(entry.origin()).count() > 1
            && holders.any(|it| it.state.group() != entry.group() || self.is_cut_off(view, entry))
    }

    fn has_read_past(&self, view: &View<'_>, entry: &Entry) -> bool {
        let later = self
            .ledger
            .of(entry.origin())
            .filter(|it| it.index > entry.index);
        later.filter(|it| self.ledger.ancestry(it).any(|it| it.index == entry.index)).any(|later| {
            view.events(entry.origin()).any(|event| {
                matches!(&event.kind, EventKind::Message(it)
                    if event.seq == later.seq && later.message().is_some_and(|later| later.id == it.id))
            })
        })
    }

    /// Whether the device reports it as missing, and what befell this very entry bears that out.
    fn is_in_gap(&self, view: &View<'_>, entry: &Entry) -> bool {
        view.events(entry.origin()).any(|event| match &event.kind {
            EventKind::Gap(gap) if (gap.first..=gap.last).contains(&entry.seq) => match gap.cause {
                GapCause::Expired => entry.expired,
                GapCause::Closed => self.is_blind(view.id, entry),
                _ => false,
            },
            EventKind::Unreadable { .. } => event.seq == entry.seq && self.repeats_a_counter(entry),
            _ => false,
        })
    }

    /// Whether it is a post that the device has asked for in time, and nothing kept the answer away.
    fn is_owed_after_repair(&self, view: &View<'_>, entry: &Entry) -> bool {
        let (origin, Some(sealed)) = (entry.origin(), entry.message()) else {
            return false;
        };
        let later = self.ledger.of(origin).filter(|it| it.index > entry.index);
        let acknowledges = |it: &&Entry| {
            let repairs = it.commit().is_some_and(|it| it.core().repair.is_some());
            it.author() == Some(view.id)
                && (it.message().is_some() || it.changes_state() && !repairs)
        };
        let asks =
            |it: &&Entry| matches!(it.said(), Some(Said::Missed(gap)) if gap.contains(&entry.seq));
        let request = later.clone().find(acknowledges).filter(asks);
        let (Some(request), Some(sender)) = (request, self.view(sealed.by.device())) else {
            return false;
        };
        let is_harmless = |it: &Entry| {
            let misses = |id| it.index >= request.index && (it.expired || self.is_blind(id, it));
            it.time + HOUR < entry.time + WEEK
                && [view.id, sender.id]
                    .iter()
                    .all(|id| !it.removes(*id) && !misses(*id))
        };
        matches!(sealed.said, Said::Post(_))
            && sender.id != view.id
            && !self.was_rolled_back(origin)
            && view.device.is_live()
            && sender.device.is_live()
            && !view.device.was_restored_after(request.submitted)
            && !sender.device.was_restored_after(entry.submitted)
            && !entry.expired
            && !self.is_blind(sender.id, entry)
            && sender
                .message(origin, sealed.id)
                .is_some_and(|it| !it.deleted)
            && later.clone().all(is_harmless)
    }

    /// Whether a rollback has put the entry out of the device's reach.
    pub(super) fn is_cut_off(&self, view: &View<'_>, entry: &Entry) -> bool {
        let (origin, group) = (entry.origin(), entry.group());
        let mut ancestry = self.ledger.ancestry(entry);
        let in_other_log = view.device.tap.lock().rolled_back.contains(&group)
            && ancestry.any(|it| {
                self.ledger
                    .disputed(origin)
                    .any(|other| other.lost && other.group() == group && other.seq == it.seq)
            });
        entry.lost || in_other_log || self.has_stopped_reading(view.device, entry)
    }

    /// A device reads a group that it has left behind for a week.
    pub(super) fn has_stopped_reading(&self, device: &Device, entry: &Entry) -> bool {
        self.ledger.of(entry.origin()).any(|it| {
            device.id().is_some_and(|id| it.seats(id))
                && rank(&it.state) > rank(&entry.state)
                && it.moment < entry.moment
                && (self.world).had(&device.label, Trouble::Leap, &(it.moment..entry.moment))
        })
    }

    /// Whether it deletes another account's post, in a group that the device has left for a successor.
    /// Roles count for nothing there, so the device takes it only from the sender's backlog.
    fn needs_a_lost_role(&self, view: &View<'_>, entry: &Entry) -> bool {
        let (Some(sealed), Some(Said::Deletion(post))) = (entry.message(), entry.said()) else {
            return false;
        };
        let mut authors = self.posts(*post).filter_map(Entry::message);
        authors.all(|it| it.by.account() != sealed.by.account())
            && (view.of_origin(entry.origin())).all(|it| rank(&it.state) > rank(&entry.state))
    }

    /// For an entry that a rollback has kept from the device.
    fn why_not_sent_again(&self, view: &View<'_>, entry: &Entry) -> Option<&'static str> {
        let (origin, sealed) = (entry.origin(), entry.message()?);
        let sender = self
            .view(sealed.by.device())
            .filter(|it| it.device.is_live());
        let Some(sender) = sender.filter(|_| view.device.is_live()) else {
            return Some("lost, and its sender or its reader is revoked");
        };
        // A sender that took the successor for a new conversation has nothing to send again there.
        let continues = |it: &&Conversation| {
            sender.of_origin(origin).count() == 1 || self.began_before(sender, it, entry)
        };
        let together = sender.of_origin(origin).filter(continues).any(|it| {
            let takes_part =
                |it: &Conversation| is_in(&it.info) && it.info.status != Status::RolledBack;
            it.state.group() != entry.group()
                && takes_part(it)
                && it.state.find_device(view.account, view.id).is_some()
                && view.in_group(it.state.group()).is_some_and(takes_part)
        });
        let mut since = self.ledger.of(origin).filter(|it| it.index > entry.index);
        let repeats = |it: &Entry| it.message().is_some_and(|it| it.id == sealed.id);
        if since.clone().any(repeats) {
            Some("lost before its sender had read it, and judged where it was submitted again")
        } else if !together {
            Some("lost, and its sender and its reader share no successor")
        } else if sender.device.forgot(entry.submitted).is_some() {
            Some("lost, and forgotten by its sender")
        } else if self.acknowledged_and_forgot(view, entry) {
            Some("lost, and forgotten by a reader that had acknowledged it")
        } else if since.any(|it| it.removes(view.id) || it.removes(sender.id)) {
            Some("lost, and its sender or its reader was removed afterwards")
        } else if matches!(sealed.said, Said::Post(_))
            && sender
                .message(origin, sealed.id)
                .is_some_and(|it| it.deleted)
        {
            Some("lost, and deleted")
        } else {
            let mut backlogs = self.ledger.of(origin).filter(|it| {
                it.index > entry.index
                    && it.author() == entry.author()
                    && it.said() == Some(&Said::Backlog)
                    && it.seats(view.id)
            });
            let withheld = GapCause::RolledBack(sealed.by.name().to_owned());
            backlogs.find_map(|backlog| {
                let reported = view.events(origin).any(|event| {
                    event.seq == backlog.seq
                        && matches!(&event.kind, EventKind::Gap(gap) if gap.cause == withheld)
                });
                if reported && self.may_be_withheld(view, entry, backlog) {
                    Some("lost, too old to be sent again, and reported")
                } else {
                    self.is_in_gap(view, backlog)
                        .then_some("lost, and sent again in a reported gap")
                }
            })
        }
    }

    /// Whether the device signed something in a later epoch, before a restore took the entry from it.
    fn acknowledged_and_forgot(&self, view: &View<'_>, entry: &Entry) -> bool {
        let read = view.device.tap.lock().handed.get(&entry.index).copied();
        read.is_some_and(|at| view.device.forgot(at).is_some())
            && self.ledger.of(entry.origin()).any(|it| {
                it.author() == Some(view.id)
                    && (rank(&it.state), it.state.epoch())
                        > (rank(&entry.state), entry.state.epoch())
            })
    }

    /// Whether this is the device's conversation that was in the entry's group.
    fn began_before(&self, view: &View<'_>, conversation: &Conversation, entry: &Entry) -> bool {
        let own =
            |it: &Conversation| it.info.id == entry.group() || it.state.group() == entry.group();
        match view.of_origin(entry.origin()).find(|it| own(it)) {
            Some(it) => std::ptr::eq(it, conversation),
            None => entry
                .message()
                .is_some_and(|sealed| conversation.messages.iter().any(|it| it.id == sealed.id)),
        }
    }

    /// Whether a backlog only says that the device lacks a message: one that is a week old, or whose
    /// reader or sender has been out of the conversation since.
    pub(super) fn may_be_withheld(&self, view: &View<'_>, entry: &Entry, backlog: &Entry) -> bool {
        let mut between = self
            .ledger
            .of(entry.origin())
            .filter(|it| it.index < backlog.index);
        let invited = |it: &Entry| {
            it.adds(view.id).is_some() && it.commit().is_some_and(|it| !it.core().carried_over)
        };
        backlog.time + HOUR > entry.time + WEEK
            || between.any(|it| {
                (it.index > entry.index || it.group() != entry.group())
                    && (it.removes(view.id) || entry.author().is_some_and(|by| it.removes(by)))
                    || it.index > entry.index && invited(it)
            })
    }

    /// Whether the device was in the conversation when its link ended, and so got its history.
    fn joined_by_link(&self, view: &View<'_>, origin: GroupId) -> bool {
        let ready = view.device.life.lock().ready;
        let joined = self.ledger.of(origin).find(|it| it.seats(view.id));
        let Source::Linked(by) = view.device.source else {
            return false;
        };
        let by = self.simulation.devices[by].id();
        let parted = self.ledger.of(origin).any(|it| {
            Some(it.moment) < ready
                && (by.is_some_and(|by| it.removes(by)) || self.ledger.is_leaving(it, view.account))
        });
        joined.is_some_and(|it| Some(it.moment) < ready && !it.lost) && !parted
    }
}
