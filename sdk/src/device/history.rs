//! The stored events.

use serde::{Deserialize, Serialize};

use super::{Conversation, Device, seat::Seat, timeline::Readers};
use crate::{
    Error, Event, EventKind, GroupId, MessageId, MessageState,
    store::{Key, Record, Table},
};

/// A page ends with the event that takes its messages past this.
const PAGE_BYTES: usize = 1 << 20;

/// What happened, without the content of any message.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(clippy::large_enum_variant, reason = "each is made only to be written")]
pub(super) enum Stored {
    Plain(EventKind),
    Posted(MessageId),
    Edited(MessageId),
    Failed {
        request: String,
        reason: String,
        message: Option<MessageId>,
    },
}

#[derive(Serialize, Deserialize)]
struct Entry {
    group: GroupId,
    seq: u64,
    time: u64,
    what: Stored,
}

impl Stored {
    /// The message with which this event disappears.
    fn subject(&self) -> Option<MessageId> {
        match self {
            Self::Posted(message)
            | Self::Edited(message)
            | Self::Plain(
                EventKind::Deleted { message, .. }
                | EventKind::Reacted { message, .. }
                | EventKind::Read { message, .. },
            ) => Some(*message),
            _ => None,
        }
    }
}

impl Device {
    pub(crate) fn last_event(&self) -> u64 {
        self.counters.event
    }

    pub(crate) fn events(&self, after: u64, limit: usize) -> Result<Vec<Event>, Error> {
        let start = after.saturating_add(1).to_be_bytes();
        let rows = self
            .vault
            .scan_from(&Table::Events.key(&[]), &start, limit)?;
        let mut readers = Readers::default();
        let event = |(number, record): &(Vec<u8>, Record)| self.event(number, record, &mut readers);
        page(rows.iter().map(event))
    }

    pub(crate) fn history(
        &self,
        id: GroupId,
        after: u64,
        limit: usize,
    ) -> Result<Vec<Event>, Error> {
        let (start, mut index) = (after.saturating_add(1).to_be_bytes(), Vec::new());
        for part in self.parts(id)? {
            let history = Table::History.key(&[part.as_bytes()]);
            index.extend(self.vault.scan_from(&history, &start, limit)?);
        }
        index.sort_by(|a, b| a.0.cmp(&b.0));
        index.truncate(limit);
        let mut readers = Readers::default();
        let event = |(number, _): &(Vec<u8>, Record)| {
            let record = self.vault.get(&Table::Events.key(&[number]))?;
            let record = record.ok_or(Error::damaged("an event"))?;
            self.event(number, &record, &mut readers)
        };
        page(index.iter().map(event))
    }

    /// Adds an event at the seat's cursor and the present time.
    pub(super) fn record(&mut self, seat: &Seat, kind: EventKind) {
        self.record_at(seat.notes.conversation, seat.notes.seq, self.now(), kind);
    }

    pub(super) fn record_at(&mut self, group: GroupId, seq: u64, time: u64, kind: EventKind) {
        self.store_event(group, seq, time, Stored::Plain(kind));
    }

    pub(super) fn store_event(&mut self, group: GroupId, seq: u64, time: u64, what: Stored) {
        if self.conversation(group).is_ok_and(Conversation::is_refused) {
            return;
        }
        self.counters.event += 1;
        self.save_counters();
        let number = self.counters.event.to_be_bytes();
        if let Some(message) = what.subject() {
            self.vault
                .put(mentions(group, message).join(&number), Record::default());
        }
        let entry = Entry {
            group,
            seq,
            time,
            what,
        };
        self.vault
            .put(Table::Events.key(&[&number]), Record::of(&entry));
        self.vault.put(
            Table::History.key(&[group.as_bytes(), &number]),
            Record::default(),
        );
    }

    pub(super) fn forget_events_about(
        &mut self,
        group: GroupId,
        id: MessageId,
    ) -> Result<(), Error> {
        for (number, _) in self.vault.scan(&mentions(group, id))? {
            self.vault.delete(mentions(group, id).join(&number));
            self.vault.delete(Table::Events.key(&[&number]));
            self.vault
                .delete(Table::History.key(&[group.as_bytes(), &number]));
        }
        Ok(())
    }

    fn event(&self, number: &[u8], record: &Record, readers: &mut Readers) -> Result<Event, Error> {
        let (entry, damaged) = (record.parse::<Entry>()?, || Error::damaged("an event"));
        let mut message = |id| {
            let row = self.row(entry.group, id)?;
            row.map(|row| self.show(entry.group, id, row, readers))
                .transpose()
        };
        let kind = match entry.what {
            Stored::Plain(kind) => kind,
            Stored::Posted(id) => EventKind::Message(message(id)?.ok_or_else(damaged)?),
            Stored::Edited(id) => EventKind::Edited(message(id)?.ok_or_else(damaged)?),
            Stored::Failed {
                request,
                reason,
                message: id,
            } => EventKind::Failed {
                request,
                reason,
                message: (id.map(message).transpose()?.flatten())
                    .filter(|it| matches!(it.state, MessageState::Failed(_))),
            },
        };
        Ok(Event {
            cursor: u64::from_be_bytes(number.try_into().map_err(|_| damaged())?),
            group: self.shown_id(entry.group),
            seq: entry.seq,
            time: entry.time,
            kind,
        })
    }
}

fn page(events: impl Iterator<Item = Result<Event, Error>>) -> Result<Vec<Event>, Error> {
    let (mut page, mut bytes) = (Vec::new(), 0);
    for event in events {
        let event = event?;
        if let EventKind::Message(message)
        | EventKind::Edited(message)
        | EventKind::Failed {
            message: Some(message),
            ..
        } = &event.kind
        {
            bytes += message.weight();
        }
        page.push(event);
        if bytes > PAGE_BYTES {
            break;
        }
    }
    Ok(page)
}

fn mentions(group: GroupId, id: MessageId) -> Key {
    Table::Mentions.key(&[group.as_bytes(), id.as_bytes()])
}
